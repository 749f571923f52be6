package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/audit"
	"github.com/regate/regate/internal/client"
	"github.com/regate/regate/internal/config"
	"github.com/regate/regate/internal/datadir"
	"github.com/regate/regate/internal/review"
	"github.com/regate/regate/internal/secrets"
	"github.com/regate/regate/internal/strict"
)

// The company that `up` binds folders in.
const localCompany = "local"

const configVariable = "REGATE_CONFIG"

// app is the flags that many commands share.
type app struct {
	dataDir, configFile, listen string
	company                     string
	// running is the command, such as "agent add".
	running string
	json    bool
}

func (a *app) config() (config.Config, error) {
	err := config.CheckVariableNames(configVariable, datadir.TokenVariable, secrets.KeyVariable, client.URLVariable, client.TokenVariable)
	if err != nil {
		return config.Config{}, err
	}
	settings, err := config.Load(a.configFile)
	if a.dataDir != "" {
		settings.DataDir = a.dataDir
	}
	if a.listen != "" {
		settings.Listen = a.listen
	}
	return settings, err
}

func (a *app) client() (*client.Client, error) {
	settings, err := a.config()
	if err != nil {
		return nil, err
	}
	return client.Find(datadir.Folder(settings.DataDir))
}

// action is a command's job.
type action func(ctx context.Context, args []string) error

// command takes as many arguments as use names: NAME is required, [NAME] is not, and NAME... repeats.
func command(use, short, example string, do action) *cobra.Command {
	names := strings.Fields(use)[1:]
	required := len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name[0] == '[' }))
	return &cobra.Command{
		Use: use, Short: short, Example: "  " + strings.ReplaceAll(example, "\n", "\n  "),
		Args: func(c *cobra.Command, args []string) error {
			switch {
			case len(args) < required:
				return fmt.Errorf("%s is missing; for example:\n%s", names[len(args)], c.Example)
			case len(args) > len(names) && !strings.Contains(use, "..."):
				return fmt.Errorf("%s is one argument too many; for example:\n%s", strict.Quote(args[len(names)]), c.Example)
			}
			return nil
		},
		RunE: func(c *cobra.Command, args []string) error { return do(c.Context(), args) },
	}
}

func group(name, short string, commands ...*cobra.Command) *cobra.Command {
	parent := &cobra.Command{Use: name, Short: short, Example: commands[0].Example, RunE: func(c *cobra.Command, args []string) error {
		if len(args) == 0 {
			return c.Help()
		}
		var names []string
		for _, known := range c.Commands() {
			names = append(names, known.Name())
		}
		return fmt.Errorf("`%s` has no command %s%s", c.CommandPath(), strict.Quote(args[0]), strict.Suggest(args[0], names))
	}}
	parent.AddCommand(commands...)
	return parent
}

// session is a command's connection to one company.
type session struct {
	*client.Client
	company string
}

// path is a route under the company.
func (s session) path(rest string, values ...string) string {
	return client.Path("/api/companies/%s"+rest, append([]string{s.company}, values...)...)
}

// inCompany is command for those that work on one company of a running service.
func (a *app) inCompany(use, short, example string, do func(context.Context, session, []string) error) *cobra.Command {
	return a.withCompany(command(use, short, example, func(ctx context.Context, args []string) error {
		s, err := a.session(ctx)
		if err != nil {
			return err
		}
		return do(ctx, s, args)
	}))
}

func (a *app) withCompany(c *cobra.Command) *cobra.Command {
	c.Flags().StringVarP(&a.company, "company", "c", "", "the company's `id` (default: the token's own, or the only one)")
	return c
}

// These may name a company that does not exist yet: they make it, or the policy says that it is not configured.
var takeNewCompanies = []string{
	"governance set", "governance lint", "governance diff", "settings set", "agent add", "token add", "secret set", "connection add", "connection templates",
	"profile set", "rule add", "tools apply", "tools diff", "tools example", "import", "call", "explain",
}

func (a *app) session(ctx context.Context) (session, error) {
	service, err := a.client()
	if err != nil {
		return session{}, err
	}
	var companies []string
	switch err := service.Get(ctx, "/api/companies", &companies); {
	case err != nil:
		return session{}, err
	case a.company != "":
		return session{service, a.company}, a.checkCompany(ctx, service, companies)
	case len(companies) == 0:
		return session{}, errors.New("there is no company yet; name one with --company")
	case len(companies) > 1:
		return session{}, fmt.Errorf("there are %d companies (%s); name one with --company", len(companies), review.Abridge(companies, 5))
	}
	return session{service, companies[0]}, nil
}

// checkCompany keeps a typo from passing for an empty log, a clean replay or a suspension.
func (a *app) checkCompany(ctx context.Context, service *client.Client, companies []string) error {
	if slices.Contains(companies, a.company) || a.company == audit.Instance {
		return nil
	}
	if slices.Contains(takeNewCompanies, a.running) {
		if len(companies) > 0 && !a.json {
			fmt.Fprintln(os.Stderr, plain(fmt.Sprintf("note: the company %s is new%s", strict.Quote(a.company), strict.Suggest(a.company, companies))))
		}
		return nil
	}
	var logged []audit.Element
	if err := service.Get(ctx, client.Query(auditRoute, "companyId", a.company, "limit", "1"), &logged); err != nil {
		return err
	} else if len(logged) > 0 && strings.HasPrefix(a.running, "audit ") {
		return nil
	}
	return fmt.Errorf("there is no company %s%s", strict.Quote(a.company), strict.Suggest(a.company, companies))
}

// readInput reads a file, or stdin for "-", up to a limit.
func readInput(name string, limit int64, limitName string) ([]byte, error) {
	in := os.Stdin
	if name != "-" {
		var err error
		if in, err = os.Open(name); err != nil {
			return nil, err
		}
		defer in.Close()
	}
	data, err := io.ReadAll(io.LimitReader(in, limit+1))
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is larger than limits.%s (%d bytes)", name, limitName, limit)
	}
	return data, err
}

func (a *app) readDocument(name string) ([]byte, error) {
	settings, err := a.config()
	if err != nil {
		return nil, err
	}
	return readInput(name, settings.Limits.MaxDocumentBytes, "maxDocumentBytes")
}

// moment is a flag that takes a time, a date, or how long ago.
type moment struct{ time.Time }

func (m *moment) Set(text string) error {
	ago, agoErr := time.ParseDuration(text)
	if days, err := strconv.ParseUint(strings.TrimSuffix(text, "d"), 10, 16); err == nil && strings.HasSuffix(text, "d") {
		ago, agoErr = time.Duration(days)*24*time.Hour, nil
	}
	if agoErr == nil {
		m.Time = time.Now().Add(-ago)
		return nil
	}
	for _, layout := range []string{time.RFC3339Nano, time.DateTime, time.DateOnly} {
		if at, err := time.ParseInLocation(layout, text, time.Local); err == nil {
			m.Time = at
			return nil
		}
	}
	return errors.New("use a time such as 2030-01-31T09:00:00Z, a date, or an age such as 2h or 7d")
}

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.UTC().Format(time.RFC3339Nano)
}

func (*moment) Type() string { return "time" }

func optional(args []string, at int) string {
	if at < len(args) {
		return args[at]
	}
	return ""
}
