package engine

import (
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/internal/refusal"
)

// Input is the facts of one call. It holds verdicts on paths, never paths.
type Input struct {
	Actor      identity.Actor `json:"actor"`
	Tool       Tool           `json:"tool,omitzero"`
	Arguments  Arguments      `json:"-"`
	Now        time.Time      `json:"now"`
	Repository *Repository    `json:"repository,omitzero"`
}

// Tool is the tool that a call names.
type Tool struct {
	Name       string `json:"name"`
	Risk       string `json:"risk,omitempty"`
	Connection string `json:"connection,omitempty"`
}

// Repository is what Go found in the bound folder.
type Repository struct {
	Problem        string   `json:"problem,omitempty"`
	Moved          bool     `json:"moved,omitzero"`
	Unknown        bool     `json:"unknown,omitzero"`
	Candidates     []string `json:"candidates,omitempty"`
	Key            string   `json:"key"`
	IndexPermitted bool     `json:"indexPermitted"`
}

// Verdict is the policy's answer to one call.
type Verdict struct {
	Decision, ReasonCode, Message string
	Arguments                     Arguments // sanitized
	Trace                         jsontext.Value
}

// Step is one element of a trace.
type Step struct {
	Scope      string `json:"scope"`
	Rule       string `json:"rule"`
	Effect     string `json:"effect"`
	ReasonCode string `json:"reasonCode,omitempty"`
	Message    string `json:"message"`
}

// The values of Verdict.Decision.
const (
	Allow = "allow"
	Deny  = "deny"
)

// Failure is the verdict where the policy gave none.
func Failure(code refusal.Code, message string) Verdict {
	step := texts("scope", "policy", "rule", "evaluation", "effect", "refuse", "reasonCode", string(code), "message", message)
	return Verdict{Decision: Deny, ReasonCode: string(code), Message: message, Trace: appendJSON(nil, ast.NewArray(ast.NewTerm(step)))}
}

var standingRef = ast.MustParseRef(standingRule)

// Verdict decides a call. The standing must be this data's and this actor's:
// it takes the place of evaluating the algebra again.
func (p *Policy) Verdict(data *Data, standing *Standing, input Input) (Verdict, error) {
	remembered := topdown.NewVirtualCache()
	remembered.Put(standingRef, standing.term)
	return p.verdict(data, input, rego.EvalVirtualCache(remembered))
}

// FreshVerdict decides a call with nothing remembered, and returns OPA's own trace.
func (p *Policy) FreshVerdict(data *Data, input Input) (Verdict, []string, error) {
	events := topdown.NewBufferTracer()
	verdict, err := p.verdict(data, input, rego.EvalQueryTracer(events))
	var trace strings.Builder
	topdown.PrettyTrace(&trace, *events)
	return verdict, strings.Split(strings.TrimSpace(trace.String()), "\n"), err
}

func (p *Policy) verdict(data *Data, input Input, option rego.EvalOption) (Verdict, error) {
	term, err := p.eval(verdictRule, data, input.value(), option)
	if err != nil {
		return Verdict{}, err
	}
	return Verdict{
		Decision:   textOf(term, "decision"),
		ReasonCode: textOf(term, "reasonCode"),
		Message:    textOf(term, "message"),
		Arguments:  Arguments{object: term.Get(ast.InternedTerm("arguments"))},
		Trace:      jsonOf(term, "trace"),
	}, nil
}

// value builds the input by hand, because this runs on every call.
func (in Input) value() ast.Value {
	input := texts("now", in.Now.UTC().Format(time.RFC3339Nano), "argumentsProblem", in.Arguments.Problem)
	input.Insert(ast.InternedTerm("actor"), ast.NewTerm(actorValue(in.Actor)))
	if in.Tool.Name != "" {
		input.Insert(ast.InternedTerm("tool"), ast.NewTerm(texts("name", in.Tool.Name, "risk", in.Tool.Risk, "connection", in.Tool.Connection)))
	}
	if in.Arguments.Given() {
		input.Insert(ast.InternedTerm("arguments"), in.Arguments.object)
	}
	if in.Repository != nil {
		input.Insert(ast.InternedTerm("repository"), ast.NewTerm(in.Repository.value()))
	}
	return input
}

func (r *Repository) value() ast.Value {
	facts := texts("problem", r.Problem, "key", r.Key)
	facts.Insert(ast.InternedTerm("moved"), ast.InternedTerm(r.Moved))
	facts.Insert(ast.InternedTerm("unknown"), ast.InternedTerm(r.Unknown))
	facts.Insert(ast.InternedTerm("indexPermitted"), ast.InternedTerm(r.IndexPermitted))
	if len(r.Candidates) > 0 {
		facts.Insert(ast.InternedTerm("candidates"), ast.NewTerm(ast.MustInterfaceToValue(r.Candidates)))
	}
	return facts
}

func actorValue(a identity.Actor) ast.Value {
	return texts("companyId", a.CompanyID, "agentId", a.AgentID, "projectId", a.ProjectID,
		"runId", a.RunID, "routineId", a.RoutineID, "issueId", a.IssueID)
}

// texts makes an object of keys and values, leaving out the empty values.
func texts(pairs ...string) ast.Object {
	object := ast.NewObject()
	for i := 0; i < len(pairs); i += 2 {
		if pairs[i+1] != "" {
			object.Insert(ast.InternedTerm(pairs[i]), ast.StringTerm(pairs[i+1]))
		}
	}
	return object
}

func init() {
	ast.InternStringTerm("actor", "companyId", "agentId", "projectId", "runId", "routineId", "issueId", "tool", "name", "risk",
		"connection", "arguments", "argumentsProblem", "now", "repository", "problem", "key", "moved", "unknown", "indexPermitted",
		"decision", "reasonCode", "message", "trace", "catalog", "instance", "companies")
}
