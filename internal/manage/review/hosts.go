package review

import (
	"cmp"
	"slices"
	"strings"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/wire/strict"
	"github.com/regate/regate/policies"
)

// samples has one host of each kind that some rules tell apart: each name that they hold, one more host below
// that name, and one that has nothing to do with any. The last two are written as patterns, which no rule can name.
func samples(all ...policies.HostRules) []string {
	hosts := []string{"*"}
	for _, rules := range all {
		for _, list := range slices.Concat(rules.Allow, rules.Deny) {
			for _, pattern := range list.Patterns {
				hosts = append(hosts, samplesOf(pattern)...)
			}
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

func samplesOf(pattern string) []string {
	name := strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(strings.TrimSpace(pattern)), "."), "*.")
	isAddress := strings.Contains(name, ":") || strings.Trim(name, "0123456789.") == ""
	if name == "*" || isAddress {
		return []string{name}
	}
	return []string{name, "*." + name}
}

// compareHosts adds the hosts that one side can reach, and the other cannot.
// A side without a client's own tools reaches none, which AgentTools already says.
func compareHosts(change *Change, a, b side) error {
	before, after := a.scope.Hosts, b.scope.Hosts
	if !a.scope.AgentTools || !b.scope.AgentTools || encode(before) == encode(after) {
		return nil
	}
	hosts := samples(before, after)
	had, hadErr := policies.Reachable(before, hosts)
	has, hasErr := policies.Reachable(after, hosts)
	change.Gains.Hosts, change.Loses.Hosts = without(has, had), without(had, has)
	if !a.scope.Files.HasOwn() {
		return cmp.Or(hadErr, hasErr)
	}
	// While files are hidden, a run reaches a checkout's remote only if an allow list names it.
	hadNamed, hadNamedErr := namedRemotes(a)
	hasNamed, hasNamedErr := namedRemotes(b)
	opened := without(without(hasNamed, hadNamed), change.Gains.Hosts)
	reachable, err := policies.Reachable(after, opened)
	change.Gains.Hosts = append(change.Gains.Hosts, reachable...)
	return cmp.Or(hadErr, hasErr, hadNamedErr, hasNamedErr, err)
}

func namedRemotes(s side) ([]string, error) {
	var remotes []string
	for _, binding := range s.Bindings() {
		remotes = append(remotes, files.RemoteHosts(binding, s.Pin(binding.Path).Resolved)...)
	}
	var named []string
	for _, list := range s.scope.Hosts.Allow {
		named = append(named, list.Patterns...)
	}
	named = slices.DeleteFunc(named, func(pattern string) bool { return strings.TrimSpace(pattern) == "*" })
	return policies.Reachable(policies.HostRules{Allow: []policies.HostList{{Patterns: named}}}, remotes)
}

// hosts finds the allowed hosts that the same scope or the company's refuses all the same.
func (l *linter) hosts() error {
	broad := cmp.Or(l.Document.Policy, &company.ScopePolicy{})
	for field, policy := range l.Document.Policies() {
		for _, pattern := range policy.AllowedHosts {
			rules := policies.HostRules{
				Allow: []policies.HostList{{Patterns: []string{pattern}}},
				Deny:  []policies.HostList{{Patterns: slices.Concat(broad.DeniedHosts, policy.DeniedHosts)}},
			}
			if broad.AllowedHosts != nil {
				rules.Allow = append(rules.Allow, policies.HostList{Patterns: broad.AllowedHosts})
			}
			reachable, err := policies.Reachable(rules, samples(rules))
			if err != nil {
				return err
			}
			if len(reachable) == 0 {
				l.warn(field+".allowedHosts", "%s will still be refused: a denial wins, and an allow list only "+
					"narrows, so change deniedHosts or the company's allowedHosts too", strict.Quote(pattern))
			}
		}
	}
	return nil
}
