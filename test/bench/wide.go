package main

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
	"github.com/regate/regate/test/signon/provider"
)

var _ = add("wide", wide)

// tour is an installation, and how long each thing that was done to it took.
type tour struct {
	*h.Service
	r        *run
	agent    h.Client
	visitor  stage.Visitor
	upstream *h.Upstream
	provider *provider.Provider
	folder   string
	files    []string
	keys     string // a folder
	queries  map[string]string
	round    int
	times    map[string][]time.Duration
}

// Nothing grows faster than its job.
// This times every route, command and screen, on a usual installation and on one ten times its size.
func wide(r *run) {
	signOn := provider.New(r).Start()
	usual, large := newTour(r, 1, signOn), newTour(r, 10, signOn)
	interleave(5, usual.take, large.take)
	interleave(5, usual.restart, large.restart)
	for _, route := range h.Routes() {
		if name := route.Method + " " + route.Path; large.times[name] == nil {
			r.Logf("        not timed: %s", name)
		}
	}
	slowestFirst := func(a, b string) int { return cmp.Compare(large.median(b), large.median(a)) }
	names := slices.SortedFunc(maps.Keys(large.times), slowestFirst)
	growth := func(name string) float64 { return float64(large.median(name)) / float64(usual.median(name)) }
	for _, name := range names {
		r.Logf("        %9v %9v %5.1fx  %s", usual.median(name), large.median(name), growth(name), name)
	}
	worst := slices.MaxFunc(names, func(a, b string) int { return cmp.Compare(growth(a), growth(b)) })
	what := fmt.Sprintf("the fastest growing of %d, %s", len(names), worst)
	atMost(what, large.median(worst), "at a tenth of the size", usual.median(worst), 12)
}

func newTour(r *run, size int, signOn *provider.Provider) *tour {
	t := &tour{r: r, provider: signOn, keys: h.Dir(r), times: map[string][]time.Duration{}}
	h.CLI(r, "bundle", "keygen", "--out", t.keys).OK()
	t.Service = stage.Start(r, h.Config{"autoIndex": true, "bundle": h.Object{"publicKey": t.keys + "/public.pem"}})
	t.queries = fillAcme(r, t.Service, 50*size, 2*size)
	t.folder = t.Get(acme("/governance")).OK().Str("projects.main.path")
	t.upstream = h.NewUpstream(r, h.ToolOf("look", "read"), h.ToolOf("put", "write"))
	files := h.Files{}
	for i := range 30 * size {
		files[fmt.Sprintf("part%d/part.go", i)] = h.Code(fmt.Sprint("part", i))
		t.Bind(companyID(i), t.folder)
		t.Policy("acme", fmt.Sprint("rule-", i), "block", h.Object{
			"selectors":  h.Object{"toolName": fmt.Sprint("tool_", 2+i%90)},
			"conditions": h.Object{"arguments": h.Object{"fieldEquals": h.Object{"n": i}}},
		})
	}
	h.Write(r, t.folder, files)
	t.files = slices.Collect(maps.Keys(files))
	t.offerLibrary(20 * size)
	t.agent, t.visitor = t.Agent("acme", "agent-7"), stage.SignIn(r, t.Client)
	h.Together(callers, func(int) (done bool) {
		for range 60 * size {
			t.agent.Call("server-0__tool_0", nil).OK()
		}
		return true
	})
	t.agent.Ask("codegraph_search", h.Object{"query": "Parse"})
	return t
}

func (t *tour) take(round int) time.Duration {
	t.round = round
	t.routes()
	t.mcpMethods()
	t.commands()
	t.hookAndRunCommands()
	t.packages()
	t.bundles()
	t.logins()
	for _, path := range screens(t.queries) {
		name, _, _ := strings.Cut(path, "?")
		t.time("screen "+name, func() { h.Equal(t.r, path, t.visitor.Open("/console/acme/"+path).Status, 200) })
	}
	return 0
}

func (t *tour) time(name string, work func()) { t.times[name] = append(t.times[name], timed(work)) }

func (t *tour) median(name string) time.Duration {
	return slices.Sorted(slices.Values(t.times[name]))[len(t.times[name])/2].Round(10 * time.Microsecond)
}

// fresh is a name that no earlier round has used.
func (t *tour) fresh(name string) string { return fmt.Sprint(name, "-round", t.round) }

var parameter = regexp.MustCompile(`:\w+`)

// as times a request under its route's name. Of the routes that match, the one with the fewest parameters serves it.
func (t *tour) as(who h.Client, method, path string, body any) (answer h.Response) {
	bare, _, _ := strings.Cut(path, "?")
	name := ""
	for _, route := range h.Routes() {
		if route.Method == method && (name == "" || strings.Count(route.Path, ":") < strings.Count(name, ":")) &&
			regexp.MustCompile("^"+parameter.ReplaceAllString(route.Path, "[^/]+")+"$").MatchString(bare) {
			name = method + " " + route.Path
		}
	}
	t.time(name, func() { answer = who.Do(method, path, body) })
	return answer.OK()
}

func (t *tour) do(method, path string, body any) h.Response {
	return t.as(t.With("If-Match", "*"), method, path, body)
}

var commandName = regexp.MustCompile(`^[a-z]+( [a-z][a-z-]*)?`)

// cli times command lines, whose words are separated by spaces.
func (t *tour) cli(lines ...string) (last h.Result) {
	for _, line := range lines {
		command := t.Command(strings.Fields(line)...)
		command.Stdin = strings.NewReader("{}                                ")
		command.Env = append(command.Env, "REGATE_CODEGRAPH_COMMAND="+h.CodeGraph(t.r)) // for doctor
		t.time("regate "+commandName.FindString(line), func() { last = command.Run(t.r) })
		last.OK()
	}
	return last
}

func acme(rest string) string { return h.Company("acme", rest) }
