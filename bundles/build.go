package bundles

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/bundle"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/tester"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/policies"
)

// TestResult is one test of the sources.
type TestResult struct {
	Name     string `json:"name"`
	Location string `json:"location"`
	Passed   bool   `json:"passed"`
	Error    string `json:"error,omitempty"`
}

// Test runs the sources' tests with the built-in policy.
// It returns an error that names each test that did not pass.
func (s *Sources) Test(ctx context.Context) ([]TestResult, error) {
	data, err := s.data()
	if err != nil {
		return nil, err
	}
	modules := engine.BuiltIn()
	maps.Copy(modules, s.Rules)
	maps.Copy(modules, s.Tests)
	results, err := runTests(ctx, modules, data)
	if err != nil {
		return nil, err
	}
	var failures []string
	for _, result := range results {
		if !result.Passed {
			failures = append(failures, fmt.Sprintf("%s: %s: %s", result.Location, result.Name, result.Error))
		}
	}
	if failures != nil {
		return results, invalid("%d of the policy's tests failed:\n%s", len(failures), strings.Join(failures, "\n"))
	}
	return results, nil
}

func runTests(ctx context.Context, modules engine.Modules, data map[string]any) ([]TestResult, error) {
	copies := map[string]*ast.Module{} // the runner renames tests in place
	for name, module := range modules {
		copies[name] = module.Copy()
	}
	outcomes, err := tester.NewRunner().SetCompiler(ast.NewCompiler().WithCapabilities(engine.Capabilities())).
		SetStore(inmem.NewFromObject(data)).SetModules(copies).RaiseBuiltinErrors(true).
		SetTimeout(time.Minute). // OPA's five seconds fail good tests on a busy machine
		RunTests(ctx, nil)
	if err != nil {
		return nil, invalid("%v", err)
	}
	var ended []*tester.Result
	for outcome := range outcomes {
		ended = append(ended, outcome)
	}
	slices.SortFunc(ended, func(a, b *tester.Result) int { return a.Location.Compare(b.Location) })
	results := []TestResult{}
	for _, outcome := range ended {
		result := TestResult{
			Name:     outcome.Name,
			Location: outcome.Location.String(),
			Passed:   outcome.Pass() || outcome.Skip,
		}
		if !result.Passed {
			result.Error = fmt.Sprint(cmp.Or[any](outcome.Error, "its conditions do not hold"))
		}
		results = append(results, result)
	}
	return results, nil
}

func (s *Sources) data() (map[string]any, error) {
	var catalog any
	data := maps.Clone(s.bundle.Data)
	err := util.UnmarshalJSON(policies.ToolData, &catalog)
	data[catalogKey] = catalog
	return data, err
}

// Pack writes the sources with the built-in policy, so that stock OPA can run the bundle.
// Without a key file it is not signed. The same sources give the same bytes.
func (s *Sources) Pack(revision int64, commit, keyFile string) ([]byte, error) {
	data, err := s.data()
	if err != nil {
		return nil, err
	}
	manifest := bundle.Manifest{Revision: strconv.FormatInt(revision, 10), Roots: &[]string{""}}
	packed := bundle.Bundle{Data: data, Manifest: manifest}
	packed.SetRegoVersion(ast.RegoV1)
	if commit != "" {
		packed.Manifest.Metadata = map[string]any{sourceKey: commit}
	}
	if packed.Modules, err = builtInFiles(); err != nil {
		return nil, err
	}
	for _, module := range s.bundle.Modules {
		if !engine.IsTest(module.Path, module.Parsed) {
			packed.Modules = append(packed.Modules, module)
		}
	}
	if keyFile != "" {
		key, err := readSigningKey(keyFile)
		if err != nil {
			return nil, err
		}
		if err := packed.GenerateSignature(key, keyID, true); err != nil {
			return nil, err
		}
	}
	var archive bytes.Buffer
	err = bundle.NewWriter(&archive).UseModulePath(true).DisableFormat(true).Write(packed)
	return archive.Bytes(), err
}

func builtInFiles() (modules []bundle.ModuleFile, err error) {
	err = fs.WalkDir(policies.Files, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !isRego(name) || strings.HasSuffix(name, "_test.rego") {
			return err
		}
		source, err := policies.Files.ReadFile(name)
		modules = append(modules, bundle.ModuleFile{Path: "/" + name, Raw: source})
		return err
	})
	return modules, err
}
