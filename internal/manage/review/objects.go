package review

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/policy/company"
)

// ObjectChange is a connection, a policy or the like that is added, removed or changed.
type ObjectChange struct {
	Kind   string `json:"kind"`
	Name   string `json:"name"`
	Change string `json:"change"`
	// Widens is set unless the change can only take away.
	Widens bool `json:"widens"`
	// Fields say what differs in one that is changed, as in "config.quorum: 2 to 1".
	Fields []string `json:"fields,omitempty"`
}

const (
	shownFields  = 10
	longestValue = 80
)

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
			changes = append(changes, ObjectChange{kind, name, "added", widens(nil, &now), nil})
		case !exists:
			changes = append(changes, ObjectChange{kind, name, "removed", widens(&was, nil), nil})
		case encode(meaning(was)) != encode(meaning(now)):
			fields := changedFields(meaning(was), meaning(now))
			changes = append(changes, ObjectChange{kind, name, "changed", widens(&was, &now), fields})
		}
	}
	return changes
}

// changedFields leaves out the values that are too long to read in a line.
func changedFields(was, now any) (fields []string) {
	before, after := map[string]string{}, map[string]string{}
	flatten(before, "", jsontext.Value(encode(was)))
	flatten(after, "", jsontext.Value(encode(now)))
	for _, field := range company.Differing(before, after) {
		if len(fields) == shownFields {
			return append(fields, "…")
		}
		if old, next := before[field], after[field]; max(len(old), len(next)) <= longestValue {
			field = fmt.Sprintf("%s: %s to %s", field, cmp.Or(old, "unset"), cmp.Or(next, "unset"))
		}
		fields = append(fields, field)
	}
	return fields
}

func flatten(into map[string]string, path string, value jsontext.Value) {
	var members map[string]jsontext.Value
	if json.Unmarshal(value, &members) != nil {
		into[path] = string(value)
	}
	for key, member := range members {
		flatten(into, strings.TrimPrefix(path+"."+key, "."), member)
	}
}
