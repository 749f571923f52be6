package company

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/hosts"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
	"github.com/regate/regate/policies"
)

// ParseGovernance reads and validates a JSON or YAML document. It does not look at the disk.
func ParseGovernance(data []byte) (*Governance, error) {
	var document Governance
	if err := strict.File(data, &document); err != nil {
		return nil, refusal.New(refusal.InvalidDocument, "%v", err)
	}
	return &document, document.Validate()
}

// Validate refuses whatever could make the document mean less than it says.
func (d *Governance) Validate() error {
	var found Problems
	if d.Enabled == nil {
		found.Add("enabled", "is required; set it to true or false")
	}
	if d.UnlistedAgents != nil && *d.UnlistedAgents != "allow" && *d.UnlistedAgents != "deny" {
		found.Add("unlistedAgents", `is %s; use "allow" or "deny"`, strict.Quote(*d.UnlistedAgents))
	}
	if d.GroupAllows != nil {
		found.OneOf("groupAllows", *d.GroupAllows, Intersect, Union)
	}
	checkNames(&found, "projects", d.Projects)
	checkNames(&found, "projectsByPaperclipProject", d.ByProject)
	checkNames(&found, "agents", d.Agents)
	checkNames(&found, "groups", d.Groups)
	d.checkBindings(&found)
	d.checkGroups(&found)
	checkPatterns(&found, "notSecrets", d.NotSecrets)
	for field, policy := range d.Policies() {
		policy.check(&found, field)
	}
	return found.Refusal()
}

func (d *Governance) checkBindings(found *Problems) {
	for key, binding := range InOrder(d.Projects) {
		if binding.ProjectKey != "" && binding.ProjectKey != key {
			found.Add("projects."+key+".projectKey",
				"is %s; make it the same as its key, or remove it", strict.Quote(binding.ProjectKey))
		}
		checkFolder(found, "projects."+key+".path", binding.Path)
		if binding.Remote != "" && RepositoryName(binding.Remote) == "" {
			found.Add("projects."+key+".remote", "is %s; write it as owner/repo", strict.Quote(binding.Remote))
		}
	}
	refer := func(field string, key *string) {
		if key != nil {
			checkReference(found, field, *key, "projects", d.Projects)
		}
	}
	refer("defaultProjectKey", d.DefaultProjectKey)
	for field, override := range d.overrides() {
		refer(field+".projectKey", override.ProjectKey)
	}
}

func (d *Governance) checkGroups(found *Problems) {
	for name, group := range InOrder(d.Groups) {
		for _, member := range group.Members {
			if problem := identity.NameProblem(member); problem != "" {
				found.Add("groups."+name+".members", "%s %s", strict.Quote(member), problem)
			}
		}
	}
	for name, group := range InOrder(d.Groups) {
		for _, id := range group.ProviderIDs {
			checkProviderID(found, "groups."+name+".providerIds", id)
		}
	}
	for pattern, readers := range InOrder(d.RestrictedPaths) {
		checkPatterns(found, "restrictedPaths", []string{pattern})
		for _, reader := range readers {
			checkReference(found, "restrictedPaths."+pattern, reader, "groups", d.Groups)
		}
	}
}

func checkProviderID(found *Problems, field, id string) {
	found.Name(field, id)
	if strings.HasPrefix(id, "/") && strings.HasSuffix(id, "/") {
		found.Add(field, "%s ends in /, which no group's path does; remove it", strict.Quote(id))
	}
}

// Validate checks the instance's policy.
func (d Defaults) Validate() error {
	var found Problems
	if d.Policy != nil {
		d.Policy.check(&found, "defaults.policy")
	}
	return found.Refusal()
}

// Validate checks a layer of settings. It does not look at the disk.
func (s Settings) Validate() error {
	var found Problems
	for _, root := range s.AllowedProjectRoots {
		checkFolder(&found, "allowedProjectRoots", root)
	}
	checkNames(&found, "workspaces", s.Workspaces)
	for project, folder := range InOrder(s.Workspaces) {
		checkFolder(&found, "workspaces."+project, folder)
	}
	return found.Refusal()
}

func (p *ScopePolicy) check(found *Problems, field string) {
	checkTools(found, field+".allowedTools", p.AllowedTools)
	checkTools(found, field+".deniedTools", p.DeniedTools)
	checkHosts(found, field+".allowedHosts", p.AllowedHosts)
	checkHosts(found, field+".deniedHosts", p.DeniedHosts)
	checkPatterns(found, field+".allowedPaths", p.AllowedPaths)
	checkPatterns(found, field+".deniedPaths", p.DeniedPaths)
	checkPatterns(found, field+".writablePaths", p.WritablePaths)
}

func checkTools(found *Problems, field string, patterns []string) {
	picked := pick(patterns, slices.Collect(maps.Values(builtIn)))
	for _, pattern := range patterns {
		if IsAgentTool(pattern) {
			found.Add(field, "%s is a client's own tool, which this list does not cover; use a block policy", pattern)
		} else if len(picked[pattern]) == 0 {
			suggestion := strict.Suggest(pattern, policies.ToolNames)
			found.Add(field, "%s matches no CodeGraph tool%s", strict.Quote(pattern), suggestion)
		}
	}
}

func checkHosts(found *Problems, field string, patterns []string) {
	for _, pattern := range patterns {
		if problem := hosts.Problem(pattern); problem != "" {
			found.Add(field, "%s %s", strict.Quote(pattern), problem)
		}
	}
}

func checkPatterns(found *Problems, field string, patterns []string) {
	for _, pattern := range patterns {
		if problem := pathrules.Problem(pattern); problem != "" {
			found.Add(field, "%s %s", strict.Quote(pattern), problem)
		}
	}
}

func checkFolder(found *Problems, field, folder string) {
	switch {
	case folder == "":
		found.Add(field, "is required; give the folder's absolute path")
	case !filepath.IsAbs(folder) || strings.ContainsRune(folder, 0):
		found.Add(field, "%s must be an absolute path", strict.Quote(folder))
	}
}

func checkNames[V any](found *Problems, field string, entries map[string]V) {
	for name := range InOrder(entries) {
		if problem := identity.NameProblem(name); problem != "" {
			found.Add(field, "the key %s %s", strict.Quote(name), problem)
		}
	}
}

func checkReference[V any](found *Problems, field, name, section string, entries map[string]V) {
	if _, ok := entries[name]; ok {
		return
	}
	hint := ""
	if len(*found) < shownProblems {
		hint = strict.Suggest(name, slices.Sorted(maps.Keys(entries)))
	}
	found.Add(field, "%s is not in %s%s; add it there", strict.Quote(name), section, hint)
}
