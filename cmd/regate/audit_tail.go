package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/admin"
	"github.com/regate/regate/internal/audit"
	"github.com/regate/regate/internal/client"
	"github.com/regate/regate/server"
)

const followEvery = 500 * time.Millisecond

func (a *app) tail() *cobra.Command {
	var (
		filter eventFilter
		action string
		count  int
		follow bool
	)
	c := a.inCompany("tail", "Show the latest events, oldest first", "regate audit tail --company acme --agent ada --follow",
		func(ctx context.Context, s session, _ []string) error {
			if count < 1 {
				return fmt.Errorf("--limit is %d; use 1 or more", count)
			}
			fetch := func(after string, most int) (events []audit.Element, err error) {
				for before := ""; len(events) < most; before = events[len(events)-1].ID {
					var page []audit.Element
					limit := min(most-len(events), server.LargestPage)
					err = s.Get(ctx, filter.query(auditRoute, s.company, "action", action, "after", after, "before", before, "limit", strconv.Itoa(limit)), &page)
					if events = append(events, page...); len(page) < limit {
						break
					}
				}
				slices.Reverse(events)
				return events, err
			}
			events, err := fetch("", count)
			if err != nil {
				return err
			} else if follow {
				return a.follow(ctx, events, fetch)
			}
			return a.show(events, func() { table(events, "No event matches.", "TIME\tID\tACTION\tAGENT\tTOOL\tRESULT", eventRow) })
		})
	c.Flags().StringVar(&action, "action", "", "only this action's, such as "+audit.CallDenied)
	c.Flags().IntVarP(&count, "limit", "n", 20, "how many events to show")
	c.Flags().BoolVarP(&follow, "follow", "f", false, "go on showing new events; with --json, one a line")
	return filter.addTo(c)
}

func (a *app) follow(ctx context.Context, events []audit.Element, fetch func(after string, most int) ([]audit.Element, error)) (err error) {
	for last := ""; err == nil; events, err = fetch(last, 1<<30) {
		for _, event := range events {
			var cells []string
			for _, value := range eventRow(event) {
				cells = append(cells, cmp.Or(cell(value), "-"))
			}
			if last = event.ID; !a.json {
				say("%s", strings.Join(cells, "  "))
			} else if line, err := json.Marshal(event); err == nil {
				fmt.Println(plainJSON(line))
			}
		}
		time.Sleep(followEvery)
	}
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// eventSummary is the details that a line has room for.
type eventSummary struct {
	ReasonCode  string   `json:"reasonCode"`
	Message     string   `json:"message"`
	Outcome     string   `json:"outcome"`
	ErrorCode   string   `json:"errorCode"`
	By          string   `json:"by"`
	ProjectKey  string   `json:"projectKey"`
	Commit      string   `json:"commit"`
	FilesServed []string `json:"filesServed"`
}

func summarize(event audit.Element) (details eventSummary, result string) {
	_ = json.Unmarshal(event.Details, &details) // --json shows whatever does not fit
	switch {
	case details.By != "":
		return details, "by " + details.By
	case event.Action == audit.CallAllowed:
		return details, strings.TrimSpace(details.Outcome + " " + details.ErrorCode)
	}
	return details, details.ReasonCode
}

func eventRow(event audit.Element) []any {
	_, result := summarize(event)
	return []any{event.CreatedAt, event.ID, event.Action, event.AgentID, event.Tool, result}
}

func (a *app) why() *cobra.Command {
	return a.withCompany(command("why ID", "Show the rules that decided a call, who wrote them, and who issued the token", "regate audit why 0199c5e4-...",
		func(ctx context.Context, args []string) error {
			service, err := a.client()
			if err != nil {
				return err
			}
			var why admin.Why
			if err := service.Get(ctx, client.Path(auditRoute+"/%s/why", args[0]), &why); err != nil {
				return err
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
	if c := why.Credential; c != nil {
		line(string(c.Kind), fmt.Sprintf("%s, issued by %s at %s", c.ID, c.IssuedBy, cell(c.CreatedAt)))
	}
	if c := why.Parent; c != nil {
		line("token", fmt.Sprintf("%s, issued by %s at %s", c.ID, c.IssuedBy, cell(c.CreatedAt)))
	}
	if r := why.Approval; r != nil {
		line("approval", strings.TrimSuffix(fmt.Sprintf("%s is %s, resolved by %s", r.ID, r.Status, r.ResolvedBy), ", resolved by ")+" "+cell(r.ResolvedAt))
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
		table(why.Rules, "No scope took part.", "SCOPE\tRULE\tEFFECT\tWRITTEN BY\tWHEN\tWHAT IT DID", func(r admin.Rule) []any {
			return []any{r.Scope, r.Rule, r.Effect, r.Author, r.WrittenAt, r.Message}
		})
	}
}
