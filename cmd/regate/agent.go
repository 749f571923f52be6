package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/mcpjson"
	"github.com/regate/regate/internal/wire/client"
)

func (a *app) agent() *cobra.Command {
	var request tokenFlags
	add := request.addTo(a.inCompany("add AGENT", "Give an agent a lasting token, which is shown once",
		"regate agent add --company acme ada --owner lin --for 90d",
		func(ctx context.Context, s session, args []string) error {
			request.Role, request.AgentID = identity.Agent, args[0]
			return request.issue(ctx, s)
		}))
	add.Flags().StringVar(&request.Owner, "owner", "", "the `person` who answers for it, and never approves its calls")
	add.Flags().StringVar(&request.ProjectID, "project", "", "the `id` of the project that the token works in")
	printAgents := asTable("No agent yet. Add one with `regate agent add NAME`.",
		"AGENT\tSTATE\tOWNER\tGROUPS\tBINDING\tTOOLS\tTOKENS", agentRow)
	list := a.inCompany("list", "List the agents that the document or a token names",
		"regate agent list --company acme", getter("/agents", printAgents))
	return group("agent", "Add and remove agents, and switch them off and on",
		add, list, a.agentOwner(), a.removeAgent(),
		a.agentLabels(), a.clearAgent(),
		a.switchAgent("suspend", "Stop an agent's next call, and all after it", "suspended"),
		a.switchAgent("resume", "Lift an agent's suspension", "resumed"))
}

func (a *app) switchAgent(verb, short, done string) *cobra.Command {
	example := "regate agent " + verb + " --company acme ada"
	return a.inCompany(verb+" AGENT", short, example, func(ctx context.Context, s session, args []string) error {
		route := s.path("/agents/%s/"+verb, args[0])
		return act(ctx, s, http.MethodPost, route, nil, func(answer admin.Suspension) {
			say("Agent %s is %s.", args[0], done)
			if answer.Warning != "" {
				say("But %s.", answer.Warning)
			}
		})
	})
}

func (a *app) agentOwner() *cobra.Command {
	return a.inCompany("owner AGENT PERSON", "Name the person who answers for an agent, or nobody with ''",
		"regate agent owner --company acme ada lin",
		func(ctx context.Context, s session, args []string) error {
			route, owner := s.path("/agents/%s/owner", args[0]), admin.Ownership{Owner: args[1]}
			return act(ctx, s, http.MethodPut, route, owner, func(now admin.Ownership) {
				say("The owner of %s is %s.", args[0], cmp.Or(now.Owner, "nobody"))
			})
		})
}

type tokenFlags struct {
	admin.TokenRequest
	lasting string
}

func (f *tokenFlags) addTo(c *cobra.Command) *cobra.Command {
	c.Flags().StringVar(&f.lasting, "for", "", "the `time` until it expires, such as 12h or 90d (default: as yours)")
	return c
}

func (f *tokenFlags) issue(ctx context.Context, s session) error {
	if f.CompanyID = s.company; f.lasting != "" {
		lasting, ok := parseAge(f.lasting)
		if !ok || lasting <= 0 {
			return fmt.Errorf("--for is %q; use a time such as 12h or 90d", f.lasting)
		}
		f.ExpiresAt = time.Now().UTC().Add(lasting)
	}
	return act(ctx, s, http.MethodPost, "/api/tokens", f.TokenRequest, func(issued credentials.Issued) {
		if !issued.ExpiresAt.IsZero() {
			say("This token expires at %s.", cell(issued.ExpiresAt))
		}
		say("The token of %s %s, shown only now (id %s):\n\n%s",
			string(issued.Role), issued.Name, issued.ID, issued.Secret)
		if issued.Role == identity.Agent {
			say("\nFor an MCP client:\n")
			_ = printJSON(mcpjson.Claude.Entry("regate", s.PublicURL(ctx), issued.Secret))
		}
	})
}

func (a *app) token() *cobra.Command {
	var request tokenFlags
	add := request.addTo(a.inCompany("add ROLE [NAME]", "Issue a token for an admin, approver, auditor or bridge",
		"regate token add --company acme admin grace\n"+
			"regate token add approver lin --group on-call --for 30d",
		func(ctx context.Context, s session, args []string) error {
			request.Role, request.Name = identity.Role(args[0]), optional(args, 1)
			return request.issue(ctx, s)
		}))
	add.Flags().StringSliceVar(&request.Groups, "group", nil, "a `group` of approvers that the person is in")
	list := a.inCompany("list", "List the tokens that work", "regate token list --company acme",
		func(ctx context.Context, s session, _ []string) error {
			route := client.Query("/api/tokens", "companyId", s.company)
			const headings = "ID\tROLE\tNAME\tGROUPS\tCREATED\tEXPIRES\tISSUED BY"
			return get(ctx, s, route, asTable("No token yet.", headings, tokenRow))
		})
	revoke := a.withCompany(a.onService("revoke ID", "End a token, its sessions and its unused approvals",
		"regate token revoke 0199c5e4-...",
		func(ctx context.Context, s session, args []string) error {
			route := client.Query(client.Path("/api/tokens/%s", args[0]), "companyId", s.company)
			return act(ctx, s, http.MethodDelete, route, nil, func(revoked identity.Credential) {
				say("The token of %s %s is revoked.", string(revoked.Role), revoked.Name)
			})
		}))
	return group("token", "Issue, list and revoke tokens", add, list, revoke)
}

func agentRow(agent admin.Agent) []any {
	state := "active"
	if agent.Suspended {
		state = "suspended"
	}
	if agent.Removed {
		state = "removed"
	}
	tools := len(agent.EffectiveTools) + agent.UpstreamToolCount
	return []any{agent.AgentID, state, agent.Owner, agent.Groups, agent.ProjectKey, tools, agent.TokenIDs}
}

func tokenRow(t identity.Credential) []any {
	return []any{t.ID, t.Role, t.Name, t.Groups.Names(), t.CreatedAt, t.ExpiresAt, t.IssuedBy}
}
