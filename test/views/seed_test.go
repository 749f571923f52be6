package views_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/regate/regate/test/harness"
)

func seeded(t *testing.T, s *h.Service) int {
	t.Helper()
	h.Lacks(t, s.Log(), `"error":`)
	return strings.Count(s.Log(), "an index starts from another view's")
}

func sameAnswers(t *testing.T, got, want h.Client, repository string, symbols ...string) {
	t.Helper()
	for _, symbol := range symbols {
		for tool, arguments := range h.Questions(symbol) {
			if tool != "codegraph_status" {
				rebuilt := unordered(want.Ask(tool, arguments))
				arguments["repository"] = repository
				h.Equal(t, tool+" of "+symbol, unordered(got.Ask(tool, arguments)), rebuilt)
			}
		}
	}
}

func TestAWorktreeStartsFromItsMainCheckoutsIndexAndAnswersAsARebuild(t *testing.T) {
	s, main := h.Start(t, autoIndex), h.GoSource(t, "container", "sort")
	h.Git(t, main, "init")
	h.Git(t, main, "add", ".")
	h.Git(t, main, "commit", "-m", "Start")
	s.Bind("acme", main)
	agent := s.Agent("acme", "ada")
	agent.Ask("codegraph_files", nil)
	// The index has been synced, and holds what the branch does not.
	h.Write(t, main, h.Files{"container/ring/extra.go": "package ring\n\nfunc Uncommitted() { New(1) }\n"})
	h.Contains(t, agent.Ask("codegraph_search", h.Object{"query": "Uncommitted"}), "extra.go")

	h.Git(t, main, "worktree", "add", "trees/feature", "-b", "feature")
	tree, list := filepath.Join(main, "trees/feature"), "container/list/list.go"
	ofTheSameSize := strings.ReplaceAll(h.Read(t, tree, list), "insertValue", "insertOther")
	h.Write(t, tree, h.Files{
		list:                     ofTheSameSize,
		"container/list/more.go": "package list\n\nfunc Fresh() { New().PushBack(1) }\n",
	})
	h.Check(t, os.Remove(filepath.Join(tree, "container/heap/example_pq_test.go")))
	s.Bind("rebuilt", tree)
	sameAnswers(t, agent, s.Agent("rebuilt", "ada"), "trees/feature",
		"PushBack", "insertValue", "insertOther", "Fresh", "Uncommitted", "PriorityQueue")
	h.Equal(t, "the seeded indexes", seeded(t, s), 1)
}

func TestAnIndexStartsOnlyFromAViewThatHoldsNothingHidden(t *testing.T) {
	s, folder := h.Start(t, autoIndex), h.GoSource(t, "container", "sort")
	denied := func(patterns ...string) h.Object { return h.Object{"policy": h.Object{"deniedPaths": patterns}} }
	s.Bind("acme", folder, h.Object{"agents": h.Object{
		"no-heap": denied("container/heap/"), "no-ring": denied("container/ring/"), "all": h.Object{},
	}})
	s.Agent("acme", "no-heap").Ask("codegraph_files", nil)
	h.Lacks(t, s.Agent("acme", "no-ring").Ask("codegraph_files", flat), "ring.go")
	h.Equal(t, "the seeded indexes", seeded(t, s), 0)

	s.Bind("rebuilt", folder)
	sameAnswers(t, s.Agent("acme", "all"), s.Agent("rebuilt", "ada"), "", "Push", "Ring", "Sort")
	h.Equal(t, "the seeded indexes", seeded(t, s), 1)

	s.CLI("repo", "index", "--company", "acme", "--rebuild").OK()
	h.Equal(t, "the seeded indexes after a rebuild", seeded(t, s), 1)
}
