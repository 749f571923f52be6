package main

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	h "github.com/regate/regate/test/harness"
)

// tree is the same files twice: indexed by bare CodeGraph, and bound in a service.
type tree struct {
	name           string
	bare, governed string
	service        *h.Service
	agent          h.Client
	// How long each side's first index took.
	bareIndexing, governedIndexing time.Duration
}

var treePackages = map[string][]string{
	"net/http": {"net/http"},
	// About ten times the Go files.
	"the large tree": {"net", "go", "encoding", "compress", "archive", "text", "html", "image", "database", "math"},
}

var trees = map[string]*tree{}

func bothTrees(r *run) []*tree { return []*tree{treeOf(r, "net/http"), treeOf(r, "the large tree")} }

// treeOf indexes a tree once for the whole run, which would otherwise do little else.
func treeOf(r *run, name string) *tree {
	if trees[name] != nil {
		return trees[name]
	}
	shared := borrowed{r, r.shared}
	t := &tree{name: name, bare: copyOf(shared, name), governed: copyOf(shared, name)}
	t.service = h.Start(shared, h.Config{"autoIndex": true})
	t.service.Bind("acme", t.governed)
	t.agent = t.service.Agent("acme", "ada")
	t.bareIndexing = timed(func() { h.IndexBare(r, t.bare) })
	t.governedIndexing = timed(func() { t.service.Post(h.Company("acme", "/repositories/index"), nil).OK() })

	count := regexp.MustCompile(`Files indexed:\*\* (\d+)`)
	direct := h.ServeBare(r, t.bare)
	defer direct.Close()
	files := count.FindStringSubmatch(direct.Ask("codegraph_status", h.Object{}))
	h.Contains(r, t.agent.Ask("codegraph_status", nil), files[0]+"\n")
	fmt.Printf("  (%s has %s source files)\n", name, files[1])
	trees[name] = t
	return t
}

// copyOf leaves out testdata, which is mostly images and archives.
func copyOf(t h.T, name string) string {
	folder := h.GoSource(t, treePackages[name]...)
	h.Check(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "testdata" {
			return cmp.Or(os.RemoveAll(path), fs.SkipDir)
		}
		return err
	}))
	return folder
}

// borrowed fails one benchmark, and cleans up after the last.
type borrowed struct {
	*run
	owner *run
}

func (b borrowed) Cleanup(cleanup func()) { b.owner.Cleanup(cleanup) }

var function = regexp.MustCompile(`(?m)^func ([A-Za-z]{8,})\(`)

// symbols are the names of functions in net/http, which both trees hold.
func (t *tree) symbols(r *run) (names []string) {
	files, err := filepath.Glob(filepath.Join(t.bare, "net", "http", "*.go"))
	h.Check(r, err)
	for _, file := range files {
		for _, match := range function.FindAllStringSubmatch(h.Read(r, file), -1) {
			if !strings.HasSuffix(file, "_test.go") {
				names = append(names, match[1])
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// asker is either side.
type asker interface {
	Ask(tool string, arguments h.Object) string
}

// overMCP asks regate as an agent would.
type overMCP struct{ h.Client }

func (o overMCP) Ask(tool string, arguments h.Object) string {
	return o.CallMCP(tool, arguments).OK().Text()
}

// asking times one question, whose answer must mention something.
func asking(r *run, side asker, tool string, arguments h.Object, mention string) (took time.Duration, text string) {
	took = timed(func() { text = side.Ask(tool, arguments) })
	h.Contains(r, text, mention)
	return took, text
}
