package company

import (
	"cmp"
	"errors"
	"maps"
	"reflect"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/wire/strict"
)

// CatalogSpec is a connection's review, as a tools document pins it.
type CatalogSpec struct {
	Instructions string `json:"instructions,omitempty"`
	// Entries are by their qualified names.
	Entries map[string]EntrySpec `json:"entries"`
}

// EntrySpec is the verdict on one definition.
type EntrySpec struct {
	Kind      Kind          `json:"kind,omitempty"`
	Status    string        `json:"status"`
	RiskLevel Risk          `json:"riskLevel"`
	Files     FileArguments `json:"files,omitzero"`
	// Definition is JSON in a text, so that its nulls, its numbers and its order outlast YAML and a bundle.
	Definition string `json:"definition"`
}

// PinnedCatalog takes the place of an admin's review of one connection. The catalog still says what the server offers.
type PinnedCatalog struct {
	Instructions string            `json:"instructions,omitempty"`
	Entries      map[string]*Entry `json:"entries"` // by id
}

// pinsAfter returns a document's pins, by connection. One without that key keeps those of its connections.
func (s *Toolset) pinsAfter(d *Tools, found *Problems) map[string]*PinnedCatalog {
	pins := map[string]*PinnedCatalog{}
	for id, c := range s.Connections {
		if d.Catalog == nil && s.Pinned[id] != nil && c.Status != Archived {
			pins[id] = s.Pinned[id]
		}
	}
	for key, spec := range InOrder(d.Catalog) {
		checkReference(found, "catalog", key, "connections", d.Connections)
		c := s.ConnectionByKey(key)
		if c == nil {
			continue
		}
		pins[c.ID] = &PinnedCatalog{Instructions: spec.Instructions, Entries: map[string]*Entry{}}
		for name, one := range InOrder(spec.Entries) {
			found.Within("catalog."+key+".entries."+name, func(inner *Problems) {
				if entry := one.entry(inner, c, name); entry != nil {
					pins[c.ID].Entries[entry.ID] = entry
				}
			})
		}
	}
	return pins
}

func (spec EntrySpec) entry(found *Problems, c *Connection, name string) *Entry {
	kinds := []string{string(Tool), string(Prompt), string(Resource), string(Template), string(Links)}
	found.OneOf("kind", string(cmp.Or(spec.Kind, Tool)), kinds...)
	found.OneOf("status", spec.Status, Active, Disabled, Quarantined)
	found.OneOf("riskLevel", string(spec.RiskLevel), Risks...)
	entry, err := spec.defined(c)
	switch {
	case err != nil:
		found.Add("definition", "must be the server's JSON, as `regate tools export --catalog` writes it: %.200v", err)
		return nil
	case entry.QualifiedName() != name:
		found.Add("definition", "is that of %s; put it under that name", strict.Quote(entry.QualifiedName()))
	case spec.Status == Active && entry.Defect() != "":
		found.Add("status", "cannot be active until the server mends the tool, because %s", entry.Defect())
	}
	entry.Meta = Meta{ID: entry.ID, CompanyID: entry.CompanyID} // without times, so that equal pins are equal
	entry.Status, entry.RiskLevel, entry.Files = spec.Status, spec.RiskLevel, spec.Files
	entry.Files.Check(found, entry)
	return entry
}

func (spec EntrySpec) defined(c *Connection) (*Entry, error) {
	definition := jsontext.Value(spec.Definition)
	if cmp.Or(spec.Kind, Tool) == Tool {
		return newEntry(c, definition)
	}
	if entry := newReadable(c, spec.Kind, definition); entry != nil && definition.IsValid() {
		return entry, nil
	}
	return nil, errors.New("it is malformed, or lacks its " + spec.Kind.NameField())
}

// Review returns an entry as the pins leave it. That is the same one if they agree with it, or if there are none.
func (p *PinnedCatalog) Review(offered *Entry) *Entry {
	if p == nil {
		return offered
	}
	entry, pin := *offered, p.Entries[offered.ID]
	switch {
	case pin == nil:
		entry.holdBack("not_pinned", nil)
	case pin.DefinitionHash != entry.DefinitionHash:
		entry.holdBack("differs_from_pin", pin.Definition)
	case entry.Withheld:
		entry.RiskLevel, entry.Files = pin.RiskLevel, pin.Files
	default:
		entry.RiskLevel, entry.Files = pin.RiskLevel, pin.Files
		entry.Status, entry.QuarantineReason, entry.Reviewed = pin.Status, "", nil
		if pin.Status == Quarantined {
			entry.QuarantineReason = "pinned_as_quarantined"
		}
	}
	if reflect.DeepEqual(&entry, offered) {
		return offered
	}
	return &entry
}

func (e *Entry) holdBack(reason string, reviewed jsontext.Value) {
	if e.Status != Disabled {
		e.Status, e.QuarantineReason, e.Reviewed = Quarantined, reason, reviewed
	}
}

// reviewInstructions serves none but the pinned ones.
func (p *PinnedCatalog) reviewInstructions(known *Catalog) *Catalog {
	catalog, offered := *known, cmp.Or(known.PendingInstructions, known.Instructions)
	catalog.Instructions, catalog.PendingInstructions = p.Instructions, offered
	if offered == p.Instructions || offered == "" {
		catalog.Instructions, catalog.PendingInstructions = offered, ""
	}
	if reflect.DeepEqual(&catalog, known) {
		return known
	}
	return &catalog
}

// WithPins returns the set in which the pins have reviewed what each pinned connection's server offers.
func (s Toolset) WithPins() Toolset {
	if len(s.Pinned) == 0 {
		return s
	}
	s.Entries, s.Catalogs = maps.Clone(s.Entries), maps.Clone(s.Catalogs)
	for id, entry := range s.Entries {
		s.Entries[id] = s.Pinned[entry.ConnectionID].Review(entry)
	}
	for id, pins := range s.Pinned {
		if catalog := s.Catalogs[id]; catalog != nil {
			s.Catalogs[id] = pins.reviewInstructions(catalog)
		}
	}
	return s
}

// Unsettled returns, by kind, what its pins make of a stored set. That is stored before they change, so that a pin
// which is removed leaves its verdict behind.
func (s *Toolset) Unsettled(stored *Toolset) map[string]any {
	changes := map[string]any{}
	for id, entry := range s.Entries {
		if entry != stored.Entries[id] {
			changes[Entries.Kind(id)] = entry
		}
	}
	for id, catalog := range s.Catalogs {
		if catalog != stored.Catalogs[id] {
			changes[Catalogs.Kind(id)] = catalog
		}
	}
	return changes
}

// WithPinsOffered is for previews. It supposes that each server which has not said otherwise offers what is pinned.
func (s Toolset) WithPinsOffered() Toolset {
	s.Entries = maps.Collect(maps.All(s.Entries))
	for _, pins := range s.Pinned {
		for id, pin := range pins.Entries {
			s.Entries[id] = cmp.Or(s.Entries[id], pin)
		}
	}
	return s
}

// Unpinned lists the keys of the enabled connections that have no pins.
func (s *Toolset) Unpinned() (keys []string) {
	for id, c := range s.Connections {
		if c.Enabled && s.Pinned[id] == nil {
			keys = append(keys, c.Key)
		}
	}
	return sortedSet(keys)
}

// ExportPins has the pins as they were written, by connection's key.
func (s *Toolset) ExportPins() map[string]CatalogSpec {
	all := map[string]CatalogSpec{}
	for id, pins := range s.Pinned {
		if c := s.Connections[id]; c != nil && c.Status != Archived {
			spec := CatalogSpec{Instructions: pins.Instructions, Entries: map[string]EntrySpec{}}
			for _, pin := range pins.Entries {
				spec.Entries[pin.QualifiedName()] = pin.spec()
			}
			all[c.Key] = spec
		}
	}
	return all
}

// ExportCatalog pins each catalog as it stands now. A pin of what its server does not offer is kept.
func (s *Toolset) ExportCatalog() map[string]CatalogSpec {
	all := s.ExportPins()
	for id, catalog := range s.Catalogs {
		if c := s.Connections[id]; c != nil && c.Status != Archived {
			all[c.Key] = CatalogSpec{catalog.Instructions, maps.Collect(maps.All(all[c.Key].Entries))}
		}
	}
	for _, entry := range s.Entries {
		c := s.Connections[entry.ConnectionID]
		if c != nil && all[c.Key].Entries != nil && c.Status != Archived && !entry.Removed {
			all[c.Key].Entries[entry.QualifiedName()] = entry.spec()
		}
	}
	return all
}

func (e *Entry) spec() EntrySpec {
	definition := e.Definition.Clone()
	_ = definition.Indent(jsontext.WithIndent("  ")) // it is valid JSON
	return EntrySpec{
		Kind: e.Kind, Status: e.Status, RiskLevel: e.RiskLevel, Files: e.Files, Definition: string(definition) + "\n",
	}
}
