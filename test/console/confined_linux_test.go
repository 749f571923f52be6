package console_test

import (
	"path/filepath"
	"strings"
	"testing"

	h "github.com/regate/regate/test/harness"
)

func TestAConfinedRunShowsItsCommandItsWorkspaceAndWhatDidNotComeBack(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b, folder := s.browser, h.Write(t, h.Dir(t), h.Files{"docs/a.md": "a", "src/main.go": "", "billing/rates.go": ""})
	h.Git(t, folder, "init")
	h.Git(t, folder, "add", "--all")
	h.Git(t, folder, "commit", "--message", "Start")
	rules := h.Object{"deniedPaths": []string{"billing"}, "writablePaths": []string{"docs"}}
	s.Bind("acme", folder, h.Object{"policy": rules})
	const script = "echo b | tee docs/a.md src/main.go; exit 3"
	command := s.Agent("acme", "ada").Command("run", "--data", s.DataDir, "sh", "-c", script)
	command.Dir, command.Env = folder, append(command.Env, "HOME="+h.Dir(t), "PATH=/usr/bin:/bin")
	h.Contains(t, command.Run(t).Stderr, "held back")

	h.Contains(t, b.follow("Runs"), script, "Exit status 3", "held back: 1")
	b.inspect("runs-confined")
	h.Contains(t, b.follow("sh"), "Files in its workspace: 2.", "src/main.go did not come back")
	h.Contains(t, b.text("#reached"), "docs/a.md")
	h.Lacks(t, b.text("#reached"), "src/main.go")
	b.inspect("run-confined")
	b.open("/console/acme/files?path=docs")
	h.Contains(t, b.text("#has"), "ada write by run", "ada had a copy in a run")
	b.open("/console/acme/files?path=billing")
	h.Contains(t, b.text("#has"), "Nobody")
}

func TestOnlyTheOperatorAddsAServerFromItsCommandLine(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b, folder := s.browser, h.Write(t, h.Dir(t), h.Files{"my notes/a.md": "a"})
	server := h.NodeModule(t, "@modelcontextprotocol/server-filesystem/dist/index.js")
	granted := filepath.Join(folder, "my notes")
	review := func(line string) string {
		b.open("/console/acme/connections")
		b.follow("From a command line")
		b.fill("Command line", line, "Name", "notes")
		return b.follow("Review")
	}
	line := "API_TOKEN=" + password + " node " + server + " '" + granted + "'"
	h.Contains(t, review(line), "left out", "only the operator names a command")
	h.Lacks(t, b.text("main"), "Add these")

	b.follow("Sign out")
	b.signIn(s.Token)
	h.Contains(t, review(strings.TrimSuffix(line, "'")), "“Command line or mcp.json”: has a quote that is not closed")
	h.Contains(t, review(line), "in a sandbox", granted, "notes/API_TOKEN")
	b.inspect("import-command")
	b.fill("Hosts", "api.example")
	h.Contains(t, b.follow("Add these"), "Nothing is added yet", "It may reach api.example")
	h.Contains(t, b.follow("Add these"), "Added notes")
	b.follow("notes")
	h.Contains(t, b.follow("Enable"), "its server answers", "read_text_file")
	h.Lacks(t, s.Get(h.Company("acme", "/tools/document")).OK().String(), password)
}
