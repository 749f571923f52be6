package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/source/sandbox"
	"github.com/regate/regate/internal/storage/datadir"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/server"
)

// A check's results. Only a problem makes the command fail.
const (
	fine    = "ok"
	warning = "warning"
	problem = "problem"
)

const shortestSafeToken = 20

type check struct {
	Name    string `json:"name"`
	Result  string `json:"result"`
	Message string `json:"message"`
}

type checks []check

func (c *checks) add(name, result, format string, args ...any) {
	*c = append(*c, check{name, result, fmt.Sprintf(format, args...)})
}

func (c *checks) warnOf(name, gap, otherwise string) {
	if gap != "" {
		c.add(name, warning, "%s", gap)
	} else {
		c.add(name, fine, "%s", otherwise)
	}
}

func (a *app) doctor() *cobra.Command {
	var install bool
	examine := func(ctx context.Context, _ []string) error {
		var found checks
		if err := a.loadConfig(); err != nil {
			found.add("configuration", problem, "%v", err)
		} else {
			found.codeGraph(ctx, a.config, install)
			found.sandbox()
			found.runs(ctx)
			found.host(a.config)
			found.database(ctx, a.config)
			found.templates(a.config)
			found.service(ctx, a.folder())
		}
		err := a.show(found, func() {
			table(found, "", "CHECK\tRESULT\tDETAIL", func(c check) []any { return []any{c.Name, c.Result, c.Message} })
		})
		return cmp.Or(err, failIf(slices.ContainsFunc(found, func(c check) bool { return c.Result == problem })))
	}
	c := bareCommand("doctor", "Say what is missing or unsafe on this host, and the fix",
		"regate doctor --install", examine)
	c.Flags().BoolVar(&install, "install", false, "install CodeGraph into the data folder if it is missing")
	return c
}

func (c *checks) codeGraph(ctx context.Context, settings config.Config, install bool) {
	runtime, err := codegraph.Find(settings)
	if install {
		runtime, err = ensureCodeGraph(ctx, settings)
	}
	switch {
	case errors.Is(err, codegraph.ErrMissing):
		result := problem
		if settings.AutoInstall {
			result = warning
		}
		c.add("CodeGraph", result, "%v", err)
		if _, err := exec.LookPath("npm"); err != nil {
			c.add("npm", problem, "%v", codegraph.ErrNoNPM)
		}
	case err != nil:
		c.add("CodeGraph", problem, "%v", err)
	case runtime.Version != codegraph.Version:
		c.add("CodeGraph", warning, "codegraphCommand is version %s, and regate is tested with %s; "+
			"remove the setting to use that", runtime.Version, codegraph.Version)
	default:
		c.add("CodeGraph", fine, "version %s in %s", runtime.Version, runtime.Folder)
	}
}

// sandbox infers nothing from a version: each promise is tried in a real child.
func (c *checks) sandbox() {
	promises, err := sandbox.TryPromises()
	if err != nil {
		c.add("sandbox", problem, "%v", err)
	}
	for _, promise := range promises {
		c.warnOf("sandbox: "+promise.Name, promise.Gap, promise.Claim)
	}
}

func (c *checks) runs(ctx context.Context) {
	if err := sandbox.CheckBox(ctx); err != nil {
		c.add("runs", warning, "%v", err)
	} else {
		c.add("runs", fine, "bubblewrap can confine `regate run`")
	}
}

func (c *checks) host(settings config.Config) {
	c.warnOf("file watching", checkout.WatchGap(), "inotify tells of each save")
	folder, exposed := datadir.Folder(settings.DataDir), false
	private := []string{
		folder.TokenFile(),
		folder.KeyFile(),
		filepath.Join(settings.DataDir, store.FileName),
		filepath.Join(settings.DataDir, "views"),
	}
	for _, name := range private {
		if info, err := os.Stat(name); err == nil && info.Mode().Perm()&0o077 != 0 {
			exposed = true
			c.add("data folder", problem, "other users may read %s; run `chmod go= %[1]s`", name)
		}
	}
	if !exposed {
		c.add("data folder", fine, "%s", settings.DataDir)
	}
	if settings.TLS.CertFile == "" && !config.IsLoopback(cmp.Or(settings.Listen, config.DefaultListen)) {
		c.add("listen", warning, "%s is plain HTTP beyond this host; set tls, or put a proxy with TLS in front",
			settings.Listen)
	}
	if token, err := folder.OperatorToken(); err == nil && len(token) < shortestSafeToken {
		c.add("operator's token", warning, "it is short enough to guess; use 32 random characters, "+
			"or unset %s to have one generated", datadir.TokenVariable)
	}
}

func (c *checks) templates(settings config.Config) {
	data, _ := filepath.Abs(settings.DataDir)
	for name, template := range company.InOrder(settings.StdioTemplates) {
		_, err := exec.LookPath(template.Command)
		if err != nil && !strings.Contains(template.Command, config.CompanyPlaceholder) {
			c.add("template "+name, problem,
				"its command cannot be run (%v); install it, or give its absolute path", err)
		}
		for _, path := range slices.Concat(template.Read, template.Write) {
			if strings.HasPrefix(data+"/", strings.TrimSuffix(path, "/")+"/") {
				c.add("template "+name, problem, "%s holds the data folder, "+
					"so every company that uses it can reach all of regate's data; name narrower paths", path)
			}
		}
	}
	if settings.DeploymentMode == config.Public && settings.TrustedRuntimeHost {
		c.add("deploymentMode", warning, "this host runs stdio servers, so keep it off the public edge")
	}
}

func (c *checks) service(ctx context.Context, folder datadir.Folder) {
	service, err := client.Find(folder)
	if errors.Is(err, client.ErrNotRunning) {
		c.add("service", warning, "not running, so no binding was checked; "+
			"start it with `regate serve` or `regate up .`")
		return
	}
	if err != nil {
		c.add("service", problem, "%v", err)
		return
	}
	var companies []string
	if err := cmp.Or(service.Get(ctx, "/api/companies", &companies), service.Get(ctx, "/readyz", nil)); err != nil {
		c.add("service", problem, "%v", err)
	} else {
		c.add("service", fine, "ready at %s", service.URL)
	}
	var status bundles.Status
	if service.Get(ctx, "/api/policy/status", &status) == nil && status.LastError != nil {
		c.add("bundle", problem, "revision %d still serves, because %s", status.Revision, *status.LastError)
	}
	for _, company := range companies {
		c.repositories(ctx, session{Client: service, company: company})
		c.groups(ctx, session{Client: service, company: company})
	}
}

func (c *checks) repositories(ctx context.Context, s session) {
	var found server.Repositories
	if err := s.Get(ctx, s.path("/repositories"), &found); err != nil {
		c.add(s.company, warning, "its repositories were not checked: %v", err)
	}
	for _, r := range found.Repositories {
		switch name := s.company + "/" + nameOf(r); {
		case r.State == admin.PathInvalid || r.State == codegraph.Failed:
			c.add(name, problem, "%s", r.Message)
		case !r.IndexPermitted:
			c.add(name, problem, "not indexed: %s", r.Message)
		case r.Oversized+r.Unreadable > 0:
			c.add(name, warning, "skips %d files past limits.maxFileBytes, and %d that regate's user may not read",
				r.Oversized, r.Unreadable)
		default:
			c.add(name, fine, "%s", cmp.Or(r.Message, string(r.State)))
		}
	}
}

// groups warns of a restriction that may miss those it is meant for, because the provider spells their group otherwise.
func (c *checks) groups(ctx context.Context, s session) {
	var unmatched []admin.UnmatchedGroup
	if err := s.Get(ctx, s.path("/groups/unmatched"), &unmatched); err != nil {
		c.add(s.company, warning, "its groups were not checked: %v", err)
	}
	for _, group := range unmatched {
		c.add(s.company+" group "+group.Name, warning, "%s", group.Message)
	}
}
