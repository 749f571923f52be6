package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/client"
)

func (a *app) why() *cobra.Command {
	return a.withCompany(a.onService("why ID",
		"Show the rules that decided a call, who wrote them, and who is behind the caller",
		"regate audit why 0199c5e4-...",
		func(ctx context.Context, s session, args []string) error {
			var why admin.Why
			if err := s.Get(ctx, client.Path(auditRoute+"/%s/why", args[0]), &why); err != nil {
				return err
			}
			if a.company != "" && a.company != why.Event.CompanyID {
				return fmt.Errorf("the event %s is in the company %s, and not in %s",
					why.Event.ID, why.Event.CompanyID, a.company)
			}
			return a.show(why, func() { printWhy(why) })
		}))
}

func printWhy(why admin.Why) {
	event := why.Event
	details, result := summarize(event)
	line := func(label, text string) {
		if text = strings.TrimSpace(text); text != "" {
			say("%-9s%s", label, text)
		}
	}
	line("event", fmt.Sprintf("%s at %s, in %s", event.Action, cell(event.CreatedAt), event.CompanyID))
	line("agent", event.AgentID)
	line("tool", event.Tool)
	line("result", result)
	line("reason", details.Message)
	line("binding", details.ProjectKey+" "+details.Commit)
	line("files", cell(details.FilesServed))
	line("run", event.RunID)
	if r := why.Run; r != nil {
		line("started", fmt.Sprintf("by %s at %s, in %s (decision %s)",
			r.StartedBy, cell(r.StartedAt), r.Checkout, r.DecisionID))
		line("command", r.Command)
	}
	if why.Caller != "" {
		line("caller", why.Caller+", in the agent's name")
	}
	if c := why.Credential; c != nil {
		line(string(c.Kind), fmt.Sprintf("%s, issued by %s at %s", c.ID, c.IssuedBy, cell(c.CreatedAt)))
	}
	if c := why.Parent; c != nil {
		line("token", fmt.Sprintf("%s, issued by %s at %s", c.ID, c.IssuedBy, cell(c.CreatedAt)))
	}
	if r := why.Approval; r != nil {
		state := fmt.Sprintf("%s is %s", r.ID, r.Status)
		if r.ResolvedBy != "" {
			state += ", resolved by " + r.ResolvedBy
		}
		line("approval", state+" "+cell(r.ResolvedAt))
	}
	if d := why.Governance; d != nil {
		line("document", fmt.Sprintf("version %d, written by %s at %s", d.Version, d.Author, cell(d.WrittenAt)))
	}
	if b := why.Bundle; b != nil {
		line("bundle", fmt.Sprintf("revision %d, activated at %s", b.Revision, cell(b.ActivatedAt)))
		line("source", b.Commit)
	}
	if audit.IsDecision(event.Action) {
		say("")
		table(why.Rules, "No scope took part.", "SCOPE\tRULE\tEFFECT\tWRITTEN BY\tWHEN\tWHAT IT DID", ruleRow)
	}
}

func ruleRow(r admin.Rule) []any {
	return []any{r.Scope, r.Rule, r.Effect, r.Author, r.WrittenAt, r.Message}
}
