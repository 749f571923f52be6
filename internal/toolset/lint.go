package toolset

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/governance"
	"github.com/regate/regate/internal/jsonrpc"
	"github.com/regate/regate/internal/strict"
	"github.com/regate/regate/policies"
)

// Each suggestion searches every name, so only the latest mistakes get one.
const mostSuggestions = 50

// Doubt is a part of a profile or a policy that matches nothing today. It is not refused, because a tool may come later.
type Doubt struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Message string `json:"message"`
}

// Doubts compares the profiles and the policies with the catalog.
func (s *Set) Doubts() []Doubt {
	l := newLinter(s.Listed())
	for _, profile := range Oldest(s.Profiles) {
		for _, entry := range profile.Entries {
			if entry.SelectorType == "tool_name" {
				l.checkPattern(profile.Meta, profile.ProfileKey, entry.SelectorValue)
			}
		}
	}
	for _, policy := range s.AllPolicies() {
		patterns := policy.Selectors.ByDimension()["toolName"]
		for _, pattern := range patterns {
			l.checkPattern(policy.Meta, policy.Name, pattern)
		}
		l.checkConditions(policy, patterns)
	}
	l.suggest()
	return l.doubts
}

// linter works out what a pattern selects once, however many policies use it.
type linter struct {
	listed    []*Entry
	names     []string
	selected  map[string][]*Entry      // by name or pattern
	arguments map[string]argumentTypes // likewise

	doubts []Doubt
	typos  []typo
}

// typo is a doubt that may be a mistyped name.
type typo struct {
	doubt     int // its index
	writtenAt time.Time
	typed     string
	choices   func() []string
}

func newLinter(listed []*Entry) *linter {
	l := &linter{listed: listed, selected: map[string][]*Entry{}, arguments: map[string]argumentTypes{}}
	for _, entry := range listed {
		l.names = append(l.names, entry.ToolName)
		l.selected[entry.ToolName] = append(l.selected[entry.ToolName], entry)
		if entry.ListedName != entry.ToolName {
			l.selected[entry.ListedName] = append(l.selected[entry.ListedName], entry)
		}
	}
	l.names = sortedSet(l.names)
	return l
}

func (l *linter) tools(pattern string) []*Entry {
	tools, known := l.selected[pattern]
	if known || !strings.Contains(pattern, "*") {
		return tools
	}
	glob := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
	for _, entry := range l.listed {
		if glob.MatchString(entry.ToolName) || strings.Contains(pattern, "__") && glob.MatchString(entry.ListedName) {
			tools = append(tools, entry)
		}
	}
	l.selected[pattern] = tools
	return tools
}

func (l *linter) checkPattern(owner Meta, name, pattern string) {
	if len(l.tools(pattern)) == 0 {
		l.add(owner, name, "%s matches no tool", strict.Quote(pattern))
		l.mayBeTypo(owner, pattern, func() []string { return l.names })
	}
}

func (l *linter) checkConditions(policy *Policy, patterns []string) {
	conditions := policy.Conditions.Arguments
	fields := sortedSet(conditions.Fields())
	if len(fields) == 0 {
		return
	}
	var all anyOf
	for _, pattern := range patterns {
		if types := l.argumentsOf(pattern); len(types) > 0 {
			all = append(all, types)
		}
	}
	if len(all) == 0 {
		return
	}
	for _, field := range fields {
		if argument := Segments(field)[0]; all.types(argument) == nil {
			l.add(policy.Meta, policy.Name, "its tools have no argument %s", strict.Quote(argument))
			l.mayBeTypo(policy.Meta, argument, all.names)
		}
	}
	for field, value := range governance.InOrder(conditions.FieldEquals) {
		given, wanted := jsonTypes[value.Kind()], all.types(field)
		admits := func(kind string) bool { return kind == anyType || strings.Contains(kind, given) }
		if given != "" && wanted != nil && !slices.ContainsFunc(wanted, admits) {
			l.add(policy.Meta, policy.Name, "%s is a %s, which never equals the %s %s", field, slices.Min(wanted), given, value)
		}
	}
}

func (l *linter) add(owner Meta, name, format string, args ...any) {
	l.doubts = append(l.doubts, Doubt{ID: owner.ID, Name: name, Message: fmt.Sprintf(format, args...)})
}

// mayBeTypo offers the last doubt for a suggestion.
func (l *linter) mayBeTypo(owner Meta, typed string, choices func() []string) {
	l.typos = append(l.typos, typo{doubt: len(l.doubts) - 1, writtenAt: owner.UpdatedAt, typed: typed, choices: choices})
}

func (l *linter) suggest() {
	slices.SortStableFunc(l.typos, func(a, b typo) int { return b.writtenAt.Compare(a.writtenAt) })
	for _, t := range l.typos[:min(len(l.typos), mostSuggestions)] {
		l.doubts[t.doubt].Message += strict.Suggest(t.typed, t.choices())
	}
}

// anyType is the type of an argument whose schema gives none.
const anyType = ""

var jsonTypes = map[jsontext.Kind]string{'"': "string", '0': "number", 't': "boolean", 'f': "boolean"}

// argumentTypes holds the types that each argument has in some tools.
type argumentTypes map[string][]string

func (l *linter) argumentsOf(pattern string) argumentTypes {
	types, known := l.arguments[pattern]
	if !known {
		types = argumentTypes{}
		for _, entry := range l.tools(pattern) {
			types.add(entry)
		}
		l.arguments[pattern] = types
	}
	return types
}

func (types argumentTypes) add(entry *Entry) {
	schema := policies.Tools[entry.ID].InputSchema
	if schema == nil {
		schema = jsonrpc.Member(entry.Definition, "inputSchema")
	}
	var properties map[string]struct {
		Type any `json:"type"`
	}
	_ = json.Unmarshal(jsonrpc.Member(schema, "properties"), &properties) // a schema without them says nothing
	for name, property := range properties {
		kind := anyType
		if property.Type != nil {
			kind = strings.Replace(fmt.Sprint(property.Type), "integer", "number", 1)
		}
		if !slices.Contains(types[name], kind) {
			types[name] = append(types[name], kind)
		}
	}
}

// anyOf is the arguments of each of a policy's patterns.
type anyOf []argumentTypes

func (all anyOf) types(argument string) (kinds []string) {
	for _, types := range all {
		kinds = append(kinds, types[argument]...)
	}
	return kinds
}

func (all anyOf) names() (names []string) {
	for _, types := range all {
		names = slices.AppendSeq(names, maps.Keys(types))
	}
	return sortedSet(names)
}

func sortedSet(items []string) []string {
	slices.Sort(items)
	return slices.Compact(items)
}
