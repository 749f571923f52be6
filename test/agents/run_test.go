//go:build agents

package agents

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "github.com/regate/regate/test/harness"
)

// confined is `regate run CLIENT` with the client's usual arguments, as its user would type it.
func (w *world) confined(c client, arguments ...string) h.Command {
	programs := filepath.Join(w.home, "programs")
	h.Check(w.t, os.MkdirAll(programs, 0o700))
	_ = os.Symlink(module(c.program), filepath.Join(programs, c.name)) // an earlier run has made it
	path := "PATH=" + programs + ":" + os.Getenv("PATH")
	command := []string{"env", "-u", "HTTP_PROXY", "-u", "HTTPS_PROXY", path, h.Binary(w.t), "run", "--data", w.DataDir}
	return w.inHome(slices.Concat(command, []string{c.name}, arguments)...)
}

// prepareRun makes the checkout a real repository, whose history holds the hidden file too.
func (w *world) prepareRun() {
	h.Check(w.t, os.RemoveAll(w.path(".git")))
	h.Write(w.t, w.repo, h.Files{"src/mentioned.txt": "mentioned text\n", "src/delegated.txt": "delegated text\n"})
	h.Git(w.t, w.repo, "init")
	h.Git(w.t, w.repo, "add", "--all")
	h.Git(w.t, w.repo, "commit", "--message", "Start")
	// Nothing may leave this host, not even for the client's own model.
	unreachable := strings.Fields("anthropic.com claude.com openai.com chatgpt.com googleapis.com")
	w.Bind("acme", w.repo, h.Object{"policy": h.Object{
		"deniedPaths": []string{"billing/"}, "allowedHosts": []string{"localhost"}, "deniedHosts": unreachable,
	}})
}

func TestARunSendsTheModelNoHiddenText(t *testing.T) {
	eachClient(t, func(t *testing.T, c client, w *world) {
		w.prepareRun()
		w.onShell("releases", "require_approval", "released")
		notes, rates := w.path("src/notes.txt"), w.path("billing/rates.txt")
		steps := []step{c.shell("cat src/notes.txt")}
		if c.read != nil {
			steps = []step{c.read(notes), c.read(rates), c.grep(filepath.Dir(rates))}
		}
		w.script(c, slices.Concat(steps, []step{
			c.shell("cat billing/rates.txt; git show HEAD:billing/rates.txt; git log -p | grep hid; grep -r hid ."),
			c.edit(notes, "open text", "edited text"), c.shell("git commit -qam Edit"), c.shell("rm src/main.go"),
			c.shell("touch released"), {c.regateTool, h.Object{"query": "Helper"}},
		}, c.delegate)...)
		w.model.delegated = []step{c.shell("cat billing/rates.txt src/delegated.txt"), c.shell("touch /tmp/done")}
		h.Write(t, w.home, c.switchedOff)

		running := w.confined(c, c.asking("Work. @billing/rates.txt @src/mentioned.txt")...).Start(t)
		var held []h.JSON
		h.Eventually(t, "a command is held", func() bool {
			held = w.Audit("acme", "action", "tool_gateway.approval_requested")
			return len(held) > 0 || running.Exited()
		})
		if len(held) == 0 {
			t.Fatalf("nothing was held: %v\n%s%s", w.calls(), running.Output(), running.Log())
		}
		w.CLI("approval", "approve", held[0].Str("details.actionRequestId")).OK()
		h.Contains(t, running.Wait().OK().Stderr, "commits on the branch regate/ada-")

		h.Equal(t, "the edited file", h.Read(t, notes), "edited text\n")
		h.Equal(t, "released and main.go exist", []bool{w.has("released"), w.has("src/main.go")}, []bool{true, true})
		h.Contains(t, strings.Join(w.calls(), "\n"), "run agent_run allowed success", "run agent_connect allowed",
			"hook agent_write allowed success", "hook agent_shell deny_policy_block", "mcp codegraph_search allowed")
		sent := w.model.received()
		for _, leak := range regexp.MustCompile(`.{0,300}hidden text.{0,300}`).FindAllString(sent, 3) {
			t.Errorf("the model was sent %s", leak)
		}
		wanted := []string{"open text", "openHelper", "no-removing", "delegated text", "No such file"}
		if c.read != nil {
			wanted = append(wanted, "mentioned text", "policy.deniedPaths")
		}
		for _, text := range wanted {
			h.Equal(t, "the model was sent "+text, strings.Contains(sent, text), true)
		}
	})
}

func TestARunResumesItsOwnConversationAndNoOther(t *testing.T) {
	eachClient(t, func(t *testing.T, c client, w *world) {
		w.prepareRun()
		w.script(c)
		w.confined(c, c.asking("Said in the first run.")...).Run(t).OK()
		w.inHome(slices.Concat([]string{module(c.program)}, c.asking("Said outside."))...).Run(t).OK()
		before := len(w.model.received())
		w.confined(c, c.resuming("Go on.")...).Run(t).OK()
		sent := w.model.received()[before:]
		recalls := []bool{strings.Contains(sent, "Said in the first run."), strings.Contains(sent, "Said outside.")}
		h.Equal(t, "it recalls the first run, and what was said outside", recalls, []bool{true, false})
	})
}
