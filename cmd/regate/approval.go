package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/client"
)

const requestsRoute = "/api/tool-gateway/action-requests"

func (a *app) approval() *cobra.Command {
	var status string
	listRequests := func(ctx context.Context, s session, _ []string) error {
		if status == "all" {
			status = ""
		}
		route := client.Query(requestsRoute, "companyId", s.company, "status", status, "limit", "1000")
		return get(ctx, s, route, func(found map[string][]approvals.Request) {
			const headings = "ID\tSTATUS\tAGENT\tTOOL\tEXPIRES\tNOTES\tARGUMENTS"
			table(found["actionRequests"], "No call is waiting.", headings, requestRow)
		})
	}
	queue := a.inCompany("list", "List the calls that wait for a person",
		"regate approval list --company acme", listRequests)
	queue.Flags().StringVar(&status, "status", approvals.Pending,
		"pending, approved, rejected, executed, expired or all")
	withReason := func(args []string) (any, error) { return admin.Resolution{Reason: optional(args, 0)}, nil }
	noBody := func([]string) (any, error) { return nil, nil }
	return group("approval", "Approve and reject calls", queue,
		a.onRequest("show ID", "Show a call's arguments, exactly as they will run", http.MethodGet, "", noBody),
		a.onRequest("approve ID [REASON]", "Let a call run once, or add your vote to its quorum",
			http.MethodPost, "/approve", withReason),
		a.onRequest("reject ID [REASON]", "Refuse a call or take back its unused approval, and tell the agent why",
			http.MethodPost, "/reject", withReason),
		a.onRequest("extend ID [DURATION]", "Give a request more time: an hour, or such as 30m",
			http.MethodPost, "/extend", extension),
		a.promote(), a.webhook())
}

func extension(args []string) (any, error) {
	if len(args) == 0 {
		return nil, nil
	}
	more, err := time.ParseDuration(args[0])
	if err != nil || more < time.Second {
		return nil, fmt.Errorf("the duration is %q; use one such as 30m or 4h", args[0])
	}
	return admin.Resolution{Seconds: int64(more.Seconds())}, nil
}

func (a *app) onRequest(use, short, method, route string, body func(args []string) (any, error)) *cobra.Command {
	example := "regate approval " + strings.Fields(use)[0] + " 0199c5e4-..."
	send := func(ctx context.Context, s session, args []string) error {
		payload, err := body(args[1:])
		if err != nil {
			return err
		}
		path := client.Query(client.Path(requestsRoute+"/%s"+route, args[0]), "companyId", a.company)
		return act(ctx, s, method, path, payload, printRequest)
	}
	return a.withCompany(a.onService(use, short, example, send))
}

func printRequest(r approvals.Request) {
	say("%s: %s calls %s (%s)\nwhy:     %s\nexpires: %s",
		r.Status, r.AgentID, r.Tool, r.RiskLevel, r.Reason, cell(r.ExpiresAt))
	if earlier := r.RejectedBefore; earlier != nil {
		say("before:  rejected (%d in all), last by %s at %s %s",
			earlier.Count, earlier.By, cell(earlier.At), earlier.Note)
	}
	printVotes(r)
	if r.ResolvedBy != "" {
		say("by:      %s at %s %s", r.ResolvedBy, cell(r.ResolvedAt), r.Note)
	}
	if r.ProjectID != "" {
		say("project: %s", r.ProjectID)
	}
	if r.SignedMeta != nil {
		say("_meta:   %s", string(r.SignedMeta))
	}
	arguments := r.SignedArguments.Clone()
	_ = arguments.Indent(jsontext.WithIndent("  ")) // on failure it stays on one line
	fmt.Println(plainLines(string(arguments)))
}

// printVotes prints nothing where one person is enough, whom the resolution names.
func printVotes(r approvals.Request) {
	if len(r.Needs) == 0 {
		return
	}
	for _, need := range r.Needs {
		say("needs:   %d of %s for %s, and has %d",
			need.Quorum, cmp.Or(strings.Join(need.Approvers, " or "), "anyone"), need.Policy, need.Quorum-need.Missing)
	}
	for _, vote := range r.Votes {
		say("vote:    %s at %s %s", vote.By, cell(vote.At), vote.Note)
	}
}

func (a *app) promote() *cobra.Command {
	var flags trustFlags
	trust := func(ctx context.Context, s session, args []string) error {
		route := s.path("/tools/action-requests/%s/trust-rule", args[0])
		return act(ctx, s, http.MethodPost, route, flags.terms(), s.rulePrinter(ctx))
	}
	return flags.addTo(a.inCompany("trust ID",
		"Let the same agent repeat an approved call, with the same arguments, without approval",
		"regate approval trust --company acme 0199c5e4-... --uses 10", trust))
}

func (a *app) webhook() *cobra.Command {
	var remove bool
	showOrSet := func(ctx context.Context, s session, args []string) error {
		route := s.path("/tools/webhook")
		show := func(hook company.Webhook) { say("Announcements go to %s.", hook.URL) }
		switch {
		case remove:
			removed := func(map[string]bool) { say("Nothing is announced any more.") }
			return act(ctx, s, http.MethodDelete, route, nil, removed)
		case len(args) == 0:
			return get(ctx, s, route, show)
		}
		hook := company.Webhook{URL: args[0], SecretRef: company.SecretRef{SecretName: optional(args, 1)}}
		return act(ctx, s, http.MethodPut, route, hook, show)
	}
	c := a.inCompany("webhook [URL] [SECRET]",
		"Show or set where new requests and quarantines are announced, and the secret that signs them",
		"regate approval webhook --company acme https://hooks.example.com/regate hook-key", showOrSet)
	c.Flags().BoolVar(&remove, "remove", false, "announce nothing any more")
	return c
}

func requestRow(r approvals.Request) []any {
	arguments := string(r.SignedArguments)
	if len(arguments) > 60 || r.SignedMeta != nil {
		arguments = fmt.Sprintf("%.50s… (see `regate approval show`)", arguments)
	}
	var notes []string
	for _, need := range r.Needs {
		notes = append(notes, fmt.Sprintf("%d/%d for %s", need.Quorum-need.Missing, need.Quorum, need.Policy))
	}
	if r.RejectedBefore != nil {
		notes = append(notes, "rejected before")
	}
	return []any{r.ID, r.Status, r.AgentID, r.Tool, r.ExpiresAt, notes, arguments}
}
