package engine

import (
	"fmt"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

const (
	observedRule = "data.regate.observation.of_policies"
	warningsRule = "data.regate.observation.warnings"
	warnSet      = "warn"
	mostWarnings = 20
)

// Failed is the effect of an observing rule that could not be evaluated.
const Failed = "failed"

// Observation is what a rule that decides nothing would have done to a call.
type Observation struct {
	// PolicyID is empty for the custom set warn, whose Name is the reasonCode that it gave, or "warn".
	PolicyID string `json:"policyId,omitempty"`
	Name     string `json:"name"`
	// Effect is a decision, or label, warn or failed.
	Effect  string `json:"effect"`
	Message string `json:"message"`
}

// observe asks apart from the verdict, so that not even a failure of these rules can change it.
func (e *Evaluator) observe(verdict *Verdict, standing *ToolStanding, input ast.Value, known topdown.VirtualCache) {
	answer := func(rule, name string, into any) {
		term, err := e.eval(rule, input, known)
		if err == nil {
			err = decode(term.Value, into)
		}
		if err != nil {
			failure := Observation{Name: name, Effect: Failed, Message: fmt.Sprintf("%.500v", err)}
			verdict.Observed = append(verdict.Observed, failure)
		}
	}
	if standing.hasObservers {
		var found struct {
			Observed []Observation `json:"observed"`
			Slots    []RateSlot    `json:"slots"`
			Marks    []Mark        `json:"marks"`
		}
		answer(observedRule, "observing policies", &found)
		verdict.Observed = append(verdict.Observed, found.Observed...)
		verdict.Slots, verdict.Marks = append(verdict.Slots, found.Slots...), append(verdict.Marks, found.Marks...)
	}
	if e.program.warns {
		var warnings []Observation
		answer(warningsRule, warnSet, &warnings)
		verdict.Observed = append(verdict.Observed, warnings[:min(len(warnings), mostWarnings)]...)
	}
}

func hasWarnSet(custom Modules) bool {
	isWarn := func(rule *ast.Rule) bool { return rule.Head.Ref()[0].String() == warnSet }
	for _, module := range custom {
		if module.Package.Path.Equal(customPackage) && slices.ContainsFunc(module.Rules, isWarn) {
			return true
		}
	}
	return false
}
