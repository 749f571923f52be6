package company

import (
	"iter"
	"maps"
	"slices"
)

// Governance says which repositories, tools and files a company's agents may use.
// Lists are omitzero, because an absent allow list and an empty one differ.
type Governance struct {
	Enabled           *bool                     `json:"enabled,omitzero"`
	DefaultProjectKey *string                   `json:"defaultProjectKey,omitzero"`
	Projects          map[string]ProjectBinding `json:"projects,omitzero"`
	ByProject         map[string]Override       `json:"projectsByPaperclipProject,omitzero"`
	Groups            map[string]Group          `json:"groups,omitzero"`
	Agents            map[string]Override       `json:"agents,omitzero"`
	UnlistedAgents    *string                   `json:"unlistedAgents,omitzero"`
	RestrictedPaths   map[string][]string       `json:"restrictedPaths,omitzero"`
	// GroupAllows says how the allow lists and the profiles of an agent's groups combine: Intersect or Union.
	GroupAllows *string `json:"groupAllows,omitzero"`
	// NotSecrets exempts files from the built-in secret patterns, and from no other rule.
	NotSecrets []string     `json:"notSecrets,omitzero"`
	Policy     *ScopePolicy `json:"policy,omitzero"`
}

// The values of groupAllows.
const (
	Intersect = "intersect"
	Union     = "union"
)

// GroupsAddUp is false for a company without a document.
func (d *Governance) GroupsAddUp() bool {
	return d != nil && d.GroupAllows != nil && *d.GroupAllows == Union
}

// ProjectBinding gives a folder on the host an alias.
type ProjectBinding struct {
	ProjectKey  string `json:"projectKey,omitempty"`
	Path        string `json:"path"`
	DisplayName string `json:"displayName,omitempty"`
	// Remote is the folder's repository on GitHub, as owner/repo.
	Remote string       `json:"remote,omitempty"`
	Policy *ScopePolicy `json:"policy,omitzero"`
}

// Override narrows one project or agent.
type Override struct {
	Enabled    *bool        `json:"enabled,omitzero"`
	ProjectKey *string      `json:"projectKey,omitzero"`
	Policy     *ScopePolicy `json:"policy,omitzero"`
}

// Group is a team of agents.
type Group struct {
	Members []string `json:"members,omitzero"`
	// ProviderIDs are what the sign-on provider calls the group in a JWT, besides its name: an id, or a path.
	ProviderIDs []string     `json:"providerIds,omitzero"`
	Enabled     *bool        `json:"enabled,omitzero"`
	Policy      *ScopePolicy `json:"policy,omitzero"`
}

// ScopePolicy is what one scope allows and denies.
type ScopePolicy struct {
	AllowedTools []string `json:"allowedTools,omitzero"`
	DeniedTools  []string `json:"deniedTools,omitzero"`
	AllowedHosts []string `json:"allowedHosts,omitzero"`
	DeniedHosts  []string `json:"deniedHosts,omitzero"`
	AllowedPaths []string `json:"allowedPaths,omitzero"`
	DeniedPaths  []string `json:"deniedPaths,omitzero"`
	// WritablePaths is one more allow list. Without any, an agent may write what it may read.
	WritablePaths []string `json:"writablePaths,omitzero"`
}

// Defaults is the instance's scope, from the configuration.
type Defaults struct {
	Enabled *bool        `json:"enabled,omitzero"`
	Policy  *ScopePolicy `json:"policy,omitzero"`
}

// Settings is one layer of a company's settings.
type Settings struct {
	Enabled             *bool             `json:"enabled,omitzero"`
	AutoIndex           *bool             `json:"autoIndex,omitzero"`
	AllowedProjectRoots []string          `json:"allowedProjectRoots,omitzero"`
	Workspaces          map[string]string `json:"workspaces,omitzero"`
}

// AgentIDs lists every agent that the document names, in order.
func (d *Governance) AgentIDs() []string {
	if d == nil {
		return nil
	}
	ids := slices.Collect(maps.Keys(d.Agents))
	for _, group := range d.Groups {
		ids = append(ids, group.Members...)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Policies yields each policy with the field that holds it.
func (d *Governance) Policies() iter.Seq2[string, *ScopePolicy] {
	all := map[string]*ScopePolicy{"policy": d.Policy}
	for key, binding := range d.Projects {
		all["projects."+key+".policy"] = binding.Policy
	}
	for field, override := range d.overrides() {
		all[field+".policy"] = override.Policy
	}
	for name, group := range d.Groups {
		all["groups."+name+".policy"] = group.Policy
	}
	maps.DeleteFunc(all, func(_ string, policy *ScopePolicy) bool { return policy == nil })
	return InOrder(all)
}

// overrides yields each project's and agent's entry with its field.
func (d *Governance) overrides() iter.Seq2[string, Override] {
	all := map[string]Override{}
	for id, override := range d.ByProject {
		all["projectsByPaperclipProject."+id] = override
	}
	for id, override := range d.Agents {
		all["agents."+id] = override
	}
	return InOrder(all)
}

// InOrder makes messages the same from one run to the next.
func InOrder[V any](all map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(all)) {
			if !yield(key, all[key]) {
				return
			}
		}
	}
}
