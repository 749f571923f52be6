package review

import (
	"maps"
	"slices"

	"github.com/regate/regate/internal/policy/company"
)

// ObjectChange is a connection, a policy or the like that is added, removed or changed.
type ObjectChange struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Change string `json:"change"`
	// Widens is set unless the change can only take away.
	Widens bool `json:"widens"`
}

func (d *differ) compareObjects() []ObjectChange {
	old, next := d.before.Tools().Export(), d.after.Tools().Export()
	changes := compareAll("connection", old.Connections, next.Connections,
		func(c company.ConnectionSpec) any { c.Name = ""; return c },
		func(_, now *company.ConnectionSpec) bool { return now != nil && now.Enabled })
	changes = append(changes, compareAll("template", old.Templates, next.Templates,
		func(t company.StdioTemplate) any { return t },
		func(_, now *company.StdioTemplate) bool { return now != nil })...)
	changes = slices.Concat(changes, d.comparePins(), d.compareApprovers())
	if d.lacksCatalog { // otherwise what a profile gives is among the agents' changes
		changes = append(changes, compareAll("profile", old.Profiles, next.Profiles,
			func(p company.ProfileSpec) any { p.Name, p.Description = "", ""; return p },
			func(_, _ *company.ProfileSpec) bool { return true })...)
	}
	return append(changes, compareAll("policy", old.Policies, next.Policies,
		func(p company.PolicySpec) any { p.Description, p.Priority = "", nil; return p }, d.policyWidens)...)
}

// compareAll passes over objects whose meaning is the same.
func compareAll[T any](
	kind string, before, after map[string]T, meaning func(T) any, widens func(was, now *T) bool,
) (changes []ObjectChange) {
	all := maps.Collect(maps.All(before))
	maps.Copy(all, after)
	for name := range company.InOrder(all) {
		was, existed := before[name]
		switch now, exists := after[name]; {
		case !existed:
			changes = append(changes, ObjectChange{kind, name, "added", widens(nil, &now)})
		case !exists:
			changes = append(changes, ObjectChange{kind, name, "removed", widens(&was, nil)})
		case encode(meaning(was)) != encode(meaning(now)):
			changes = append(changes, ObjectChange{kind, name, "changed", widens(&was, &now)})
		}
	}
	return changes
}
