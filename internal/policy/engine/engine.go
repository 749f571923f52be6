// Package engine runs the Rego policy: prepared queries over one company's data at a time.
package engine

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/regate/regate/policies"
)

// The rules that Go asks.
const (
	standingRule = "data.regate.access.standing"
	boundRule    = "data.regate.profiles.bound_ids"
	givenRule    = "data.regate.profiles.given"
	toolRule     = "data.regate.tool.standing"
	groupsRule   = "data.regate.tool.through_groups"
	stdioRule    = "data.regate.stdio.asked"
	findingsRule = "data.regate.findings.of_call"
	rulingRule   = "data.regate.ruling"
	verdictRule  = "data.regate.verdict"
	bindingRule  = "data.regate.binding.problem"
	baselineRule = "data.regate.files.baseline"
	settingsRule = "data.regate.settings.effective"
	ballotRule   = "data.regate.quorum.ballot"
	recountRule  = "data.regate.quorum.recount"
)

// callQuery is what every call asks.
const callQuery = `{"findings": ` + findingsRule + `, "arguments": data.regate.arguments.sanitized}`

var askedRules = []string{
	standingRule, boundRule, givenRule, toolRule, groupsRule, stdioRule, callQuery, rulingRule, verdictRule,
	bindingRule, baselineRule, settingsRule, observedRule, warningsRule, ballotRule, recountRule,
}

var (
	errUndefined = errors.New("the policy's result is undefined")
	errTooSlow   = errors.New("the policy ran past limits.policyTimeoutMs")
)

// Modules are Rego files by name.
type Modules map[string]*ast.Module

// Program is the built-in policy with a bundle's custom rules, ready to evaluate.
type Program struct {
	queries map[string]rego.PreparedEvalQuery
	timeout time.Duration
	custom  Modules
	warns   bool
}

var builtIn = sync.OnceValue(BuiltIn)

// BuiltIn parses the embedded policy.
func BuiltIn() Modules {
	modules := Modules{}
	_ = fs.WalkDir(policies.Files, ".", func(name string, _ fs.DirEntry, _ error) error {
		if strings.HasSuffix(name, ".rego") && !strings.HasSuffix(name, "_test.rego") {
			source, _ := policies.Files.ReadFile(name) // embedded files always read
			modules[name] = ast.MustParseModuleWithOpts(string(source), ast.ParserOptions{RegoVersion: ast.RegoV1})
			modules[name].Package.Location.File = name
		}
		return nil
	})
	return modules
}

// Compile prepares the policy. Each evaluation gets at most timeout.
func Compile(ctx context.Context, custom Modules, timeout time.Duration) (*Program, error) {
	compiler, err := compileWith(custom, Capabilities())
	if err != nil {
		return nil, err
	}
	return prepare(ctx, compiler, askedRules, timeout)
}

func prepare(
	ctx context.Context, compiler *ast.Compiler, rules []string, timeout time.Duration, options ...func(*rego.Rego),
) (*Program, error) {
	program := &Program{queries: map[string]rego.PreparedEvalQuery{}, timeout: timeout, custom: customOf(compiler)}
	program.warns = hasWarnSet(program.custom)
	for _, rule := range rules {
		query, err := rego.New(append(options,
			rego.Query(rule), rego.Compiler(compiler), rego.Store(dataStore{}), rego.StrictBuiltinErrors(true),
		)...).PrepareForEval(ctx)
		if err != nil {
			return nil, err
		}
		program.queries[rule] = query
	}
	return program, nil
}

func compileWith(custom Modules, capabilities *ast.Capabilities) (*ast.Compiler, error) {
	modules := Modules{}
	for name, module := range custom {
		modules["custom:"+name] = module
	}
	maps.Copy(modules, builtIn())
	compiler := ast.NewCompiler().WithCapabilities(capabilities)
	compiler.Compile(modules)
	if compiler.Failed() {
		return nil, compiler.Errors
	}
	return compiler, nil
}

var keepTerms = rego.EvalGenerateJSON(func(term *ast.Term, _ *rego.EvalContext) (any, error) { return term, nil })

// deadline stops an evaluation. Reading the clock at each step costs less than a timer for each call.
type deadline time.Time

func (deadline) Cancel() {}

func (d deadline) Cancelled() bool { return time.Until(time.Time(d)) < 0 }

func (p *Program) eval(rule string, data *snapshot, input ast.Value, options ...rego.EvalOption) (*ast.Term, error) {
	options = append(options, keepTerms, rego.EvalTransaction(data), rego.EvalParsedInput(input),
		rego.EvalExternalCancel(deadline(time.Now().Add(p.timeout))), rego.EvalMetrics(metrics.NoOp()))
	var results rego.ResultSet
	var err error
	onSpareStack(func() { results, err = p.queries[rule].Eval(context.Background(), options...) })
	switch {
	case topdown.IsCancel(err):
		return nil, fmt.Errorf("%w (%d)", errTooSlow, p.timeout.Milliseconds())
	case err != nil:
		return nil, err
	case len(results) == 0:
		return nil, errUndefined
	}
	term, _ := results[0].Expressions[0].Value.(*ast.Term)
	return term, nil
}
