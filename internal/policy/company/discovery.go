package company

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/wire/jsonrpc"
	"github.com/regate/regate/policies"
)

// Discovery is what a refresh changes.
type Discovery struct {
	Catalog Catalog
	Changed []*Entry
	// Quarantined names what newly awaits review.
	Quarantined []string

	pins *PinnedCatalog
}

// Discover compares what a server offers with the catalog.
func (s *Toolset) Discover(c *Connection, offer Offer) (d Discovery, err error) {
	entries, err := offer.entries(c)
	if err != nil {
		return d, err
	}
	d.pins = s.Pinned[c.ID]
	before, known := s.Catalogs[c.ID]
	if known {
		d.Catalog = *before
	}
	// The first catalog is accepted as it stands, by enabling the connection.
	first := !known || !before.Reviewed && !c.Enabled
	d.Catalog.Reviewed = d.Catalog.Reviewed || c.Enabled
	d.noteInstructions(strings.TrimSpace(offer.Instructions), first)
	predatesOrigins := known && before.Server == ""
	s.noteOrigin(c, &d.Catalog, !known)

	offered := map[string]bool{}
	for _, entry := range entries {
		offered[entry.ID] = true
		old, former := s.Entries[entry.ID], s.formerEntry(d.Catalog.Succeeds, entry.QualifiedName())
		if predatesOrigins {
			if old, err = d.succeedLate(old, former); err != nil {
				return d, err
			}
		}
		if err := d.note(entry, old, former, first); err != nil {
			return d, err
		}
	}
	for _, old := range s.EntriesOf(c.ID) {
		if !offered[old.ID] && !old.Removed && (old.IsTool() || !offer.IsPartial) {
			gone := *old
			gone.Meta, gone.Removed = old.Touched(), true
			d.Changed = append(d.Changed, &gone)
		}
	}
	return d, nil
}

func (d *Discovery) noteInstructions(text string, first bool) {
	switch {
	case first || text == "" || text == d.Catalog.Instructions:
		d.Catalog.Instructions, d.Catalog.PendingInstructions = text, ""
	case text != d.Catalog.PendingInstructions:
		d.Catalog.PendingInstructions = text
		d.Quarantined = append(d.Quarantined, "(instructions)")
	}
}

// note takes an offered entry and, if they exist, the stored one and the same tool of a connection that has ended.
func (d *Discovery) note(entry, old, former *Entry, first bool) error {
	// An entry that an earlier release stored as active may have a defect.
	if old != nil && old.DefinitionHash == entry.DefinitionHash && (old.Status != Active || old.Defect() == "") {
		if old.Removed {
			back := *old
			back.Meta, back.Removed = old.Touched(), false
			d.Changed = append(d.Changed, &back)
		}
		return nil
	}
	if err := entry.takeIn(cmp.Or(old, former), first); err != nil {
		return err
	}
	if old != nil {
		entry.Meta = old.Touched()
	}
	if old != nil && old.Status == Active && !first {
		entry.Reviewed = old.Definition
	}
	entry = d.pins.Review(entry)
	d.Changed = append(d.Changed, entry)
	if entry.Status == Quarantined {
		d.Quarantined = append(d.Quarantined, entry.QualifiedName())
	}
	return nil
}

// takeIn has the policy set the entry's risk and status. earlier is the entry whose place it takes, or nil.
func (e *Entry) takeIn(earlier *Entry, first bool) error {
	facts := map[string]any{"kind": e.Kind.Broad(), "isFirstCatalog": first, "defect": e.Defect()}
	var annotations map[string]any
	_ = json.Unmarshal(jsonrpc.Member(e.Definition, "annotations"), &annotations) // a tool need not have any
	facts["annotations"] = annotations
	if earlier != nil {
		e.Reviewed, facts["hasChanged"] = earlier.Reviewed, earlier.ID == e.ID
		e.Files, e.Withheld = earlier.Files, earlier.Withheld
		facts["earlier"] = map[string]any{
			"riskLevel": earlier.RiskLevel, "inferredRiskLevel": earlier.InferredRisk,
			"status": earlier.Status, "quarantineReason": earlier.QuarantineReason,
		}
	}
	return policies.Intake(facts, e)
}

// succeedLate gives an entry of the data format 1 what it would have inherited, unless an admin has had a say on it.
func (d *Discovery) succeedLate(old, former *Entry) (*Entry, error) {
	if old == nil || former == nil || old.Status != Active || !old.UpdatedAt.Equal(old.CreatedAt) {
		return old, nil
	}
	entry := *old
	entry.Meta = old.Touched()
	d.Changed = append(d.Changed, &entry)
	return &entry, entry.takeIn(former, true)
}
