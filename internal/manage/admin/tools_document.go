package admin

import (
	"cmp"
	"context"
	"sync"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
)

// proposeTools returns the company as the document would leave it.
func (s *Connections) proposeTools(t *tenants.Tenant, document *company.Tools) (*tenants.Tenant, error) {
	proposed, err := t.WithTools(document)
	if err != nil {
		return nil, err
	}
	stored := proposed.Stored
	var found company.Problems
	for _, profile := range company.Oldest(stored.Toolset.Profiles) {
		for _, binding := range profile.Bindings {
			if binding.TargetType == "group" {
				checkGroups(&found, t, "profiles."+profile.ProfileKey+".bindings", binding.TargetID)
			}
		}
	}
	for _, policy := range company.Oldest(stored.Toolset.Policies) {
		checkGroups(&found, t, "policies."+policy.Name+".selectors", policy.Selectors.ByDimension()["group"]...)
	}
	for _, c := range stored.Toolset.Connections {
		if c.Enabled {
			err = cmp.Or(err, s.upstreams.CheckStdio(proposed, &c.ConnectionSpec))
		}
	}
	return proposed, cmp.Or(found.Refusal(), err)
}

// Applied counts what a document changed.
type Applied struct {
	Created int `json:"created"`
	Updated int `json:"updated"`
	Removed int `json:"removed"`
}

// ApplyTools makes the company's connections, profiles and policies those of the document, in one step.
func (s *Connections) ApplyTools(
	ctx context.Context, in Request, document *company.Tools,
) (applied Applied, err error) {
	var old, next *company.Toolset
	after, err := s.declare(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		proposed, err := s.proposeTools(t, document)
		if err != nil {
			return err
		}
		old, next, applied = &t.Toolset, &proposed.Toolset, Applied{}
		for id, c := range old.Connections { // a connection is archived, never deleted
			if c.Status != company.Archived && next.Connections[id].Status == company.Archived {
				applied.Updated, applied.Removed = applied.Updated-1, applied.Removed+1
			}
			s.dropLapsedLogins(t, edit, c, next.Connections[id])
		}
		if err := s.reconcileTemplates(in.By, edit, &applied, old, proposed); err != nil {
			return err
		}
		reconcile(edit, &applied, company.Applications, old.Applications, next.Applications)
		reconcile(edit, &applied, company.Connections, old.Connections, next.Connections)
		reconcile(edit, &applied, company.Profiles, old.Profiles, next.Profiles)
		reconcile(edit, &applied, company.Policies, old.Policies, next.Policies)
		reconcilePins(edit, &applied, t, next)
		for _, c := range next.Connections {
			noteEnabled(edit, t.Tools(), c)
		}
		return nil
	})
	if err != nil {
		return applied, err
	}
	var reconnecting sync.WaitGroup
	for id, c := range next.Connections {
		before, templateID := cmp.Or(old.Connections[id], &company.Connection{}), c.TransportConfig.TemplateID
		if !isSame(old.Templates[templateID], next.Templates[templateID]) {
			before = &company.Connection{} // it is another server now
		}
		reconnecting.Go(func() { s.reconnect(ctx, in.By, after, before, c) })
	}
	reconnecting.Wait()
	return applied, nil
}

// reconcile writes only what differs, so that applying a document twice changes nothing.
func reconcile[T any](edit *tenants.Edit, applied *Applied, collection company.Collection, old, next map[string]*T) {
	for id, object := range company.InOrder(next) {
		switch {
		case old[id] == nil:
			applied.Created++
			save(edit, collection, "created", id, object)
		case !isSame(old[id], object):
			applied.Updated++
			save(edit, collection, "updated", id, object)
		}
	}
	for id := range company.InOrder(old) {
		if next[id] == nil {
			applied.Removed++
			drop(edit, collection, id, old[id])
		}
	}
}
