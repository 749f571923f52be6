package main

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	h "github.com/regate/regate/test/harness"
)

var (
	_ = add("new-view", newView)
	_ = add("rule-sets", ruleSets)
)

// A worktree's or a run's first answer comes three times sooner than with a full index, and answers are a rebuild's.
func newView(r *run) {
	const edited = "net/http/header.go"
	for _, name := range []string{"net/http", "the large tree"} {
		s := h.Start(r, h.Config{"autoIndex": true, "limits": h.Object{"indexWaitMs": 600_000}})
		t := &tree{bare: copyOf(r, name)}
		h.Git(r, h.Write(r, t.bare, h.Files{".gitignore": "/trees/\n"}), "init")
		h.Git(r, t.bare, "add", "--all")
		h.Git(r, t.bare, "commit", "--quiet", "--message", "Start")
		s.Bind("acme", t.bare)
		agent := s.Agent("acme", "ada")
		agent.Ask("codegraph_status", nil)
		branch := func(folder string, isEdited bool) string {
			h.Git(r, t.bare, "worktree", "add", "--quiet", "--detach", folder)
			if file := filepath.Join(folder, edited); isEdited {
				h.Write(r, t.bare, h.Files{file: h.Read(r, t.bare, file) + "\nfunc Added() { StatusText(200) }\n"})
			}
			return folder
		}
		first := func(who h.Client, repository string) time.Duration {
			question := h.Object{"query": "ServeMux", "repository": repository}
			took, _ := asking(r, overMCP{who}, "codegraph_search", question, "server.go")
			return took
		}
		inARun := func(round int) time.Duration {
			b := runBench{r, s, t.bare}
			running := b.open(b.runAs(fmt.Sprint("runner-", round)))
			defer b.close(running)
			const question = "regate call codegraph_search query=ServeMux | grep -o -m1 server.go"
			return timed(func() { b.ask(running, question, "server.go") })
		}
		var rebuilt h.Client
		times := interleave(3,
			func(round int) time.Duration { return first(agent, branch(fmt.Sprint("trees/same", round), false)) },
			func(round int) time.Duration { return first(agent, branch(fmt.Sprint("trees/edited", round), true)) },
			func(round int) time.Duration {
				s.Bind(companyID(round), filepath.Join(t.bare, branch(fmt.Sprint("trees/alone", round), true)))
				rebuilt = s.Agent(companyID(round), "ada")
				return first(rebuilt, "")
			}, inARun)
		atMost("a new worktree of "+name, times[0], "with a full index", times[2], 1.0/3)
		atMost("one with a changed file", times[1], "with a full index", times[2], 1.0/3)
		atMost("a new run", times[3], "with a full index", times[2], 1.0/3)
		compareAnswers(r, agent, "trees/edited0", rebuilt, t.symbols(r)[:20])
		s.Stop().OK()
	}
}

func compareAnswers(r *run, seeded h.Client, repository string, rebuilt h.Client, symbols []string) {
	lines := func(text string) []string { return slices.Sorted(strings.Lines(text)) }
	var asked, equal, reordered int
	for _, symbol := range symbols {
		for tool, arguments := range h.Questions(symbol) {
			if tool == "codegraph_status" {
				continue
			}
			want := rebuilt.Ask(tool, arguments)
			arguments["repository"] = repository
			asked++
			if got := seeded.Ask(tool, arguments); got == want {
				equal++
			} else if slices.Equal(lines(got), lines(want)) {
				reordered++
			}
		}
	}
	r.Logf("%-6s  of %d answers, %d equal a rebuild's and %d more but for the order of their lines",
		verdict(equal == asked), asked, equal, reordered)
}

// A call costs at most three times as much where agents with 24 sets of path rules take turns, as with three.
func ruleSets(r *run) {
	const many, few = 24, 3
	turns := func(sets int, limits h.Object) step {
		s, agents := h.Start(r, h.Config{"autoIndex": true, "limits": limits}), h.Object{}
		for i := range sets {
			name := fmt.Sprint("team-", i)
			agents[name] = h.Object{"policy": h.Object{"deniedPaths": []string{name}}}
		}
		t := &tree{bare: copyOf(r, "net/http")}
		s.Bind("acme", t.bare, h.Object{"agents": agents})
		var clients []asker
		for name := range agents {
			clients = append(clients, overMCP{s.Agent("acme", name)})
			asking(r, clients[len(clients)-1], "codegraph_search", h.Object{"query": "ServeMux"}, "server.go")
		}
		symbols := t.symbols(r)
		return func(round int) time.Duration {
			symbol := symbols[round] // a new one, so that no answer is cached
			took, _ := asking(r, clients[round%sets], "codegraph_search", h.Object{"query": symbol}, symbol)
			return took
		}
	}
	times := interleave(3*many, turns(many, nil), turns(few, nil), turns(few, h.Object{"maxProcesses": 1}))
	atMost(fmt.Sprintf("a call with %d sets of path rules", many), times[0], fmt.Sprint("with ", few), times[1], 3)
	r.Logf("        a call that finds the pool full, and starts a process: %v", times[2])
}
