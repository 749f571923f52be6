package company

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Tools is a company's set-up as code. Names stand wherever the API has ids:
// an application's name, a connection's key, and KEY/TOOL for a catalog entry.
type Tools struct {
	Applications map[string]ApplicationSpec `json:"applications,omitzero"`
	Connections  map[string]ConnectionSpec  `json:"connections,omitzero"`
	Profiles     map[string]ProfileSpec     `json:"profiles,omitzero"`
	Policies     map[string]PolicySpec      `json:"policies,omitzero"`
	// Templates are the operator's. A document without this key leaves them as they are.
	Templates map[string]StdioTemplate `json:"templates,omitzero"`
	// Catalog pins the review of some connections, by key. A document without this key leaves the pins as they are.
	Catalog map[string]CatalogSpec `json:"catalog,omitzero"`
}

// ParseTools reads a JSON or YAML document. With checks it.
func ParseTools(data []byte) (*Tools, error) {
	var document Tools
	if err := strict.File(data, &document); err != nil {
		return nil, refusal.New(refusal.InvalidDocument, "%v", err)
	}
	hasNoServers := document.Applications == nil && document.Connections == nil
	if hasNoServers && document.Profiles == nil && document.Policies == nil {
		return nil, refusal.New(refusal.InvalidDocument,
			"the document is empty; to remove everything, write `connections: {}`")
	}
	return &document, nil
}

// Export leaves out archived connections, the catalog's review and the trust rules: those are records of acts.
// It also leaves out what was granted on a connection that has ended, which no longer has any effect.
func (s *Toolset) Export() *Tools {
	d := &Tools{
		Applications: map[string]ApplicationSpec{}, Connections: map[string]ConnectionSpec{},
		Profiles: map[string]ProfileSpec{}, Policies: map[string]PolicySpec{},
		Templates: s.exportTemplates(),
	}
	for _, application := range s.Applications {
		spec := application.ApplicationSpec
		spec.Name = ""
		d.Applications[application.Name] = spec
	}
	for _, c := range s.Connections {
		if c.Status == Archived {
			continue
		}
		spec := c.ConnectionSpec
		spec.Status = ""
		spec.ApplicationID = s.nameOf("applicationId", spec.ApplicationID)
		spec.CredentialRefs = slices.Clone(spec.CredentialRefs)
		for i, ref := range spec.CredentialRefs {
			spec.CredentialRefs[i].SecretRef = s.secretByName(ref.SecretRef)
		}
		if spec.OAuth != nil {
			spec.OAuth = new(*spec.OAuth)
			spec.OAuth.SecretRef = s.secretByName(spec.OAuth.SecretRef)
		}
		d.Connections[c.Key] = spec
	}
	ended := s.ended()
	for _, profile := range s.Profiles {
		spec := profile.ProfileSpec
		spec.ProfileKey = ""
		spec.Entries = slices.DeleteFunc(slices.Clone(spec.Entries), func(entry ProfileEntry) bool {
			_, hasEnded := ended[s.connectionOf(selectorDimensions[entry.SelectorType], entry.SelectorValue)]
			return hasEnded && entry.Effect == Include
		})
		spec.Entries = mapEntries(spec.Entries, s.nameOf)
		d.Profiles[profile.ProfileKey] = spec
	}
	for _, policy := range s.Policies {
		spec := policy.PolicySpec
		spec.Name = ""
		if !spec.Restricts() {
			var selectsAny bool
			if spec.Selectors, selectsAny = s.withoutEnded(spec.Selectors, ended); !selectsAny {
				continue
			}
		}
		spec.Selectors = mapSelectors(spec.Selectors, s.nameOf)
		d.Policies[policy.Name] = spec
	}
	return d
}

// withoutEnded returns selectors less their values for ended connections, and whether they can still pick a call.
func (s *Toolset) withoutEnded(selectors Selectors, ended map[string]origin) (Selectors, bool) {
	byDimension := selectors.ByDimension()
	for dimension, values := range byDimension {
		byDimension[dimension] = slices.DeleteFunc(values, func(value string) bool {
			_, hasEnded := ended[s.connectionOf(dimension, value)]
			return hasEnded
		})
		if len(byDimension[dimension]) == 0 {
			return nil, false
		}
	}
	if len(selectors) == 0 {
		return selectors, true
	}
	return Select(byDimension), true
}

// connectionOf is the id of the connection that a selector's value names, or whose tool it names, or "".
func (s *Toolset) connectionOf(dimension, value string) (id string) {
	switch dimension {
	case "connectionId":
		id = value
	case "catalogEntryId":
		id, _ = s.toolOf(value)
	}
	return id
}

func (s *Toolset) nameOf(dimension, id string) string {
	switch dimension {
	case "applicationId":
		if application := s.Applications[id]; application != nil {
			return application.Name
		}
	case "connectionId":
		if c := s.Connections[id]; c != nil {
			return c.Key
		}
	case "catalogEntryId":
		connectionID, tool := s.toolOf(id)
		if key := s.nameOf("connectionId", connectionID); key != connectionID {
			return key + "/" + tool
		}
	}
	return id
}

// toolOf finds a catalog entry, or one that is promised, by its id.
func (s *Toolset) toolOf(entryID string) (connectionID, tool string) {
	if entry := s.Entries[entryID]; entry != nil {
		return entry.ConnectionID, entry.QualifiedName()
	}
	for id, c := range s.Connections {
		if tool := c.Promised[entryID]; tool != "" {
			return id, tool
		}
	}
	return "", ""
}

// connectionNamed is the one that has a key, or else the last that had it.
func (s *Toolset) connectionNamed(key string) (named *Connection) {
	for _, c := range s.Connections {
		switch {
		case c.Key != key:
		case c.Status != Archived:
			return c
		case named == nil || c.ID > named.ID: // ids rise with time
			named = c
		}
	}
	return named
}

func (s *Toolset) secretByName(ref SecretRef) SecretRef {
	if secret := s.Secret(ref); secret != nil {
		return SecretRef{SecretName: secret.Name}
	}
	return SecretRef{SecretName: cmp.Or(ref.SecretName, ref.SecretID)}
}

func mapEntries(entries []ProfileEntry, change func(dimension, value string) string) []ProfileEntry {
	entries = slices.Clone(entries)
	for i := range entries {
		e := &entries[i]
		e.ID = ""
		for _, value := range []*string{&e.SelectorValue, &e.ApplicationID, &e.ConnectionID, &e.CatalogEntryID} {
			if *value != "" {
				*value = change(selectorDimensions[e.SelectorType], *value)
			}
		}
	}
	return entries
}

// mapSelectors leaves invalid selectors as they are, for Check to refuse.
func mapSelectors(selectors Selectors, change func(dimension, value string) string) Selectors {
	var found Problems
	byDimension := selectors.read(&found)
	if len(found) > 0 || len(selectors) == 0 {
		return selectors
	}
	for dimension, values := range byDimension {
		for i, value := range values {
			values[i] = change(dimension, value)
		}
	}
	return Select(byDimension)
}

// With returns the set that a document describes. An object that the set has under
// the same name keeps its id; fresh gives one to any other. The catalog, secrets and trust rules stay.
// A connection that the document leaves out is archived.
func (s Toolset) With(d *Tools, fresh func(Collection, string) Meta) (Toolset, error) {
	old, found := s, &Problems{}
	s.Templates = templatesAfter(old.Templates, d, found)

	s.Applications = map[string]*Application{}
	applications := byName(old.Applications, func(a *Application) string { return a.Name })
	for name, spec := range InOrder(d.Applications) {
		spec.Name = name
		found.Name("applications", name)
		meta := metaOf(applications[name], fresh(Applications, name))
		s.Applications[meta.ID] = &Application{meta, spec}
	}

	s.Connections = map[string]*Connection{}
	for id, c := range old.Connections {
		if c.Status == Archived {
			s.Connections[id] = new(*c)
			s.Connections[id].Promised = maps.Clone(c.Promised)
		}
	}
	for key, spec := range InOrder(d.Connections) {
		meta := metaOf(old.ConnectionByKey(key), fresh(Connections, key))
		c := &Connection{Meta: meta, Key: key, ConnectionSpec: spec}
		if KeyOf(key) != key || key == CodeGraph {
			found.Add("connections", "%s cannot be a key; use %q", strict.Quote(key), (&Toolset{}).FreeKey(key))
		}
		c.Name = cmp.Or(c.Name, key)
		c.ApplicationID = s.idOf("applicationId", c.ApplicationID)
		c.CredentialRefs = slices.Clone(c.CredentialRefs)
		found.Within("connections."+key, func(inner *Problems) { c.Check(inner, &s) })
		s.Connections[c.ID] = c
	}

	s.Pinned = s.pinsAfter(d, found)

	s.Profiles = map[string]*Profile{}
	profiles := byName(old.Profiles, func(p *Profile) string { return p.ProfileKey })
	for key, spec := range InOrder(d.Profiles) {
		p := &Profile{metaOf(profiles[key], fresh(Profiles, key)), spec}
		p.ProfileKey, p.Entries = key, mapEntries(p.Entries, s.idOf)
		p.keepEntryIDs(profiles[key])
		found.Within("profiles."+key, func(inner *Problems) { p.Check(inner, &s) })
		s.Profiles[p.ID] = p
	}

	s.Policies = map[string]*Policy{}
	policies := byName(old.Policies, func(p *Policy) string { return p.Name })
	for name, spec := range InOrder(d.Policies) {
		p := &Policy{Meta: metaOf(policies[name], fresh(Policies, name)), PolicySpec: spec}
		p.Name, p.Selectors = name, mapSelectors(p.Selectors, s.idOf)
		if p.PolicyType == Trust {
			found.Add("policies."+name,
				"is a trust rule, which an admin must write as an act of its own; use `regate rule trust`")
		}
		found.Within("policies."+name, func(inner *Problems) { p.Check(inner, &s) })
		s.Policies[p.ID] = p
	}

	for id, c := range old.Connections { // only now, so that a name of one is refused above
		if s.Connections[id] == nil {
			s.Connections[id] = c.archived()
		}
	}
	return s, found.Refusal()
}

func (p *Profile) keepEntryIDs(old *Profile) {
	for i := range p.Entries {
		if old != nil && i < len(old.Entries) {
			p.Entries[i].ID = old.Entries[i].ID
		} else {
			p.Entries[i].ID = p.ID + "_" + DerivedID(p.ID, strconv.Itoa(i))[:8]
		}
	}
}

func byName[T any](objects map[string]*T, name func(*T) string) map[string]*T {
	named := map[string]*T{}
	for _, object := range objects {
		named[name(object)] = object
	}
	return named
}

func metaOf[T interface{ meta() Meta }](old *T, otherwise Meta) Meta {
	if old == nil {
		return otherwise
	}
	return (*old).meta()
}

// idOf leaves a name that it does not know, for Check to refuse. It notes each
// promised tool on its connection, so it is only for the set that With is making.
func (s *Toolset) idOf(dimension, name string) string {
	switch dimension {
	case "applicationId":
		return metaOf(Find(s.Applications, func(a *Application) bool { return a.Name == name }), Meta{ID: name}).ID
	case "connectionId":
		return metaOf(s.connectionNamed(name), Meta{ID: name}).ID
	case "catalogEntryId":
		key, tool, _ := strings.Cut(name, "/")
		if c := s.connectionNamed(key); c != nil && tool != "" {
			id := DerivedID(c.ID, tool)
			if c.Promised == nil {
				c.Promised = map[string]string{}
			}
			c.Promised[id] = tool
			return id
		}
	}
	return name
}

// Derived is With's fresh for a bundle, whose objects are stored nowhere and must have the same ids each time.
func Derived(company string) func(Collection, string) Meta {
	return func(collection Collection, name string) Meta {
		return Meta{ID: DerivedID(company, string(collection), name), CompanyID: company}
	}
}
