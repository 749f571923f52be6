package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/types"

	"github.com/regate/regate/policies"
)

// Custom rules that nobody has vouched for run apart from the policy.
// Apart is their end, and CompileAsking is the policy's.

var apartSets = append(slices.Clone(customSets), warnSet)

// Apart is custom rules by themselves. They can reach their input and CodeGraph's catalog, and no other data.
type Apart struct {
	program *Program
	data    *snapshot
}

// CompileApart refuses rules that read what they would not find, because they would then decide otherwise than in use.
func CompileApart(ctx context.Context, custom Modules, timeout time.Duration) (*Apart, error) {
	compiler := ast.NewCompiler().WithCapabilities(Capabilities())
	if compiler.Compile(custom); compiler.Failed() {
		return nil, compiler.Errors
	}
	catalog := ast.MustParseRef("data.catalog")
	for _, ref := range refsUnder(compiler.Modules, ast.DefaultRootRef) {
		if !ref.HasPrefix(customPackage) && !ref.HasPrefix(catalog) {
			return nil, fmt.Errorf("a rule reads %v; only the operator can try such a rule before it is signed",
				ref.ConstantPrefix())
		}
	}
	var rules []string
	for _, set := range apartSets {
		rules = append(rules, fmt.Sprintf("%v.%s", customPackage, set))
	}
	program, err := prepare(ctx, compiler, rules, timeout)
	if err != nil {
		return nil, err
	}
	tools, err := toValue(jsontext.Value(policies.ToolData))
	return &Apart{program, &snapshot{ast.NewObject(item("catalog", tools))}}, err
}

// Reads lists the parts of the input that the rules could look at, each as its path.
func (a *Apart) Reads() (paths [][]string) {
	for _, ref := range refsUnder(a.program.custom, ast.InputRootRef) {
		path := []string{}
		for key, isConstant := keyAt(ref, 1); isConstant; key, isConstant = keyAt(ref, len(path)+1) {
			path = append(path, key)
		}
		paths = append(paths, path)
	}
	slices.SortFunc(paths, slices.Compare)
	return slices.CompactFunc(paths, slices.Equal)
}

func refsUnder(modules Modules, root ast.Ref) (refs []ast.Ref) {
	for _, module := range modules {
		for _, rule := range module.Rules {
			ast.WalkRefs(rule, func(ref ast.Ref) bool {
				if ref.HasPrefix(root) {
					refs = append(refs, ref)
				}
				return false
			})
		}
	}
	return refs
}

// Ask returns the members of one custom set, as a list.
type Ask func(set string, input jsontext.Value) (jsontext.Value, error)

// Ask evaluates a set.
func (a *Apart) Ask(set string, input jsontext.Value) (jsontext.Value, error) {
	value, err := toValue(input)
	if err != nil {
		return nil, err
	}
	term, err := a.program.eval(fmt.Sprintf("%v.%s", customPackage, set), a.data, value)
	switch {
	case errors.Is(err, errUndefined):
		return jsontext.Value("[]"), nil
	case err != nil:
		return nil, err
	}
	return appendJSON(nil, term.Value), nil
}

// CompileAsking prepares the policy with custom rules that only pass the question on. reads is as Apart gives it.
func CompileAsking(ctx context.Context, ask Ask, reads [][]string, timeout time.Duration) (*Program, error) {
	function := &rego.Function{
		Name: "regate_ask_apart", Decl: types.NewFunction(types.Args(types.S, types.A), types.NewArray(nil, types.A)),
	}
	var source strings.Builder
	source.WriteString("package regate.custom\n")
	for _, set := range apartSets {
		fmt.Fprintf(&source, "%s contains found if some found in %s(%[1]q, input)\n", set, function.Name)
	}
	capabilities := *Capabilities()
	declared := &ast.Builtin{Name: function.Name, Decl: function.Decl}
	capabilities.Builtins = append(slices.Clone(capabilities.Builtins), declared)
	compiler, err := compileWith(Modules{"asking": ast.MustParseModule(source.String())}, &capabilities)
	if err != nil {
		return nil, err
	}
	passOn := rego.Function2(function, func(_ rego.BuiltinContext, set, input *ast.Term) (*ast.Term, error) {
		name, _ := set.Value.(ast.String)
		members, err := ask(string(name), appendJSON(nil, input.Value))
		if err != nil {
			return nil, err
		}
		value, err := toValue(members)
		return &ast.Term{Value: value}, err
	})
	program, err := prepare(ctx, compiler, askedRules, timeout, passOn)
	if err != nil {
		return nil, err
	}
	program.custom = Modules{"reads": moduleReading(reads)}
	return program, nil
}

// moduleReading stands in for the rules where CustomReads looks.
func moduleReading(paths [][]string) *ast.Module {
	var refs []*ast.Term
	for _, path := range paths {
		ref := ast.InputRootRef.Copy()
		for _, key := range path {
			ref = append(ref, ast.StringTerm(key))
		}
		refs = append(refs, ast.NewTerm(ref))
	}
	module := ast.MustParseModule("package regate.custom\nreads := []")
	module.Rules[0].Head.Value = ast.ArrayTerm(refs...)
	return module
}
