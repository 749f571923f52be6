package main

import (
	"context"
	"os"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/admin"
	"github.com/regate/regate/internal/audit"
	"github.com/regate/regate/internal/client"
	"github.com/regate/regate/internal/store"
)

const auditRoute = "/api/tool-gateway/audit"

// eventFilter is the flags that pick events.
type eventFilter struct {
	agent, run, tool string
	since, until     moment
}

func (f *eventFilter) addTo(c *cobra.Command) *cobra.Command {
	c.Flags().StringVarP(&f.agent, "agent", "a", "", "only this agent's")
	c.Flags().StringVar(&f.run, "run", "", "only this run's")
	c.Flags().StringVar(&f.tool, "tool", "", "only this tool's")
	c.Flags().Var(&f.since, "since", "from this time, date or age (2h, 7d) on")
	c.Flags().Var(&f.until, "until", "up to this time, date or age")
	return c
}

func (f *eventFilter) query(route, company string, more ...string) string {
	return client.Query(route, append(more, "companyId", company, "agentId", f.agent, "runId", f.run, "tool", f.tool,
		"since", f.since.String(), "until", f.until.String())...)
}

func (a *app) audit() *cobra.Command {
	export := a.inCompany("export", "Write a company's whole chain as JSON Lines, oldest first", "regate audit export --company acme > acme.jsonl",
		func(ctx context.Context, s session, _ []string) error {
			return s.Get(ctx, client.Query(auditRoute+"/export", "companyId", s.company), os.Stdout)
		})
	return group("audit", "Read and check the audit log", a.tail(), a.why(), a.reads(), export, a.verify())
}

func (a *app) reads() *cobra.Command {
	var filter eventFilter
	return filter.addTo(a.inCompany("reads", "List the files that calls were served", "regate audit reads --company acme --agent ada --since 7d",
		func(ctx context.Context, s session, _ []string) error {
			var reads []admin.Read
			if err := s.Get(ctx, filter.query(auditRoute+"/reads", s.company), &reads); err != nil {
				return err
			}
			return a.show(reads, func() {
				table(reads, "No file was served.", "BINDING\tFILE\tCALLS\tLAST READ\tCOMMIT\tDECISION", func(r admin.Read) []any {
					return []any{r.ProjectKey, path.Join(r.RepositoryKey, r.File), r.Calls, r.LastAt, r.Commit[:min(len(r.Commit), 12)], r.DecisionID}
				})
			})
		}))
}

func (a *app) verify() *cobra.Command {
	return a.withCompany(command("verify", "Find an edited, removed or reordered record. It works with the service stopped",
		"regate audit verify --data /srv/regate", func(ctx context.Context, _ []string) error {
			reports, err := a.verifyChains(ctx)
			if err != nil {
				return err
			}
			err = a.show(reports, func() {
				table(reports, "The log is empty.", "COMPANY\tRECORDS\tRESULT", func(r audit.Report) []any {
					if r.OK {
						return []any{r.CompanyID, r.Records, "ok, head " + r.Head}
					}
					return []any{r.CompanyID, r.Records, "BROKEN: " + r.Problem}
				})
			})
			if err == nil && slices.ContainsFunc(reports, func(r audit.Report) bool { return !r.OK }) {
				return errShown
			}
			return err
		}))
}

func (a *app) verifyChains(ctx context.Context) (reports []audit.Report, err error) {
	defer meanwhile("Verifying")()
	if a.dataDir == "" && os.Getenv(client.URLVariable)+os.Getenv(client.TokenVariable) != "" {
		service, err := a.client()
		if err == nil {
			err = service.Get(ctx, client.Query(auditRoute+"/verify", "companyId", a.company), &reports)
		}
		return reports, err
	}
	settings, err := a.config()
	if err != nil {
		return nil, err
	}
	db, err := store.OpenReadOnly(ctx, settings.DataDir, settings.Database)
	if err != nil {
		return nil, err
	}
	defer db.Close()
	return audit.Verify(ctx, db, a.company)
}
