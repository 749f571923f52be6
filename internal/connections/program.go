package connections

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/regate/regate/internal/config"
	"github.com/regate/regate/internal/process"
	"github.com/regate/regate/internal/refusal"
	"github.com/regate/regate/internal/tenants"
	"github.com/regate/regate/internal/toolset"
)

// A company that could set any variable could set LD_PRELOAD or NODE_OPTIONS, and run its own code.
var credentialVariable = regexp.MustCompile(`(?i)(^|_)(token|key|apikey|secret|password|pass|pat|credentials?)$`)

// CheckStdio refuses a template, or a variable, that the company may not use.
func (s *Service) CheckStdio(t *tenants.Tenant, c *toolset.ConnectionSpec) error {
	if c.Transport != toolset.LocalStdio {
		return nil
	}
	if problem, err := t.StdioProblem(c.TransportConfig.TemplateID); err != nil {
		return err
	} else if problem != "" {
		return refusal.New(refusal.StdioNotAllowed, "transportConfig.templateId: %s", problem)
	}
	for _, ref := range c.CredentialRefs {
		if !s.MaySet(c.TransportConfig.TemplateID, ref.Key) {
			return refusal.New(refusal.InvalidDocument, "credentialRefs: the template sets %s itself, or that is not a credential's name; "+
				"the operator can list it in the template's credentialEnv", ref.Key)
		}
	}
	return nil
}

// MaySet reports whether a connection may set a variable of a template's program.
func (s *Service) MaySet(templateID, variable string) bool {
	template := s.Templates[templateID]
	_, fixed := template.Env[variable]
	return slices.Contains(template.CredentialEnv, variable) || !fixed && credentialVariable.MatchString(variable)
}

// program confines a template to what it declares, and to an empty home of its own.
func (s *Service) program(route *Route, credentials map[string]string) (*process.Spec, error) {
	if err := s.CheckStdio(route.tenant, &route.connection.ConnectionSpec); err != nil {
		return nil, err
	}
	template := s.Templates[route.connection.TransportConfig.TemplateID]
	fill := strings.NewReplacer(config.CompanyPlaceholder, route.Company).Replace
	fillAll := func(texts []string) (filled []string) {
		for _, text := range texts {
			filled = append(filled, fill(text))
		}
		return filled
	}
	path, err := exec.LookPath(fill(template.Command))
	if err != nil {
		return nil, errors.Join(os.ErrNotExist, err)
	}
	home := filepath.Join(s.settings.DataDir, "slots", SlotID(route.Key))
	if err := errors.Join(os.RemoveAll(home), os.MkdirAll(home, 0o700)); err != nil {
		return nil, err
	}
	for _, folder := range template.Write {
		if strings.Contains(folder, config.CompanyPlaceholder) {
			_ = os.MkdirAll(fill(folder), 0o700) // it may be a file, or not ours to make
		}
	}
	spec := &process.Spec{
		Path: path, Args: fillAll(template.Args), Dir: home, Network: template.Network,
		Read: append(fillAll(template.Read), withInterpreter(path)...), Write: append(fillAll(template.Write), home),
		Env: []string{"HOME=" + home, "TMPDIR=" + home, "LANG=C.UTF-8", "PATH=" + cmp.Or(os.Getenv("PATH"), "/usr/bin:/bin")},
	}
	for name, value := range template.Env {
		spec.Env = append(spec.Env, name+"="+fill(value))
	}
	for name, value := range credentials {
		spec.Env = append(spec.Env, name+"="+value)
	}
	return spec, nil
}

// withInterpreter adds to a script what its first line names, without which it could not start.
func withInterpreter(program string) []string {
	needed, start := []string{program}, make([]byte, 256)
	if file, err := os.Open(program); err == nil {
		_, _ = file.Read(start) // what cannot be read cannot be a script
		_ = file.Close()
	}
	line, _, _ := strings.Cut(string(start), "\n")
	if words, isScript := strings.CutPrefix(line, "#!"); isScript {
		for word := range strings.FieldsSeq(words) {
			if interpreter, err := exec.LookPath(word); err == nil {
				needed = append(needed, interpreter)
			}
		}
	}
	return needed
}
