package gateway

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/engine"
	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/internal/refusal"
	"github.com/regate/regate/internal/tenants"
)

// No tool has a longer name, and the log need not keep what an agent makes up.
const longestToolName = 256

// Decision is the policy's answer to one call.
type Decision struct {
	ID               string         `json:"decisionId,omitempty"`
	Decision         string         `json:"decision"`
	Allowed          bool           `json:"allowed"`
	ReasonCode       string         `json:"reasonCode"`
	Message          string         `json:"message"`
	MatchedPolicyIDs []string       `json:"matchedPolicyIds"`
	Arguments        jsontext.Value `json:"arguments"`
	PolicyRevision   int64          `json:"policyRevision"`
	*engine.Access   `json:",inline"`

	tenant  *tenants.Tenant
	facts   tenants.Facts
	verdict engine.Verdict
	grant   *grant
}

// grant is what may run.
type grant struct {
	tool      string
	arguments jsontext.Value
	target    *codegraph.Target
}

func (r Request) question(actor identity.Actor) tenants.Question {
	q := tenants.Question{Actor: actor, Tool: strings.ToValidUTF8(r.Tool, "?"), Now: time.Now().UTC(), Workdir: r.Workdir}
	if len(q.Tool) > longestToolName {
		q.Tool = fmt.Sprintf("%.*s…", longestToolName/4, q.Tool)
	}
	if r.Arguments != nil {
		q.Arguments = engine.ParseArguments(r.Arguments)
	}
	return q
}

// decide always answers: whatever goes wrong is a denial.
func (g *Gateway) decide(tenant *tenants.Tenant, q tenants.Question) *Decision {
	facts, err := tenant.Gather(q)
	verdict := tenant.Judge(facts, err)
	d := &Decision{
		Decision: verdict.Decision, Allowed: verdict.Decision == engine.Allow, ReasonCode: verdict.ReasonCode, Message: verdict.Message,
		Arguments: verdict.Arguments.Canonical(), PolicyRevision: tenant.Release.Revision,
		tenant: tenant, facts: facts, verdict: verdict,
	}
	if facts.Scope != nil {
		d.Access = &facts.Scope.Access
	}
	if d.Allowed {
		d.grant = &grant{q.Tool, d.Arguments, facts.Target}
		if forCodeGraph := verdict.Arguments.Without(codegraph.RepositoryArgument); forCodeGraph != verdict.Arguments {
			d.grant.arguments = forCodeGraph.Canonical()
		}
	}
	return d
}

// Denial is the error of a call that the policy refused.
type Denial struct{ Refusal *refusal.Error }

func (d Denial) Error() string { return d.Refusal.Error() }

func (d Denial) Unwrap() error { return d.Refusal }

func (d *Decision) refusal() error {
	return Denial{refusal.New(refusal.Code(d.ReasonCode), "%s", d.Message)}
}

// trace joins the steps of the standing and of the verdict.
func (d *Decision) trace() jsontext.Value {
	steps := make(jsontext.Value, 1, 1024)
	steps[0] = '['
	add := func(list jsontext.Value) {
		if len(list) > len("[]") {
			if len(steps) > 1 {
				steps = append(steps, ',')
			}
			steps = append(steps, list[1:len(list)-1]...)
		}
	}
	if d.facts.Scope != nil {
		add(d.facts.Scope.Trace)
	}
	add(d.verdict.Trace)
	return append(steps, ']')
}

func (d *Decision) describe(line *zerolog.Event) *zerolog.Event {
	input := d.facts.Input
	return line.Str("decisionId", d.ID).Str("companyId", input.Actor.CompanyID).Str("agentId", input.Actor.AgentID).
		Str("tool", recordedName(input.Tool.Name)).Str("reasonCode", d.ReasonCode)
}

// result is what a tool answered, with what the record says of it.
type result struct {
	body    jsontext.Value
	isError bool
	outcome Outcome
}

func (g *Gateway) execute(ctx context.Context, grant *grant) (result, error) {
	answer, err := g.CodeGraph.Ask(ctx, grant.target, grant.tool, grant.arguments)
	if _, explained := errors.AsType[*refusal.Error](err); err != nil && !explained && ctx.Err() != nil {
		err = refusal.New(refusal.Cancelled, "the caller cancelled the call")
	}
	return result{answer.Result, answer.IsError, Outcome{
		ResultChars: answer.Chars, FilesServed: answer.Files, Commit: answer.Commit, Cached: answer.Cached, ResultRedactions: answer.Redacted,
	}}, err
}
