package engine

import (
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/regate/regate/internal/wire/refusal"
)

// Verdict is the policy's answer to one call.
type Verdict struct {
	Decision            Decision
	ReasonCode, Message string
	Arguments           Arguments // sanitized
	Trace               jsontext.Value
	MatchedPolicyIDs    []string
	RetryAfterSeconds   int64
	Marks               []Mark
	Observed            []Observation
	Needs
}

// Needs are what the commit must take for the call to run, and the terms of an approval that it lacks.
type Needs struct {
	Slots      []RateSlot `json:"slots"`
	ApprovalID string     `json:"approvalId"`
	Terms      struct {
		ExpiresInSeconds int    `json:"expiresInSeconds"`
		WaitSeconds      *int   `json:"waitSeconds"`
		Needs            []Need `json:"needs"`
	} `json:"terms"`
}

// RateSlot is a place in a window, which a decision says that its call needs.
type RateSlot struct {
	PolicyID      string `json:"policyId"`
	Counter       string `json:"counter"`
	Limit         int64  `json:"limit"`
	WindowSeconds int64  `json:"windowSeconds"`
	KeepSeconds   int64  `json:"keepSeconds"`
}

// Step is one element of a trace.
type Step struct {
	Scope      string `json:"scope"`
	Rule       string `json:"rule"`
	Effect     string `json:"effect"`
	ReasonCode string `json:"reasonCode,omitempty"`
	PolicyID   string `json:"policyId,omitempty"`
	Message    string `json:"message"`
}

// Decision is what becomes of a call.
type Decision string

// The decisions.
const (
	Allow           Decision = "allow"
	Deny            Decision = "deny"
	RequireApproval Decision = "require_approval"
	RateLimited     Decision = "rate_limited"
	DeferRuntime    Decision = "defer_runtime"
)

// Failure is the verdict where the policy gave none.
func Failure(code refusal.Code, message string) Verdict {
	reason := string(code)
	step := texts("scope", "policy", "rule", "evaluation", "effect", "refuse", "reasonCode", reason, "message", message)
	trace := appendJSON(nil, ast.NewArray(ast.NewTerm(step)))
	return Verdict{Decision: Deny, ReasonCode: reason, Message: message, Trace: trace}
}

var (
	standingRef = ast.MustParseRef(standingRule)
	givenRef    = ast.MustParseRef(givenRule)
	toolRef     = ast.MustParseRef(toolRule)
	rulingRef   = ast.MustParseRef(rulingRule)
)

// Verdict decides a call. The standing must be this evaluator's, for this actor and this tool.
func (e *Evaluator) Verdict(standing *ToolStanding, input Input) (Verdict, error) {
	known := standing.actor.known()
	known.Put(toolRef, standing.term)
	value := input.value()
	call, err := e.eval(callQuery, value, known)
	if err != nil {
		return Verdict{}, err
	}
	ruled, err := e.ruling(standing, call.Get(ast.InternedTerm("findings")), value, known)
	if err != nil {
		return Verdict{}, err
	}
	verdict := ruled.on(argumentsIn(call))
	if standing.hasObservers || e.program.warns {
		known.Put(rulingRef, ruled.term)
		e.observe(&verdict, standing, value, known)
	}
	return verdict, nil
}

// FreshVerdict decides a call with nothing remembered.
func (e *Evaluator) FreshVerdict(input Input, options ...rego.EvalOption) (Verdict, error) {
	term, err := e.eval(verdictRule, input.value(), topdown.NewVirtualCache(), options...)
	if err != nil {
		return Verdict{}, err
	}
	return readVerdict(term)
}

// OPATrace is OPA's own account of a fresh verdict, as far as that got.
func (e *Evaluator) OPATrace(input Input) []string {
	events := topdown.NewBufferTracer()
	_, _ = e.FreshVerdict(input, rego.EvalQueryTracer(events)) // the call's decision reports a failure
	var trace strings.Builder
	topdown.PrettyTrace(&trace, *events)
	return strings.Split(strings.TrimSpace(trace.String()), "\n")
}

func argumentsIn(answer *ast.Term) Arguments {
	return Arguments{object: answer.Get(ast.InternedTerm("arguments"))}
}

func readVerdict(term *ast.Term) (Verdict, error) {
	verdict := Verdict{
		Decision:   Decision(textOf(term, "decision")),
		ReasonCode: textOf(term, "reasonCode"),
		Message:    textOf(term, "message"),
		Arguments:  argumentsIn(term),
		Trace:      jsonOf(term, "trace"),
	}
	var slots []RateSlot
	err := errors.Join(
		readMember(term, "matchedPolicyIds", "[]", &verdict.MatchedPolicyIDs),
		readMember(term, "retryAfterSeconds", "0", &verdict.RetryAfterSeconds),
		readMember(term, "approval", `{"refusals":[]}`, &verdict.Needs),
		readMember(term, "marks", "[]", &verdict.Marks),
		readMember(term, "slots", "[]", &slots),
	)
	verdict.Slots = append(slots, verdict.Slots...)
	return verdict, err
}

// readMember decodes nothing where a member is empty, as these are for most calls.
func readMember(object *ast.Term, key, empty string, into any) error {
	encoded := jsonOf(object, key)
	if encoded == nil || string(encoded) == empty {
		return nil
	}
	return json.Unmarshal(encoded, into)
}
