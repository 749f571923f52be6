package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/strict"
)

func (a *app) rule() *cobra.Command {
	show := a.inCompany("list", "List the policies and the trust rules", "regate rule list --company acme", listRules)
	const one = "/tools/policies/%s"
	set := func(ctx context.Context, s session, p company.Policy, args []string) error {
		patch, err := a.readJSON(args[0])
		if err != nil {
			return err
		}
		return act(ctx, s, http.MethodPatch, s.path(one, p.ID), patch, s.rulePrinter(ctx))
	}
	switchTo := func(enabled bool) job {
		return allPolicies.onOne(func(ctx context.Context, s session, p company.Policy, _ []string) error {
			patch := map[string]bool{"enabled": enabled}
			return act(ctx, s, http.MethodPatch, s.path(one, p.ID), patch, s.rulePrinter(ctx))
		})
	}
	remove := func(ctx context.Context, s session, p company.Policy, _ []string) error {
		deleted := func(company.Policy) {
			say("Deleted %s.", p.Name)
			if p.PolicyType == company.Label { // other policies may now wait for its label in vain
				s.printWarnings(ctx, "")
			}
		}
		return act(ctx, s, http.MethodDelete, s.path(one, p.ID), nil, deleted)
	}
	revoke := func(ctx context.Context, s session, p company.Policy, args []string) error {
		route := s.path("/tools/trust-rules/%s/revoke", p.ID)
		return act(ctx, s, http.MethodPost, route, admin.Resolution{Reason: optional(args, 0)}, s.rulePrinter(ctx))
	}
	return group("rule", "Allow, block, limit or require approval for calls",
		a.addRule("add TYPE NAME", "Add a policy of the type allow, block, require_approval, rate_limit or label",
			"regate rule add --company acme block no-prod --tool 'deploy_*' --equals target=prod\n"+
				"regate rule add rate_limit search-cap --connection linear --limit 50 --window 1m --per agent\n"+
				"regate rule add label saw-customers --label customer-data --connection crm\n"+
				"regate rule add require_approval no-export --holds customer-data --tool 'send_*' --observe"),
		a.addRule("trust NAME", "Let calls whose arguments meet conditions run without approval",
			"regate rule trust --company acme notes --tool create_item --matches 'title=^note: ' "+
				"--uses 100 --for 720h"),
		show, a.rateLimits(),
		a.inCompany("set RULE FILE", "Replace each top-level key that a JSON or YAML file has; - is stdin",
			"echo 'conditions: {timeWindow: {daysOfWeekUtc: [0, 6]}}' | regate rule set no-prod -",
			allPolicies.onOne(set)),
		a.inCompany("enable RULE", "Switch a policy on", "regate rule enable --company acme no-prod", switchTo(true)),
		a.inCompany("disable RULE", "Switch a policy off",
			"regate rule disable --company acme no-prod", switchTo(false)),
		a.ruleReport(),
		a.switchMode(company.Enforce, "Let an observing policy decide"),
		a.switchMode(company.Observe, "Have a policy decide nothing, and record what it would have done"),
		a.inCompany("remove RULE", "Delete a policy",
			"regate rule remove --company acme no-prod", allPolicies.onOne(remove)),
		a.inCompany("revoke RULE [REASON]", "End a trust rule",
			"regate rule revoke --company acme notes 'no longer needed'", allPolicies.onOne(revoke)))
}

// ruleFlags are the common parts of a policy. `rule set` reaches the rest.
type ruleFlags struct {
	selectors       map[string]*[]string
	equals, matches []string
	limit, quorum   int
	window          time.Duration
	config          company.Config
	trust           trustFlags
	restriction     restrictionFlags
}

type trustFlags struct {
	uses    int
	lasting time.Duration
}

func (f *trustFlags) addTo(c *cobra.Command) *cobra.Command {
	c.Flags().IntVar(&f.uses, "uses", 0, "how many calls it may approve (default: any number)")
	c.Flags().DurationVar(&f.lasting, "for", 0, "how long it lasts (default: until it is revoked)")
	return c
}

func (f *trustFlags) terms() admin.TrustTerms {
	terms := admin.TrustTerms{ApprovalThreshold: f.uses}
	if f.lasting != 0 {
		terms.ExpiresAt = time.Now().UTC().Add(f.lasting)
	}
	return terms
}

func (a *app) addRule(use, short, example string) *cobra.Command {
	f := &ruleFlags{selectors: map[string]*[]string{}, quorum: 1}
	trusts := strings.HasPrefix(use, "trust")
	c := a.inCompany(use, short, example, func(ctx context.Context, s session, args []string) error {
		spec, err := f.spec(ctx, s)
		if err != nil {
			return err
		}
		if trusts {
			terms := f.trust.terms()
			spec.PolicyType, spec.Name = company.Trust, args[0]
			spec.Config.TrustRule = &company.TrustRule{
				ApprovalThreshold: terms.ApprovalThreshold,
				ExpiresAt:         terms.ExpiresAt,
			}
		} else {
			spec.PolicyType, spec.Name = args[0], args[1]
		}
		return act(ctx, s, http.MethodPost, s.path("/tools/policies"), spec, s.rulePrinter(ctx))
	})
	flags := c.Flags()
	dimensions := map[string]string{
		"tool":       "toolName",
		"agent":      "agentId",
		"group":      "group",
		"project":    "projectId",
		"connection": "connectionId",
		"risk":       "riskLevel",
	}
	for flag, dimension := range dimensions {
		f.selectors[dimension] = flags.StringArray(flag, nil, "only calls of this `"+flag+"`; repeat it for several")
	}
	flags.StringArrayVar(&f.equals, "equals", nil, "`FIELD=TEXT` or FIELD:=JSON: only calls with this argument")
	flags.StringArrayVar(&f.matches, "matches", nil, "`FIELD=REGEXP`: only calls whose argument matches")
	if trusts {
		return f.trust.addTo(c)
	}
	f.restriction.addTo(c)
	flags.IntVar(&f.limit, "limit", 0, "for rate_limit: how many calls")
	flags.DurationVar(&f.window, "window", 0, "for rate_limit: in how long")
	flags.StringSliceVar(&f.config.KeyBy, "per", nil,
		"for rate_limit: count each agent, application, connection or tool apart")
	flags.StringVar(&f.config.Counter, "counter", "",
		"for rate_limit: a `name` under which several limits count together")
	flags.StringSliceVar(&f.config.Approvers, "approvers", nil,
		"for require_approval: only people in these `groups` may approve")
	flags.IntVar(&f.quorum, "quorum", 1, "for require_approval: how many people must approve")
	flags.Func("wait", "for require_approval: how many `seconds` a call is kept waiting", func(text string) error {
		seconds, err := strconv.Atoi(text)
		f.config.ApprovalWaitSeconds = &seconds
		return err
	})
	return c
}

func (f *ruleFlags) spec(ctx context.Context, s session) (spec company.PolicySpec, err error) {
	selected := map[string][]string{}
	for dimension, values := range f.selectors {
		for _, value := range *values {
			if value, err = s.idOf(ctx, strings.TrimSuffix(dimension, "Id"), value); err != nil {
				return spec, err
			}
			selected[dimension] = append(selected[dimension], value)
		}
	}
	spec.Selectors, spec.Config = company.Select(selected), f.config
	spec.Config.WindowSeconds = int(f.window.Seconds())
	if f.limit != 0 {
		spec.Config.Limit = &f.limit
	}
	if f.quorum != 1 {
		spec.Config.Quorum = &f.quorum
	}
	if err := readFields(f.equals, &spec.Conditions.Arguments.FieldEquals); err != nil {
		return spec, fmt.Errorf("--equals: %w", err)
	}
	if err := readFields(f.matches, &spec.Conditions.Arguments.FieldMatches); err != nil {
		return spec, fmt.Errorf("--matches: %w", err)
	}
	err = f.restriction.apply(&spec)
	return spec, err
}

// readFields decodes words of the form that `regate call` takes.
func readFields(words []string, into any) error {
	if words == nil {
		return nil
	}
	object, err := parseArguments("", words)
	if err != nil {
		return err
	}
	return strict.JSON(object, into)
}

func (s session) rulePrinter(ctx context.Context) func(company.Policy) {
	return func(p company.Policy) {
		printRules(s.names(ctx, p), p)
		if p.PolicyType == company.Label && !p.Binds() { // other policies may now wait for its label in vain
			p.ID = ""
		}
		s.printWarnings(ctx, p.ID)
	}
}

func printRules(keys *strings.Replacer, all ...company.Policy) {
	row := func(p company.Policy) []any {
		var selectors []string
		for dimension, values := range company.InOrder(p.Selectors.ByDimension()) {
			selectors = append(selectors, dimension+"="+keys.Replace(strings.Join(values, "|")))
		}
		conditions := brief(p.Conditions)
		if rule := p.Config.TrustRule; rule != nil {
			if rule.ArgumentsHash != "" {
				exactly := "exactly the arguments of " + cmp.Or(rule.SourceActionRequestID, rule.ArgumentsHash)
				conditions = strings.TrimSpace(conditions + " " + exactly)
			}
			p.Config.TrustRule = &company.TrustRule{
				ApprovalThreshold: rule.ApprovalThreshold,
				ExpiresAt:         rule.ExpiresAt,
				RevokedAt:         rule.RevokedAt,
			}
		}
		if p.Observes() {
			p.PolicyType += " (observe)"
		}
		return []any{p.Name, p.PolicyType, *p.Enabled, selectors, conditions, brief(p.Config)}
	}
	table(all, "No policy yet. Add one with `regate rule add`.", "NAME\tTYPE\tENABLED\tFOR\tIF\tTERMS", row)
}

// brief is an object's JSON without its braces.
func brief(object any) string {
	encoded, _ := json.Marshal(object, json.Deterministic(true)) // it was decoded from JSON
	return string(encoded[1 : len(encoded)-1])
}

func listRules(ctx context.Context, s session, _ []string) error {
	return get(ctx, s, s.path("/tools/policies"), func(found map[string][]company.Policy) {
		printRules(s.names(ctx, found), found["policies"]...)
	})
}
