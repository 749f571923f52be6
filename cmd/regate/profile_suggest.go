package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/client"
)

func (a *app) suggestProfile() *cobra.Command {
	var (
		agent        string
		since, until moment
		apply        bool
	)
	c := a.inCompany("suggest", "Print the narrowest profile that would have allowed an agent's calls",
		"regate profile suggest --company acme --agent ada --since 7d\n"+
			"regate profile suggest --company acme --agent ada --since 7d --apply",
		func(ctx context.Context, s session, _ []string) error {
			route := s.path("/tools/profiles/suggestion")
			if agent == "" {
				return errors.New("--agent is required: whose calls the profile is for")
			}
			if apply {
				request := admin.UsageRequest{AgentID: agent, Since: since.Time, Until: until.Time}
				return act(ctx, s, http.MethodPost, route, request, printNarrowed)
			}
			route = client.Query(route, "agentId", agent, "since", since.String(), "until", until.String())
			return get(ctx, s, route, printSuggestion)
		})
	c.Flags().StringVarP(&agent, "agent", "a", "", "whose calls")
	c.Flags().Var(&since, "since", "from this time, date or age (2h, 7d) on (default: the whole log)")
	c.Flags().Var(&until, "until", "up to this time, date or age")
	c.Flags().BoolVar(&apply, "apply", false, "store the profile, and bind it to the agent")
	return c
}

func printUsage(s review.Suggestion) {
	row := func(use review.Use) []any { return []any{use.Tool, use.Calls, use.LastAt} }
	table(s.Used, "It has called none of its tools in that time.", "USED\tCALLS\tLAST CALL", row)
	if !s.ArchivedUntil.IsZero() {
		say("warning: the records before %s are archived, and were not read.", cell(s.ArchivedUntil))
	}
	if len(s.Lost) > 0 {
		say("Used, and no longer granted: %s", cell(s.Lost))
	}
}

func printSuggestion(s review.Suggestion) {
	printUsage(s)
	if len(s.Unused) > 0 {
		say("Granted, and not used: %s", cell(s.Unused))
	}
	say("")
	document, _ := json.Marshal(company.Tools{Profiles: map[string]company.ProfileSpec{s.ProfileKey: s.Profile}})
	text, _ := admin.AsYAML(document) // it was decoded from JSON, and names hold no control character
	fmt.Println(plainLines(text))
	printDiff(s.Diff)
	say("Nothing was changed. --apply stores and binds it.")
}

func printNarrowed(s review.Suggestion) {
	printUsage(s)
	say("")
	printDiff(s.Diff)
	say("Bound the profile %s to %s.", s.ProfileKey, s.AgentID)
}
