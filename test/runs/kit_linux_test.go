package runs

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "github.com/regate/regate/test/harness"
)

const hiddenText = "hidden-text"

// world is a git checkout whose billing/ is hidden from the agent ada.
type world struct {
	*h.Service
	t          *testing.T
	repo, home string
	ada        h.Client
}

func newWorld(t *testing.T, settings ...h.Config) *world {
	t.Parallel()
	w := &world{t: t, home: h.Dir(t), Service: h.Start(t, append(settings, h.Config{"autoIndex": true})[0])}
	w.repo = h.Write(t, filepath.Join(h.Dir(t), "shop"), h.Files{
		"src/main.go": h.Code("open"), "src/notes.txt": "open text\n", "docs/guide.md": "guide\n",
		"billing/rates.go": "package billing // " + hiddenText + "\n", ".env": "KEY=" + hiddenText + "\n",
		".gitignore": "node_modules/\ndist/\n",
	})
	w.git("init")
	w.commit()
	w.govern(h.Object{})
	w.ada = w.Agent("acme", "ada")
	return w
}

func (w *world) govern(policy h.Object) {
	if policy["deniedPaths"] == nil {
		policy["deniedPaths"] = []string{"billing/"}
	}
	w.Bind("acme", w.repo, h.Object{"policy": policy})
}

func (w *world) git(args ...string) string { return h.Git(w.t, w.repo, args...) }

func (w *world) commit() {
	w.git("add", "--all")
	w.git("commit", "--message", "Start")
}

func (w *world) path(name string) string { return filepath.Join(w.repo, name) }

func (w *world) read(name string) string { return h.Read(w.t, w.repo, name) }

func (w *world) has(name string) bool {
	_, err := os.Lstat(w.path(name))
	return err == nil
}

// command is a run of a shell script.
func (w *world) command(as h.Client, script string, flags ...string) h.Command {
	command := as.Command(slices.Concat([]string{"run", "--data", w.DataDir}, flags, []string{"sh", "-c", script})...)
	command.Dir, command.Env = w.repo, append(command.Env, "HOME="+w.home, "PATH=/usr/bin:/bin")
	return command
}

func (w *world) run(script string, flags ...string) h.Result {
	w.t.Helper()
	return w.command(w.ada, script, flags...).Run(w.t)
}

// paused is a run that has done one script, and waits to do another.
type paused struct {
	*h.Process
	input *os.File
}

func (w *world) pause(first, then string) paused { return w.pauseAs(w.ada, first, then) }

func (w *world) pauseAs(as h.Client, first, then string) paused {
	w.t.Helper()
	reader, writer, err := os.Pipe()
	h.Check(w.t, err)
	w.t.Cleanup(func() { _, _ = reader.Close(), writer.Close() })
	command := w.command(as, first+"\necho paused; read _\n"+then)
	command.Stdin = reader
	running := paused{command.Start(w.t), writer}
	running.Await("paused")
	return running
}

func (p paused) resume() h.Result {
	_, _ = p.input.WriteString("\n") // the run may have been ended
	return p.Wait()
}

// calls lists ada's decisions, oldest first.
func (w *world) calls() (calls []string) {
	for _, event := range slices.Backward(w.Audit("acme", "agentId", "ada")) {
		if event.Str("details.door") != "" {
			call := []string{event.Str("details.tool"), event.Str("details.reasonCode"), event.Str("details.outcome")}
			calls = append(calls, strings.Join(call, " "))
		}
	}
	return calls
}

func (w *world) held(result h.Result, name string) string {
	w.t.Helper()
	folder := regexp.MustCompile(`what was held back is in (.*)`).FindStringSubmatch(result.Stderr)
	if folder == nil {
		w.t.Fatalf("nothing was held back:\n%s", result.Stderr)
	}
	return h.Read(w.t, folder[1], "files", name)
}

// take types the command that a run advised.
func (w *world) take(result h.Result) h.Result {
	w.t.Helper()
	advice := regexp.MustCompile("`regate (take .*?)`").FindStringSubmatch(result.Stderr)
	if advice == nil {
		w.t.Fatalf("there is nothing to take:\n%s", result.Stderr)
	}
	return h.Command{Args: strings.Fields(advice[1]), Dir: w.repo}.Run(w.t)
}

func (w *world) branches() []string {
	return strings.Fields(w.git("for-each-ref", "--format=%(refname:short)", "refs/heads/regate"))
}
