package review

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/source/code"
	"github.com/regate/regate/internal/wire/strict"
	"github.com/regate/regate/policies"
)

// Finding is something in a valid document that its author may not mean.
type Finding struct {
	Severity string `json:"severity"`
	Field    string `json:"field"`
	Message  string `json:"message"`
}

// The severities. A write refuses a document with an Error.
const (
	Warning = "warning"
	Error   = "error"
)

type linter struct {
	Proposal
	trees    trees
	findings []Finding
}

func (l *linter) warn(field, format string, args ...any) {
	l.findings = append(l.findings, Finding{Warning, field, fmt.Sprintf(format, args...)})
}

// Lint looks for rules that do nothing, and for access that is wider or narrower than it looks.
func Lint(ctx context.Context, proposal Proposal) ([]Finding, error) {
	l := &linter{Proposal: proposal}
	for _, problem := range proposal.Problems {
		l.findings = append(l.findings, Finding{Error, problem.Field(), problem.Message()})
	}
	if err := l.agents(); err != nil {
		return nil, err
	}
	if err := l.nestedBindings(); err != nil {
		return nil, err
	}
	if err := l.hosts(); err != nil {
		return nil, err
	}
	if err := l.leftNothing(ctx); err != nil {
		return nil, err
	}
	l.patterns(ctx)
	for _, warning := range l.policyPaths(ctx) {
		l.warn("policies."+warning.Name, "%s", warning.Message)
	}
	for name, group := range company.InOrder(l.Document.Groups) {
		if len(group.Members) == 0 {
			l.warn("groups."+name+".members", "is empty, so the group applies only to agents whose JWT names it")
		}
	}
	return l.findings, ctx.Err()
}

func (l *linter) agents() error {
	ids := append(l.Document.AgentIDs(), Unlisted)
	scopes, err := l.Standings(ids, nil)
	if err != nil {
		return err
	}
	var unbound []string
	for i, id := range ids {
		scope := scopes[i]
		switch own := l.Document.Agents[id].Policy; {
		case scope.ShutOutBy() == "no_project_bound":
			unbound = append(unbound, describeAgent(id))
		case scope.ShutOutBy() == "" && own != nil:
			isUnknown := func(name string) bool { return policies.Tools[name].Title == "" }
			lost := slices.DeleteFunc(without(own.AllowedTools, scope.EffectiveTools), isUnknown)
			if len(lost) > 0 {
				l.warn("agents."+id+".policy.allowedTools", "%s will still be refused: "+
					"an allow list only narrows, so allow it at the broader scope too", strings.Join(lost, ", "))
			}
		}
	}
	if unbound != nil {
		l.warn("defaultProjectKey", "is not set, so calls are denied with no_project_bound "+
			"unless their project names a binding (%s); set it to one of the projects", Abridge(unbound, 5))
	}
	return nil
}

// nestedBindings finds rules that an agent of the outer binding walks around.
func (l *linter) nestedBindings() error {
	bindings := l.Bindings()
	for _, inner := range bindings {
		own := l.Document.Projects[inner.ProjectKey].Policy
		if inner.ProjectID != "" || own == nil {
			continue
		}
		folder := l.Pin(inner.Path).Resolved
		for _, outer := range bindings {
			if outer == inner || !isInside(folder, l.Pin(outer.Path).Resolved) {
				continue
			}
			rules, err := l.Baseline(outer)
			if err != nil {
				return err
			}
			isReachable := !code.Target(l.Tenant, folder, "", rules).IsDenied()
			if isReachable && isStricter(own, l.Document.Projects[outer.ProjectKey].Policy) {
				l.warn(outer.Field(), "contains the stricter binding %s, "+
					"whose policy does not apply to those who come in through %s; "+
					"deny that folder here, or move the rules to the company's policy",
					strict.Quote(inner.ProjectKey), strict.Quote(outer.ProjectKey))
			}
		}
	}
	return nil
}

func isStricter(inner, outer *company.ScopePolicy) bool {
	if outer == nil {
		outer = &company.ScopePolicy{}
	}
	narrower := func(inner, outer []string) bool {
		return inner != nil && (outer == nil || len(without(outer, inner)) > 0)
	}
	return len(without(inner.DeniedTools, outer.DeniedTools))+len(without(inner.DeniedPaths, outer.DeniedPaths)) > 0 ||
		len(without(inner.DeniedHosts, outer.DeniedHosts)) > 0 || narrower(inner.AllowedHosts, outer.AllowedHosts) ||
		narrower(inner.AllowedTools, outer.AllowedTools) || narrower(inner.AllowedPaths, outer.AllowedPaths)
}

func (l *linter) patterns(ctx context.Context) {
	for field, policy := range l.Document.Policies() {
		for _, pattern := range policy.AllowedPaths {
			l.pattern(ctx, field+".allowedPaths", pattern, true)
		}
		for _, pattern := range policy.WritablePaths {
			l.pattern(ctx, field+".writablePaths", pattern, true)
		}
		for _, pattern := range policy.DeniedPaths {
			l.pattern(ctx, field+".deniedPaths", pattern, false)
		}
	}
	for pattern := range company.InOrder(l.Document.RestrictedPaths) {
		l.pattern(ctx, "restrictedPaths", pattern, false)
	}
}

// policyPaths finds the conditions on paths that no call could meet today.
func (l *linter) policyPaths(ctx context.Context) (warnings []company.Warning) {
	for _, policy := range l.Tools().AllPolicies() {
		for _, pattern := range policy.Conditions.Paths {
			warning := company.Warning{ID: policy.ID, Name: policy.Name}
			switch {
			case len(l.Bindings()) == 0:
				warning.Message = strict.Quote(pattern) + " matches no file, because no folder is bound"
			case l.matchesNoFile(ctx, "", pattern, false):
				warning.Message = fmt.Sprintf(noFile, strict.Quote(pattern))
			default:
				continue
			}
			warnings = append(warnings, warning)
		}
	}
	return warnings
}

const noFile = "%s matches no file; check its spelling"

func (l *linter) pattern(ctx context.Context, field, pattern string, allows bool) {
	if l.matchesNoFile(ctx, field, pattern, allows) {
		l.warn(field, noFile, strict.Quote(pattern))
	}
}

// matchesNoFile is false where no checkout can be searched.
func (l *linter) matchesNoFile(ctx context.Context, field, pattern string, allows bool) bool {
	rules := pathrules.Rules{Deny: []pathrules.List{{Patterns: []string{pattern}}}}
	if allows {
		rules = pathrules.Rules{Allow: rules.Deny}
	}
	searched := false
	for _, binding := range l.Bindings() {
		ownPolicy := "projects." + binding.ProjectKey + ".policy."
		ofOtherProject := strings.HasPrefix(field, "projects.") && !strings.HasPrefix(field, ownPolicy)
		if ctx.Err() != nil || ofOtherProject {
			continue
		}
		for _, target := range targets(l.Tenant, binding.Path, rules) {
			matcher := target.Matcher()
			searched = true
			matches := func(file string) bool { return (matcher.Hides(file) == nil) == allows }
			if slices.ContainsFunc(l.trees.of(ctx, target), matches) {
				return false
			}
		}
	}
	return searched
}

// Abridge lists the first few names.
func Abridge(names []string, most int) string {
	if len(names) <= most {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
}

func describeAgent(id string) string {
	if id == Unlisted {
		return "any unlisted agent"
	}
	return id
}
