package gateway

import (
	"context"
	"errors"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/regate/regate/internal/audit"
	"github.com/regate/regate/internal/telemetry"
)

// step is a part of a call that is timed, and traced if the call is.
type step struct {
	trace.Span
	started time.Time
}

func begin(ctx context.Context, name string) (context.Context, step) {
	ctx, span := telemetry.Start(ctx, name, trace.SpanKindInternal)
	return ctx, step{span, time.Now()}
}

// KnownTool is the tool's listed name, or nothing where the caller made the name up.
func (d *Decision) KnownTool() string {
	if d == nil || d.facts.Entry == nil {
		return ""
	}
	return recordedName(d.facts.Input.Tool)
}

func (g *Gateway) decided(s step, door string, d *Decision, err error) {
	defer s.End()
	telemetry.Fail(s.Span, err)
	if err != nil {
		return
	}
	g.Metrics.Decided(door, d.Decision, d.ReasonCode, time.Since(s.started))
	if !s.IsRecording() {
		return
	}
	actor := d.facts.Input.Actor
	s.SetAttributes(
		attribute.String("regate.decision", d.Decision), attribute.String("regate.decision.id", d.ID),
		attribute.String("regate.company.id", actor.CompanyID), attribute.String("gen_ai.agent.id", actor.AgentID),
		attribute.Int64("regate.policy.revision", d.PolicyRevision))
}

func (g *Gateway) committed(s step, err error) {
	defer s.End()
	result := "written"
	if errors.Is(err, audit.ErrStale) {
		result = "stale"
	} else if err != nil {
		result = "failed"
		telemetry.Fail(s.Span, err)
	}
	g.Metrics.Committed(result, time.Since(s.started))
}

// beginCall starts an MCP client's span or, for CodeGraph, whose queries calls share, a tool's.
func beginCall(ctx context.Context, grant *grant) (context.Context, step) {
	name, kind := "execute_tool", trace.SpanKindInternal
	if grant.route != nil {
		name, kind = "tools/call", trace.SpanKindClient
	}
	ctx, span := telemetry.Start(ctx, name, kind)
	if span.IsRecording() {
		span.SetName(name + " " + grant.entry.ToolName)
		span.SetAttributes(telemetry.Operation.String("execute_tool"), telemetry.ToolName.String(grant.entry.ToolName))
		if route := grant.route; route != nil {
			transport := "tcp"
			if route.Stdio {
				transport = "pipe"
			}
			span.SetAttributes(telemetry.Method.String(name), attribute.String("regate.connection.id", route.ConnectionID), telemetry.Transport.String(transport))
		}
	}
	return ctx, step{span, time.Now()}
}

func (g *Gateway) called(s step, grant *grant, r result, outcome string, err error) {
	defer s.End()
	backend := "upstream"
	if grant.route == nil {
		backend = "codegraph"
		if s.IsRecording() {
			s.SetAttributes(attribute.Bool("regate.cached", r.outcome.Cached))
		}
	}
	if err == nil && r.IsError {
		err = telemetry.ErrTool
	}
	telemetry.Fail(s.Span, err)
	g.Metrics.Called(backend, outcome, r.outcome.Cached, time.Since(s.started))
}
