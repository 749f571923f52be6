package tenants

import (
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/wire/refusal"
)

// Question is a call, or the idea of one.
type Question struct {
	Actor identity.Actor
	Tool  string // empty to ask about CodeGraph as a whole
	// Kind, if set, is what the name must stand for. Method is as in engine.Input.
	Kind   company.Kind
	Method string
	// IsRunHere means that regate would run the call, so that the name is not that of a client's own tool.
	IsRunHere bool
	// IsAmbiguous means that the name is a URI which several servers have.
	IsAmbiguous bool
	Arguments   engine.Arguments
	// IsChecked is for recorded arguments that are no longer whole, and would fail the schema for that alone.
	IsChecked bool
	Now       time.Time
	Meta      jsontext.Value
	// File is one that an explanation asks about. In a folder of several checkouts, its path may name one.
	File string
	// Workdir is the checkout that the agent says it works in. It only chooses within the bound folder.
	Workdir string
	// Run is set if the call comes from a confined run.
	Run *identity.Run
}

// The sources of tools. Metrics call them backends.
const (
	CodeSource   = "codegraph"
	ServerSource = "upstream"
	AgentSource  = "agent"
)

// Facts are all that Go finds out for the policy.
type Facts struct {
	Standing *engine.Standing
	Tool     *engine.ToolStanding
	Input    engine.Input
	// Entry is the tool's in the catalog, if there is such a tool.
	Entry *company.Entry
	// Source names what the tool belongs to. It is empty for a tool that does not exist.
	Source string

	// Readings are the arguments as decoded JSON and, if that differs, with the schema's defaults.
	Readings []map[string]any

	// A source may add these. Access is shown with the decision, and Meta is what an approval covers of the _meta.
	Access *engine.Access
	Meta   jsontext.Value
	// CheckoutState may come with Input.Checkout. While it gives the same text, and not "", no file there has changed.
	CheckoutState func() string
}

// Gather returns the facts that the company's documents give. The tool's source adds the rest.
func (t *Tenant) Gather(q Question) (facts Facts, err error) {
	facts.Input = engine.Input{Actor: q.Actor, Arguments: q.Arguments, Now: q.Now}
	facts.Standing, err = t.Standing(q.Actor)
	facts.Entry, facts.Input.Tool = t.findFor(q, facts.Standing)
	facts.Input.Tool.Ambiguous = facts.Input.Tool.Ambiguous || q.IsAmbiguous
	facts.Input.Method = q.Method
	if err != nil {
		return facts, err
	}
	if facts.Tool, err = t.ToolStanding(facts.Standing, q.Actor, facts.Input.Tool); err != nil {
		return facts, err
	}
	facts.Source = facts.Tool.Source
	t.readArguments(&facts, q.IsChecked)
	return facts, nil
}

// Judge asks the policy about what Gather returned. It fails closed: any error is a denial.
func (t *Tenant) Judge(facts Facts, err error) engine.Verdict {
	if t.Release.Awaited {
		return engine.Failure(refusal.PolicyUnavailable, "a policy bundle is configured and none has been activated, "+
			"so nothing is allowed; the operator can see why with `regate bundle status`")
	}
	if err != nil {
		return undecided(err)
	}
	verdict, err := t.Verdict(facts.Tool, facts.Input)
	if err != nil {
		return undecided(err)
	}
	return verdict
}

func undecided(err error) engine.Verdict {
	message := fmt.Sprintf("the policy could not decide, so the call is denied: %.500v", err)
	return engine.Failure(refusal.PolicyError, message)
}
