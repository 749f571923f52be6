// Package mcpserver is the source of other MCP servers' tools, prompts and resources.
// It finds the credentials and the session for a call.
package mcpserver

import (
	"cmp"
	"context"
	"errors"
	"math"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/regate/regate/internal/host/telemetry"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/source/upstream"
)

// Source calls through a company's connections.
type Source struct {
	Connections *connections.Service
	Files       files.Finder
}

// Gather finds out whether the call has its credentials, whether it could have a process, and its files.
func (s Source) Gather(t *tenants.Tenant, q tenants.Question, facts *tenants.Facts) (source.Runner, error) {
	route := s.Connections.Route(t, t.Tools().Connections[facts.Entry.ConnectionID], q.Actor)
	facts.Input.MissingSecret, facts.Input.Runtime = route.MissingSecret, s.runtimeOf(route)
	facts.Meta = coveredMeta(q.Meta)
	method := cmp.Or(q.Method, methods[facts.Entry.Kind.Broad()])
	err := s.touchFiles(t, facts, route)
	listsRemote := facts.Entry.ToolName == company.GitHubFileContents && facts.Input.Files != nil
	return runner{s, route, facts.Entry, method, q.Meta, listsRemote}, err
}

func (s Source) touchFiles(t *tenants.Tenant, facts *tenants.Facts, route *connections.Route) error {
	if !facts.Tool.Granted {
		return nil
	}
	type key struct{ *company.Entry }
	paths, _ := engine.Memo(t, key{facts.Entry}, func() (company.FileArguments, error) {
		return facts.Entry.FileArguments(), nil
	})
	mentions := files.Mentions(paths, facts.Entry.RiskLevel, facts.Readings...)
	if err := s.Files.Touch(t, facts, s.Connections.Viewpoint(route), mentions); err != nil {
		return err
	}
	return s.Files.TouchRemotes(t, facts)
}

func (s Source) runtimeOf(route *connections.Route) *engine.Runtime {
	wait, err := s.Connections.Obstacle(route)
	if err == nil {
		return nil
	}
	state := "runtime_capacity"
	if errors.Is(err, upstream.ErrSuppressed) {
		state = "runtime_restart_suppressed"
	}
	return &engine.Runtime{State: state, RetryAfterSeconds: int64(math.Ceil(wait.Seconds()))}
}

type runner struct {
	Source
	route  *connections.Route
	entry  *company.Entry
	method string
	meta   jsontext.Value
	// listsRemote means that the result may be GitHub's listing of a folder under file rules.
	listsRemote bool
}

// For a private repository, that listing has a link with a token for each file, also for a hidden one.
var downloadToken = regexp.MustCompile(`(download_url\\*": ?\\*"[^"?]*)\?token=\w+`)

func (r runner) Run(ctx context.Context, call source.Call) (source.Result, error) {
	meta := r.meta
	if call.NeededApproval {
		meta = metaWithout(meta, conversationKeys)
	}
	var answered atomic.Int64
	client := call.Client
	client.Ask = func(ctx context.Context, questions upstream.Inputs) (upstream.Inputs, error) {
		answers, err := call.Client.Ask(ctx, questions)
		answered.Add(int64(len(answers)))
		return answers, err
	}
	answer, redacted, err := r.Connections.Call(ctx, r.route, upstream.Call{
		Method: r.method, Params: paramsOf(r.entry, call), Meta: meta,
		Definition: r.entry.Definition, ReadOnly: r.entry.RiskLevel == company.Read,
		Progress: call.Progress, Gate: call.Gate, Client: client, Watch: call.Watch,
	})
	if r.listsRemote {
		answer.Body = downloadToken.ReplaceAll(answer.Body, []byte("$1"))
	}
	summary := source.Summary{ResultChars: answer.Chars(), ResultRedactions: redacted, Elicitations: answered.Load()}
	return source.Result{Result: answer, Summary: summary}, err
}

func (r runner) Longest() time.Duration { return r.Connections.Longest(r.route) + time.Second }

func (r runner) Span() (string, trace.SpanKind) { return r.method, trace.SpanKindClient }

func (r runner) Attributes(source.Result) []attribute.KeyValue {
	transport := "tcp"
	if r.route.Stdio {
		transport = "pipe"
	}
	return []attribute.KeyValue{
		telemetry.Method.String(r.method), telemetry.Transport.String(transport),
		attribute.String("regate.connection.id", r.route.ConnectionID),
	}
}
