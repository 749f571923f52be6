package bundles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/strict"
)

var toolName = ast.MustParseRef("input.tool.name")

// Doubts lists the rules that hold input.tool.name against what looks like a listed name.
// They are not refused, because a server's own name for a tool may have __ in it too.
func (c *Content) Doubts() (doubts []string) {
	constants := map[string]*ast.Term{}
	for _, module := range c.Rules {
		for _, rule := range module.Rules {
			if value := rule.Head.Value; value != nil {
				constants[rule.Head.Ref().String()] = value
			}
		}
	}
	for _, module := range company.InOrder(c.Rules) {
		ast.WalkExprs(module, func(expr *ast.Expr) bool {
			if listed := listedNameIn(expr, constants); listed != "" && readsToolName(expr) {
				doubts = append(doubts, fmt.Sprintf("%v: input.tool.name is the server's own name for a tool, "+
					"without the connection's key; compare %s with input.tool.listedName",
					expr.Location, strict.Quote(listed)))
			}
			return false
		})
	}
	return slices.Compact(doubts)
}

func readsToolName(expr *ast.Expr) (reads bool) {
	ast.WalkRefs(expr, func(ref ast.Ref) bool {
		reads = reads || ref.Equal(toolName)
		return reads
	})
	return reads
}

// listedNameIn also looks into the constants that a node names.
func listedNameIn(node any, constants map[string]*ast.Term) (listed string) {
	ast.WalkTerms(node, func(term *ast.Term) bool {
		switch value := term.Value.(type) {
		case ast.String:
			if strings.Contains(string(value), "__") {
				listed = string(value)
			}
		case ast.Var:
			if constant := constants[string(value)]; constant != nil && listed == "" {
				listed = listedNameIn(constant, nil)
			}
		}
		return false
	})
	return listed
}
