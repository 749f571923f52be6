package company

import (
	"regexp"
	"slices"

	"github.com/regate/regate/internal/policy/hosts"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/wire/strict"
)

// A policy's modes. One that observes decides nothing, and has recorded what it would have done.
const (
	Enforce = "enforce"
	Observe = "observe"
)

// A label has one spelling, so that a rule cannot miss it for a capital or a space.
var labelName = regexp.MustCompile(`^[a-z0-9][a-z0-9._:-]{0,63}$`)

// LabelProblem says what is wrong with a label's name, or is "".
func LabelProblem(name string) string {
	if labelName.MatchString(name) {
		return ""
	}
	return "is not a label; use up to 64 small letters, digits, and - _ . or : between them"
}

// Observes reports whether the policy only records what it would have done.
func (p *PolicySpec) Observes() bool { return p.Mode == Observe }

// Binds reports whether the policy is switched on, and decides.
func (p *PolicySpec) Binds() bool { return *p.Enabled && !p.Observes() }

func (p *PolicySpec) checkMode(found *Problems) {
	if p.Mode == Enforce { // one spelling, so that a diff shows no change
		p.Mode = ""
	}
	if p.Mode != "" {
		found.OneOf("mode", p.Mode, Enforce, Observe)
	}
	if p.Observes() && p.PolicyType == Trust {
		found.Add("mode", "cannot be observe for a trust rule, which is never changed once it is written")
	}
}

// checkRestricting checks the conditions that only a restriction may have. A label must never let a call through, and
// nobody knows all the files or hosts that a call touches.
func (p *PolicySpec) checkRestricting(found *Problems) {
	c := p.Conditions
	check := func(key string, list []string, problemOf func(string) string) {
		field := "conditions." + key
		switch {
		case list == nil:
		case !p.Restricts():
			found.Add(field, "is only for the types block, require_approval, rate_limit and label")
		case len(list) == 0:
			found.Add(field, "is empty; list at least one, or remove it")
		}
		for _, item := range list {
			if problem := problemOf(item); problem != "" {
				found.Add(field, "%s %s", strict.Quote(item), problem)
			}
		}
	}
	check("labels", c.Labels, LabelProblem)
	check("paths", c.Paths, pathrules.Problem)
	check("hosts", c.Hosts, hosts.Problem)
	check("exceptHosts", c.ExceptHosts, hosts.Problem)
	if c.Arguments.FieldNotMatches != nil && !p.Restricts() {
		found.Add("conditions.arguments.fieldNotMatches", "is only for a policy that restricts; use fieldMatches")
	}
}

func (c Config) checkLabel(found *Problems) {
	if c.Label == "" {
		found.Add("config.label", "is required; name the label that a matching call gives its agent")
	} else if problem := LabelProblem(c.Label); problem != "" {
		found.Add("config.label", "%s %s", strict.Quote(c.Label), problem)
	}
}

// restrictingChecks are those of checkRestricting's lists.
func restrictingChecks(p *Policy) (checks []check) {
	add := func(test string, list []string) {
		if list != nil {
			checks = append(checks, check{Test: test, Value: list})
		}
	}
	if p.Observes() {
		add("observed_labels", p.Conditions.Labels)
	} else {
		add("labels", p.Conditions.Labels)
	}
	add("paths", p.Conditions.Paths)
	add("hosts", p.Conditions.Hosts)
	add("except_hosts", p.Conditions.ExceptHosts)
	return checks
}

// checkLabels finds the labels that a policy waits for in vain.
func (l *linter) checkLabels(policy *Policy) {
	if policy.Conditions.Labels == nil || !*policy.Enabled {
		return
	}
	var set, observed []string
	for _, other := range l.set.Policies {
		switch {
		case other.PolicyType != Label || !*other.Enabled:
		case other.Observes():
			observed = append(observed, other.Config.Label)
		default:
			set = append(set, other.Config.Label)
		}
	}
	for _, label := range policy.Conditions.Labels {
		switch {
		case slices.Contains(set, label):
		case !slices.Contains(observed, label):
			l.add(policy.Meta, policy.Name, "no policy sets the label %s", strict.Quote(label))
			l.mayBeTypo(policy.Meta, label, func() []string { return sortedSet(slices.Concat(set, observed)) })
		case !policy.Observes():
			l.add(policy.Meta, policy.Name,
				"only an observing policy sets the label %s, and that counts for no decision; enforce it too",
				strict.Quote(label))
		}
	}
}
