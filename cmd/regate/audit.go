package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/internal/wire/strict"
	"github.com/regate/regate/server"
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
	return group("audit", "Read and check the audit log",
		a.tail(), a.why(), a.reads(), a.exportLog(), a.verify(), a.checkpoint(), a.publicKey())
}

func (a *app) exportLog() *cobra.Command {
	var cursor, limit string
	c := a.inCompany("export", "Write a company's records as JSON Lines, oldest first",
		"regate audit export --company acme > acme.jsonl\n"+
			`regate audit export --company acme --cursor "$(tail -n 1 acme.jsonl | jq -r .cursor)" >> acme.jsonl`,
		func(ctx context.Context, s session, _ []string) error {
			route := client.Query(auditRoute+"/export", "companyId", s.company, "cursor", cursor, "limit", limit)
			return s.Get(ctx, route, &wholeLines{out: os.Stdout})
		})
	c.Flags().StringVar(&cursor, "cursor", "", "go on after the line that has this `cursor`")
	c.Flags().StringVarP(&limit, "limit", "n", "", "stop after this `number` of records")
	return c
}

// wholeLines holds back an unfinished line, so that an export that breaks off can go on from its last one.
type wholeLines struct {
	out  io.Writer
	held []byte
}

func (w *wholeLines) Write(data []byte) (int, error) {
	w.held = append(w.held, data...)
	end := bytes.LastIndexByte(w.held, '\n') + 1
	_, err := w.out.Write(w.held[:end])
	w.held = append(w.held[:0], w.held[end:]...)
	return len(data), err
}

func (a *app) checkpoint() *cobra.Command {
	c := a.withCompany(a.onService("checkpoint", "Print the chains' signed heads as a line of JSON, to keep elsewhere",
		"regate audit checkpoint >> checkpoints.jsonl",
		func(ctx context.Context, s session, _ []string) error {
			route := client.Query(auditRoute+"/checkpoint", "companyId", s.company)
			return s.Get(ctx, route, &wholeLines{out: os.Stdout})
		}))
	c.Flag("company").Usage = "the company's `id` (default: the token's own, or for the operator all)"
	return c
}

func (a *app) publicKey() *cobra.Command {
	printKey := func(key server.AuditKey) { fmt.Print(plainLines(key.PublicKey)) }
	return a.onService("public-key", "Print the key that checks checkpoints, as PEM",
		"regate audit public-key > audit.pem",
		func(ctx context.Context, s session, _ []string) error {
			return get(ctx, s, auditRoute+"/public-key", printKey)
		})
}

func (a *app) reads() *cobra.Command {
	var filter eventFilter
	var file string
	c := a.inCompany("reads", "List who saw which files, and by which road",
		"regate audit reads --company acme --agent ada --since 7d\n"+
			"regate audit reads --company acme --file billing/invoice.go",
		func(ctx context.Context, s session, _ []string) error {
			const heading = "BINDING\tFILE\tAGENT\tROAD\tACCESS\tCALLS\tLAST READ\tCOMMIT\tDECISION"
			none, workdir := "No file was served.", ""
			if file != "" {
				none = fmt.Sprintf("No file was served at %s. That is read as a path, and not as a pattern: "+
					"absolute, from this folder, or from the top of a binding.", strict.Quote(file))
				workdir, _ = os.Getwd() // without it, a path is from a binding's top
			}
			if rest, isInHome := strings.CutPrefix(file, "~/"); isInHome { // a shell leaves --file=~/x as it is
				file = filepath.Join(os.Getenv("HOME"), rest)
			}
			route := filter.query(auditRoute+"/reads", s.company, "file", file, "workdir", workdir)
			return get(ctx, s, route, asTable(none, heading, readRow))
		})
	c.Flags().StringVar(&file, "file", "",
		"only this `path`, or what is in it: absolute, from this folder, or from the top of a binding")
	return filter.addTo(c)
}

func readRow(r admin.Read) []any {
	file, commit := strings.TrimPrefix(r.RepositoryKey+"/"+r.File, "/"), r.Commit[:min(len(r.Commit), 12)]
	return []any{r.ProjectKey, file, r.AgentID, r.Road, r.Access, r.Calls, r.LastAt, commit, r.DecisionID}
}

// moment is a flag that takes a time, a date, or how long ago.
type moment struct{ time.Time }

func (m *moment) Set(text string) error {
	if ago, ok := parseAge(text); ok {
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

// parseAge takes Go's durations, and whole days.
func parseAge(text string) (time.Duration, bool) {
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		days, err := strconv.ParseUint(number, 10, 16)
		return time.Duration(days) * 24 * time.Hour, err == nil
	}
	age, err := time.ParseDuration(text)
	return age, err == nil
}

func (m *moment) String() string {
	if m.IsZero() {
		return ""
	}
	return m.UTC().Format(time.RFC3339Nano)
}

func (*moment) Type() string { return "time" }
