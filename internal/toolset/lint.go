package toolset

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/governance"
	"github.com/regate/regate/internal/jsonrpc"
	"github.com/regate/regate/internal/strict"
	"github.com/regate/regate/policies"
)

// Doubt is a part of a profile or a policy that matches nothing today. It is not refused, because a tool may come later.
type Doubt struct {
	ID      string `json:"id"`
	Name    string `json:"name"`
	Message string `json:"message"`
}

var jsonTypes = map[jsontext.Kind]string{'"': "string", '0': "number", 't': "boolean", 'f': "boolean"}

// Doubts compares the profiles and the policies with the catalog.
func (s *Set) Doubts() (doubts []Doubt) {
	listed := s.Listed()
	var names []string
	exact := map[string][]*Entry{}
	for _, entry := range listed {
		names = append(names, entry.ToolName)
		exact[entry.ToolName], exact[entry.ListedName] = append(exact[entry.ToolName], entry), append(exact[entry.ListedName], entry)
	}
	slices.Sort(names)
	pick := func(meta Meta, name, pattern string) []*Entry {
		if picked := exact[pattern]; picked != nil {
			return picked
		}
		glob := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(pattern), `\*`, ".*") + "$")
		picked := slices.DeleteFunc(slices.Clone(listed), func(e *Entry) bool {
			return !glob.MatchString(e.ToolName) && (!strings.Contains(pattern, "__") || !glob.MatchString(e.ListedName))
		})
		if len(picked) == 0 {
			doubts = append(doubts, Doubt{meta.ID, name, fmt.Sprintf("%s matches no tool%s", strict.Quote(pattern), strict.Suggest(pattern, names))})
		}
		return picked
	}
	for _, profile := range Oldest(s.Profiles) {
		for _, entry := range profile.Entries {
			if entry.SelectorType == "tool_name" {
				pick(profile.Meta, profile.ProfileKey, entry.SelectorValue)
			}
		}
	}
	for _, policy := range s.AllPolicies() {
		var picked []*Entry
		for _, pattern := range policy.Selectors.ByDimension()["toolName"] {
			picked = append(picked, pick(policy.Meta, policy.Name, pattern)...)
		}
		for _, message := range policy.Conditions.Arguments.doubts(picked) {
			doubts = append(doubts, Doubt{policy.ID, policy.Name, message})
		}
	}
	return doubts
}

func (c ArgumentConditions) doubts(tools []*Entry) (messages []string) {
	types := map[string][]string{} // of each argument, in any of the tools
	for _, entry := range tools {
		schema := policies.Tools[entry.ID].InputSchema
		if schema == nil {
			schema = jsonrpc.Member(entry.Definition, "inputSchema")
		}
		var properties map[string]struct {
			Type any `json:"type"`
		}
		_ = json.Unmarshal(jsonrpc.Member(schema, "properties"), &properties) // a schema without them says nothing
		for name, property := range properties {
			types[name] = append(types[name], strings.Replace(fmt.Sprint(property.Type), "integer", "number", 1))
		}
	}
	for _, field := range slices.Sorted(slices.Values(c.Fields())) {
		if name := Segments(field)[0]; len(types) > 0 && types[name] == nil {
			messages = append(messages, fmt.Sprintf("its tools have no argument %s%s", strict.Quote(name), strict.Suggest(name, slices.Sorted(maps.Keys(types)))))
		}
	}
	for field, value := range governance.InOrder(c.FieldEquals) {
		given, wanted := jsonTypes[value.Kind()], types[field]
		if given != "" && wanted != nil && !slices.ContainsFunc(wanted, func(kind string) bool { return strings.Contains(kind, given) || kind == "<nil>" }) {
			messages = append(messages, fmt.Sprintf("%s is a %s, which never equals the %s %s", field, wanted[0], given, value))
		}
	}
	return messages
}
