// Package agent is the source of a client's own tools, such as its Read and its shell, and of a run's.
// The client runs those itself, so this source only finds the files and the hosts that a call names.
package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/hosts"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source"
)

// A client may ask its user first, and then give a command ten minutes.
const longestCall = 15 * time.Minute

// Source looks at the same disk as the client does.
type Source struct{ Files files.Finder }

// Gather finds out whether the agent works in a binding, and what its arguments lead to.
func (s Source) Gather(t *tenants.Tenant, q tenants.Question, facts *tenants.Facts) (source.Runner, error) {
	run := runner{longestCall}
	if !facts.Tool.Granted || facts.Input.SchemaProblem != "" {
		return run, nil
	}
	arguments := facts.Input.Arguments.Decoded()
	if facts.Entry.ToolName == company.AgentRun {
		return runner{identity.LongestRun}, s.gatherStart(t, facts, arguments)
	}
	if err := gatherHosts(facts, arguments); err != nil {
		facts.Input.ReachProblem = err.Error()
	}
	if q.Run != nil {
		return run, s.gatherInRun(t, q, facts, mentions(facts.Entry, arguments))
	}
	// The viewpoint gets no Home, which would open the data folder and others' bindings where they are below it.
	var from files.Viewpoint
	if q.Workdir != "" {
		workdir := tenants.Resolve(q.Workdir)
		holdsWorkdir := func(folder string) bool { return config.Holds(folder, workdir) }
		from.Folders, facts.Input.Unbound = []string{workdir}, !slices.ContainsFunc(t.BoundFolders(), holdsWorkdir)
	}
	return run, s.Files.Touch(t, facts, from, mentions(facts.Entry, arguments))
}

func gatherHosts(facts *tenants.Facts, arguments map[string]any) error {
	for _, url := range textsIn(arguments["url"]) {
		host, err := hosts.OfURL(url)
		if err != nil {
			return err
		}
		facts.Input.Hosts = append(facts.Input.Hosts, host)
	}
	for _, written := range textsIn(arguments["host"]) {
		host, err := hosts.Plain(written)
		if err != nil {
			return fmt.Errorf("the host %.200q %w", written, err)
		}
		facts.Input.Hosts = append(facts.Input.Hosts, host)
	}
	return nil
}

func mentions(tool *company.Entry, arguments map[string]any) []files.Mention {
	var access company.FileAccess
	switch tool.ToolName {
	case company.AgentRead:
		access = company.ReadFiles
	case company.AgentWrite, company.AgentReturn:
		access = company.WriteFiles
	case company.AgentSearch:
		named, _ := arguments["access"].(string)
		access = cmp.Or(company.FileAccess(named), company.ReadFiles)
	case company.AgentOther:
		if arguments["pathless"] == true {
			return nil
		}
		return files.Mentions(nil, tool.RiskLevel, map[string]any{"": arguments["input"]})
	default:
		return nil
	}
	return files.Mentions(company.FileArguments{"path": access}, tool.RiskLevel, arguments)
}

// textsIn takes a text, or a list of them.
func textsIn(value any) (texts []string) {
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, element := range list {
		if text, isText := element.(string); isText {
			texts = append(texts, text)
		}
	}
	return texts
}

type runner struct{ longest time.Duration }

// Run is not reached, because no door that runs a call can name these tools.
func (runner) Run(context.Context, source.Call) (source.Result, error) {
	return source.Result{}, errors.New("only the client runs its own tools")
}

func (r runner) Longest() time.Duration { return r.longest }

func (runner) Span() (string, trace.SpanKind) { return "admit_tool", trace.SpanKindInternal }

func (runner) Attributes(source.Result) []attribute.KeyValue { return nil }
