package engine

import (
	"errors"

	"github.com/open-policy-agent/opa/v1/ast"
)

const screenFile = "regate/screen/screen.rego"

// screens are the rules of that file, by the kind of policies that each reads.
var screens = map[string]string{"other": "other", "byValue": "by_value", "byPattern": "by_pattern"}

// screen is one of those rules, with the policies that it looks through.
type screen struct {
	rule     string
	policies [2]*ast.Term
}

// screensOf leaves out the kinds that have no policies.
func screensOf(policies *ast.Term) (needed []screen) {
	for kind, rule := range screens {
		key := ast.InternedTerm(kind)
		if ofKind, ok := policies.Get(key).Value.(interface{ Len() int }); !ok || ofKind.Len() > 0 {
			needed = append(needed, screen{rule, ast.Item(key, policies.Get(key))})
		}
	}
	return needed
}

// passesScreens reports whether the arguments are sure to meet no policy's conditions.
func (p *Policy) passesScreens(data *Data, standing *ToolStanding, sent Arguments) (bool, error) {
	for _, s := range standing.screens {
		_, err := p.evalHere(s.rule, data, ast.NewObject(s.policies, ast.Item(ast.InternedTerm("arguments"), sent.object)))
		switch {
		case errors.Is(err, errUndefined): // the rule does not hold, so no policy of this kind can match
		case errors.Is(err, errTooSlow):
			return false, err
		default:
			return false, nil
		}
	}
	return true, nil
}
