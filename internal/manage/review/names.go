package review

import (
	"fmt"
	"slices"
	"strings"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/strict"
)

// DoubtfulNames warns of the agents, projects, routines and issues in policies and profiles that may be mistyped.
// The agents are sorted. isStranger is asked about each other agent's name.
func DoubtfulNames(set *company.Toolset, agents []string, isStranger func(string) bool) (warnings []company.Warning) {
	check := func(id, name, kind, value string) {
		if doubt := doubtOfName(kind, value, agents, isStranger); doubt != "" {
			warnings = append(warnings, company.Warning{ID: id, Name: name, Message: doubt})
		}
	}
	for _, policy := range set.AllPolicies() {
		for dimension, values := range company.InOrder(policy.Selectors.ByDimension()) {
			for _, value := range values {
				check(policy.ID, policy.Name, strings.TrimSuffix(dimension, "Id"), value)
			}
		}
	}
	for _, profile := range company.Oldest(set.Profiles) {
		for _, binding := range profile.Bindings {
			check(profile.ID, profile.ProfileKey, binding.TargetType, binding.TargetID)
		}
	}
	return warnings
}

// doubtOfName is empty for a name that may well be right.
func doubtOfName(kind, name string, agents []string, isStranger func(string) bool) string {
	_, isAgent := slices.BinarySearch(agents, name)
	switch {
	case !slices.Contains([]string{"agent", "project", "routine", "issue"}, kind), kind == "agent" && isAgent:
		return ""
	case strings.Contains(name, "*"):
		return fmt.Sprintf("the %s %s is read as a name, not as a pattern; only tools have patterns",
			kind, strict.Quote(name))
	case strings.Contains(name, ","):
		return fmt.Sprintf("the %s %s is read as one name; give each by itself", kind, strict.Quote(name))
	case kind == "agent" && isStranger(name):
		return fmt.Sprintf("no known agent is called %s%s", strict.Quote(name), strict.Suggest(name, agents))
	}
	return ""
}
