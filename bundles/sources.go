package bundles

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/bundle"
	"github.com/open-policy-agent/opa/v1/util"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// ErrNoSources is the cause where a folder holds none.
var ErrNoSources = errors.New("no sources")

// Sources are the rules, tests and data of some folders, checked but not yet tested.
type Sources struct {
	*Content
	bundle bundle.Bundle
}

// ReadSources reads each folder's .rego files, and its companies' data.
func ReadSources(folders []string, maxBytes int64) (*Sources, error) {
	s := &Sources{bundle: bundle.Bundle{Data: map[string]any{}}}
	isSource := func(name string) bool { return isRego(name) || isData(name) || inCompanies(name) }
	for i, folder := range folders {
		files, err := readFolder(folder, maxBytes, isSource)
		if err != nil {
			return nil, err
		}
		if len(files) == 0 {
			return nil, refusal.New(refusal.InvalidBundle, "%s holds no .rego file and no companies/ID/data.json; "+
				"`regate policy init` starts a rules folder", folder).Because(ErrNoSources)
		}
		for _, f := range files {
			if err := s.add(f, i+1, filepath.Join(folder, f.name)); err != nil {
				return nil, err
			}
		}
	}
	var err error
	if s.Content, err = contentOf(&s.bundle); err != nil {
		return nil, err
	}
	if err := engine.CheckWarn(s.Rules); err != nil {
		return nil, invalid("%.4000v", err)
	}
	return s, s.checkGroups()
}

// add takes a file of the folder with this number. Errors name it as shown.
func (s *Sources) add(f file, number int, shown string) error {
	if isRego(f.name) {
		return s.addModule(fmt.Sprintf("/custom/%d/%s.rego", number, f.name[:len(f.name)-len(".rego")]), shown, f.data)
	}
	if err := s.addData(f); err != nil {
		return invalid("%s: %v", shown, err)
	}
	return nil
}

// checkGroups refuses a limit on a group that the company's bundled governance lacks. Activation checks the rest.
func (s *Sources) checkGroups() error {
	for id, documents := range company.InOrder(s.Companies) {
		if documents.Governance == nil || documents.Tools == nil {
			continue
		}
		set, _ := company.Toolset{}.Bundled(documents.Tools, id) // contentOf has checked it
		if lapsed := set.LapsedLimits(documents.Governance); len(lapsed) > 0 {
			return invalid("%s/%s: %s", companiesKey, id, lapsed[0])
		}
	}
	return nil
}

func isRego(name string) bool { return strings.EqualFold(path.Ext(name), ".rego") }

func isStructured(name string) bool {
	return slices.Contains([]string{".json", ".yaml", ".yml"}, strings.ToLower(path.Ext(name)))
}

func isData(name string) bool {
	return isStructured(name) && strings.EqualFold(strings.TrimSuffix(path.Base(name), path.Ext(name)), "data")
}

func inCompanies(name string) bool {
	return isStructured(name) && strings.HasPrefix(strings.ToLower(name), companiesKey+"/")
}

func (s *Sources) addModule(name, shown string, data []byte) error {
	text, err := strict.Text(data)
	if err != nil {
		return err
	}
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) // or the digest would depend on who checked it out
	parsed, err := ast.ParseModuleWithOpts(shown, string(text), ast.ParserOptions{RegoVersion: ast.RegoV1})
	if err != nil {
		return invalid("%v", err)
	}
	module := bundle.ModuleFile{URL: name, Path: name, Raw: text, Parsed: parsed}
	if !engine.IsCustom(parsed) && !engine.IsTest(name, parsed) {
		module.Path = shown
		return notCustom(module)
	}
	s.bundle.Modules = append(s.bundle.Modules, module)
	return nil
}

// addData puts a file's value where OPA would: at the path of its folder.
func (s *Sources) addData(f file) error {
	if !isData(f.name) {
		return fmt.Errorf("would be left out; a company's file is %s/ID/data.json or data.yaml", companiesKey)
	}
	encoded, err := strict.ToJSON(f.data)
	if err != nil {
		return err
	}
	var value any
	if err := util.UnmarshalJSON(encoded, &value); err != nil {
		return err
	}
	for folder := path.Dir(f.name); folder != "."; folder = path.Dir(folder) {
		value = map[string]any{path.Base(folder): value}
	}
	return merge(s.bundle.Data, value, nil)
}

// merge joins companies and their documents, but never two parts of one document.
func merge(into map[string]any, value any, at []string) error {
	members, isObject := value.(map[string]any)
	if !isObject || into == nil || len(at) > 2 {
		place := strings.Join(append([]string{"data"}, at...), ".")
		return fmt.Errorf("sets %s, which must be an object that only one file sets", place)
	}
	for key, member := range members {
		existing, taken := into[key]
		if !taken {
			into[key] = member
			continue
		}
		inner, _ := existing.(map[string]any)
		if err := merge(inner, member, append(at, key)); err != nil {
			return err
		}
	}
	return nil
}
