package company

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/policies"
)

// Risk is how much harm a call of a tool could do.
type Risk string

// The risk levels.
const (
	Read        Risk = "read"
	Write       Risk = "write"
	Destructive Risk = "destructive"
)

// Risks are the levels, lowest first.
var Risks = []string{string(Read), string(Write), string(Destructive)}

// Quarantined is the status of a catalog entry that awaits review.
const Quarantined = "quarantined"

const (
	// Clients put their own prefix before a name, within 64 characters.
	longestListedName = 50
)

var notInName = regexp.MustCompile(`[^A-Za-z0-9_-]`)

// Catalog is where a connection's review stands.
type Catalog struct {
	// Reviewed is set once the connection has been enabled with a catalog.
	// From then on, whatever is new is quarantined.
	Reviewed bool `json:"reviewed"`
	// Instructions are the server's as last reviewed. Agents get only these.
	Instructions        string `json:"instructions,omitempty"`
	PendingInstructions string `json:"pendingInstructions,omitempty"`
	// ConnectionKey and Server outlast a bundle's connection, so that its successor is known.
	ConnectionKey string `json:"connectionKey,omitempty"`
	Server        string `json:"server,omitempty"`
	// Succeeds has the ids of the ended connections whose restrictions hold for this one.
	Succeeds []string `json:"succeeds,omitempty"`
}

// Entry is one tool, prompt or resource of a connection. A resource's ToolName is its URI, or its template.
type Entry struct {
	Meta             `json:",inline"`
	ConnectionID     string `json:"connectionId"`
	Kind             Kind   `json:"kind,omitempty"`
	ToolName         string `json:"toolName"`
	ListedName       string `json:"listedName"`
	RiskLevel        Risk   `json:"riskLevel"`
	InferredRisk     Risk   `json:"inferredRiskLevel"`
	Status           string `json:"status"`
	QuarantineReason string `json:"quarantineReason,omitempty"`
	// Files is what an admin has said of its path arguments.
	Files FileArguments `json:"files,omitzero"`
	// Withheld means that an admin keeps it from agents, whatever its pin says.
	Withheld bool `json:"withheld,omitzero"`
	// Removed means that the server no longer lists it. Its status is kept for its return.
	Removed        bool           `json:"removed,omitzero"`
	DefinitionHash string         `json:"definitionHash"`
	Definition     jsontext.Value `json:"definition"`
	// Reviewed is the last definition that was reviewed, where the present one is not.
	Reviewed jsontext.Value `json:"reviewedDefinition,omitzero"`
}

// builtIn has CodeGraph's tools, by name.
var builtIn = func() map[string]*Entry {
	const readOnly = `{"readOnlyHint":true,"destructiveHint":false,"idempotentHint":true,"openWorldHint":false}`
	entries := map[string]*Entry{}
	for name, tool := range policies.Tools {
		definition, _ := json.Marshal(struct { // the catalog is valid JSON
			Name          string `json:"name"`
			policies.Tool `json:",inline"`
			Annotations   jsontext.Value `json:"annotations"`
		}{name, tool, jsontext.Value(readOnly)})
		entries[name] = &Entry{
			Meta: Meta{ID: name}, ConnectionID: CodeGraph, ToolName: name, ListedName: name, Status: Active,
			RiskLevel: Read, InferredRisk: Read, Definition: definition, DefinitionHash: name,
		}
	}
	return entries
}()

// CodeGraphTools returns the definition of each of CodeGraph's tools, whoever may call it.
func CodeGraphTools() (tools []jsontext.Value) {
	for _, name := range policies.ToolNames {
		tools = append(tools, builtIn[name].Definition)
	}
	return tools
}

// Entry returns one by its id, which for a built-in tool is the tool's name, or nil.
func (s *Toolset) Entry(id string) *Entry { return cmp.Or(builtIn[id], agentTools[id], s.Entries[id]) }

// EntriesOf lists a connection's entries by kind and name, tools first.
func (s *Toolset) EntriesOf(connectionID string) []*Entry {
	isForeign := func(e *Entry) bool { return e.ConnectionID != connectionID }
	entries := slices.DeleteFunc(slices.Collect(maps.Values(s.Entries)), isForeign)
	slices.SortFunc(entries, func(a, b *Entry) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.ToolName, b.ToolName))
	})
	return entries
}

// ListedName depends on nothing but the key and the name, so that it never changes.
func ListedName(key, tool string) string {
	name := key + "__" + tool
	if len(name) <= longestListedName && !notInName.MatchString(name) {
		return name
	}
	name = notInName.ReplaceAllString(name, "_")
	suffix := fmt.Sprintf("_%.4x", sha256.Sum256([]byte(tool)))
	return fmt.Sprintf("%.*s%s", longestListedName-len(suffix), name, suffix)
}

// Change is one difference from the reviewed definition.
type Change struct {
	Field  string         `json:"field"`
	Before jsontext.Value `json:"before,omitzero"`
	After  jsontext.Value `json:"after,omitzero"`
}

// Changes lists how the definition differs from the one that was reviewed.
func (e *Entry) Changes() []Change {
	if e.Reviewed == nil {
		return nil
	}
	return changes("", e.Reviewed, e.Definition)
}

func changes(field string, before, after jsontext.Value) (all []Change) {
	var old, next map[string]jsontext.Value
	areObjects := before.Kind() == '{' && after.Kind() == '{'
	if !areObjects || json.Unmarshal(before, &old) != nil || json.Unmarshal(after, &next) != nil {
		if slices.Equal(before, after) {
			return nil
		}
		return []Change{{Field: strings.TrimPrefix(field, "."), Before: before, After: after}}
	}
	keys := slices.AppendSeq(slices.Collect(maps.Keys(old)), maps.Keys(next))
	for _, key := range sortedSet(keys) {
		all = append(all, changes(field+"."+key, old[key], next[key])...)
	}
	return all
}
