package main

import (
	"context"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/server"
)

func (a *app) explain() *cobra.Command {
	var body struct {
		server.ExplainBody `json:",inline"`
		Arguments          jsontext.Value `json:"arguments,omitzero"`
	}
	c := a.inCompany("explain [TOOL] [ARGUMENT...]",
		"Say why a call would be allowed or denied. Nothing runs, and nothing is recorded",
		"regate explain --company acme --agent ada codegraph_impact\n"+
			"regate explain --company acme --agent ada --file billing/invoice.go",
		func(ctx context.Context, s session, args []string) (err error) {
			body.CompanyID, body.Tool = s.company, optional(args, 0)
			if len(args) > 1 {
				if body.Arguments, err = parseArguments(args[0], args[1:]); err != nil {
					return err
				}
			}
			s.noteUnknownAgent(ctx, body.AgentID)
			var e gateway.Explanation
			if err := s.Post(ctx, "/api/explain", body, &e); err != nil {
				return err
			}
			if err := a.show(e, func() { printExplanation(&e) }); err != nil {
				return err
			}
			if e.Allowed && (e.File == nil || e.File.Visible) {
				return nil
			}
			return errShown
		})
	c.Flags().StringVar(&body.File, "file", "",
		"also say whether this `path` in the repository is visible, and which scope hides it")
	c.Flags().BoolVar(&body.OPATrace, "opa-trace", false, "add OPA's own trace")
	return actorFlags(c, &body.Actor)
}

func printExplanation(e *gateway.Explanation) {
	switch {
	case !e.Allowed:
		say("denied (%s): %s", e.ReasonCode, e.Message)
	case e.File != nil && !e.File.Visible:
		say("the file is not visible, though calls are allowed")
	default:
		say("allowed")
	}
	if e.Access != nil && e.ProjectKey != "" {
		say("binding: %s\ntools:   %s", e.ProjectKey, cell(e.EffectiveTools))
	}
	if len(e.Upstream) > 0 {
		say("others:  %s", review.Abridge(e.Upstream, shownNames))
	}
	if len(e.Groups) > 0 {
		say("groups:  %s", cell(e.Groups))
	}
	for _, held := range e.Labels {
		say("labels:  %s, from a call of %s at %s (decision %s)",
			labelName(held), held.Tool, cell(held.SetAt), held.DecisionID)
	}
	for _, mark := range e.Marks {
		if !mark.Observed {
			say("sets:    %s", mark.Label)
		}
	}
	for _, seen := range e.Observed {
		say("observed: %s: %s", seen.Name, seen.Message)
	}
	if e.File != nil {
		say("file:    %s: %s", e.File.Path, e.File.Message)
	}
	var steps []engine.Step
	_ = json.Unmarshal(e.Trace, &steps) // --json shows it whatever its shape
	steps = admin.Distinct(steps)
	say("")
	table(steps, "No scope took part.", "SCOPE\tRULE\tEFFECT\tWHAT IT DOES", func(step engine.Step) []any {
		return []any{step.Scope, step.Rule, step.Effect, step.Message}
	})
	for _, line := range e.OPATrace {
		say("%s", line)
	}
}
