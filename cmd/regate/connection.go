package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/commands"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/source/fixtures"
	"github.com/regate/regate/internal/wire/address"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/internal/wire/strict"
)

func connectionPath(c admin.Connection, rest string) string {
	return client.Path("/api/tool-connections/%s"+rest, c.ID)
}

// onConnection is inCompany for a command whose first argument names a connection.
func (a *app) onConnection(use, short, example string, do objectJob[admin.Connection]) *cobra.Command {
	return a.inCompany(use, short, example, allConnections.onOne(do))
}

func printConnections(all []admin.Connection) {
	const none = "No connection yet. Add one with `regate connection add`, or `regate import`."
	table(all, none, "KEY\tSERVER\tSHARING\tSTATUS\tTOOLS\tQUARANTINED\tHEALTH", func(c admin.Connection) []any {
		server := cmp.Or(c.TransportConfig.URL, c.TransportConfig.TemplateID)
		health := strings.TrimSuffix(c.Status+": "+c.Message, ": ")
		return []any{c.Key, server, c.Sharing, c.ConnectionSpec.Status, c.ToolCount, c.QuarantinedCount, health}
	})
}

func printOneConnection(c admin.Connection) { printConnections([]admin.Connection{c}) }

func (a *app) connection() *cobra.Command {
	show := a.inCompany("list", "List the connections, and their health",
		"regate connection list --company acme", allConnections.lister(printConnections))
	change := func(verb, short, method string, body any) *cobra.Command {
		return a.onConnection(verb+" CONNECTION", short, "regate connection "+verb+" --company acme linear",
			func(ctx context.Context, s session, c admin.Connection, _ []string) error {
				return act(ctx, s, method, connectionPath(c, ""), body, printOneConnection)
			})
	}
	set := a.onConnection("set CONNECTION FILE", "Replace each top-level key that a JSON or YAML file has; - is stdin",
		"echo 'oauth: {tokenUrl: https://id.example.com/token, clientId: regate, secretName: crm}' | "+
			"regate connection set crm -",
		func(ctx context.Context, s session, c admin.Connection, args []string) error {
			patch, err := a.readJSON(args[0])
			if err != nil {
				return err
			}
			return act(ctx, s, http.MethodPatch, connectionPath(c, ""), patch, printOneConnection)
		})
	templates := a.inCompany("templates", "List the stdio templates that the company may use",
		"regate connection templates --company acme", getter("/tools/stdio-templates", printTemplates))
	return group("connection", "Connect other MCP servers",
		a.addConnection(), show, a.checkConnection(), a.upgradeConnection(), a.grantConnection(), a.logIn(),
		set, templates,
		change("enable", "Let agents use a connection. This reviews its first catalog, destructive tools aside",
			http.MethodPatch, map[string]bool{"enabled": true}),
		change("disable", "Stop a connection's next call, and all after it",
			http.MethodPatch, map[string]bool{"enabled": false}),
		change("remove", "Archive a connection. Its history stays", http.MethodDelete, nil))
}

var errMisplacedCommand = errors.New(
	"a command comes after the name and --, as in `regate connection add NAME -- npx -y PACKAGE`; " +
		"only a command takes --read, --write, --host, --network, --env and --yes")

// addition is the flags of `connection add`.
type addition struct {
	request                commands.Request
	bearer                 string
	credentials, variables []string
}

func (a *app) addConnection() *cobra.Command {
	var add addition
	var c *cobra.Command
	forCommands := commandFlags(&add.request, &add.variables)
	c = a.inCompany("add NAME SERVER...", "Add a connection to a command, a URL or a template, and read its catalog",
		"regate connection add notes --enable -- npx -y @modelcontextprotocol/server-filesystem ./notes\n"+
			"regate connection add --company acme linear https://mcp.linear.app/mcp --bearer linear-token\n"+
			"regate connection add todo "+fixtures.TodoKV+" --enable",
		func(ctx context.Context, s session, args []string) (err error) {
			add.request.Name = args[0]
			if add.request.CredentialRefs, err = add.credentialRefs(ctx, s); err != nil {
				return err
			}
			var hasCommandFlag bool
			forCommands.VisitAll(func(flag *pflag.Flag) { hasCommandFlag = hasCommandFlag || flag.Changed })
			switch dash := c.ArgsLenAtDash(); {
			case dash == 1:
				return a.addAndStart(ctx, s, add, args[1:])
			case dash >= 0 || len(args) > 2 || hasCommandFlag:
				return errMisplacedCommand
			}
			return s.createConnection(ctx, add.spec(args[1]))
		})
	c.Use = "add NAME (URL | TEMPLATE | -- COMMAND [ARG...])"
	c.Flags().AddFlagSet(forCommands)
	c.Flags().StringVar(&add.bearer, "bearer", "", "send this `secret` as a bearer token")
	c.Flags().StringArrayVar(&add.credentials, "credential", nil,
		"`KEY=SECRET`: send a stored secret in this header, or for stdio this variable")
	c.Flags().StringVar(&add.request.Sharing, "sharing", "",
		"`who` shares one process or session of the server: agent (the default), run or company")
	timeoutFlag(c, &add.request.TimeoutMs)
	c.Flags().BoolVar(&add.request.Enabled, "enable", false,
		"enable it at once, which accepts its first catalog unread")
	return c
}

// credentialRefs never quotes a secret's name: it may be the credential itself, typed in its place.
func (add addition) credentialRefs(ctx context.Context, s session) (refs []company.CredentialRef, err error) {
	if add.bearer != "" {
		stored := company.SecretRef{SecretName: add.bearer}
		refs = append(refs, company.CredentialRef{SecretRef: stored, Key: "Authorization", Prefix: "Bearer "})
	}
	for _, credential := range add.credentials {
		key, secret, ok := strings.Cut(credential, "=")
		if !ok {
			return nil, fmt.Errorf("--credential is %s; use KEY=SECRET", strict.Quote(credential))
		}
		refs = append(refs, company.CredentialRef{SecretRef: company.SecretRef{SecretName: secret}, Key: key})
	}
	secrets, err := allSecrets.list(ctx, s)
	if err != nil {
		return nil, err
	}
	for _, ref := range refs {
		if !slices.ContainsFunc(secrets, func(secret company.Secret) bool { return secret.Name == ref.SecretName }) {
			return nil, fmt.Errorf("the credential for %s must be the name of a stored secret; "+
				"`regate secret set NAME` stores one, and `regate secret list` shows them", ref.Key)
		}
	}
	return refs, nil
}

// spec is the connection to a URL or a template.
func (add addition) spec(server string) company.ConnectionSpec {
	r := add.request
	spec := company.ConnectionSpec{
		Name: r.Name, CredentialRefs: r.CredentialRefs, Sharing: r.Sharing, Enabled: r.Enabled, TimeoutMs: r.TimeoutMs,
	}
	if address.IsURL(server) {
		spec.Transport, spec.TransportConfig.URL = company.RemoteHTTP, server
	} else {
		spec.Transport, spec.TransportConfig.TemplateID = company.LocalStdio, server
	}
	return spec
}

func (a *app) addAndStart(ctx context.Context, s session, add addition, command []string) (err error) {
	if add.bearer != "" {
		return errors.New("--bearer is for a URL; give a command its credential with --env or --credential")
	}
	add.request.Command = command
	if add.request.Env, err = readVariables(add.variables); err != nil {
		return err
	}
	c, err := a.addCommand(ctx, s, add.request)
	if err != nil {
		return err
	}
	return s.showAdded(ctx, c, "run this command again with what it lacks")
}

func (a *app) checkConnection() *cobra.Command {
	return a.onConnection("check CONNECTION", "Ask the server whether it works",
		"regate connection check --company acme linear",
		func(ctx context.Context, s session, c admin.Connection, _ []string) error {
			defer s.showSlowStart(ctx, c.ID)()
			var checked map[string]admin.Connection
			if err := s.Post(ctx, connectionPath(c, "/health-check"), nil, &checked); err != nil {
				return err
			}
			c = checked["connection"]
			err := a.show(checked, func() { printOneConnection(c) })
			if c.Startup != nil {
				return cmp.Or(err, s.startProblem(ctx, c))
			}
			return cmp.Or(err, failIf(c.Status != connections.Healthy))
		})
}

func (s session) createConnection(ctx context.Context, spec company.ConnectionSpec) error {
	if _, err := allConnections.find(ctx, s, spec.Name); err == nil {
		return fmt.Errorf("the connection %s exists; change it with `regate connection set`, or choose another name",
			strict.Quote(spec.Name))
	}
	defer s.showSlowStart(ctx, spec.Name)()
	var c admin.Connection
	if err := s.Post(ctx, s.path("/tools/connections"), spec, &c); err != nil {
		return err
	}
	if !spec.Enabled {
		_ = s.Post(ctx, connectionPath(c, "/catalog/refresh"), nil, nil) // its health tells of a failure
	}
	if err := s.Get(ctx, connectionPath(c, ""), &c); err != nil {
		return err
	}
	return s.showAdded(ctx, c, "mend it with `regate connection set`, then run `regate catalog refresh "+c.Key+"`")
}

func (s session) showAdded(ctx context.Context, c admin.Connection, remedy string) error {
	problem := s.startProblem(ctx, c)
	err := s.show(c, func() {
		printOneConnection(c)
		if problem == nil && !c.Enabled {
			say("\nRead its tools with `regate catalog list -c %s %s`, "+
				"then run `regate connection enable -c %[1]s %[2]s`.", s.company, c.Key)
		}
	})
	if problem != nil {
		return fmt.Errorf("%w\n%s is stored, but does not work; %s", problem, c.Key, remedy)
	}
	return err
}

func printTemplates(found map[string][]admin.Template) {
	row := func(t admin.Template) []any { return []any{t.TemplateID, t.Version, t.Network} }
	table(found["templates"], "No stdio server may run on this host.", "TEMPLATE\tVERSION\tNETWORK", row)
}
