package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// RuleChange is what became of the custom rules of one name.
type RuleChange struct {
	// Name is the path, such as regate.custom.deny.
	Name           string
	Added, Removed bool
	// MayWiden is false only where the change surely lets no more calls through.
	MayWiden bool
}

// CompareRules holds two versions of the custom rules against each other. Files, order and comments do not count.
// A rule that is added can only refuse more, unless a rule that was there before comes to depend on it.
func CompareRules(before, after Modules) ([]RuleChange, error) {
	old, _, err := rulesByText(before)
	if err != nil {
		return nil, err
	}
	now, graph, err := rulesByText(after)
	if err != nil {
		return nil, err
	}
	changes, isKept := map[string]RuleChange{}, map[*ast.Rule]bool{}
	for text, rules := range old {
		for _, rule := range now[text] {
			isKept[rule] = true
		}
		if name := pathOf(rules[0]); now[text] == nil {
			changes[name] = RuleChange{Name: name, Removed: true, MayWiden: name != "regate.custom.warn"}
		}
	}
	for text, rules := range now {
		if old[text] != nil {
			continue
		}
		name := pathOf(rules[0])
		change := changes[name]
		change.Name, change.Added = name, true
		for dependent := range graph.Dependents(rules[0]) {
			rule, _ := dependent.(*ast.Rule)
			change.MayWiden = change.MayWiden || isKept[rule]
		}
		changes[name] = change
	}
	var ordered []RuleChange
	for _, name := range slices.Sorted(maps.Keys(changes)) {
		ordered = append(ordered, changes[name])
	}
	return ordered, nil
}

// rulesByText has each compiled rule, with its else branches, under the text that gives it its meaning.
func rulesByText(modules Modules) (map[string][]*ast.Rule, *ast.Graph, error) {
	compiler := ast.NewCompiler().WithCapabilities(Capabilities())
	if compiler.Compile(modules); compiler.Failed() {
		return nil, nil, compiler.Errors
	}
	rules := map[string][]*ast.Rule{}
	for name, module := range modules {
		for i, written := range module.Rules {
			text := fmt.Sprint(module.Package, importsOf(written), written)
			for branch := compiler.Modules[name].Rules[i]; branch != nil; branch = branch.Else {
				rules[text] = append(rules[text], branch)
			}
		}
	}
	return rules, compiler.Graph, nil
}

// importsOf lists the imports that a rule mentions.
func importsOf(rule *ast.Rule) (imports []string) {
	mentioned := ast.NewVarSet()
	ast.WalkVars(rule, func(name ast.Var) bool {
		mentioned.Add(name)
		return false
	})
	for _, one := range rule.Module.Imports {
		if mentioned.Contains(one.Name()) {
			imports = append(imports, one.String())
		}
	}
	slices.Sort(imports)
	return imports
}

func pathOf(rule *ast.Rule) string {
	return fmt.Sprintf("%s.%v", rule.Module.Package.Path.String()[len("data."):], rule.Head.Ref()[0])
}
