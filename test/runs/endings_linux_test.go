package runs

import (
	"io"
	"os"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/creack/pty"

	h "github.com/regate/regate/test/harness"
)

func TestSuspendingTheAgentOrNarrowingItsFilesEndsTheRun(t *testing.T) {
	w := newWorld(t)
	w.govern(h.Object{"deniedPaths": []string{"billing/", "*.sql"}})
	running := w.pause("echo run >src/notes.txt; echo run >docs/guide.md", "")
	w.govern(h.Object{"deniedPaths": []string{"billing/", "docs/"}})
	ended := running.Wait().Fails("the run was ended: the agent's file rules now hide more", "held back docs/guide.md")
	h.Equal(t, "the files", w.read("src/notes.txt")+w.read("docs/guide.md"), "run\nguide\n")
	h.Equal(t, "the held file", w.held(ended, "docs/guide.md"), "run\n")

	running = w.pause("echo suspended >src/notes.txt", "")
	w.CLI("agent", "suspend", "ada").OK()
	ended = running.Wait().Fails("the run was ended", "suspended")
	h.Equal(t, "the notes", w.read("src/notes.txt")+w.held(ended, "src/notes.txt"), "run\nsuspended\n")
	w.run("true").Fails("agent_disabled")
}

func TestARunOutlastsWiderRulesAndARestart(t *testing.T) {
	w := newWorld(t, h.Config{"listen": h.FreeAddress(t)})
	running := w.pause("echo run >src/notes.txt", "curl -sf $REGATE_URL/api/identity")
	w.govern(h.Object{"deniedPaths": []string{"billing/rates.go"}})
	w.Restart()
	h.Contains(t, running.resume().OK().Stdout, `"agentId":"ada"`)
	h.Equal(t, "the notes", w.read("src/notes.txt"), "run\n")
}

func TestNoWorkIsLostWhenTheLauncherOrTheServiceDies(t *testing.T) {
	w := newWorld(t)
	running := w.pause("echo first >first.txt; git add -A; git commit -qm First; sleep 987654 &", "")
	running.Kill()
	h.Eventually(t, "the run's processes and its session end", func() bool {
		left := h.Processes(t, func(p h.Running) bool { return p.Command == "sleep 987654" })
		return len(left)+len(w.Get("/api/tool-gateway/sessions?companyId=acme").OK().List("")) == 0
	})

	running = w.pause("cat first.txt; echo second >second.txt", "")
	h.Contains(t, running.Log(), "has not come back yet")
	h.Equal(t, "the commit", w.git("show", w.branches()[0]+":first.txt"), "first")
	w.Kill()
	running.resume().Fails("first", "regate does not answer", "It is safe in")
	w.run("true").Fails("regate does not answer")
	w.Restart()
	w.run("true").OK()
	h.Equal(t, "the files", w.read("first.txt")+w.read("second.txt"), "first\nsecond\n")
}

func TestTwoRunsInOneCheckout(t *testing.T) {
	w := newWorld(t)
	running := w.pause("echo ada >src/notes.txt; echo ada >ada.txt", "")
	w.run("echo lost >lost.txt").Fails("the agent ada has a run in "+w.repo, "git worktree add .worktrees/NAME")
	w.command(w.Agent("acme", "bob"), "test ! -e ada.txt && echo bob >src/notes.txt").Run(t).OK()
	ran := running.resume().OK()
	h.Equal(t, "the files", w.read("src/notes.txt")+w.read("ada.txt"), "bob\nada\n")
	h.Equal(t, "the held file", w.held(ran, "src/notes.txt"), "ada\n")
}

func TestARunThatCannotStartSaysWhy(t *testing.T) {
	w := newWorld(t)
	elsewhere := w.command(w.ada, "true")
	elsewhere.Dir = h.Dir(t)
	elsewhere.Run(t).Fails("no_project_bound", "regate up")
	w.run("true", "--agent", "bob").Fails(`that of the agent "ada"`)
	w.command(w.Client, "true").Run(t).Fails("--agent")
	session, _ := w.ada.Session(h.Object{})
	w.command(session, "true").Run(t).Fails("a session cannot start")
	w.ada.CLI("run", "no-such-program").Fails("no-such-program", "not found")
	w.ada.Post("/api/runs", h.Object{"workdir": w.repo, "fingerprint": "elsewhere", "command": []string{"true"}}).
		Refused(400, "invalid_request", "on the same host")
	for folder, output := range map[string]string{"billing": "", "empty/inner": "ran\n", "dist": "ran\n"} {
		inFolder := w.command(w.ada, "echo ran")
		inFolder.Dir = w.path(folder)
		h.Check(t, os.MkdirAll(inFolder.Dir, 0o755))
		ran := inFolder.Run(t)
		h.Equal(t, "a run in "+folder, ran.Stdout, output)
		if output == "" {
			ran.Fails("billing, is hidden from the agent ada by policy.deniedPaths")
		}
	}
	w.Policy("acme", "no-shells", "block", h.Object{"selectors": h.Object{"toolName": "agent_run"}})
	w.run("true").Fails("no-shells")

	without := w.command(w.ada, "true")
	without.Env = append(without.Env, "PATH="+h.Dir(t))
	without.Run(t).Fails("install the package bubblewrap", "hook install")
	inNamespace(t, w.command(w.ada, "true"), "echo 0 >/proc/sys/user/max_user_namespaces; exec $0 \"$@\"").
		Fails("cannot confine a run", "allow user namespaces")
}

func TestAMistypedAgentGetsNoRun(t *testing.T) {
	w := newWorld(t)
	intern := h.Object{"intern": h.Object{"policy": h.Object{"deniedPaths": []string{"docs/"}}}}
	w.Bind("acme", w.repo, h.Object{"agents": intern})
	as := func(agent string) h.Result { return w.command(w.Client, "ls", "--agent", agent).Run(t) }
	const unknown = `no agent "intren" (did you mean "intern"?); ` + "`regate agent add NAME`"
	h.Equal(t, "the intern's files", as("intern").OK().Stdout, "billing\nsrc\n")
	h.Equal(t, "the typo's files", as("intren").Fails(unknown).Stdout, "")
	for _, command := range []string{"call", "explain"} {
		h.Contains(t, w.CLI(command, "--agent", "intren", "codegraph_status").OK().Stderr, unknown)
		h.Equal(t, "the notes", w.CLI(command, "--agent", "intern", "codegraph_status").OK().Stderr, "")
	}
	as("intren").Fails(unknown) // a person's call has not made an agent of it

	bridged := h.Object{"agentId": "bridged", "tool": "codegraph_status"}
	w.Issue("acme", "bridge").Post("/api/tool-gateway/tools/call", bridged).OK()
	as("bridged").OK()
}

// inNamespace runs a script as root of a namespace, where $0 and $@ are the command.
func inNamespace(t *testing.T, command h.Command, script string) h.Result {
	wrapper := []string{"--map-root-user", "--mount", "sh", "-c", script, h.Binary(t)}
	command.Path, command.Args = "unshare", append(wrapper, command.Args...)
	return command.Run(t)
}

func TestAFullDiskLosesNothing(t *testing.T) {
	w := newWorld(t)
	command := w.command(w.ada, "test -e docs/large || head -c 2000000 /dev/zero >docs/large; echo run >src/notes.txt")
	command.Args[2] = h.Dir(t)
	ran := inNamespace(t, command, `data=$3
		mount -t tmpfs -o size=16k data $data; $0 "$@"; mount -o remount,size=64m $data
		mount -t tmpfs -o size=1m checkout docs; git checkout -q docs
		$0 "$@"; git status --short; echo room; mount -o remount,size=64m docs
		$0 "$@"; wc -c <docs/large; git status --short`).OK()
	h.Contains(t, ran.Stderr, "the workspace cannot be filled", "write docs/large", "no space left", "It is safe in")
	h.Equal(t, "the output", ran.Stdout, "room\n2000000\n M src/notes.txt\n?? docs/large\n")
}

func TestASignalGoesToTheCommandAndItsWorkComesBack(t *testing.T) {
	w := newWorld(t)
	h.Equal(t, "the status", w.pause("echo run >new.txt", "").Stop().Code, 128+int(syscall.SIGTERM))
	h.Equal(t, "the file", w.read("new.txt"), "run\n")
}

func TestARunIsInteractiveOnATerminalOfItsOwn(t *testing.T) {
	w := newWorld(t)
	cmd := w.command(w.ada, `trap 'stty size' WINCH; trap 'echo run >new.txt; exit 3' INT
		stty size </dev/tty; stat -Lc 'device %t:%T.' /dev/stdin; read line; kill -STOP $$; echo "got $line"
		while :; do sleep 0.05; done`).Cmd(t)
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 31, Cols: 97})
	h.Check(t, err)
	t.Cleanup(func() { _, _ = cmd.Process.Kill(), terminal.Close() })
	screen := new(screen)
	go func() { _, _ = io.Copy(screen, terminal) }()
	await := func(text string) { h.Eventually(t, "it shows "+text, func() bool { return screen.shows(text) }) }

	await("31 97")
	await("device ")
	users, err := os.Readlink("/proc/" + strconv.Itoa(cmd.Process.Pid) + "/fd/0")
	h.Check(t, err)
	device := h.Command{Path: "stat", Args: []string{"-c", "device %t:%T.", users}}.Run(t).OK().Stdout
	_, _ = terminal.WriteString("hello\r")
	await("got hello")
	h.Equal(t, "it has the user's terminal", screen.shows(strings.TrimSpace(device)), false)
	h.Check(t, pty.Setsize(terminal, &pty.Winsize{Rows: 40, Cols: 120}))
	await("40 120")
	_, _ = terminal.WriteString("\x03")
	await("changed in the checkout: new.txt\r\n")
	_ = cmd.Wait() // the status says it
	h.Equal(t, "the status", cmd.ProcessState.ExitCode(), 3)
}

type screen struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *screen) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *screen) shows(text string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Contains(s.text.String(), text)
}

func TestNoOtherAgentOrCompanyReachesARun(t *testing.T) {
	w := newWorld(t)
	running := w.pause("echo run >src/notes.txt", "")
	run := "/api/runs/" + w.Audit("acme", "tool", "agent_run")[0].Str("runId")
	for action, body := range map[string]h.Object{
		"/files": {"files": []string{"a.go"}}, "/return": {"path": []string{"a.go"}}, "/watch": {}, "/end": {},
	} {
		w.Agent("acme", "bob").Post(run+action, body).Refused(403, "forbidden")
		w.Agent("globex", "ada").Post(run+action, body).Refused(404, "not_found")
		w.Issue("globex", "admin").Post(run+action, body).Refused(404, "not_found")
	}
	running.resume().OK()
	h.Equal(t, "its work", w.read("src/notes.txt"), "run\n")
}
