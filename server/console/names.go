package console

import (
	"cmp"
	"maps"
	"slices"

	"github.com/regate/regate/internal/policy/company"
)

// A browser is offered this many names for one field. Any other can be typed.
const mostSuggestions = 500

// names turns ids into what people know them by, and back.
type names struct{ set *company.Toolset }

// NameOf is the id itself where nothing has it.
func (n names) NameOf(id string) string {
	switch entry := n.set.Entry(id); {
	case entry != nil:
		return entry.ListedName + n.archivedNote(entry.ConnectionID)
	case n.set.Connections[id] != nil:
		return n.set.Connections[id].Name + n.archivedNote(id)
	case n.set.Applications[id] != nil:
		return n.set.Applications[id].Name
	}
	return id
}

func (n names) archivedNote(connectionID string) string {
	if c := n.set.Connections[connectionID]; c != nil && c.Status == company.Archived {
		return " (archived)"
	}
	return ""
}

// ids has, for a selector that takes ids, each id by the one name that a form shows and takes for it.
func (n names) ids(dimension string) map[string]string {
	byName := map[string]string{}
	switch dimension {
	case "connectionId":
		byName[company.CodeGraph], byName[company.Agent] = company.CodeGraph, company.Agent
		for id, c := range n.set.Connections {
			if c.Status != company.Archived {
				byName[c.Key] = id
			}
		}
	case "applicationId":
		for id, application := range n.set.Applications {
			byName[application.Name] = id
		}
	case "catalogEntryId":
		for _, entry := range n.set.Listed() {
			byName[entry.ListedName] = entry.ID
		}
	}
	return byName
}

// asIDs leaves what is no name as it is, for the check to judge.
func (n names) asIDs(dimension string, typed []string) []string {
	return translated(typed, n.ids(dimension))
}

func (n names) asNames(dimension string, ids []string) []string {
	byID := map[string]string{}
	for name, id := range n.ids(dimension) {
		byID[id] = name
	}
	return translated(ids, byID)
}

func translated(words []string, dictionary map[string]string) (all []string) {
	for _, word := range words {
		all = append(all, cmp.Or(dictionary[word], word))
	}
	return all
}

// ConnectionOptions has CodeGraph first.
func (n names) ConnectionOptions() []option {
	options := []option{{company.CodeGraph, "CodeGraph"}}
	for _, c := range company.Oldest(n.set.Connections) {
		if c.Status != company.Archived {
			options = append(options, option{c.ID, c.Name})
		}
	}
	return options
}

// Known offers the company's names of some kinds: agent, group, approvers, project, tool, or a selector that takes ids.
func (v *visit) Known(kinds ...string) (options []option) {
	for _, kind := range kinds {
		known := v.known(kind)
		slices.Sort(known)
		for _, name := range atMost(mostSuggestions, slices.Compact(known)) {
			if name != "" {
				options = append(options, option{Value: name})
			}
		}
	}
	return options
}

// known passes over a failure: a page can do without its suggestions.
func (v *visit) known(kind string) (all []string) {
	t := v.in.Company
	document := cmp.Or(t.Document, &company.Governance{})
	switch kind {
	case "agent":
		all, _ = v.agents()
		return slices.Clone(all)
	case "group":
		return slices.Collect(maps.Keys(document.Groups))
	case "approvers":
		for _, policy := range t.Tools().Policies {
			all = append(all, policy.Config.Approvers...)
		}
		return all
	case "project":
		for _, binding := range t.Bindings() {
			all = append(all, binding.ProjectID)
		}
		return slices.AppendSeq(all, maps.Keys(document.ByProject))
	case "tool":
		for _, entry := range t.Tools().Listed() {
			all = append(all, entry.ToolName)
		}
		return all
	}
	return slices.Collect(maps.Keys(names{t.Tools()}.ids(kind)))
}

// agents are read once for a page, and are not to be changed.
func (v *visit) agents() (_ []string, err error) {
	if v.agentIDs == nil {
		v.agentIDs, err = v.Agents.IDs(v.ctx, v.in)
	}
	return v.agentIDs, err
}
