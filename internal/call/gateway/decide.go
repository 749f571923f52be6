package gateway

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/rs/zerolog"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/call/redact"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source"
	"github.com/regate/regate/internal/source/upstream"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

// No tool has a longer name, and the log need not keep what an agent makes up.
const longestToolName = 256

// Decision is the policy's answer to one call.
type Decision struct {
	ID               string          `json:"decisionId,omitempty"`
	Decision         engine.Decision `json:"decision"`
	Allowed          bool            `json:"allowed"`
	ReasonCode       string          `json:"reasonCode"`
	Message          string          `json:"message"`
	MatchedPolicyIDs []string        `json:"matchedPolicyIds"`
	Arguments        jsontext.Value  `json:"arguments"`
	PolicyRevision   int64           `json:"policyRevision"`
	ActionRequestID  string          `json:"actionRequestId,omitempty"`
	// Marks are the labels that the call gains if it runs.
	Marks          []engine.Mark        `json:"setsLabels,omitempty"`
	Observed       []engine.Observation `json:"observed,omitempty"`
	*engine.Access `json:",inline"`

	asked   string // the tool, as the call named it
	tenant  *tenants.Tenant
	facts   tenants.Facts
	verdict engine.Verdict
	runner  source.Runner
	secrets redact.Secrets
	// A call that needs approval has found a request, or opens one. That may follow a rejection.
	found, opens *approvals.Request
	rejection    *approvals.Rejection
	// recordedMessage is Message without the secrets that it may quote.
	recordedMessage string
}

func shortName(name string) string {
	if name = store.Text(name); len(name) > longestToolName {
		return fmt.Sprintf("%.*s…", longestToolName/4, name)
	}
	return name
}

// method is empty for the usual use of an entry: calling a tool, getting a prompt or reading a resource.
func (r *Request) method() string {
	switch {
	case r.Completes != "":
		return upstream.Complete
	case r.Watch != nil:
		return upstream.Subscribe
	}
	return ""
}

func (r *Request) question(actor identity.Actor) tenants.Question {
	q := tenants.Question{
		Actor: actor, Kind: r.Kind, Tool: shortName(r.Tool), Method: r.method(), Now: time.Now().UTC(),
		Workdir: r.Workdir, File: r.file, Meta: r.Meta, IsRunHere: r.runs && r.ClientCall == nil,
		IsChecked: r.IsChecked || r.Completes != "", // arguments that are being completed are not whole yet
	}
	if r.Caller != nil && r.Caller.Run != nil {
		q.Run, q.Workdir = r.Caller.Run, cmp.Or(r.Workdir, r.Caller.Run.Checkout)
	}
	if r.Arguments != nil {
		q.Arguments = engine.ParseArguments(r.Arguments)
	}
	return q
}

// decide always answers: whatever goes wrong is a denial.
func (g *Gateway) decide(
	ctx context.Context, tenant *tenants.Tenant, actor identity.Actor, request *Request,
) *Decision {
	question := request.question(actor)
	err := g.locate(context.WithoutCancel(ctx), tenant, &question, request)
	d := &Decision{PolicyRevision: tenant.Release.Revision, tenant: tenant, asked: question.Tool}
	err = cmp.Or(g.gather(d, question), err)
	files.MatchPatterns(tenant, &d.facts)
	g.gatherLabels(d, request)
	d.facts.Input.Exhausted = request.exhausted
	d.verdict = tenant.Judge(d.facts, err)

	// An approval is for the arguments as they will run, which only a first verdict can tell.
	namesApproval := request.ApprovalID != "" && d.verdict.Decision != engine.Deny && d.facts.Entry != nil
	if namesApproval || d.verdict.Decision == engine.RequireApproval {
		err = g.gatherApproval(context.WithoutCancel(ctx), d, fmt.Sprintf("%.64s", request.ApprovalID))
		d.verdict = tenant.Judge(d.facts, err)
	}
	v := d.verdict
	d.Decision, d.Allowed = v.Decision, v.Decision == engine.Allow
	d.ReasonCode, d.Message, d.Marks, d.Observed = v.ReasonCode, v.Message, v.Marks, v.Observed
	d.Arguments, d.MatchedPolicyIDs, d.Access = v.Arguments.Canonical(), v.MatchedPolicyIDs, d.facts.Access
	return d
}

// gather asks the company's documents, and then the tool's source.
func (g *Gateway) gather(d *Decision, question tenants.Question) (err error) {
	d.facts, err = d.tenant.Gather(question)
	if err != nil || d.facts.Source == "" {
		return err
	}
	d.runner, err = g.Sources[d.facts.Source].Gather(d.tenant, question, &d.facts)
	if d.facts.Meta != nil {
		d.facts.Input.MetaHash = hashOf(d.facts.Meta)
	}
	return err
}

// Denial is the error of a call that the policy refused.
type Denial struct {
	Refusal  *refusal.Error
	Decision engine.Decision
}

func (d Denial) Error() string { return d.Refusal.Error() }

func (d Denial) Unwrap() error { return d.Refusal }

func (d *Decision) refusal() error {
	wait := time.Duration(d.verdict.RetryAfterSeconds) * time.Second
	return Denial{refusal.New(refusal.Code(d.ReasonCode), "%s", d.Message).After(wait), d.Decision}
}

func (d *Decision) describe(line *zerolog.Event) *zerolog.Event {
	input := d.facts.Input
	return line.Str("decisionId", d.ID).Str("companyId", input.Actor.CompanyID).Str("agentId", input.Actor.AgentID).
		Str("tool", recordedName(input.Tool)).Str("reasonCode", d.ReasonCode)
}
