package telemetry

import (
	"context"
	"errors"
	"net/http"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/regate/regate/internal/jsonrpc"
	"github.com/regate/regate/internal/refusal"
)

// Scope names the instrumentation.
const Scope = "github.com/regate/regate"

// The attributes of OpenTelemetry's conventions for MCP, which its Go packages do not have.
const (
	Method          = attribute.Key("mcp.method.name")
	ProtocolVersion = attribute.Key("mcp.protocol.version")
	RequestID       = attribute.Key("jsonrpc.request.id")
	ToolName        = attribute.Key("gen_ai.tool.name")
	Operation       = attribute.Key("gen_ai.operation.name")
	Transport       = attribute.Key("network.transport")
)

// ErrTool stands for a result with isError.
var ErrTool = errors.New("tool_error")

var w3c propagation.TraceContext

// Receive starts a request's span. Its parent is the one in meta, and the header's is then a link; or else the header's.
func Receive(ctx context.Context, tracer trace.Tracer, name string, header http.Header, meta jsontext.Value) (context.Context, trace.Span) {
	carried := propagation.MapCarrier{}
	for _, key := range w3c.Fields() {
		var text string
		_ = json.Unmarshal(jsonrpc.Member(meta, key), &text) // what is malformed starts a new trace
		carried[key] = text
	}
	ambient := w3c.Extract(ctx, propagation.HeaderCarrier(header))
	parent := w3c.Extract(ambient, carried)
	options := []trace.SpanStartOption{trace.WithSpanKind(trace.SpanKindServer)}
	if link := trace.LinkFromContext(ambient); link.SpanContext.IsValid() && !link.SpanContext.Equal(trace.SpanContextFromContext(parent)) {
		options = append(options, trace.WithLinks(link))
	}
	return tracer.Start(parent, name, options...)
}

// Start adds a step to the trace that ctx is in. Outside one, it allocates nothing.
func Start(ctx context.Context, name string, kind trace.SpanKind) (context.Context, trace.Span) {
	parent := trace.SpanFromContext(ctx)
	if !parent.SpanContext().IsValid() {
		return ctx, parent
	}
	return parent.TracerProvider().Tracer(Scope).Start(ctx, name, trace.WithSpanKind(kind))
}

// Fail marks a span with an error's code, if there is an error. Its message stays out, because that may quote an argument.
func Fail(span trace.Span, err error) {
	if err == nil || !span.IsRecording() {
		return
	}
	kind := string(refusal.From(err).Code)
	if rejected, ok := errors.AsType[*jsonrpc.Error](err); ok {
		kind = strconv.Itoa(rejected.Code)
		span.SetAttributes(attribute.String("rpc.response.status_code", kind))
	} else if errors.Is(err, ErrTool) {
		kind = ErrTool.Error()
	}
	span.SetAttributes(attribute.String("error.type", kind))
	span.SetStatus(codes.Error, "")
}

// IntoMeta returns a request's _meta with ctx's span as the parent, in place of the caller's.
func IntoMeta(ctx context.Context, meta jsontext.Value) jsontext.Value {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return meta
	}
	carried := propagation.MapCarrier{}
	w3c.Inject(ctx, carried)
	ours, _ := json.Marshal(carried) // both values are ASCII
	if meta == nil {
		return ours
	}
	for _, key := range w3c.Fields() {
		meta = jsonrpc.Without(meta, key)
	}
	return jsonrpc.Prepend(meta, string(ours[1:len(ours)-1]))
}

// IntoHeader makes ctx's span the parent of an HTTP request.
func IntoHeader(ctx context.Context, header http.Header) {
	w3c.Inject(ctx, propagation.HeaderCarrier(header))
}
