package docs_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	h "github.com/regate/regate/test/harness"
)

// step is a block of commands, and the excerpt of their output that the page shows below it.
type step struct{ commands, excerpt string }

func stepsOf(page string) (steps []step) {
	blocks := regexp.MustCompile("(?s)```sh\n(.*?)```\n(?:\n```text\n(.*?)```)?")
	for _, match := range blocks.FindAllStringSubmatch(page, -1) {
		steps = append(steps, step{commands: match[1], excerpt: match[2]})
	}
	return steps
}

// check looks for each line of the excerpt in the output. An ellipsis stands for any text.
func (s step) check(t *testing.T, output string) {
	t.Helper()
	for line := range strings.Lines(s.excerpt) {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(line)), " … ", " .* ")
		if !regexp.MustCompile(pattern).MatchString(output) {
			t.Errorf("the page shows %q, but\n%sprinted:\n%s", line, s.commands, output)
		}
	}
}

// terminal is a shell that keeps its folder and its variables from one step to the next.
type terminal struct {
	t        *testing.T
	shell    *h.Process
	keyboard *os.File
	prompts  int
}

const failure = "[a command failed]"

func openTerminal(t *testing.T, dir string, env []string) *terminal {
	t.Helper()
	input, keyboard, err := os.Pipe()
	h.Check(t, err)
	t.Cleanup(func() { _ = keyboard.Close() })
	defer input.Close()
	shell := h.Command{Path: "bash", Dir: dir, Env: env, Stdin: input}.Start(t)
	opened := &terminal{t: t, shell: shell, keyboard: keyboard}
	opened.enter("exec 2>&1; set -o pipefail; trap 'echo \""+failure+"\"' ERR", "")
	return opened
}

// enter types commands, and returns what they have printed once the awaited text appears.
func (term *terminal) enter(commands, awaited string) string {
	term.t.Helper()
	before := len(term.shell.Output())
	_, err := fmt.Fprintln(term.keyboard, commands)
	h.Check(term.t, err)
	term.shell.Await(awaited)
	return term.shell.Output()[before:]
}

// run expects every command to succeed, except those that the page marks as refused.
func (term *terminal) run(s step) string {
	term.t.Helper()
	term.prompts++
	prompt := fmt.Sprintf("[prompt %d]", term.prompts)
	output := term.enter(s.commands+"echo '"+prompt+"'", prompt)
	term.t.Logf("%s%s", s.commands, output)
	if got, want := strings.Count(output, failure), strings.Count(s.commands, "# refused"); got != want {
		term.t.Fatalf("%d commands failed, and the page expects %d", got, want)
	}
	s.check(term.t, output)
	return output
}

func TestTheTutorialWorksAsWritten(t *testing.T) {
	home, bin := h.Dir(t), h.Dir(t)
	folder := filepath.Join(home, "regate-tutorial")
	h.Check(t, os.Symlink(h.Binary(t), filepath.Join(bin, "regate")))
	env := []string{
		"PATH=" + bin + ":" + os.Getenv("PATH"),
		"REGATE_LISTEN=127.0.0.1:0",
		"REGATE_CODEGRAPH_COMMAND=" + h.CodeGraph(t),
	}

	first := openTerminal(t, home, env)
	current := first
	var introduction, lastOutput string
	for _, s := range stepsOf(h.Read(t, h.Root("docs", "tutorial.md"))) {
		switch {
		case strings.HasPrefix(s.commands, "regate up"):
			introduction = first.enter("exec "+s.commands, "Press Ctrl-C")
			s.check(t, introduction)
			current = openTerminal(t, home, env)
		default:
			lastOutput = current.run(s)
		}
	}

	// The page ends with a token for ada's MCP client.
	address := regexp.MustCompile(`http://127\.0\.0\.1:\d+`).FindString(introduction)
	token := regexp.MustCompile(`[\w-]{40,}`).FindString(lastOutput)
	ada := h.Connect(t, address, token)
	notes := ada.CallMCP("notes__read_text_file", h.Object{"path": filepath.Join(folder, "notes", "plan.txt")})
	h.Contains(t, notes.Text(), "Ship on Monday.")
	code := ada.CallMCP("codegraph_search", h.Object{"query": "Total"}).Text()
	h.Contains(t, code, "CartTotal")
	h.Lacks(t, code, "InvoiceTotal")
	listing := ada.CallMCP("notes__list_directory", h.Object{"path": filepath.Join(folder, "notes")})
	h.Contains(t, listing.Text(), `the policy "no-listing" blocks this call`)
	checkPushRule(t, ada, folder)
	first.shell.Stop().OK()
}

func checkPushRule(t *testing.T, agent h.Client, folder string) {
	t.Helper()
	held := []string{
		"git push", "git push origin", "git\tpush\torigin\tmain", "git  push -f origin main", "git push origin +main",
		"git push origin HEAD", "git push origin HEAD:refs/heads/main", "git push origin fix/a:main", "git push --all",
		"git push origin fix/a main", "git push origin fix/a --mirror", "git -C . push origin main",
		"git push origin fix/a && git push", "git push origin fix/a\ngit push", "git \\\n  push origin main",
		"git push origin $BRANCH", `sh -c "git push"`, "/usr/bin/git 'push' origin ma\\in",
	}
	free := []string{"git push origin fix/main-menu", "git push -u origin feature/cart", "git pull origin main"}
	for i, command := range slices.Concat(held, free) {
		hook := agent.Command("hook", "claude")
		hook.Stdin = bytes.NewReader(h.Encode(h.Object{
			"hook_event_name": "PreToolUse", "session_id": "test", "tool_use_id": fmt.Sprint(i),
			"cwd": filepath.Join(folder, "shop"), "tool_name": "Bash", "tool_input": h.Object{"command": command},
		}))
		if result := hook.Run(t); i < len(held) {
			result.Fails("needs a person of on-call")
		} else {
			result.OK()
		}
	}
}

func TestTheTutorialWritesEachRuleInAtMostThreeCommands(t *testing.T) {
	sections := regexp.MustCompile(`(?m)^##+ (?:\d+\. )?`).Split(h.Read(t, h.Root("docs", "tutorial.md")), -1)
	trying := []string{"call", "hook", "approval"} // these only show the rule at work
	for _, title := range []string{
		"Let only on-call approve a push to main", "Remember what an agent has read",
		"Try a rule for a week first", "Give an agent only what it used",
	} {
		var writing []string
		for _, section := range sections {
			if !strings.HasPrefix(section, title+"\n") {
				continue
			}
			for _, s := range stepsOf(section) {
				for _, command := range regexp.MustCompile(`\bregate (\w+)`).FindAllStringSubmatch(s.commands, -1) {
					if !slices.Contains(trying, command[1]) {
						writing = append(writing, command[0])
					}
				}
			}
		}
		if len(writing) == 0 || len(writing) > 3 {
			t.Errorf("%q takes %d commands: %q", title, len(writing), writing)
		}
	}
}
