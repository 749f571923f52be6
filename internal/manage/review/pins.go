package review

import (
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
)

// asPinned is the company once each server that has not been asked yet offers what is pinned for it.
func asPinned(t *tenants.Tenant) *tenants.Tenant {
	if len(t.Tools().Pinned) == 0 {
		return t
	}
	own := t.Unbundled()
	stored := own.Stored
	stored.Toolset = stored.Toolset.WithPinsOffered()
	return own.With(stored)
}

// comparePins holds a connection's new pins against its old ones or, if it had none, against its catalog.
func (d *differ) comparePins() (changes []ObjectChange) {
	before, after := d.before.Tools().ExportPins(), d.after.Tools().ExportPins()
	for key := range company.InOrder(before) {
		if _, stays := after[key]; !stays && d.after.Tools().ConnectionByKey(key) != nil {
			changes = append(changes, ObjectChange{"pinned catalog", key, "removed", true, nil})
		}
	}
	if len(after) == 0 {
		return changes
	}
	reviewed := d.before.Tools().ExportCatalog()
	for key, now := range company.InOrder(after) {
		was, wasPinned := before[key]
		if !wasPinned {
			was = reviewed[key]
		}
		if was.Instructions != now.Instructions {
			changes = append(changes, ObjectChange{"instruction text", key, "changed", now.Instructions != "", nil})
		}
		// A higher risk can widen too: a profile may give that risk, or a policy restrict only the old one.
		isActive := func(_, now *company.EntrySpec) bool { return now != nil && now.Status == company.Active }
		whole := func(entry company.EntrySpec) any { return entry }
		for _, change := range compareAll("catalog entry", was.Entries, now.Entries, whole, isActive) {
			change.Name = key + "/" + change.Name
			changes = append(changes, change)
		}
	}
	return changes
}
