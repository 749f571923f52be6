package connections

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/packages"
	"github.com/regate/regate/internal/wire/refusal"
)

// TemplateIDs has the configuration's templates, and those that the operator stored for one company.
func (s *Service) TemplateIDs(t *tenants.Tenant) []string {
	ids := slices.AppendSeq(slices.Collect(maps.Keys(s.Templates)), maps.Keys(t.Tools().Templates))
	slices.Sort(ids)
	return slices.Compact(ids)
}

// Template returns one of those. The configuration's comes first.
func (s *Service) Template(t *tenants.Tenant, id string) config.Template {
	stored := s.stored(t, id)
	if stored == nil {
		return s.Templates[id]
	}
	env := map[string]string{packages.NoGitConfig: "1"}
	maps.Copy(env, stored.Env)
	return config.Template{
		Command: stored.Command, Args: stored.Args, Env: env, CredentialEnv: stored.CredentialEnv,
		Read: slices.Concat(stored.Read, packages.SystemPaths), Write: stored.Write, List: stored.List,
		Hosts: stored.Hosts, Network: stored.Network, Unconfined: stored.Unconfined, Companies: []string{t.ID},
	}
}

func (s *Service) stored(t *tenants.Tenant, id string) *company.StdioTemplate {
	if _, isConfigured := s.Templates[id]; isConfigured {
		return nil
	}
	return t.Tools().Templates[id]
}

// runnable is a route's template, with its package's files in place.
func (s *Service) runnable(ctx context.Context, route *Route) (config.Template, error) {
	id := route.connection.TransportConfig.TemplateID
	template, stored := s.Template(route.tenant, id), s.stored(route.tenant, id)
	if stored == nil || stored.Package == nil {
		return template, nil
	}
	installed, err := s.install(ctx, route, *stored.Package)
	if err != nil {
		return template, err
	}
	if template.Command, err = installed.Program(template.Command); err != nil {
		return template, err
	}
	template.Read = slices.Concat(template.Read, installed.Read)
	rest, isSet := template.Env["PATH"]
	if !isSet {
		rest = searchPath()
	}
	template.Env["PATH"] = strings.Join(append(installed.Path, rest), string(filepath.ListSeparator))
	return template, nil
}

// install fetches a pin that this host lacks, as a replica or a restored backup does. That outlasts its caller's wait.
func (s *Service) install(ctx context.Context, route *Route, pin company.Package) (packages.Installed, error) {
	installed, found := s.Packages.Find(pin)
	if found {
		return installed, nil
	}
	done := make(chan error, 1)
	go func() {
		_, err := s.Packages.Install(s.life, pin, func(string) {})
		done <- err
	}()
	select {
	case <-ctx.Done():
		return installed, refusal.New(refusal.UpstreamUnavailable,
			"the connection %q is still being installed on this host; try again", route.connection.Key)
	case err := <-done:
		if err != nil {
			s.noteStartup(route, Startup{Output: err.Error()})
			return installed, refusal.New(refusal.UpstreamUnavailable, "the connection %q could not be installed on "+
				"this host; `regate connection check %[1]s` says why", route.connection.Key).Because(err)
		}
	}
	installed, _ = s.Packages.Find(pin)
	return installed, nil
}

// sweepPackages removes the packages that no template has pinned for limits.homeRetentionMs.
func (s *Service) sweepPackages() error {
	pinned, err := s.pinnedPackages()
	if err != nil {
		return err
	}
	folders, _ := os.ReadDir(s.Packages.Folder) // it is made with the first package
	for _, folder := range folders {
		if path := filepath.Join(s.Packages.Folder, folder.Name()); folder.IsDir() {
			if err := s.sweep(path, pinned[path]); err != nil {
				return err
			}
		}
	}
	return nil
}

// pinnedPackages has the folder of each package that some company's template pins.
func (s *Service) pinnedPackages() (map[string]bool, error) {
	companies, err := s.tenants.Holders(s.life, company.Templates.Kind(""))
	if err != nil {
		return nil, err
	}
	pinned := map[string]bool{}
	for _, companyID := range companies {
		t, err := s.tenants.Current(s.life, companyID)
		if err != nil {
			return nil, err
		}
		for _, name := range s.PackagesOf(t) {
			pinned[filepath.Join(s.Packages.Folder, name)] = true
		}
	}
	return pinned, nil
}
