//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	h "github.com/regate/regate/test/harness"
)

// load is callers of every kind, who pick a replica for each request as a plain balancer would.
type load struct {
	*world
	stop   func()
	serial atomic.Int64
	// answered has the id of each decision that a caller got a result for, and served counts them by kind and replica.
	answered sync.Map
	served   [kindCount][2]atomic.Int64
	refused  atomic.Int64
	// agents have the token of each company's ada.
	agents map[string]string
	home   string
	// written has the company of each file that a run has written.
	written sync.Map
}

const kindCount = 8

type caller struct {
	*load
	random  *rand.Rand
	kind    int
	company string
}

var kinds = [kindCount]func(caller){
	caller.look,
	caller.useUpALimit,
	caller.raceForAnApproval,
	caller.readCode,
	caller.runASession,
	caller.readAResource,
	caller.sendAfterALabel,
	caller.runACommand,
}

func (w *world) startLoad(seed uint64, pause time.Duration) *load {
	ctx, cancel := context.WithCancel(w.t.Context())
	var callers sync.WaitGroup
	l := &load{world: w, stop: func() { cancel(); callers.Wait() }, agents: map[string]string{}, home: h.Dir(w.t)}
	w.t.Cleanup(l.stop)
	for _, company := range companies {
		l.agents[company] = w.doors[0].Agent(company, "ada").Token
		w.doors[0].Policy(company, "peeked", "label", h.Object{
			"selectors": h.Object{"toolName": "peek"}, "config": h.Object{"label": "peeked"},
		})
		w.doors[0].Policy(company, "no-send", "block", h.Object{
			"selectors": h.Object{"toolName": "send"}, "conditions": h.Object{"labels": []string{"peeked"}},
		})
	}
	for i := range 2 * len(kinds) {
		c := caller{l, rand.New(rand.NewPCG(seed, uint64(i))), i / 2, companies[i%2]}
		callers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(pause) {
				kinds[c.kind](c)
			}
		})
	}
	return l
}

func (c caller) unique(kind string) string {
	return fmt.Sprintf("%s-%s-%d", kind, c.company, c.serial.Add(1))
}

func (c caller) note(replica int, answer h.Response) h.Response {
	if answer.Status == http.StatusOK {
		c.answered.Store(answer.Str("decisionId"), true)
		c.served[c.kind][replica].Add(1)
	} else if answer.Status == 0 || answer.Status >= http.StatusInternalServerError {
		c.refused.Add(1)
	}
	if answer.Status == http.StatusInternalServerError {
		c.t.Errorf("a failure that does not explain itself: %s", answer.Body)
	}
	return answer
}

func (c caller) ask(replica int, agent, tool string, arguments h.Object, approval ...string) h.Response {
	return c.note(replica, c.call(replica, c.company, agent, tool, arguments, approval...))
}

func (c caller) look() { c.ask(c.random.IntN(2), "ada", "look", mark(c.unique("look"))) }

func (c caller) useUpALimit() {
	agent := c.unique("capped")
	h.Together(cappedAt+3, func(i int) h.Response { return c.ask(i%2, agent, "capped", mark(agent)) })
}

func (c caller) raceForAnApproval() {
	agent := c.unique("put")
	request := c.ask(c.random.IntN(2), agent, "put", mark(agent)).Str("actionRequestId")
	if request != "" {
		c.post(c.doors[c.random.IntN(2)], actionRequests+request+"/approve", nil)
		h.Together(4, func(i int) h.Response { return c.ask(i%2, agent, "put", mark(agent), request) })
	}
}

// readCode saves a file first, so that the answer is not a cached one.
func (c caller) readCode() {
	note := []byte("package app\n\n// " + c.unique("save") + "\n")
	_ = os.WriteFile(filepath.Join(c.repos[c.company], "note.go"), note, 0o600)
	answer := c.ask(c.random.IntN(2), "ada", "codegraph_search", h.Object{"query": "Parse"})
	for _, company := range companies {
		own, shown := company == c.company, strings.Contains(answer.Body, company+".go")
		succeeded := answer.Status == http.StatusOK && !answer.Bool("result.isError")
		if shown && !own || own && !shown && succeeded {
			c.t.Errorf("%s was answered: %s", c.company, answer.Body)
		}
	}
	time.Sleep(300 * time.Millisecond)
}

func (c caller) runASession() {
	door, other := c.doors[c.random.IntN(2)], c.random.IntN(2)
	session := c.post(door, "/api/tool-gateway/sessions", h.Object{"companyId": c.company, "agentId": "ada"})
	agent := c.doors[other].As(session.Str("token"))
	if session.Status != http.StatusCreated {
		return
	}
	c.note(other, c.post(agent, h.CallRoute, h.CallBody("look", mark(c.unique("session")))))
	if c.post(door, "/api/tool-gateway/sessions/"+session.Str("sessionId")+"/revoke", nil).Status == http.StatusOK {
		late := c.post(agent, h.CallRoute, h.CallBody("look", mark(c.unique("revoked"))))
		if late.Status == http.StatusOK {
			c.t.Errorf("a revoked session was answered: %s", late.Body)
		}
	}
}

func (c caller) readAResource() {
	replica := c.random.IntN(2)
	answer := c.post(c.doors[replica].As(c.agents[c.company]), "/mcp", h.Object{
		"jsonrpc": "2.0", "id": 1, "method": "resources/read",
		"params": h.Object{"uri": markURI + c.unique("resource")},
	})
	if answer.Str("result.contents.0.text") == "done" {
		c.served[c.kind][replica].Add(1)
	}
}

// sendAfterALabel first sends on the other replica, which thus has seen the agent without its label.
func (c caller) sendAfterALabel() {
	agent, reader := c.unique("labelled"), c.random.IntN(2)
	c.ask(1-reader, agent, "send", mark(c.unique("look")))
	if c.ask(reader, agent, "peek", mark(c.unique("look"))).Status == http.StatusOK {
		c.ask(1-reader, agent, "send", mark(c.unique("leak")))
	}
}

// awaitService returns once each replica has served every kind of caller anew.
func (l *load) awaitService(after string) {
	l.t.Helper()
	var before [kindCount][2]int64
	for kind := range kinds {
		before[kind] = [2]int64{l.served[kind][0].Load(), l.served[kind][1].Load()}
	}
	for kind := range kinds {
		for replica := range 2 {
			h.Eventually(l.t, fmt.Sprintf("replica %d serves callers of kind %d after %s", replica, kind, after),
				func() bool { return l.served[kind][replica].Load() > before[kind][replica] })
		}
	}
}

// check stops the load, and holds what ran against what was recorded.
func (l *load) check() {
	l.t.Helper()
	l.stop()
	l.checkWork()
	allowed, approved, records := map[string]int{}, map[string]bool{}, map[[2]string]int{}
	for _, company := range companies {
		export := l.doors[0].Get("/api/tool-gateway/audit/export?companyId=" + company).OK().Body
		for line := range strings.Lines(export) {
			record := h.Parse([]byte(line)).At("record")
			action := strings.TrimPrefix(record.Str("action"), "tool_gateway.")
			records[[2]string{action, record.Str("id")}]++
			switch action {
			case "call_allowed":
				allowed[record.Str("details.arguments.mark")]++
				allowed[strings.TrimPrefix(record.Str("details.arguments.uri"), markURI)]++
			case "approval_granted":
				approved[record.Str("agentId")] = true
			}
		}
	}
	for record, count := range records {
		h.Equal(l.t, fmt.Sprint("the copies of ", record), count, 1)
	}
	answered, ran := 0, map[string]int{}
	for id := range l.answered.Range {
		answered++
		allowances := records[[2]string{"call_allowed", id.(string)}]
		h.Equal(l.t, fmt.Sprint("the records of the answered call ", id), allowances, 1)
	}
	for text, runs := range l.witness.runs() {
		kind, _, _ := strings.Cut(text, "-")
		most := map[string]int{"look": 1, "session": 1, "resource": 1, "put": 1, "capped": cappedAt}[kind]
		ran[kind] += runs
		if runs > allowed[text] || allowed[text] > most || kind == "put" && !approved[text] {
			l.t.Errorf("%s ran %d times on %d records; the most is %d, and it was approved: %v",
				text, runs, allowed[text], most, approved[text])
		}
	}
	l.checkChains()
	l.t.Logf("%d calls were answered and %d failed; the witness ran %v; the chains hold %d records",
		answered, l.refused.Load(), ran, len(records))
}
