package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/client"
)

func (a *app) rateLimits() *cobra.Command {
	var agent string
	c := a.inCompany("limits", "Show what is left of each rate limit", "regate rule limits --company acme --agent ada",
		func(ctx context.Context, s session, _ []string) error {
			route := client.Query(s.path("/tools/rate-limits"), "agentId", agent)
			return get(ctx, s, route, func(found map[string][]admin.RateLimit) { printLimits(found["rateLimits"]) })
		})
	c.Flags().StringVarP(&agent, "agent", "a", "", "leave out what is counted for other agents alone")
	return c
}

func printLimits(limits []admin.RateLimit) {
	var rows [][]any
	for _, limit := range limits {
		terms := fmt.Sprintf("%d in %v", limit.Limit, time.Duration(limit.WindowSeconds)*time.Second)
		if limit.Observes {
			terms += " (observing)"
		}
		if len(limit.Counters) == 0 {
			rows = append(rows, []any{limit.Name, terms, "", 0, limit.Limit, ""})
		}
		for _, counter := range limit.Counters {
			var shares []string
			for kind, name := range company.InOrder(counter.For) {
				shares = append(shares, kind+" "+name)
			}
			wait := ""
			if counter.RetryAfterSeconds > 0 {
				wait = (time.Duration(counter.RetryAfterSeconds) * time.Second).String()
			}
			rows = append(rows, []any{limit.Name, terms, shares, counter.Used, counter.Left, wait})
		}
		if limit.LeftOut > 0 {
			rest := fmt.Sprintf("%d more, none fuller", limit.LeftOut)
			rows = append(rows, []any{limit.Name, terms, rest, "", "", ""})
		}
	}
	const none = "No rate limit is on. Add one with `regate rule add rate_limit`."
	table(rows, none, "RULE\tLIMIT\tFOR\tUSED\tLEFT\tFULL FOR", func(row []any) []any { return row })
}
