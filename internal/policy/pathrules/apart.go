package pathrules

import (
	"slices"
	"strings"
)

// Apart reports whether no file could be in both of two allow lists. Where it cannot tell, they are not.
func Apart(a, b List) bool {
	for _, first := range a.Patterns {
		if slices.ContainsFunc(b.Patterns, func(second string) bool { return mayMeet(first, second) }) {
			return false
		}
	}
	return true
}

// mayMeet is false for patterns that name different things at one depth.
func mayMeet(first, second string) bool {
	a, b := strings.Split(allowance(first).text, "/"), strings.Split(allowance(second).text, "/")
	for i := range min(len(a), len(b)) {
		switch both := a[i] + " " + b[i]; {
		case strings.Contains(both, "**") || strings.ContainsAny(both, "{["): // these can span folders
			return true
		case !strings.ContainsAny(both, "*?") && a[i] != b[i]:
			return false
		}
	}
	return true
}
