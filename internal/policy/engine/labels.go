package engine

import (
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Label is one that the caller holds, with the call that set it.
type Label struct {
	Name       string    `json:"label"`
	DecisionID string    `json:"decisionId"`
	Tool       string    `json:"tool"`
	SetAt      time.Time `json:"setAt"`
	// Observed means that an observing policy set it, so that only observing rules see it.
	Observed bool `json:"observed,omitzero"`
}

// Mark is a label that a call gains if it runs.
type Mark struct {
	Label            string `json:"label"`
	ExpiresInSeconds int64  `json:"expiresInSeconds,omitzero"`
	Observed         bool   `json:"observed,omitzero"`
}

// Checkout is one that a call holds whole: all of its files that the actor may read.
type Checkout struct {
	Binding string `json:"binding"`
	// Path is from the top of the binding, which itself is ".".
	Path string `json:"path"`
}

func labelsValue(labels []Label) ast.Value {
	terms := make([]*ast.Term, len(labels))
	for i, label := range labels {
		object := texts("label", label.Name, "decisionId", label.DecisionID, "tool", label.Tool,
			"setAt", label.SetAt.UTC().Format(time.RFC3339))
		if label.Observed {
			object.Insert(ast.InternedTerm("observed"), ast.InternedTerm(true))
		}
		terms[i] = ast.NewTerm(object)
	}
	return ast.NewArray(terms...)
}

func init() { ast.InternStringTerm("labels", "label", "decisionId", "setAt", "marks") }
