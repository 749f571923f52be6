package admin

import (
	"context"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/commands"
	"github.com/regate/regate/internal/manage/mcpjson"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
)

var runsGraph = regexp.MustCompile(`(?i)\bcodegraph\b`)

// ImportRequest holds a client's file, as its text or as a JSON object.
type ImportRequest struct {
	MCPJSON jsontext.Value `json:"mcpJson"`
	Source  mcpjson.Source `json:"source,omitzero"`
	// Sharing is that of every connection that the file leads to.
	Sharing string `json:"sharing,omitempty"`
}

func (r ImportRequest) parse() (file mcpjson.File, err error) {
	text := []byte(r.MCPJSON)
	if r.MCPJSON.Kind() != '{' {
		if text, err = jsontext.AppendUnquote(nil, r.MCPJSON); err != nil {
			const message = "mcpJson is required: the file's text, or the object that it holds"
			return file, refusal.New(refusal.InvalidRequest, message)
		}
	}
	if file, err = mcpjson.Parse(text, r.Source); err != nil {
		return file, refusal.New(refusal.InvalidDocument, "mcpJson: %.500v", err)
	}
	return file, nil
}

// PreviewImport says what would become of each server in a client's file.
func (s *Connections) PreviewImport(ctx context.Context, in Request, request ImportRequest) ([]*Draft, error) {
	file, err := request.parse()
	if err != nil {
		return nil, err
	}
	return importer{s, in, request}.addAll(ctx, file, &tenants.Edit{}) // nothing stores this edit
}

// Import adds the connections that need nothing installed, not yet enabled, and their secrets.
// A draft with a Command is left for AddCommand.
func (s *Connections) Import(ctx context.Context, in Request, request ImportRequest) (drafts []*Draft, err error) {
	file, err := request.parse()
	if err != nil {
		return nil, err
	}
	_, err = s.declare(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) (err error) {
		drafts, err = importer{s, in.at(t), request}.addAll(ctx, file, edit)
		return err
	})
	return drafts, err
}

type importer struct {
	*Connections
	in      Request
	request ImportRequest
}

func (i importer) addAll(ctx context.Context, file mcpjson.File, edit *tenants.Edit) (drafts []*Draft, err error) {
	set := *i.in.Company.Tools()
	set.Connections = maps.Collect(maps.All(set.Connections))
	for _, server := range file.Servers {
		draft := i.draft(ctx, &set, server)
		drafts = append(drafts, draft)
		if draft.Connection == nil {
			continue
		}
		for name, value := range company.InOrder(draft.values) {
			if _, err := i.putSecret(edit, i.in.Company.ID, nil, SecretRequest{Name: name, Value: value}); err != nil {
				return nil, err
			}
		}
		set.Connections[draft.Connection.ID] = draft.Connection
		save(edit, company.Connections, "created", draft.Connection.ID, draft.Connection)
	}
	return drafts, nil
}

// draft takes the company's objects with the connections that the file's earlier entries have added.
func (i importer) draft(ctx context.Context, set *company.Toolset, server mcpjson.Server) *Draft {
	switch {
	case isRegate(server):
		return leftOut(server, "this is regate itself, so it stays as it is")
	case runsGraph.MatchString(server.CommandLine()):
		return leftOut(server, "this reaches CodeGraph directly, past every rule and the audit log; "+
			"remove it, and bind the repository with `regate up`")
	case server.Disabled:
		return leftOut(server, "this is disabled, so it is left out")
	case server.Problem != "":
		return leftOut(server, "this cannot be imported: %s", server.Problem)
	case mcpjson.Unset(server.CommandLine()) != nil:
		return lacking(server, server.CommandLine())
	}
	d := newDraft(set, i.in.Company.ID, server)
	d.Connection.Sharing = i.request.Sharing
	if server.URL != "" {
		if refused := d.useURL(); refused != nil {
			return refused
		}
	} else if id := i.operatorsTemplate(server); id != "" {
		d.useTemplate(id, func(variable string) bool { return i.upstreams.MaySet(id, variable) })
	} else {
		return i.command(ctx, d)
	}
	c, stored := d.Connection, i.in.Company.Tools().Connections
	twin := company.Find(stored, func(other *company.Connection) bool {
		return sameServer(other, c) && other.Status != company.Archived
	})
	if twin != nil { // only a stored one, since two entries of one file may be two accounts on one server
		return bypassing(server, twin)
	}
	if err := i.checkConnection(i.in.Company, c, true); err != nil {
		return leftOut(server, "this cannot be imported: %s", refusal.From(err).Message)
	}
	return d
}

func isRegate(server mcpjson.Server) bool {
	for _, value := range server.Headers {
		if strings.Contains(value, credentials.TokenPrefix) || strings.Contains(value, "${REGATE_TOKEN}") {
			return true
		}
	}
	return server.Command != nil && filepath.Base(server.Command[0]) == "regate"
}

// operatorsTemplate is the one in the configuration that runs the same command, if the company may use it.
func (i importer) operatorsTemplate(server mcpjson.Server) string {
	for id, template := range company.InOrder(i.upstreams.Templates) {
		args := strings.ReplaceAll(strings.Join(template.Args, "\x00"), "{companyId}", i.in.Company.ID)
		sameProgram := filepath.Base(template.Command) == filepath.Base(server.Command[0])
		sameArguments := args == strings.Join(server.Command[1:], "\x00")
		if problem, _ := i.in.Company.StdioProblem(id); problem == "" && sameProgram && sameArguments {
			return id
		}
	}
	return ""
}

// command plans an entry as `connection add` would, which only the operator may do.
func (i importer) command(ctx context.Context, d *Draft) *Draft {
	server := d.server
	if i.in.By.Role != identity.Operator {
		return leftOut(server, "this runs %s, and only the operator names a command; have the operator import the file",
			filepath.Base(server.Command[0]))
	}
	request := server.Request()
	request.Path, request.Sharing = i.request.Source.SearchPath, i.request.Sharing
	if plan, err := commands.Read(request); err == nil { // PreviewCommand reports the error
		if twin := twinOf(i.in.Company.Tools(), plan); twin != nil {
			return bypassing(server, twin)
		}
	}
	d.awaitUnsetVariables()
	request.CredentialRefs = d.Connection.CredentialRefs
	plan, err := i.PreviewCommand(ctx, i.in, request)
	if err != nil {
		return leftOut(server, "this cannot be imported: %s", refusal.From(err).Message)
	}
	for _, variable := range plan.Secrets {
		d.Secrets = append(d.Secrets, d.Connection.Key+"/"+variable)
	}
	d.Connection, d.Command = nil, &DraftCommand{
		Server: plan.Server, Grants: plan.Template.And(plan.Offers), CredentialRefs: request.CredentialRefs,
	}
	return d
}

// twinOf is a connection that runs a plan's command, and has worked. One that never has is tried again instead.
func twinOf(set *company.Toolset, plan commands.Plan) *company.Connection {
	return company.Find(set.Connections, func(c *company.Connection) bool {
		id := c.TransportConfig.TemplateID
		template := set.Templates[id]
		if template == nil || c.Status == company.Archived || set.Catalogs[c.ID] == nil {
			return false
		}
		return strings.HasPrefix(id, company.TemplateID(plan.Server, "")) &&
			slices.Equal(template.Args, plan.Template.Args) && maps.Equal(template.Env, plan.Template.Env)
	})
}
