package engine

import (
	"reflect"
	"slices"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/regate/regate/internal/auth/identity"
)

// remembered is a rule whose answer is used again for other calls with the same key.
type remembered struct {
	rule string
	// key is the input from which it is evaluated. keyRule is a rule whose answer is part of the key.
	key     ast.Value
	keyRule string
}

// filled sets every field of a struct, so that one added later is covered too.
func filled[T any]() (value T) {
	for _, field := range reflect.ValueOf(&value).Elem().Fields() {
		if field.Kind() == reflect.Bool {
			field.SetBool(true)
		} else {
			field.SetString("x")
		}
	}
	return value
}

var (
	wholeActor, wholeTool = filled[identity.Actor](), filled[Tool]()
	wholeCall             = inSituation(item("actor", actorValue(wholeActor)), item("tool", toolValue(wholeTool)))

	keyActor   = item("actor", actorValue((&Evaluator{company: "x"}).keyOf(wholeActor).actor))
	companyKey = item("actor", actorValue(identity.Actor{CompanyID: "x"}))

	rememberedRules = []remembered{
		{rule: standingRule, key: ast.NewObject(keyActor)},
		{rule: toolRule, key: ast.NewObject(keyActor, item("tool", toolValue(wholeTool)))},
		{rule: givenRule, key: ast.NewObject(companyKey), keyRule: boundRule},
		{rule: rulingRule, key: inSituation(keyActor, item("tool", toolValue(wholeTool))), keyRule: findingsRule},
	}
)

// inSituation adds each of the situationFacts, which are in a key whole or not at all.
func inSituation(members ...[2]*ast.Term) ast.Object {
	input := ast.NewObject(members...)
	for _, name := range situationFacts {
		input.Insert(name, ast.StringTerm("whole"))
	}
	return input
}

// readsOutsideKey lists the references to the input, in a rule and all that it depends on, that its key lacks.
func (r remembered) readsOutsideKey(compiler *ast.Compiler) (reads []string) {
	pending, seen := compiler.GetRulesExact(ast.MustParseRef(r.rule)), map[*ast.Rule]bool{}
	if len(pending) == 0 {
		return []string{"there is no such rule"}
	}
	for ; len(pending) > 0; pending = pending[1:] {
		rule := pending[0]
		if seen[rule] || rule.Ref().String() == r.keyRule {
			continue
		}
		seen[rule] = true
		ast.WalkRefs(rule, func(ref ast.Ref) bool {
			if ref.HasPrefix(ast.InputRootRef) && !r.holds(ref.ConstantPrefix()[1:]) {
				reads = append(reads, ref.ConstantPrefix().String())
			}
			if ref.HasPrefix(ast.DefaultRootRef) {
				pending = append(pending, compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{})...)
			}
			return false
		})
	}
	slices.Sort(reads)
	return slices.Compact(reads)
}

// holds reports whether the key has all that a call's input has at a path.
func (r remembered) holds(path ast.Ref) bool {
	if len(path) > 0 && slices.ContainsFunc(situationFacts, path[0].Equal) {
		path = path[:1]
	}
	inKey, keyErr := r.key.Find(path)
	inCall, callErr := wholeCall.Find(path)
	return len(path) > 0 && keyErr == nil && callErr == nil && inKey.Compare(inCall) == 0
}

func TestARememberedRuleReadsNothingButItsKey(t *testing.T) {
	compiler, err := compileWith(nil, Capabilities())
	if err != nil {
		t.Fatal(err)
	}
	for _, r := range rememberedRules {
		if reads := r.readsOutsideKey(compiler); reads != nil {
			t.Errorf("%s reads %v, by which it is not remembered; move that to regate.findings", r.rule, reads)
		}
	}
}

func TestARuleThatOutgrowsItsKeyIsFound(t *testing.T) {
	for condition, want := range map[string]string{
		`input.now > "2030"`:                   "input.now",
		`input.arguments.force`:                "input.arguments.force",
		`input.actor.runId == "r"`:             "input.actor.runId",
		`object.get(input.actor, "runId", "")`: "input.actor",
		`some key, _ in input; key == "now"`:   "input",
	} {
		source := "package regate.scopes\n\ngroups contains \"added\" if {" + condition + "}"
		added := ast.MustParseModuleWithOpts(source, ast.ParserOptions{RegoVersion: ast.RegoV1})
		compiler, err := compileWith(Modules{"added.rego": added}, Capabilities())
		if err != nil {
			t.Fatal(err)
		}
		if reads := rememberedRules[0].readsOutsideKey(compiler); !slices.Equal(reads, []string{want}) {
			t.Errorf("with %s: found %v, want %s", condition, reads, want)
		}
	}
}
