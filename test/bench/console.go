package main

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/server/console"
	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

var _ = add("console", consoleScreens)

// Every screen answers within 100 ms with 1,000,000 audit records, 500 agents and 2,000 tools.
func consoleScreens(r *run) {
	const records, rounds = 1_000_000, 9
	s := stage.Start(r, h.Config{"autoIndex": true})
	queries := fillAcme(r, s, 500, 20)
	s.Stop().OK()
	lengthenLog(r, s.DataDir, records)
	s.Restart()
	operator := stage.SignIn(r, s.Client)
	paths := append(screens(queries), "overview?span=7d", "audit?tool=never_called",
		"audit?action=tool_gateway.call_denied", "audit?action=tool_gateway.decision",
		"audit?agent=agent-7&action=token.revoked", "access?row=20&column=100",
		"runs?agent=agent-7", "files?agents=agent-7", "agents?person=owner-of-agent-7")
	counting := timed(func() {
		h.Eventually(r, "the log is counted", func() bool {
			return !strings.Contains(operator.Open("/console/acme/overview").Body, "Still counting")
		})
	})
	r.Logf("after a start, the overview's figures were complete in %v", counting.Round(time.Millisecond))
	for _, path := range paths {
		view := func(int) time.Duration {
			var page stage.Page
			took := timed(func() { page = operator.Open("/console/acme/" + path) })
			h.Equal(r, path, page.Status, http.StatusOK)
			return took
		}
		first := view(0).Round(time.Millisecond)
		what := fmt.Sprintf("%.44s (%v the first time)", path, first)
		atMost(what, interleave(rounds, view)[0], "the limit", 100*time.Millisecond, 1)
	}
	afterChange := func(round int) time.Duration { // a change empties every cache of the policy
		s.Post(h.Company("acme", fmt.Sprintf("/agents/agent-%d/suspend", 100+round)), nil).OK()
		return timed(func() { h.Equal(r, "access", operator.Open("/console/acme/access").Status, http.StatusOK) })
	}
	firstViews := interleave(rounds, afterChange)[0]
	atMost("access, first view after a change", firstViews, "the limit", 100*time.Millisecond, 1)
}

func screens(queries map[string]string) (paths []string) {
	for _, name := range console.Screens() {
		if !strings.Contains(name, ".") { // an export is as long as the log
			paths = append(paths, strings.TrimSuffix(name+"?"+queries[name], "?"))
		}
	}
	return paths
}

// fillAcme returns the query of each screen that needs one.
func fillAcme(r *run, s *h.Service, agents, servers int) map[string]string {
	const toolsEach = 100
	upstream, named, connection := h.NewUpstream(r), h.Object{}, ""
	description := strings.Repeat("Does one thing, and says how. ", 8)
	for tool := range toolsEach {
		stage.Offer(upstream, fmt.Sprint("tool_", tool), []string{"read", "write"}[tool%2], description)
	}
	for server := range servers {
		connection = s.Connection("acme", fmt.Sprint("server-", server), upstream.URL)
	}
	for agent := range agents {
		named[fmt.Sprint("agent-", agent)] = h.Object{"policy": h.Object{"deniedTools": []string{"codegraph_impact"}}}
	}
	s.Bind("acme", h.Project(r, "acme"), h.Object{"agents": named})
	profile, denial := s.Profile("acme", "all", "company", ""), ""
	first := h.Object{"toolName": "tool_0"}
	s.Policy("acme", "marks", "label", h.Object{"selectors": first, "config": h.Object{"label": "private"}})
	s.Policy("acme", "observes", "block", h.Object{"selectors": first, "mode": "observe"})
	for id := range named {
		token := h.Object{"companyId": "acme", "role": "agent", "agentId": id}
		if id == "agent-7" {
			token["owner"] = "owner-of-" + id
		}
		s.Post("/api/tokens", token).OK()
		run, _ := s.Session(h.Object{"companyId": "acme", "agentId": id, "runId": "run-" + id})
		run.Ask("server-0__tool_0", h.Object{"query": "Parse"})
		run.Call("server-0__tool_1", h.Object{"title": id}).Refused(http.StatusConflict, "approval_required")
		denied := run.Call("codegraph_impact", h.Object{"symbol": "Parse"})
		denial = denied.Refused(http.StatusForbidden, "tool_denied").Str("decisionId")
	}
	return map[string]string{
		"access": "agent=agent-7&tool=server-0__tool_1", "repositories": "agent=agent-7", "run": "run=run-agent-7",
		"event": "id=" + denial, "catalog": "id=" + connection, "profile": "id=" + profile,
		"agent": "id=agent-7", "suggestion": "agent=agent-7",
	}
}

// lengthenLog repeats the real records, under new ids and spread over five days.
// The chain no longer verifies, but no screen checks that.
func lengthenLog(r *run, dataDir string, records int64) {
	db, err := store.Open(context.Background(), dataDir, "")
	h.Check(r, err)
	defer db.Close()
	company, _, err := store.FindCompany(context.Background(), db, "acme")
	h.Check(r, err)
	gap := int64(5*24*time.Hour) / records
	start := time.Now().UnixNano() - gap*records
	h.Check(r, db.Write(func(tx *store.Tx) error {
		return tx.Exec("UPDATE audit SET created_at = $1 + seq * $2 WHERE company = 'acme'", start, gap)
	}))
	for length := company.Seq; length < records; length += company.Seq {
		h.Check(r, db.Write(func(tx *store.Tx) error {
			return tx.Exec(`INSERT INTO audit SELECT company, seq + $1, $1 || '-' || id, `+
				`created_at + $1 * $2, action, agent_id, run_id, tool, body, hash
				FROM audit WHERE company = 'acme' AND seq <= $3`, length, gap, min(company.Seq, records-length))
		}))
	}
	h.Check(r, db.Write(func(tx *store.Tx) error {
		return tx.Exec("UPDATE companies SET seq = $1 WHERE id = 'acme'", records)
	}))
}
