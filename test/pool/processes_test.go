package pool_test

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	h "github.com/regate/regate/test/harness"
)

var (
	search = h.Object{"query": "Parse"}
	// CodeGraph backtracks through every placing of these stars, in each of slowProject's long names.
	endless = h.Object{"pattern": "*a*a*a*a*b"}
)

func start(t *testing.T, limits h.Object) *h.Service {
	t.Helper()
	return h.Start(t, h.Config{"autoIndex": true, "limits": limits})
}

func join(t *testing.T, s *h.Service, company string) h.Client {
	t.Helper()
	s.Bind(company, h.Project(t, company))
	return s.Agent(company, "ada")
}

func joinSlow(t *testing.T, s *h.Service, company string) h.Client {
	t.Helper()
	long := strings.Repeat("a", 200)
	files := h.Files{long + "/" + long + "/" + long + ".py": "x = 1\n", company + ".go": h.Code(company)}
	s.Bind(company, h.Repo(t, files))
	return s.Agent(company, "ada")
}

func pending(s *h.Service, company string) (count int) {
	for _, event := range s.Audit(company) {
		if event.Str("details.outcome") == "pending" {
			count++
		}
	}
	return count
}

// later makes a call in the background, and returns once it is running.
func later(t *testing.T, s *h.Service, company string, call func() h.Response) <-chan h.Response {
	t.Helper()
	answer, before := make(chan h.Response, 1), len(s.Audit(company))
	go func() { answer <- call() }()
	h.Eventually(t, "the call is decided", func() bool { return len(s.Audit(company)) > before })
	return answer
}

func TestAProcessThatCrashesUnderACallIsRestartedAndTheCallAnswered(t *testing.T) {
	s := start(t, nil)
	agent := join(t, s, "acme")
	agent.Ask("codegraph_files", nil)
	for limit := range 3 {
		victim := s.CodeGraphs()[0].PID
		h.Check(t, syscall.Kill(victim, syscall.SIGSTOP))
		answer := later(t, s, "acme", func() h.Response {
			return agent.TryCall("codegraph_search", h.Object{"query": "Parse", "limit": 1 + limit})
		})
		h.Check(t, syscall.Kill(victim, syscall.SIGKILL))
		h.Contains(t, (<-answer).OK().Text(), "acme.go")
	}
}

func TestAQueryPastItsTimeIsKilledAndOthersAreTriedAgain(t *testing.T) {
	s := start(t, h.Object{"callTimeoutMs": 5000})
	agent := joinSlow(t, s, "acme")
	agent.Ask("codegraph_files", nil)
	first := s.CodeGraphs()[0].PID

	runaway := later(t, s, "acme", func() h.Response { return agent.TryCall("codegraph_files", endless) })
	h.Contains(t, agent.Ask("codegraph_callers", h.Object{"symbol": "Parse"}), "acmeCaller")
	_ = syscall.Kill(first, syscall.SIGSTOP) // holds the next query until the kill, unless that has come already
	bystander := agent.Call("codegraph_search", search)

	h.Contains(t, bystander.OK().Text(), "acme.go")
	stopped := (<-runaway).Refused(504, "timeout", "callTimeoutMs")
	h.Equal(t, "its outcome", s.Outcome(stopped.Str("decisionId")).Str("details.outcome"), "timeout")
	if now := s.CodeGraphs(); len(now) != 1 || now[0].PID == first {
		t.Errorf("want one new process in place of %d, got %v", first, now)
	}
}

func TestASlowQueryHoldsUpNoCallAfterASave(t *testing.T) {
	s := start(t, h.Object{"callTimeoutMs": 3_600_000})
	agent := joinSlow(t, s, "acme")
	agent.Ask("codegraph_search", search)
	t.Cleanup(s.Kill) // a clean stop would wait for the query
	later(t, s, "acme", func() h.Response { return agent.TryCall("codegraph_files", endless) })
	time.Sleep(500 * time.Millisecond) // until the query has its turn

	folder := s.Get(h.Company("acme", "/governance")).OK().Str("projects.main.path")
	h.Write(t, folder, h.Files{"saved.go": "package app\n\nfunc JustSaved() {}\n"})
	h.Contains(t, s.Agent("acme", "bob").Ask("codegraph_search", h.Object{"query": "JustSaved"}), "saved.go")
	h.Equal(t, "the slow query runs on", pending(s, "acme") > 0, true)
}

func TestAFloodFromOneCompanyDoesNotStallAnother(t *testing.T) {
	s := start(t, h.Object{"maxProcesses": 2, "callTimeoutMs": 3_600_000})
	t.Cleanup(s.Kill) // a clean stop would wait for the flood
	first, quiet := joinSlow(t, s, "flood"), join(t, s, "quiet")
	document := s.Get(h.Company("flood", "/governance")).Value.(h.Object)
	document["agents"] = h.Object{"bob": h.Object{"policy": h.Object{"deniedPaths": []string{"other"}}}}
	s.Govern("flood", document).OK()
	flooders := []h.Client{first, s.Agent("flood", "bob")}
	for _, flooder := range flooders {
		flooder.Ask("codegraph_search", search)
	}
	for i := range 12 {
		later(t, s, "flood", func() h.Response {
			return flooders[i%2].TryCall("codegraph_files", h.Object{"pattern": fmt.Sprint(endless["pattern"], i)})
		})
	}
	for _, busy := range s.CodeGraphs() {
		h.Check(t, syscall.Kill(busy.PID, syscall.SIGSTOP)) // as stuck as before, but the cores are free
	}

	h.Contains(t, quiet.Ask("codegraph_search", search), "quiet.go")
	h.Equal(t, "the flood's calls still waiting", pending(s, "flood"), 12)
}

func TestThePoolIsBoundedAndLetsIdleProcessesAndUnusedViewsGo(t *testing.T) {
	s := start(t, h.Object{"maxProcesses": 1})
	agents := []h.Client{join(t, s, "acme"), join(t, s, "globex")}
	for i, answer := range h.Together(4, func(i int) h.Response {
		return agents[i%2].TryCall("codegraph_search", h.Object{"query": "Parse", "limit": 1 + i})
	}) {
		h.Contains(t, answer.OK().Text(), []string{"acme.go", "globex.go"}[i%2])
	}
	h.Equal(t, "processes", len(s.CodeGraphs()), 1)

	s.Limit("processIdleMs", 200)
	s.Limit("viewRetentionMs", 1000)
	s.Restart()
	agents[0].Ask("codegraph_search", search)
	h.Eventually(t, "nothing is left", func() bool { return len(s.CodeGraphs())+len(indexFiles(t, s)) == 0 })
	h.Contains(t, agents[0].Ask("codegraph_search", search), "acme.go")
}

func TestEqualCallsInFlightShareOneQueryAndOneMayLeave(t *testing.T) {
	s := start(t, h.Object{"answerCacheBytes": 1}) // so that sharing cannot pass for caching
	agent := join(t, s, "acme")
	agent.Ask("codegraph_search", search)
	h.Eventually(t, "the cache drops what is past its bound", func() bool {
		return !s.Outcome(agent.Call("codegraph_search", search).OK().Str("decisionId")).Bool("details.cached")
	})
	held, question := s.CodeGraphs()[0].PID, h.Object{"symbol": "Parse"}
	h.Check(t, syscall.Kill(held, syscall.SIGSTOP))

	bob := s.Agent("acme", "bob")
	leaver := later(t, s, "acme", func() h.Response {
		request := h.Object{
			"jsonrpc": "2.0",
			"id":      7,
			"method":  "tools/call",
			"params":  h.Object{"name": "codegraph_callers", "arguments": question},
		}
		answer, _ := agent.Try(t.Context(), "POST", "/mcp", request)
		return answer
	})
	var stayers []<-chan h.Response
	for range 5 {
		ask := func() h.Response { return bob.TryCall("codegraph_callers", question) }
		stayers = append(stayers, later(t, s, "acme", ask))
	}
	cancellation := h.Object{"jsonrpc": "2.0", "method": "notifications/cancelled", "params": h.Object{"requestId": 7}}
	bob.Post("/mcp", cancellation).OK()
	h.Equal(t, "calls in flight after another caller's cancellation", pending(s, "acme"), 6)
	agent.Post("/mcp", cancellation).OK()
	h.Contains(t, (<-leaver).Text(), "cancelled")

	h.Check(t, syscall.Kill(held, syscall.SIGCONT))
	shared := 0
	for _, stayer := range stayers {
		answer := (<-stayer).OK()
		h.Contains(t, answer.Text(), "acmeCaller")
		if s.Outcome(answer.Str("decisionId")).Bool("details.cached") {
			shared++
		}
	}
	if shared < len(stayers)-1 {
		t.Errorf("only %d calls shared a query", shared)
	}
}
