package gateway

import (
	"context"
	"errors"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/trace"

	"github.com/regate/regate/internal/call/redact"
	"github.com/regate/regate/internal/source"
	"github.com/regate/regate/internal/wire/jsonrpc"
	"github.com/regate/regate/internal/wire/refusal"
)

// Grant is leave to run one call. Only Admit makes one, from an allowing decision that is on disk.
type Grant struct {
	decision *Decision
	call     source.Call
	meta     jsontext.Value
	step     step
}

func newGrant(ctx context.Context, d *Decision, request *Request) *Grant {
	call := source.Call{
		Arguments: d.Arguments, NeededApproval: d.facts.Input.Approval != nil,
		Secrets: d.secrets, Delivery: request.Delivery,
	}
	return &Grant{decision: d, call: call, meta: request.Meta, step: beginCall(ctx, d)}
}

func (grant *Grant) run(ctx context.Context) (source.Result, error) {
	if grant.step.SpanContext().IsValid() {
		ctx = trace.ContextWithSpan(ctx, grant.step.Span)
	}
	result, err := grant.decision.runner.Run(ctx, grant.call)
	if refused := grant.decision.checkStillHeld(); refused != nil {
		return source.Result{}, refused
	}
	if err == nil && len(result.ResultRedactions) > 0 && grant.decision.facts.Entry.IsTool() {
		result.Body = jsonrpc.WithNote(result.Body, redact.Note)
	}
	if _, explained := errors.AsType[*refusal.Error](err); err != nil && !explained && ctx.Err() != nil {
		err = refusal.New(refusal.Cancelled, "the caller cancelled the call")
	}
	return result, err
}
