package console

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/google/shlex"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/mcpjson"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/wire/refusal"
)

var importActions = actions{
	"review": look(func(v *visit) error {
		p, err := v.pasted()
		if err == nil {
			v.Result = p
		}
		return err
	}),
	"add": change(administer, addServers, ""),
}

func showImport(*visit) (any, error) { return struct{}{}, nil }

// pasted is a client's file, or a command line as such a file.
type pasted struct {
	admin.ImportRequest
	mcpjson.File
	// Hosts are granted to each command in it.
	Hosts  []string
	Drafts []*admin.Draft
	// Fingerprint stands for what was typed and what came of it, so that nothing is added unread.
	Fingerprint string
}

// AddsAny is false if every entry is left out.
func (p *pasted) AddsAny() bool {
	return slices.ContainsFunc(p.Drafts, func(d *admin.Draft) bool { return d.Connection != nil || d.Command != nil })
}

func (v *visit) pasted() (*pasted, error) {
	text, err := v.document("servers")
	if err == nil && !looksLikeFile(string(text)) {
		text, err = commandAsFile(v.Get("name"), string(text))
	}
	form := &formReader{visit: v}
	p := &pasted{Hosts: form.list("hosts")}
	if err := cmp.Or(err, form.err); err != nil {
		return nil, err
	}
	p.Source.SearchPath = os.Getenv("PATH")
	if p.File, err = mcpjson.Parse(text, p.Source); err != nil {
		return nil, invalid("servers: %.500v", err)
	}
	if p.MCPJSON, err = json.Marshal(string(text)); err != nil {
		return nil, invalid("servers: is not UTF-8 text")
	}
	p.Drafts, err = v.Connections.PreviewImport(v.ctx, v.in, p.ImportRequest)
	shown := []any{text, p.Hosts}
	for _, draft := range p.Drafts {
		shown = append(shown, draft.Warnings)
	}
	p.Fingerprint = fingerprint(shown...)
	return p, err
}

// looksLikeFile goes by the start: an object, a comment or a table. No program's name starts so.
func looksLikeFile(text string) bool {
	text = strings.TrimLeft(text, "\ufeff \t\n")
	return slices.ContainsFunc([]string{"{", "[", "#", "//", "/*"}, func(start string) bool {
		return strings.HasPrefix(text, start)
	})
}

var assignment = regexp.MustCompile(`^[A-Za-z_]\w*=`)

func commandAsFile(name, line string) ([]byte, error) {
	parts, err := shlex.Split(strings.ReplaceAll(line, "\\\n", " "))
	env := map[string]string{}
	for ; len(parts) > 0 && assignment.MatchString(parts[0]); parts = parts[1:] {
		variable, value, _ := strings.Cut(parts[0], "=")
		env[variable] = value
	}
	switch {
	case err != nil:
		return nil, invalid("servers: has a quote that is not closed, or ends in a backslash")
	case len(parts) == 0:
		return nil, invalid("servers: is empty; paste a command line or a client's file")
	case name == "":
		return nil, invalid("name: is needed for a command line")
	}
	entry := map[string]any{"command": parts[0], "args": parts[1:], "env": env}
	file, err := json.Marshal(map[string]any{"mcpServers": map[string]any{name: entry}}, json.Deterministic(true))
	if err != nil {
		return nil, invalid("servers: is not UTF-8 text")
	}
	return file, nil
}

// addServers shows the review again, unless the form comes with what that showed.
func addServers(v *visit) error {
	p, err := v.pasted()
	if err != nil {
		return err
	}
	if v.Get("seen") != p.Fingerprint || !p.AddsAny() {
		v.Result = p
		return nil
	}
	if p.Drafts, err = v.Connections.Import(v.ctx, v.in, p.ImportRequest); err != nil {
		return err
	}
	var added, problems []string
	for i, draft := range p.Drafts {
		isAdded, problem := draft.Connection != nil, ""
		if draft.Command != nil {
			isAdded, problem = v.install(p, p.Servers[i], draft.Command)
		}
		if isAdded {
			added = append(added, draft.Name)
		}
		if problem != "" {
			problems = append(problems, draft.Name+": "+problem)
		}
	}
	if added == nil {
		return invalid("nothing was added\n%s", strings.Join(problems, "\n"))
	}
	said := fmt.Sprintf("Added %s. Open each to review its catalog and enable it.", abridge(added))
	tones := map[bool]string{true: good, false: warn}
	v.say(tones[problems == nil], "%s", strings.Join(append([]string{said}, problems...), "\n"))
	v.goTo("connections")
	return nil
}

// install fails for one server alone, so that it does not cost the others their import.
func (v *visit) install(p *pasted, server mcpjson.Server, draft *admin.DraftCommand) (isAdded bool, problem string) {
	request := server.Request()
	request.Path, request.CredentialRefs = p.Source.SearchPath, draft.CredentialRefs
	request.Grants, request.AcceptOffers = company.Grants{Hosts: p.Hosts}, true
	if err := v.openCompany(); err != nil {
		return false, refusal.From(err).Message
	}
	added, err := v.Connections.AddCommand(v.ctx, v.in, request, func(string) {})
	if err != nil {
		return false, refusal.From(err).Message
	} else if added.Status != connections.Healthy {
		return true, "it does not work yet: " + cmp.Or(added.Message, words(added.Status))
	}
	return true, ""
}
