package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	h "github.com/regate/regate/test/harness"
)

var (
	_ = add("labels", labelRules)
	_ = add("report", ruleReport)
)

// tenLabelRules has one that matches each call of tool_0, three that look at its arguments, and six for other tools.
// A block waits for two labels, of which the agent holds one.
func tenLabelRules(r *run, s *h.Service, company string) {
	for i := range 10 {
		rule := h.Object{"selectors": h.Object{"toolName": fmt.Sprint("tool_", i)}}
		rule["config"] = h.Object{"label": fmt.Sprint("label-", i)}
		if i >= 1 && i <= 3 {
			rule["selectors"] = h.Object{"toolName": "tool_0"}
			rule["conditions"] = h.Object{"arguments": h.Object{"fieldEquals": h.Object{"table": fmt.Sprint("t", i)}}}
		}
		s.Policy(company, fmt.Sprint("marks-", i), "label", rule)
	}
	s.Policy(company, "guard", "block", h.Object{
		"selectors": h.Object{"toolName": "tool_9"}, "conditions": h.Object{"labels": []string{"label-0", "label-1"}},
	})
	s.Agent(company, "ada").Call("tool_0", nil).OK()
	h.Equal(r, "the labels", s.Get(h.Company(company, "/labels")).Each("labels", "label"), []string{"label-0"})
}

// Ten label rules cost a call at most a tenth.
func labelRules(r *run) {
	s := h.Start(r, h.Config{"allowedUpstreamNetworks": h.Loopback})
	withCatalog(r, s, "labelled", 10, 0)
	withCatalog(r, s, "plain", 10, 0)
	tenLabelRules(r, s, "labelled")
	calling := func(company, tool string) step {
		agent := s.Agent(company, "ada")
		return func(int) time.Duration {
			return timed(func() { agent.Call(tool, h.Object{"table": "orders"}).OK() })
		}
	}
	times := interleave(3000, calling("labelled", "tool_0"), calling("labelled", "tool_1"), calling("plain", "tool_0"))
	atMost("a call that sets a label, under ten label rules", times[0], "under none", times[2], 1.1)
	atMost("a call that sets none", times[1], "under none", times[2], 1.1)
}

// A report takes at most twice an export of the same records, in flat memory. The rule observes every call.
func ruleReport(r *run) {
	const few, many, callers = 4000, 20_000, 16
	s := h.Start(r, h.Config{"allowedUpstreamNetworks": h.Loopback})
	withCatalog(r, s, "acme", 10, 0)
	s.Policy("acme", "trial", "block", h.Object{"mode": "observe"})
	record := func(count int) {
		h.Together(callers, func(caller int) (err error) {
			call := h.Object{"companyId": "acme", "agentId": fmt.Sprint("agent-", caller), "tool": "tool_0"}
			for range count / callers {
				_, err = s.Try(context.Background(), http.MethodPost, "/api/decision", call)
			}
			return err // the report's count shows one that was lost
		})
	}
	report := func(count int) time.Duration {
		var answer h.Response
		took := timed(func() { answer = s.Get(h.Company("acme", "/tools/observations")).OK() })
		h.Equal(r, "the calls", answer.Int("rules.0.calls"), count)
		return took
	}
	export := func(int) time.Duration {
		return timed(func() { s.Get("/api/tool-gateway/audit/export?companyId=acme").OK() })
	}
	record(few)
	report(few)
	before := resident(r, s.PID())
	record(many - few)
	report(many)
	after := resident(r, s.PID())

	times := interleave(5, func(int) time.Duration { return report(many) }, export)
	atMost(fmt.Sprintf("a report on %d decisions", many), times[0], "their export", times[1], 2)
	atMost("memory after that report", after, fmt.Sprint("after one on ", few), before, 1.2)
}
