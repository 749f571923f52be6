package engine

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// CheckWarn refuses a warn that could never be asked. It is apart from CheckCustom, which a stored bundle must pass,
// because the name was once free for any use.
func CheckWarn(modules Modules) error {
	compiler := ast.NewCompiler().WithCapabilities(Capabilities())
	if compiler.Compile(modules); compiler.Failed() {
		return compiler.Errors
	}
	var problems ast.Errors
	for _, file := range slices.Sorted(maps.Keys(compiler.Modules)) {
		for _, rule := range compiler.Modules[file].Rules {
			if problem := warnProblem(rule, len(compiler.Graph.Dependents(rule)) > 0); problem != "" {
				problems = append(problems, ast.NewError(ast.CompileErr, rule.Location, "%s", problem))
			}
		}
	}
	if problems != nil {
		return problems
	}
	return nil
}

func warnProblem(rule *ast.Rule, isUsed bool) string {
	ref := rule.Head.Ref()
	name, isSet := ref[0].String(), rule.Head.RuleKind() == ast.MultiValue
	switch {
	case isUsed:
	case name != warnSet && isSet && strings.HasPrefix(strings.ToLower(name), warnSet):
		return "nothing asks " + name + ` (did you mean "warn"?)`
	case name != warnSet:
	case !rule.Module.Package.Path.Equal(customPackage):
		return "warn is only asked in package regate.custom; move it there"
	case !isSet || len(ref) > 1:
		return "warn must be a set; write `warn contains {...} if {...}`"
	}
	return ""
}
