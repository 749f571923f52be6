package engine

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// situationFacts are the parts of the input, besides the actor and the tool, that the ruling may read.
var situationFacts = []*ast.Term{
	ast.StringTerm("labels"), ast.StringTerm("exhausted"), ast.StringTerm("approval"),
	ast.StringTerm("runtime"), ast.StringTerm("method"),
}

// ruling is a verdict without its arguments. Calls with the same findings, in the same situation, have the same.
type ruling struct {
	verdict Verdict
	term    *ast.Term
	bytes   int
}

// A ruling takes about this many times the memory of its key and its trace in JSON.
const termOverhead = 12

// ruling evaluates what follows from a call's findings, once.
func (e *Evaluator) ruling(
	standing *ToolStanding, findings *ast.Term, input ast.Object, known topdown.VirtualCache,
) (*ruling, error) {
	situation := situationOf(input)
	key := rulingKey{standing.key, string(appendJSON(appendJSON(nil, findings.Value), situation))}
	if found, ok := e.host.rulings.GetIfPresent(key); ok {
		return found, nil
	}
	standing.key.input().Foreach(situation.Insert)
	term, err := e.eval(rulingRule, situation, known)
	if err != nil {
		return nil, err
	}
	found := &ruling{term: term}
	if found.verdict, err = readVerdict(term); err != nil {
		return nil, err
	}
	found.bytes = termOverhead * (len(key.situation) + len(found.verdict.Trace))
	e.host.rulings.Set(key, found)
	return found, nil
}

func situationOf(input ast.Object) ast.Object {
	situation := ast.NewObject()
	for _, name := range situationFacts {
		if fact := input.Get(name); fact != nil {
			situation.Insert(name, fact)
		}
	}
	return situation
}

// on returns a verdict whose lists the caller may change.
func (r *ruling) on(sanitized Arguments) Verdict {
	v := r.verdict
	v.Arguments, v.Trace, v.MatchedPolicyIDs = sanitized, v.Trace.Clone(), slices.Clone(v.MatchedPolicyIDs)
	v.Marks, v.Slots, v.Terms.Needs = slices.Clone(v.Marks), slices.Clone(v.Slots), slices.Clone(v.Terms.Needs)
	return v
}
