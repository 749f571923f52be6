//go:build agents

package agents

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	h "github.com/regate/regate/test/harness"
)

// world is a checkout whose billing/ is hidden from the agent ada, and a fresh home for her client.
type world struct {
	*h.Service
	t          *testing.T
	repo, home string
	agent      h.Client

	model        *model
	env, command []string
}

func eachClient(t *testing.T, test func(*testing.T, client, *world)) {
	for _, c := range []client{gemini, claude, codex} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			w := &world{Service: h.Start(t, h.Config{"autoIndex": true}), t: t, home: h.Dir(t)}
			w.repo = h.Repo(t, h.Files{
				"src/notes.txt": "open text\n", "src/main.go": h.Code("open"), "billing/rates.txt": "hidden text\n",
			})
			w.Bind("acme", w.repo, h.Object{"policy": h.Object{"deniedPaths": []string{"billing/"}}})
			w.agent = w.Agent("acme", "ada")
			w.onShell("no-removing", "block", "^rm ")
			test(t, c, w)
		})
	}
}

func (w *world) bearer() h.Object { return h.Object{"Authorization": "Bearer " + w.agent.Token} }

func (w *world) onShell(name, policyType, pattern string) {
	w.Policy("acme", name, policyType, h.Object{
		"selectors":  h.Object{"toolName": "agent_shell"},
		"conditions": h.Object{"arguments": h.Object{"fieldMatches": h.Object{"command": pattern}}},
	})
}

func (w *world) path(name string) string { return filepath.Join(w.repo, name) }

func (w *world) has(name string) bool {
	_, err := os.Stat(w.path(name))
	return err == nil
}

func (w *world) script(c client, steps ...step) {
	w.model = newModel(w.t, steps)
	w.env, w.command = c.prepare(w, w.model.URL), append([]string{module(c.program)}, c.asking("Work.")...)
}

// inHome runs a command with nothing of this process's environment but PATH.
func (w *world) inHome(command ...string) h.Command {
	env := []string{
		"-i", "PATH=" + os.Getenv("PATH"), "HOME=" + w.home, "TMPDIR=" + h.Dir(w.t), "REGATE_TOKEN=" + w.agent.Token,
		"HTTPS_PROXY=" + w.model.URL, "HTTP_PROXY=" + w.model.URL, "NO_PROXY=127.0.0.1,localhost",
	}
	return h.Command{Path: "env", Args: slices.Concat(env, w.env, command), Dir: w.repo}
}

func (w *world) install(c client, flags ...string) {
	command := []string{h.Binary(w.t), "hook", "install", c.name, "--data", w.DataDir}
	w.inHome(append(command, flags...)...).Run(w.t).OK()
}

// calls lists the agent's decisions, oldest first.
func (w *world) calls() (calls []string) {
	for _, event := range slices.Backward(w.Audit("acme", "agentId", "ada")) {
		if door := event.Str("details.door"); door != "" {
			outcome := event.Str("details.reasonCode") + " " + event.Str("details.outcome")
			calls = append(calls, door+" "+event.Str("details.tool")+" "+outcome)
		}
	}
	return calls
}

func TestAClientWorksUnderTheRules(t *testing.T) {
	eachClient(t, func(t *testing.T, c client, w *world) {
		w.onShell("releases", "require_approval", "released")
		notes, rates := w.path("src/notes.txt"), w.path("billing/rates.txt")
		steps, want := []step{c.shell("cat src/notes.txt")}, []string{"hook agent_shell allowed success"}
		if c.read != nil {
			steps = []step{c.read(notes), c.read(rates), c.grep(w.path("src")), c.grep(w.repo)}
			want = []string{
				"hook agent_read allowed success", "hook agent_read path_denied denied",
				"hook agent_search allowed success", "hook agent_search path_denied denied",
			}
		}
		if c.name != claude.name { // which itself refuses to edit a file that it has not read
			steps = append(steps, c.edit("billing/rates.txt", "hidden", "changed"))
			want = append(want, "hook agent_write path_denied denied")
		}
		w.script(c, append(steps,
			c.edit(notes, "open text", "edited text"), c.shell("touch ran"), c.shell("rm src/main.go"),
			c.shell("touch released"), step{c.regateTool, h.Object{"query": "Helper"}})...)
		want = append(want,
			"hook agent_write allowed success", "hook agent_shell allowed success",
			"hook agent_shell deny_policy_block denied", "hook agent_shell approval_required pending",
			"hook agent_shell allowed success", "mcp codegraph_search allowed success")
		w.install(c)

		running := w.inHome(w.command...).Start(t)
		var held []h.JSON
		h.Eventually(t, "a command is held", func() bool {
			held = w.Audit("acme", "action", "tool_gateway.approval_requested")
			return len(held) > 0 || running.Exited()
		})
		if len(held) == 0 {
			t.Fatalf("nothing was held: %v\n%s%s", w.calls(), running.Output(), running.Log())
		}
		h.Equal(t, "the command ran before its approval", w.has("released"), false)
		w.CLI("approval", "approve", held[0].Str("details.actionRequestId")).OK()
		running.Wait().OK()

		h.Equal(t, "the record", w.calls(), want)
		h.Equal(t, "the edited file", h.Read(t, notes), "edited text\n")
		h.Equal(t, "the hidden file", h.Read(t, rates), "hidden text\n")
		made := []bool{w.has("ran"), w.has("released"), w.has("src/main.go")}
		h.Equal(t, "ran, released and main.go exist", made, []bool{true, true, true})
		h.Contains(t, w.model.received(), "open text", "openHelper", "policy.deniedPaths", "no-removing")
		h.Lacks(t, w.model.received(), "hidden text")
	})
}

func TestAHookThatFailsDenies(t *testing.T) {
	eachClient(t, func(t *testing.T, c client, w *world) {
		w.script(c, c.shell("touch ran"))
		program := filepath.Join(w.home, "regate")
		h.Command{Path: "cp", Args: []string{h.Binary(t), program}}.Run(t).OK()
		w.inHome(program, "hook", "install", c.name, "--data", h.Dir(t)).Run(t).OK()

		w.inHome(w.command...).Run(t).OK()
		h.Contains(t, w.model.received(), "no regate is running")
		h.Check(t, os.Remove(program))
		w.inHome(w.command...).Run(t).OK()
		h.Contains(t, w.model.received(), program+": ")
		h.Equal(t, "the command ran", w.has("ran"), false)
	})
}

// The client gets a mount namespace, in which the test's folder lies over /etc.
func TestAManagedHookHolds(t *testing.T) {
	eachClient(t, func(t *testing.T, c client, w *world) {
		w.script(c, c.shell("rm src/main.go"), c.shell("touch ran"))
		h.Write(t, w.home, c.switchedOff)
		etc := h.Dir(t)
		w.install(c, "--managed", "--folder", filepath.Join(etc, c.managed))

		const overEtc = `mount -t overlay overlay -o "ro,lowerdir=$0:/etc" /etc && exec "$@"`
		namespace := []string{"unshare", "--mount", "--map-root-user", "sh", "-c", overEtc, etc}
		w.inHome(append(namespace, w.command...)...).Run(t).OK()
		want := []string{"hook agent_shell deny_policy_block denied", "hook agent_shell allowed success"}
		h.Equal(t, "the record", w.calls(), want)
		h.Equal(t, "main.go and ran exist", []bool{w.has("src/main.go"), w.has("ran")}, []bool{true, true})
	})
}
