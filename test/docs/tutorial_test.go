package docs_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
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
	first.shell.Stop().OK()
}
