package runs

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	h "github.com/regate/regate/test/harness"
)

func TestARunHasTheFilesThatItMayReadAndNoOther(t *testing.T) {
	w := newWorld(t)
	h.Write(t, w.repo, h.Files{
		"run.sh": "#!/bin/sh\necho ran\n", "large.bin": strings.Repeat("x", 3<<20),
		"codegraph.json": `{"exclude":["*"]}`, "dist/kept.js": "tracked\n", "a b/é\n.txt": "odd\n",
	})
	h.Check(t, os.Chmod(w.path("run.sh"), 0o755))
	h.Check(t, os.Symlink("../billing/rates.go", w.path("src/rates")))
	w.git("add", "--force", "dist/kept.js")
	w.commit()
	h.Write(t, w.repo, h.Files{"dist/built.js": hiddenText, "untracked.txt": "new\n"})

	ran := w.run(`pwd; ./run.sh; wc -c <large.bin; git ls-files; git status --short; git log --oneline | wc -l
		cat billing/rates.go .env src/rates; git show HEAD:billing/rates.go
		grep -r text . "$HOME" /tmp /run/regate/objects
		git cat-file --batch-all-objects --batch | grep -a hidden; exit 7`)
	h.Equal(t, "the exit status", ran.Code, 7)
	h.Contains(t, ran.Stdout, w.repo+"\nran\n3145728\n.gitignore\n"+`"a b/\303\251\n.txt"`+
		"\ncodegraph.json\ndist/kept.js\ndocs/guide.md\nlarge.bin\nrun.sh\nsrc/main.go\nsrc/notes.txt\nsrc/rates\n"+
		"untracked.txt\n1\n")
	h.Lacks(t, ran.Stdout+ran.Stderr, hiddenText, "regate:")
	h.Equal(t, "the record", w.calls(), []string{"agent_run allowed failure"})
}

func TestADependencyFolderIsThereWithoutItsHiddenFilesAndForgetsWrites(t *testing.T) {
	w := newWorld(t)
	h.Write(t, w.repo, h.Files{
		"node_modules/left/index.js": "module\n", "node_modules/left/.npmrc": hiddenText,
		"node_modules/billing/index.js": hiddenText, "node_modules/left/.git/config": hiddenText,
		"node_modules/certifi/cacert.pem": "authorities\n",
	})
	ran := w.run(`cat node_modules/left/index.js node_modules/certifi/cacert.pem; grep -r text node_modules
		echo changed >node_modules/left/index.js; git status --short`).OK()
	h.Equal(t, "the output", ran.Stdout, "module\nauthorities\n")
	h.Equal(t, "the module", w.read("node_modules/left/index.js"), "module\n")
}

func TestALaterRunFollowsTheCheckoutAndTheRules(t *testing.T) {
	w := newWorld(t)
	w.run(`mkdir dist; cp docs/guide.md dist/cache; echo kept >"$HOME/notes"; echo gone >/tmp/scratch`).OK()
	h.Check(t, os.RemoveAll(w.path("src")))
	h.Write(t, w.repo, h.Files{"src": "now a file\n", "docs/guide.md": "GUIDE\n", "lib/new.txt": "new\n"})
	const look = `cat src docs/guide.md lib/new.txt dist/cache "$HOME/notes" /tmp/scratch; git status --short`
	h.Equal(t, "the second run", w.run(look).OK().Stdout, "now a file\nGUIDE\nnew\nguide\nkept\n")

	w.govern(h.Object{"deniedPaths": []string{"billing/", "docs/"}})
	narrowed := w.run(look + "; git cat-file --batch-all-objects --batch | grep -ai guide; true").OK()
	h.Equal(t, "under narrower rules", narrowed.Stdout, "now a file\nnew\nkept\n")
	other := w.command(w.Agent("acme", "bob"), `cat "$HOME/notes"`).Run(t)
	other.Fails("No such file")
}

func TestLinksThatARunLeavesDoNotMisleadTheNext(t *testing.T) {
	w, outside := newWorld(t), h.Dir(t)
	w.home = filepath.Dir(filepath.Dir(w.repo)) // so that the checkout's mount point lies in the run's home
	w.run(`ln -s ` + outside + ` node_modules; echo lib >>.git/info/exclude; ln -s ` + outside + ` lib
		echo made >>.gitignore; ln -s ` + outside + ` made`).OK()
	h.Write(t, w.repo, h.Files{"made/file": "a", "lib/file": "b", "node_modules/left/index.js": "c"})
	w.git("add", "--force", "made")
	h.Equal(t, "the files", w.run(`cat made/file lib/file node_modules/left/index.js`).OK().Stdout, "abc")
	h.Equal(t, "what is outside", len(h.Snapshot(t, outside)), 1)
}

func TestARunGetsOnlyTheVariablesAndFoldersThatAreNamed(t *testing.T) {
	w, shared := newWorld(t), h.Write(t, h.Dir(t), h.Files{"notes": "shared\n"})
	command := w.command(w.ada, `env; cat `+shared+`/notes; touch `+shared+`/new`, "--env", "NAMED", "--read", shared)
	command.Env = append(command.Env, "NAMED=passed", "UNNAMED="+hiddenText, "LC_ALL=C")
	ran := command.Run(t).Fails("NAMED=passed", "LC_ALL=C", "shared\n", "REGATE_TOKEN=regate_", "Read-only")
	h.Lacks(t, ran.Stdout, hiddenText, w.ada.Token)

	w.run("true", "--env", "REGATE_TOKEN").Fails("a session of its own")
	w.run("true", "--env", "MISSING").Fails("MISSING", "not exported")
	w.run("true", "--read", w.home).Fails("your home")
	w.run("true", "--read", w.DataDir).Fails("data folder")
	w.run("true", "--read", w.path("billing")).Fails("path_denied", "bound folder")
	w.run("true", "--read", filepath.Dir(w.repo)).Fails("path_denied")
	others := h.Project(t, "other")
	w.Bind("rival", others)
	h.Check(t, os.Symlink(others, filepath.Join(shared, "link")))
	w.run("true", "--read", filepath.Join(shared, "link")).Fails("path_denied")

	command = w.command(w.ada, "cat "+others+"/other.go")
	command.Env = append(command.Env, "PATH=/usr/bin:/bin:"+others)
	command.Run(t).Fails("No such file")
}

func TestCodeGraphAndTheHookWorkOnTheWorkspace(t *testing.T) {
	w := newWorld(t)
	hook := func(tool, input string) string {
		const event = `{"hook_event_name":"PreToolUse","cwd":"'$PWD'","tool_name":%q,"tool_input":%s}`
		return fmt.Sprintf("echo '"+event+"' | regate hook claude\n", tool, input)
	}
	running := w.pause(`echo 'package app; func FreshlyWritten() {}' >src/fresh.go
		curl -sS $REGATE_URL/api/tool-gateway/tools/call -H 'Content-Type: application/json' \
			-d '{"tool":"codegraph_search","parameters":{"query":"FreshlyWritten"}}'
		curl -sS $REGATE_URL/api/runs -d '{}'
		`+hook("Grep", `{"pattern":"text"}`)+hook("Read", `{"file_path":"billing/rates.go"}`), "")
	h.Contains(t, running.Output(), "src/fresh.go", "use nothing else of regate's API", "{}\n")
	h.Contains(t, running.Log(), "path_denied", "policy.deniedPaths")
	h.Lacks(t, w.ada.Ask("codegraph_search", h.Object{"query": "FreshlyWritten"}), "fresh.go")
	running.resume().OK()
}

func TestARunsIndexStartsFromItsCheckoutsAndNoneFromARuns(t *testing.T) {
	w := newWorld(t)
	seeded := func() int { return strings.Count(w.Log(), "an index starts from another view's") }
	for _, word := range []string{"one", "two", "three", "four", "five"} {
		h.Write(t, w.repo, h.Files{"src/" + word + ".go": h.Code(word)})
	}
	const listing = "regate call codegraph_files format=flat"
	running := w.pause("echo 'package app' >src/draft.go; "+listing, "rm src/draft.go")
	h.Contains(t, running.Output(), "src/draft.go")
	bob := w.Agent("acme", "bob")
	h.Lacks(t, bob.Ask("codegraph_files", nil), "draft.go")
	h.Equal(t, "the seeded indexes", seeded(), 0)

	listed := w.command(bob, listing).Run(t).OK().Stdout
	h.Contains(t, listed, "src/five.go")
	h.Lacks(t, listed, "draft.go")
	h.Equal(t, "the seeded indexes after bob's run", seeded(), 1)
	running.resume().OK()
}

func TestTheRecordSaysWhatARunHeldAndChanged(t *testing.T) {
	w := newWorld(t)
	w.run("echo more >>docs/guide.md").OK()
	rows := func(file string) (rows []string) {
		for _, row := range w.CLI("audit", "reads", "--json", "--file", file).OK().List("") {
			rows = append(rows, row.Str("file")+" "+row.Str("agentId")+" "+row.Str("road")+" "+row.Str("access"))
		}
		return rows
	}
	h.Equal(t, "the guide", rows("docs"), []string{"docs/guide.md ada run held", "docs/guide.md ada run write"})
	h.Equal(t, "the hidden folder", rows("billing"), nil)
	link := filepath.Join(h.Dir(t), "link")
	h.Check(t, os.Symlink(w.repo, link))
	for _, spelling := range []string{w.path("docs/guide.md"), link + "/docs/", "./docs/guide.md"} {
		h.Equal(t, spelling, rows(spelling), rows("docs"))
	}
	for spelling, folder := range map[string]string{
		"guide.md": "docs", "./guide.md": "docs", ".": "docs",
		"../docs": "src", "docs/guide.md": "src", "shop/docs": "..",
	} {
		command := w.Command("audit", "reads", "--json", "--file", spelling)
		command.Dir = w.path(folder)
		h.Equal(t, spelling, command.Run(t).OK().Each("", "file"), []string{"docs/guide.md", "docs/guide.md"})
	}
	w.CLI("audit", "reads", "--file", "/docs/guide.md").Fails("in no folder that is bound to the company acme")
	h.Contains(t, w.CLI("audit", "reads", "--file", "*.md").OK().Stdout, "not as a pattern")
	h.Equal(t, "all", rows(""), []string{"./ ada run held", "docs/guide.md ada run write"})

	ended := w.Audit("acme", "action", "run.ended")[0]
	h.Equal(t, "the end", []int{ended.Int("details.status"), ended.Int("details.changed")}, []int{0, 1})
	h.Equal(t, "the run's events", len(w.Audit("acme", "runId", ended.Str("runId"))), 6)
	h.Equal(t, "open sessions", len(w.Get("/api/tool-gateway/sessions?companyId=acme").OK().List("")), 0)
	h.Lacks(t, w.CLI("policy", "replay", "--json").OK().Stdout, `"to"`)
}

func TestWhySaysWhoStartedARunOrCalledInAnAgentsName(t *testing.T) {
	w := newWorld(t)
	admin := w.Issue("acme", "admin")
	const script = `echo run >>docs/guide.md; curl -s $REGATE_URL/api/hook/admit -H 'Content-Type: application/json' \
		-d '{"tool":"agent_read","clientCallId":"1","arguments":{"path":"docs/guide.md"}}'`
	for starter, as := range map[string]h.Client{"operator": w.Client, "admin admin (": admin, "agent ada (": w.ada} {
		w.command(as, script, "--agent", "ada").Run(t).OK()
		run := w.Audit("acme", "action", "run.ended")[0].Str("runId")
		for _, event := range w.Audit("acme", "runId", run) {
			why := w.CLI("audit", "why", event.Str("id")).OK().Stdout
			h.Contains(t, why, "run      "+run, "started  by "+starter, "command  sh -c 'echo run")
			if event.Str("tool") != "" {
				h.Equal(t, "rows for "+event.Str("tool"), strings.Count(why, "policy.deniedPaths"), 1)
			}
		}
	}
	whyOfCall := func(as h.Client) string {
		called := as.CLI("call", "--agent", "ada", "--json", "codegraph_status").OK().Str("decisionId")
		return w.CLI("audit", "why", called).OK().Stdout
	}
	h.Contains(t, whyOfCall(w.Client), "caller   operator, in the agent's name")
	h.Contains(t, whyOfCall(w.Issue("acme", "bridge")), "caller   bridge ")
	h.Lacks(t, whyOfCall(w.ada), "caller", "started")
	explained := w.CLI("explain", "--agent", "ada", "agent_write", "path="+w.path("docs/guide.md")).OK().Stdout
	h.Equal(t, "rows of explain", strings.Count(explained, "policy.deniedPaths"), 1)
}

func TestAClientGetsItsUsersSettingsWheneverTheyChange(t *testing.T) {
	w, programs := newWorld(t), h.Dir(t)
	for client, c := range map[string]struct{ file, first, second string }{
		"codex":  {".codex/config.toml", "model = 'first'\nmodel_provider = 'first'", "model = 'second'"},
		"claude": {".claude/settings.json", `{"model": "first", "theme": "first"}`, `{"model": "second"}`},
		"gemini": {".gemini/settings.json", `{"model": "first", "ui": "first"}`, `{"model": "second"}`},
	} {
		h.Write(t, programs, h.Files{client: "#!/bin/sh\nfile=$HOME/" + c.file + "; cat $file; eval \"$1\""})
		h.Check(t, os.Chmod(filepath.Join(programs, client), 0o755))
		run := func(script string) string {
			command := w.command(w.ada, "")
			command.Args = append(command.Args[:3], filepath.Join(programs, client), script)
			return command.Run(t).OK().Stdout
		}
		write := func(text string) { // as a file that is moved into place, it is older than the run's
			h.Write(t, w.home, h.Files{c.file: text})
			h.Check(t, os.Chtimes(filepath.Join(w.home, c.file), time.Unix(1, 0), time.Unix(1, 0)))
		}
		write(c.first)
		h.Contains(t, run("sed -i s/first/renewed/ $file"), "first")
		h.Contains(t, run(""), "renewed")
		write(c.second)
		changed := run("")
		h.Contains(t, changed, "second")
		h.Lacks(t, changed, "first", "renewed")
		h.Check(t, os.Remove(filepath.Join(w.home, c.file)))
		h.Equal(t, "without the user's file", run("true"), "")
	}
}

func TestAWorkspaceGainsTheLabelsOfAllThatItHolds(t *testing.T) {
	w := newWorld(t)
	h.Write(t, w.repo, h.Files{"dist/customers.csv": "tracked\n", "node_modules/partner/key.js": "module\n"})
	w.git("add", "--force", "dist")
	for label, pattern := range map[string]string{
		"docs": "docs/", "customers": "*.csv", "partner": "partner/", "billing": "billing/rates.go", "none": "*.sql",
	} {
		w.Policy("acme", label, "label", h.Object{
			"config": h.Object{"label": label}, "conditions": h.Object{"paths": []string{pattern}},
		})
	}
	w.command(w.Client, "true", "--agent", "ada").Run(t).OK()
	labels := w.CLI("explain", "--agent", "ada", "--json").OK().Each("labels", "label")
	h.SameSet(t, "the agent's labels", labels, []string{"customers", "docs", "partner"})
}
