package tenants

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/policies"
)

// named is a name among the entries of one kind.
type named struct {
	kind company.Kind
	name string
}

// names is how a company's catalog entries can be named.
type names struct {
	listed map[string]*company.Entry
	// shown has the names in clients' lists.
	shown map[named]*company.Entry
	// own has the entries with each of the servers' own names.
	own map[named][]*company.Entry
}

func (t *Tenant) names() names {
	type key struct{}
	all, _ := engine.Memo(t, key{}, func() (names, error) { return namesIn(t.Tools()), nil })
	return all
}

func namesIn(set *company.Toolset) names {
	all := names{map[string]*company.Entry{}, map[named]*company.Entry{}, map[named][]*company.Entry{}}
	enabled := map[named]bool{} // whether an enabled connection has the name, which then no other one counts for
	for _, entry := range set.Listed() {
		if entry.ConnectionID == company.Agent {
			continue
		}
		connection, own := set.Connections[entry.ConnectionID], named{entry.Kind.Broad(), entry.ToolName}
		all.listed[entry.ListedName] = entry
		all.shown[named{own.kind, entry.ShownName()}] = entry
		if connection == nil || own.kind == company.Resource { // FindResource looks a URI up
			continue
		}
		if connection.Enabled && !enabled[own] {
			all.own[own], enabled[own] = []*company.Entry{entry}, true
		} else if connection.Enabled == enabled[own] {
			all.own[own] = append(all.own[own], entry)
		}
	}
	return all
}

// findFor tries a client's own tools first, unless regate is to run the call.
func (t *Tenant) findFor(q Question, standing *engine.Standing) (*company.Entry, engine.Tool) {
	if q.IsRunHere || q.Kind != "" || !company.IsAgentTool(q.Tool) {
		return t.find(q.Kind, q.Tool, standing)
	}
	entry := t.Tools().Entry(q.Tool)
	return entry, engine.Tool{Name: q.Tool, Risk: entry.RiskLevel, Connection: company.Agent}
}

// find looks a name up among CodeGraph's tools, then the listed names, then the servers' own names.
// This order keeps one server from standing in for another. Without a kind, only a listed name is not a tool's.
// Of several with one own name, only those count that the actor sees, if its standing is given.
func (t *Tenant) find(kind company.Kind, name string, standing *engine.Standing) (*company.Entry, engine.Tool) {
	if _, ours := policies.Tools[name]; ours && kind.Broad() == company.Tool {
		return t.Tools().Entry(name), engine.Tool{Name: name, Risk: company.Read, Connection: company.CodeGraph}
	}
	all, wanted := t.names(), named{kind.Broad(), name}
	entry := all.listed[name]
	if entry == nil || kind != "" && entry.Kind.Broad() != kind {
		entry = all.shown[wanted]
	}
	if entry == nil {
		namesakes := all.own[wanted]
		if len(namesakes) > 1 && standing != nil {
			isUnseen := func(e *company.Entry) bool { return !standing.Upstream.Has(e.ListedName) }
			namesakes = slices.DeleteFunc(slices.Clone(namesakes), isUnseen)
		}
		if len(namesakes) != 1 {
			return nil, engine.Tool{Name: name, Kind: kind, Ambiguous: len(namesakes) > 1}
		}
		entry = namesakes[0]
	}
	tool := engine.Tool{
		Name:       entry.ToolName,
		ListedName: entry.ListedName,
		Risk:       entry.RiskLevel,
		Connection: t.Tools().Connections[entry.ConnectionID].Key,
	}
	if !entry.IsTool() {
		tool.Kind = entry.Kind.Broad()
	}
	return entry, tool
}

// Listed returns a catalog entry by its listed name, or nil.
func (t *Tenant) Listed(name string) *company.Entry { return t.names().listed[name] }

// Given lists the entries of one kind that an actor can see, CodeGraph's tools first.
func (t *Tenant) Given(standing *engine.Standing, kind company.Kind) (entries []*company.Entry) {
	listed := t.names().listed
	for _, name := range slices.Concat(standing.EffectiveTools, standing.Upstream.Tools) {
		if entry := listed[name]; cmp.Or(entry.Kind, company.Tool) == kind {
			entries = append(entries, entry)
		}
	}
	return entries
}

// Definitions is what a list of some entries, all of one kind, shows.
func (t *Tenant) Definitions(entries []*company.Entry) []jsontext.Value {
	type key struct {
		*company.Entry
		name string
	}
	definitions, nameOf := make([]jsontext.Value, len(entries)), (*company.Entry).ShownName
	if len(entries) > 0 && entries[0].Kind.Broad() == company.Resource {
		nameOf = t.shownURIs(entries)
	}
	for i, entry := range entries {
		name := nameOf(entry)
		show := func() (jsontext.Value, error) { return entry.ShownAs(name), nil }
		definitions[i], _ = engine.Memo(t, key{entry, name}, show)
	}
	return definitions
}
