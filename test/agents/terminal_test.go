//go:build agents

package agents

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	h "github.com/regate/regate/test/harness"
)

// terminal keeps all that a program has drawn.
type terminal struct {
	*os.File
	t      *testing.T
	exited chan error

	mu    sync.Mutex
	drawn []byte
}

func openTerminal(t *testing.T, command h.Command) *terminal {
	cmd := command.Cmd(t)
	file, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 80})
	h.Check(t, err)
	term := &terminal{File: file, t: t, exited: make(chan error, 1)}
	go func() { term.exited <- cmd.Wait() }()
	go term.watch()
	t.Cleanup(func() {
		if _, _ = cmd.Process.Kill(), file.Close(); t.Failed() {
			t.Logf("the terminal showed:\n%s", term.text())
		}
	})
	return term
}

// watch also answers the questions about the cursor and the terminal's kind, which a client waits for.
func (term *terminal) watch() {
	chunk := make([]byte, 64<<10)
	for count, err := term.Read(chunk); err == nil; count, err = term.Read(chunk) {
		term.mu.Lock()
		term.drawn = append(term.drawn, chunk[:count]...)
		term.mu.Unlock()
		for question, answer := range map[string]string{"\x1b[6n": "\x1b[1;1R", "\x1b[c": "\x1b[?62c"} {
			if bytes.Contains(chunk[:count], []byte(question)) {
				_, _ = term.WriteString(answer)
			}
		}
	}
}

// A client may move the cursor instead of drawing a space, so spaces do not count.
var undrawn = regexp.MustCompile(`\x1b\[[0-?]*[ -/]*[@-~]| `)

func (term *terminal) text() string {
	term.mu.Lock()
	defer term.mu.Unlock()
	return string(undrawn.ReplaceAll(term.drawn, nil))
}

func (term *terminal) await(text string) {
	term.t.Helper()
	wanted := strings.ReplaceAll(text, " ", "")
	h.Eventually(term.t, "it shows "+text, func() bool { return strings.Contains(term.text(), wanted) })
}

// press is as slow as a person, or a client would take the keys for a paste.
func (term *terminal) press(keys ...string) {
	for _, key := range keys {
		time.Sleep(500 * time.Millisecond)
		_, _ = term.WriteString(key) // the client may have ended
	}
}

func (term *terminal) say(m *model, text string) {
	term.t.Helper()
	term.press(text)
	h.Eventually(term.t, "the model is sent "+text, func() bool {
		term.press(enter) // a client that is still starting ignores it
		return strings.Contains(m.received(), text)
	})
	term.await("done")
}

func (term *terminal) interrupt() {
	term.t.Helper()
	h.Eventually(term.t, "Ctrl-C ends it", func() bool {
		term.press("\x03")
		return len(term.exited) > 0
	})
}

const enter, up, down = "\r", "\x1b[A", "\x1b[B"

// Each user here has an exported key, and has never chosen a login.
var interactive = map[string]struct {
	settings func(model string) h.Files
	// dialogs are what it asks at its first start, each with the keys that answer it.
	dialogs            [][]string
	prompt             string
	starting, resuming []string
}{
	"claude": {
		settings: func(string) h.Files { return h.Files{".claude.json": `{"hasCompletedOnboarding": true}`} },
		dialogs:  [][]string{{"I trust this folder", down, enter}, {"use this API key", up, enter}},
		prompt:   "shift+tab to cycle", resuming: []string{"--continue"},
	},
	"codex": {
		settings: func(model string) h.Files {
			return h.Files{".codex/config.toml": "openai_base_url = '" + model + "/v1'"}
		},
		dialogs: [][]string{{"Trust and continue", enter}},
		prompt:  "state=idle", resuming: []string{"resume", "--last"},
	},
	"gemini": {
		settings: func(string) h.Files { return h.Files{".gemini/settings.json": "{}"} },
		prompt:   "Type your message", starting: []string{"-m", "gemini-2.5-pro"},
		resuming: []string{"--resume", "latest"},
	},
}

func TestAClientInARunIsInteractive(t *testing.T) {
	eachClient(t, func(t *testing.T, c client, w *world) {
		w.prepareRun()
		w.script(c)
		usual := interactive[c.name]
		h.Write(t, w.home, usual.settings(w.model.URL))
		w.env = append(w.env, "TERM=xterm-256color", "LANG=C.UTF-8", "OPENAI_API_KEY=scripted")

		first := openTerminal(t, w.confined(c, usual.starting...))
		for _, dialog := range usual.dialogs {
			first.await(dialog[0])
			first.press(dialog[1:]...)
		}
		first.await(usual.prompt)
		first.say(w.model, "said-at-first")
		h.Check(t, pty.Setsize(first.File, &pty.Winsize{Rows: 40, Cols: 250}))
		first.await(strings.Repeat("─", 240))
		first.interrupt()

		second := openTerminal(t, w.confined(c, slices.Concat(usual.starting, usual.resuming)...))
		second.await("said-at-first")
		second.await(usual.prompt)
		before := len(w.model.received())
		second.say(w.model, "said-later")
		h.Equal(t, "it recalls the first run", strings.Contains(w.model.received()[before:], "said-at-first"), true)
		second.interrupt()
		h.Equal(t, "runs that ended", len(w.Audit("acme", "action", "run.ended")), 2)
		h.Lacks(t, first.text(), "registry.npmjs.org")
		copies, err := filepath.Glob(w.DataDir + "/workspaces/*/*/*/home/.codex/packages")
		h.Check(t, err)
		h.Equal(t, "copies of Codex in its home", copies, nil)
	})
}
