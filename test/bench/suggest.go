package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	h "github.com/regate/regate/test/harness"
)

var _ = add("suggest", suggest)

// `profile suggest` takes at most twice an export of the same records, in flat memory.
func suggest(r *run) {
	const few, many, callers, tools = 4000, 20_000, 16, 16
	var offered []h.Object
	for i := range 2 * tools {
		offered = append(offered, h.ToolOf(fmt.Sprint("tool_", i), "read"))
	}
	s := h.Start(r, h.Config{"allowedUpstreamNetworks": h.Loopback})
	s.Connection("acme", "crm", h.NewUpstream(r, offered...).URL)
	s.Profile("acme", "all", "company", "")
	ada := s.Agent("acme", "ada")
	call := func(count int) {
		h.Together(callers, func(i int) (err error) {
			body := h.CallBody(fmt.Sprint("tool_", i%tools), h.Object{"query": "Parse"})
			for range count / callers {
				_, err = ada.Try(context.Background(), http.MethodPost, h.CallRoute, body)
			}
			return err // the suggestion's count shows a call that was lost
		})
	}
	suggestFrom := func(calls int) time.Duration {
		var found h.Result
		took := timed(func() { found = s.CLI("profile", "suggest", "--agent", "ada", "--json").OK() })
		counts := []int{found.Int("calls"), len(found.List("used")), len(found.List("unused"))}
		h.Equal(r, "calls, used and unused", counts, []int{calls, tools, tools})
		return took
	}
	export := func(int) time.Duration {
		command := s.Command("audit", "export").Cmd(r)
		var lines lineCounter
		command.Stdout = &lines
		took := timed(func() { h.Check(r, command.Run()) })
		h.Equal(r, "the export has two records for each call", lines >= 2*many, true)
		return took
	}
	call(few)
	suggestFrom(few)
	before := resident(r, s.PID())
	call(many - few)
	suggestFrom(many)
	after := resident(r, s.PID())

	times := interleave(5, func(int) time.Duration { return suggestFrom(many) }, export)
	atMost(fmt.Sprintf("a suggestion from %d calls", many), times[0], "their export", times[1], 2)
	atMost(fmt.Sprintf("memory after a suggestion from %d", many), after, fmt.Sprint("from ", few), before, 1.2)
}

type lineCounter int

func (c *lineCounter) Write(data []byte) (int, error) {
	*c += lineCounter(bytes.Count(data, []byte("\n")))
	return len(data), nil
}
