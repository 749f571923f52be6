package admin

import (
	"context"
	"maps"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
)

// ExportPinned is Export with pins for each catalog as it stands.
func (s *Connections) ExportPinned(ctx context.Context, in Request) (*company.Tools, error) {
	document, err := s.Export(ctx, in)
	if err != nil {
		return nil, err
	}
	document.Catalog = in.Company.Tools().ExportCatalog()
	for _, catalog := range document.Catalog {
		for name, entry := range catalog.Entries {
			entry.Definition = VisibleJSON([]byte(entry.Definition)) // whoever reads the file reviews the definition
			catalog.Entries[name] = entry
		}
	}
	return document, nil
}

// reconcilePins writes the pins that differ. Their record is short, because they hold whole definitions.
func reconcilePins(edit *tenants.Edit, applied *Applied, t *tenants.Tenant, next *company.Toolset) {
	old, changed := t.Toolset.Pinned, false
	all := maps.Collect(maps.All(old))
	maps.Copy(all, next.Pinned)
	for id := range company.InOrder(all) {
		pins, details := next.Pinned[id], map[string]any{"connectionId": id}
		switch {
		case isSame(old[id], pins):
			continue
		case pins == nil:
			applied.Removed++
		case old[id] == nil:
			applied.Created++
		default:
			applied.Updated++
		}
		if changed = true; pins == nil {
			edit.Delete(company.CatalogPins.Kind(id))
			edit.Record("tool_catalog.unpinned", "", details)
			continue
		}
		details["pinnedCount"] = len(pins.Entries)
		edit.Put(company.CatalogPins.Kind(id), pins)
		edit.Record("tool_catalog.pinned", "", details)
	}
	if changed {
		for kind, object := range company.InOrder(t.Tools().Unsettled(&t.Toolset)) {
			edit.Put(kind, object)
		}
	}
}

// judgeUnderPins lets an admin keep a pinned connection's tool from agents, and undo that. It refuses all else.
func judgeUnderPins(pins *company.PinnedCatalog, old, wanted *company.Entry, status string) error {
	if pins == nil {
		wanted.Withheld = false
		return nil
	}
	if status != "" {
		wanted.Withheld = status != company.Active
	}
	isRefused := status == company.Active && pins.Review(wanted).Status != company.Active
	if isRefused || wanted.RiskLevel != old.RiskLevel || !maps.Equal(wanted.Files, old.Files) {
		return pinned(old.ListedName)
	}
	return nil
}

func pinned(what string) error {
	return refusal.New(refusal.Conflict, "the tools document pins this catalog, so %s is reviewed there; "+
		"`regate tools export --catalog` writes what the server offers now. "+
		"In an emergency you can still disable a tool", what)
}
