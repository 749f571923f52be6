package company

import (
	"maps"
	"slices"
)

// Adoption keeps the id of a stored object for the bundle's object of the same name.
// The catalog's review, trust rules, logins and rate counters all go by id.
type Adoption struct {
	ID string `json:"id"`
}

// Suspension switches off a bundled connection, whatever the bundle says, until an admin enables it again.
type Suspension struct {
	By string `json:"by"`
}

// Bundled returns the set that holds under a bundle's document: that, with what admins did in an emergency.
func (s Toolset) Bundled(d *Tools, company string) (Toolset, error) {
	emergency := maps.Clone(s.Policies)
	maps.DeleteFunc(emergency, func(_ string, policy *Policy) bool { return !policy.Emergency })
	s.Policies = maps.Clone(s.Policies)
	maps.DeleteFunc(s.Policies, func(_ string, policy *Policy) bool { return policy.Emergency })

	s.Pinned = nil
	set, err := s.With(d, func(collection Collection, name string) Meta {
		meta := Derived(company)(collection, name)
		if adoption := s.Adoptions[meta.ID]; adoption != nil {
			meta.ID = adoption.ID
		}
		return meta
	})
	for id, policy := range emergency {
		if _, isTaken := d.Policies[policy.Name]; isTaken {
			policy = new(*policy)
			policy.Name += " (emergency)"
		}
		set.Policies[id] = policy
	}
	for _, id := range slices.Collect(maps.Keys(set.Connections)) {
		if c := *set.Connections[id]; c.Enabled && set.SuspensionsOf(&c) != nil {
			c.Enabled, c.Status = false, Disabled
			set.Connections[id] = &c
		}
	}
	return set, err
}

// SuspensionsOf returns the ids under which a connection, or one that it succeeds, is suspended.
func (s *Toolset) SuspensionsOf(c *Connection) (ids []string) {
	if len(s.Suspensions) == 0 {
		return nil
	}
	successors := s.succession().successors
	for id := range s.Suspensions {
		if id == c.ID || slices.ContainsFunc(successors[id], func(other *Connection) bool { return other.ID == c.ID }) {
			ids = append(ids, id)
		}
	}
	return ids
}

// HandOver returns what to store, by kind, when a bundle's document takes the place of a stored set.
// A nil object is deleted, so that it cannot come back when the company leaves the bundle.
func (s *Toolset) HandOver(d *Tools, company string) map[string]any {
	changes := map[string]any{}
	replace := func(collection Collection, name, id string) {
		changes[collection.Kind(id)] = nil
		changes[Adoptions.Kind(Derived(company)(collection, name).ID)] = Adoption{id}
	}
	for id, application := range s.Applications {
		replace(Applications, application.Name, id)
	}
	for id, profile := range s.Profiles {
		replace(Profiles, profile.ProfileKey, id)
	}
	for id, policy := range s.Policies {
		if !policy.Emergency {
			replace(Policies, policy.Name, id)
		}
	}
	for id := range s.Pinned {
		changes[CatalogPins.Kind(id)] = nil
	}
	for id := range s.Templates {
		if d.Templates != nil {
			changes[Templates.Kind(id)] = nil
		}
	}
	for id, c := range s.Connections {
		_, isBundled := d.Connections[c.Key]
		switch {
		case c.Status == Archived:
		case isBundled:
			replace(Connections, c.Key, id)
		default:
			changes[Connections.Kind(id)] = c.archived()
		}
	}
	return changes
}
