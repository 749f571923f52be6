package console_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

func TestARunShowsTheCallThatSetALabelAndWhatThatHeldBack(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b, folder := s.browser, h.Repo(t, h.Files{"customers/list.csv": "Lin", "billing/rates.go": ""})
	s.Bind("acme", folder, h.Object{"policy": h.Object{"deniedPaths": []string{"billing"}}})
	s.Policy("acme", "saw-customers", "label", h.Object{
		"selectors": h.Object{"toolName": "agent_read"}, "conditions": h.Object{"paths": []string{"customers/"}},
		"config": h.Object{"label": "customer-data"},
	})
	s.Policy("acme", "no-export", "block", h.Object{
		"selectors": h.Object{"toolName": "agent_fetch"}, "conditions": h.Object{"labels": []string{"customer-data"}},
	})
	ada := s.Agent("acme", "ada")
	in := func(run, tool string, arguments h.Object) h.Response {
		session, _ := ada.Session(h.Object{"runId": run})
		return stage.Hook(t, session, folder, tool, arguments)
	}
	in("monday", "agent_fetch", h.Object{"url": "https://docs.example"}).OK()
	setter := in("monday", "agent_read", h.Object{"path": "customers/list.csv"}).OK().Str("decisionId")
	in("monday", "agent_read", h.Object{"path": "billing/rates.go"}).Refused(403, "path_denied")
	h.Equal(t, "an export", in("monday", "agent_fetch", h.Object{"url": "https://paste.example"}).Status, 403)
	h.Equal(t, "a later one", in("tuesday", "agent_fetch", h.Object{"url": "https://mail.example"}).Status, 403)

	b.follow("Runs")
	h.Equal(t, "the runs", b.text("td:first-child"), "tuesday\nmonday")
	b.follow("monday")
	h.Contains(t, b.text("#reached"), "2 ran, 2 stopped", "customers/list.csv", "docs.example")
	h.Lacks(t, b.text("#reached"), "billing", "paste.example")
	h.Contains(t, b.text("#labels"), "customer-data was set by agent_read", "held back agent_fetch to paste.example")
	h.Lacks(t, b.text("#labels"), "held back agent_read")
	h.Contains(t, b.text("#timeline"), "Sets customer-data", "path_denied", "Held back for customer-data")
	b.inspect("run-labels")

	b.open("/console/acme/run?run=tuesday")
	h.Contains(t, b.text("#labels"), "was set earlier by agent_read", "held back agent_fetch to mail.example")
	h.Contains(t, b.follow("agent_read"), setter)

	b.open("/console/acme/agent?id=ada")
	h.Contains(t, b.follow("Clear customer-data"), "The label is cleared")
	in("tuesday", "agent_fetch", h.Object{"url": "https://mail.example"}).OK()
}

func TestRunsArePagedByTheirNewestEventHoweverOldThatIs(t *testing.T) {
	t.Parallel()
	s := stage.Start(t, h.Config{"listen": h.FreeAddress(t)})
	stage.Tracker(t, s.Client, "look", "read")
	call := func(agent, run string, times int) {
		session, _ := s.Session(h.Object{"companyId": "acme", "agentId": agent, "runId": run})
		for range times {
			session.Ask("look", nil)
		}
	}
	var want []string
	for i := range 30 {
		call([]string{"ada", "bob"}[i%2], fmt.Sprint("run-", i), 1)
		want = append(want, fmt.Sprint("run-", i))
	}
	call("ada", "run-0", 100)
	want = append(want[1:], "run-0")
	slices.Reverse(want)
	b := browse(t, *s.URL)
	b.signIn(s.Issue("acme", "auditor").Token)
	listed := func() []string { return strings.Fields(b.text("td:first-child")) }
	isInOrder := func(when string) {
		b.open("/console/acme/runs")
		first := listed()
		b.follow("Older runs")
		h.Equal(t, "the runs "+when, append(first, listed()...), want)
		b.open("/console/acme/runs?agent=bob")
		h.Equal(t, "bob's runs "+when, len(listed()), 15)
	}
	isInOrder("at the end of the log")
	s.Stop().OK()
	stage.Bury(t, s.DataDir, "acme", 3000)
	s.Restart()
	isInOrder("behind 3,000 records")

	b.open("/console/acme/run?run=run-0")
	h.Contains(t, b.text("main"), "a part of a longer run", "100 ran")
	b.inspect("run-long")
	h.Contains(t, b.follow("Earlier events"), "a part of a longer run", "1 ran")
}
