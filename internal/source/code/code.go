// Package code is the source of CodeGraph's tools. It finds the repository and the view that answer a call.
package code

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source"
	"github.com/regate/regate/internal/storage/datadir"
	"github.com/regate/regate/internal/wire/jsonrpc"
)

const mainCheckoutNote = "regate: this answer is from the repository's main checkout, and not from the worktree " +
	"that you are in. To be answered from a worktree, keep it inside the bound folder, or have an admin bind it."

// Source answers from views.
type Source struct{ CodeGraph *codegraph.Service }

// Gather looks at the bound folder.
func (s Source) Gather(t *tenants.Tenant, q tenants.Question, facts *tenants.Facts) (source.Runner, error) {
	facts.Access = &facts.Standing.Access
	target, err := Locate(t, q, facts)
	if run := q.Run; run != nil && run.HasWorkspaceHere && target != nil && target.Checkout() == run.Checkout {
		workspace := datadir.Workspace(t.ID, q.Actor.AgentID, run.Checkout)
		target = target.InWorkspace(filepath.Join(workspace, datadir.WorkspaceFiles))
	}
	if facts.Input.Checkout != nil {
		facts.CheckoutState = func() string { return s.CodeGraph.State(target) }
	}
	return runner{s.CodeGraph, target, facts.Input.Repository, facts.Standing, q.Tool}, err
}

// runner has no target where the facts will get the call refused.
type runner struct {
	service    *codegraph.Service
	target     *codegraph.Target
	repository *engine.Repository
	scope      *engine.Standing
	tool       string
}

func (r runner) Run(ctx context.Context, call source.Call) (source.Result, error) {
	answer, err := r.service.Ask(ctx, r.target, r.tool, withoutRepository(call.Arguments))
	if !call.Secrets.IsEmpty() { // the cached answer has lost only the known formats of credentials
		var found []string
		answer.Result, found = call.Secrets.JSON(answer.Result)
		answer.Redacted = slices.Concat(answer.Redacted, found)
	}
	if err == nil && call.WorktreeOf == r.target.Checkout() {
		answer.Result = jsonrpc.WithNote(answer.Result, mainCheckoutNote)
	}
	return source.Result{
		Result: jsonrpc.Result{Body: answer.Result, IsError: answer.IsError},
		Summary: source.Summary{
			ResultChars: answer.Chars, FilesServed: append([]string{}, answer.Files...),
			Commit: answer.Commit, Cached: answer.Cached, ResultRedactions: answer.Redacted,
		},
	}, err
}

// withoutRepository removes the argument that chose the view, which CodeGraph does not know.
func withoutRepository(arguments jsontext.Value) jsontext.Value {
	return jsonrpc.Without(arguments, codegraph.RepositoryArgument)
}

func (r runner) Longest() time.Duration { return r.service.Longest() }

// Span is a tool's and not an MCP client's, because several calls may share one query.
func (runner) Span() (string, trace.SpanKind) { return "execute_tool", trace.SpanKindInternal }

func (runner) Attributes(result source.Result) []attribute.KeyValue {
	return []attribute.KeyValue{attribute.Bool("regate.cached", result.Cached)}
}
