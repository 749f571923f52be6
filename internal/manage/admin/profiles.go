package admin

import (
	"context"
	"slices"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Rules is a company's profiles, policies and trust rules.
type Rules struct{ editor }

// changeProfile lets change edit a copy of a profile, or a new one if id is empty.
func (s *Rules) changeProfile(
	ctx context.Context, in Request, id, verb string, change func(*company.Profile) error,
) (saved *company.Profile, err error) {
	_, err = s.declare(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		set := t.Tools()
		old := set.Profiles[id]
		if id == "" {
			old = &company.Profile{Meta: company.NewMeta(t.ID)}
		} else if old == nil {
			return noSuch(company.Profiles, id)
		}
		saved = &company.Profile{Meta: old.Touched(), ProfileSpec: old.ProfileSpec}
		saved.Entries, saved.Bindings = slices.Clone(old.Entries), slices.Clone(old.Bindings)
		if err := change(saved); err != nil {
			return err
		}
		var found company.Problems
		saved.Check(&found, set)
		for _, binding := range saved.Bindings {
			if binding.TargetType == "group" && !slices.Contains(old.Bindings, binding) {
				checkGroups(&found, t, "targetId", binding.TargetID)
			}
		}
		hasSameKey := func(p *company.Profile) bool { return p.ProfileKey == saved.ProfileKey && p != old }
		if company.Find(set.Profiles, hasSameKey) != nil {
			return taken("the profileKey", saved.ProfileKey)
		}
		save(edit, company.Profiles, verb, saved.ID, saved)
		return found.Refusal()
	})
	return saved, err
}

// SaveProfile creates a profile or, given an id, changes one.
func (s *Rules) SaveProfile(ctx context.Context, in Request, id string, patch Patch) (*company.Profile, error) {
	verb := "updated"
	if id == "" {
		verb = "created"
	}
	return s.changeProfile(ctx, in, id, verb, func(p *company.Profile) (err error) {
		p.ProfileSpec, err = patched(p.ProfileSpec, patch)
		return err
	})
}

// DeleteProfile refuses one that is bound: a scope that loses its last profile no longer limits anything.
func (s *Rules) DeleteProfile(ctx context.Context, in Request, id string) (old *company.Profile, err error) {
	_, err = s.declare(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		old = t.Tools().Profiles[id]
		switch {
		case old == nil:
			return noSuch(company.Profiles, id)
		case len(old.Bindings) > 0:
			return refusal.New(refusal.Conflict, "the profile %s is bound; "+
				"unbind it first, which may widen what its targets see", strict.Quote(old.ProfileKey))
		}
		drop(edit, company.Profiles, id, old)
		return nil
	})
	return old, err
}

// AddEntry appends an entry to a profile.
func (s *Rules) AddEntry(
	ctx context.Context, in Request, profileID string, entry company.ProfileEntry,
) (company.ProfileEntry, error) {
	entry.ID = ""
	saved, err := s.changeProfile(ctx, in, profileID, "updated", func(p *company.Profile) error {
		p.Entries = append(p.Entries, entry)
		return nil
	})
	if err != nil {
		return entry, err
	}
	return saved.Entries[len(saved.Entries)-1], nil
}

// DeleteEntry removes a profile's entry.
func (s *Rules) DeleteEntry(ctx context.Context, in Request, id string) (company.ProfileEntry, error) {
	return s.ChangeEntry(ctx, in, id, nil)
}

// ChangeEntry patches a profile's entry or, with a nil patch, removes it.
func (s *Rules) ChangeEntry(
	ctx context.Context, in Request, id string, patch Patch,
) (entry company.ProfileEntry, err error) {
	at, missing := 0, refusal.New(refusal.NotFound, "there is no profile entry %s", strict.Quote(id))
	profileID := company.ProfileOf(id)
	if profileID == "" {
		return entry, missing
	}
	saved, err := s.changeProfile(ctx, in, profileID, "updated", func(p *company.Profile) (err error) {
		if at = slices.IndexFunc(p.Entries, func(e company.ProfileEntry) bool { return e.ID == id }); at < 0 {
			return missing
		}
		entry = p.Entries[at]
		if patch == nil {
			p.Entries = slices.Delete(p.Entries, at, at+1)
			return nil
		}
		p.Entries[at], err = patched(entry, patch)
		p.Entries[at].ID = id
		return err
	})
	if err != nil || patch == nil {
		return entry, err
	}
	return saved.Entries[at], nil
}

// Bind puts a profile on a target, or takes it off.
func (s *Rules) Bind(
	ctx context.Context, in Request, profileID string, binding company.ProfileBinding,
	bound bool,
) (*company.Profile, error) {
	var found company.Problems
	binding.Check(&found, in.Company.ID)
	if len(found) > 0 {
		return nil, found.Refusal()
	}
	verb := "unbound"
	if bound {
		verb = "bound"
	}
	return s.changeProfile(ctx, in, profileID, verb, func(p *company.Profile) error {
		before := len(p.Bindings)
		p.Bindings = slices.DeleteFunc(p.Bindings, func(b company.ProfileBinding) bool {
			return b.TargetType == binding.TargetType && b.TargetID == binding.TargetID
		})
		if bound {
			p.Bindings = append(p.Bindings, binding)
		} else if len(p.Bindings) == before {
			return refusal.New(refusal.NotFound,
				"the profile is not bound to the %s %s", binding.TargetType, strict.Quote(binding.TargetID))
		}
		return nil
	})
}
