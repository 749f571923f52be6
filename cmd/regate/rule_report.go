package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/client"
)

const shownShares = 5

func (a *app) switchMode(mode, short string) *cobra.Command {
	return a.inCompany(mode+" RULE", short, "regate rule "+mode+" --company acme no-prod",
		allPolicies.onOne(func(ctx context.Context, s session, p company.Policy, _ []string) error {
			patch := map[string]string{"mode": mode}
			return act(ctx, s, http.MethodPatch, s.path("/tools/policies/%s", p.ID), patch, s.rulePrinter(ctx))
		}))
}

func (a *app) ruleReport() *cobra.Command {
	var filter eventFilter
	return filter.addTo(a.inCompany("report [RULE]",
		"Sum up what the observing policies and the custom set warn would have done",
		"regate rule report --company acme --since 7d\nregate rule report --company acme no-prod",
		func(ctx context.Context, s session, args []string) error {
			route := client.Query(s.path("/tools/observations"), "rule", optional(args, 0),
				"agentId", filter.agent, "runId", filter.run, "tool", filter.tool,
				"since", filter.since.String(), "until", filter.until.String())
			var sum review.Observed
			stop := meanwhile("Reading the log")
			err := s.Get(ctx, route, &sum)
			stop()
			if err != nil {
				return err
			}
			return s.show(sum, func() { printObserved(sum) })
		}))
}

var observedEffects = map[string]string{
	"deny":             "would have blocked",
	"rate_limited":     "would have limited",
	"require_approval": "would have held",
	"allow":            "would have spared the approval of",
	"label":            "would have set its label on",
	"warn":             "warned of",
	"failed":           "failed on",
}

func printObserved(sum review.Observed) {
	if sum.Decisions == 0 {
		say("No decision was recorded in that time.")
	} else {
		say("Read %d decisions, from %s on.", sum.Decisions, cell(sum.FirstAt))
	}
	if len(sum.Rules) == 0 {
		say("No policy observes, and no custom rule has warned. Add one with `regate rule add --observe`.")
	}
	for _, rule := range sum.Rules {
		effect := cmp.Or(observedEffects[rule.Effect], "would have changed")
		say("\n%s (%s) %s %d of them.", rule.Name, cmp.Or(rule.State, "custom"), effect, rule.Calls)
		if rule.Calls == 0 {
			continue
		}
		say("agents: %s\ntools:  %s", describeShares(rule.Agents), describeShares(rule.Tools))
		table(rule.Examples, "", "LATEST\tAGENT\tTOOL\tDECISION\tARGUMENTS\tWHY", func(e review.Example) []any {
			return []any{e.At, e.AgentID, e.Tool, e.DecisionID, fmt.Sprintf("%.80s", e.Arguments), e.Message}
		})
	}
}

func describeShares(shares []review.Share) string {
	names := make([]string, len(shares))
	for i, share := range shares {
		names[i] = fmt.Sprintf("%s (%d)", share.Name, share.Calls)
	}
	return review.Abridge(names, shownShares)
}
