package company

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/internal/policy/arguments"
	"github.com/regate/regate/internal/wire/strict"
	"github.com/regate/regate/policies"
)

// Each suggestion searches every name, so only the latest mistakes get one.
const mostSuggestions = 50

// Warning is a part of a profile or a policy that matches nothing today.
// It is not refused, because a tool may come later.
type Warning struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Message string `json:"message"`
	// ProfileIDs has all the profiles of a warning that is about several.
	ProfileIDs []string `json:"profileIds,omitempty"`
}

// IsAbout reports whether the warning concerns a profile or a policy.
func (w Warning) IsAbout(id string) bool { return w.ID == id || slices.Contains(w.ProfileIDs, id) }

// Warnings compares the profiles and the policies with the catalog.
func (s *Toolset) Warnings() []Warning {
	l := newLinter(s)
	for _, profile := range Oldest(s.Profiles) {
		for _, entry := range profile.Entries {
			if entry.SelectorType == "tool_name" {
				l.checkPattern(profile.Meta, profile.ProfileKey, entry.SelectorValue)
			}
			l.checkOutsideProfiles(profile, entry)
			l.checkEnded(profile.Meta, profile.ProfileKey, selectorDimensions[entry.SelectorType], entry.SelectorValue)
		}
	}
	for _, policy := range s.AllPolicies() {
		selectors := policy.Selectors.ByDimension()
		for _, pattern := range selectors["toolName"] {
			l.checkPattern(policy.Meta, policy.Name, pattern)
		}
		for dimension, values := range InOrder(selectors) {
			for _, value := range values {
				l.checkEnded(policy.Meta, policy.Name, dimension, value)
			}
		}
		l.checkConditions(policy)
	}
	l.checkSchemas()
	l.suggest()
	return l.warnings
}

// linter works out what a pattern selects once, however many policies use it.
type linter struct {
	set      *Toolset
	heirs    succession
	listed   []*Entry
	names    []string
	selected map[string][]*Entry          // by name or pattern
	schemas  map[string]*arguments.Schema // by their text
	shapes   map[fieldOf]arguments.Shape

	warnings []Warning
	typos    []typo
}

// typo is a warning that may be a mistyped name.
type typo struct {
	warning   int // its index
	writtenAt time.Time
	typed     string
	choices   func() []string
}

func newLinter(set *Toolset) *linter {
	l := &linter{
		set: set, heirs: set.succession(), listed: set.Listed(), selected: map[string][]*Entry{},
		schemas: map[string]*arguments.Schema{}, shapes: map[fieldOf]arguments.Shape{},
	}
	slices.SortFunc(l.listed, func(a, b *Entry) int { return strings.Compare(a.ListedName, b.ListedName) })
	for _, entry := range l.listed {
		l.names = append(l.names, entry.ToolName)
		for _, name := range sortedSet([]string{entry.ToolName, entry.ListedName, entry.ShownName()}) {
			l.selected[name] = append(l.selected[name], entry)
		}
	}
	l.names = sortedSet(l.names)
	maps.Copy(l.selected, pick(set.starredNames(), l.listed))
	return l
}

// starredNames lists the patterns that profiles and policies have for tools' names.
func (s *Toolset) starredNames() (names []string) {
	for _, profile := range s.Profiles {
		for _, entry := range profile.Entries {
			names = append(names, entry.SelectorValue)
		}
	}
	for _, policy := range s.AllPolicies() {
		names = append(names, policy.Selectors.ByDimension()["toolName"]...)
	}
	return slices.DeleteFunc(sortedSet(names), func(name string) bool { return !strings.Contains(name, "*") })
}

// pick asks the policy which of some tools each pattern stands for.
func pick(patterns []string, tools []*Entry) map[string][]*Entry {
	if len(patterns) == 0 {
		return nil
	}
	entries, names := map[string]*Entry{}, map[string]policies.ToolName{}
	for _, entry := range tools {
		entries[entry.ListedName] = entry
		names[entry.ListedName] = policies.ToolName{Name: entry.ToolName, Shown: entry.promptName()}
	}
	byPattern, _ := policies.Picked(patterns, names) // after a failure, each is reported as matching nothing
	picked := map[string][]*Entry{}
	for pattern, listedNames := range byPattern {
		for _, name := range listedNames {
			picked[pattern] = append(picked[pattern], entries[name])
		}
	}
	return picked
}

func (l *linter) checkPattern(owner Meta, name, pattern string) {
	if len(l.selected[pattern]) == 0 && !l.wasCarriedOver(owner, pattern) {
		l.add(owner, name, "%s matches no tool", strict.Quote(pattern))
		l.mayBeTypo(owner, pattern, func() []string { return l.names })
	}
}

// checkOutsideProfiles finds an entry that selects only a client's own tools.
func (l *linter) checkOutsideProfiles(profile *Profile, entry ProfileEntry) {
	selected := l.selected[entry.SelectorValue]
	isOther := func(e *Entry) bool { return e.ConnectionID != Agent }
	namesConnection := entry.SelectorType != "tool_name" && entry.SelectorValue == Agent
	if namesConnection || len(selected) > 0 && !slices.ContainsFunc(selected, isOther) {
		l.add(profile.Meta, profile.ProfileKey,
			"%s stands for a client's own tools, which no profile gives or takes away; use a block policy",
			strict.Quote(entry.SelectorValue))
	}
}

// wasCarriedOver reports whether a listed name of an ended connection now stands in a restriction under a new key too.
func (l *linter) wasCarriedOver(owner Meta, pattern string) bool {
	if len(l.heirs.successors) == 0 {
		return false
	}
	var written []string
	if policy := l.set.Policies[owner.ID]; policy != nil {
		written = policy.Selectors.ByDimension()["toolName"]
	}
	for _, entry := range cmp.Or(l.set.Profiles[owner.ID], &Profile{}).Entries {
		written = append(written, entry.SelectorValue)
	}
	isWritten := func(name string) bool { return slices.Contains(written, name) }
	return slices.ContainsFunc(l.heirs.renamed(pattern), isWritten)
}

func (l *linter) checkEnded(owner Meta, name, dimension, id string) {
	if origin, hasEnded := l.heirs.ended[l.set.connectionOf(dimension, id)]; hasEnded {
		l.add(owner, name, "it names the archived connection %s, and there matches nothing", strict.Quote(origin.key))
	}
}

func (l *linter) add(owner Meta, name, format string, args ...any) {
	l.warnings = append(l.warnings, Warning{ID: owner.ID, Name: name, Message: fmt.Sprintf(format, args...)})
}

// mayBeTypo offers the last warning for a suggestion.
func (l *linter) mayBeTypo(owner Meta, typed string, choices func() []string) {
	last := len(l.warnings) - 1
	l.typos = append(l.typos, typo{warning: last, writtenAt: owner.UpdatedAt, typed: typed, choices: choices})
}

func (l *linter) suggest() {
	slices.SortStableFunc(l.typos, func(a, b typo) int { return b.writtenAt.Compare(a.writtenAt) })
	for _, t := range l.typos[:min(len(l.typos), mostSuggestions)] {
		l.warnings[t.warning].Message += strict.Suggest(t.typed, t.choices())
	}
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
