package commands_test

import (
	"os"
	"path/filepath"
	"testing"

	h "github.com/regate/regate/test/harness"
)

func TestAMistypedCompanyPassesForNoSuspensionLogOrCleanReplay(t *testing.T) {
	t.Parallel()
	s := h.Start(t, nil)
	s.Bind("acme", h.Project(t, "acme"))
	s.CLI("call", "--company", "acmee", "--agent", "ada", "codegraph_status").Fails("company_not_configured")
	for _, command := range [][]string{{"agent", "suspend", "ada"}, {"audit", "tail"}, {"repo", "list"}, {"policy", "replay", "--fail-on-change"}} {
		s.CLI(append(command, "--company", "acm")...).Fails(`there is no company "acm" (did you mean "acme"?)`)
	}
	s.CLI("agent", "suspend", "--company", "acmee", "ada").Fails("there is no company")
	s.CLI("policy", "replay", "--agent", "adda", "--fail-on-change").Fails("nothing was checked")
	h.Contains(t, s.CLI("repo", "list").OK().Stdout, "main")
	h.Contains(t, s.CLI("agent", "add", "--company", "acmr", "bob").OK().Stderr, `"acmr" is new`)
}

func TestARuleThatCouldMatchNothingIsRefusedOrWarnedOf(t *testing.T) {
	t.Parallel()
	s := h.Start(t, nil)
	s.CLI("connection", "add", "--company", "acme", "calc", "paperclip.echo-calculator-time", "--enable").OK()
	h.Contains(t, s.CLI("rule", "add", "block", "a", "--tool", "ecko").OK().Stdout, `"ecko" matches no tool (did you mean "echo"?)`)
	h.Contains(t, s.CLI("rule", "add", "block", "b", "--tool", "add", "--equals", "a=5", "--matches", "c=x").OK().Stdout, "never equals the string", `no argument "c"`)
	h.Lacks(t, s.CLI("rule", "add", "block", "c", "--tool", "a*", "--connection", "calc", "--equals", "a:=5").OK().Stdout, "warning")
	s.CLI("connection", "add", "calc", "paperclip.echo-calculator-time").Fails("exists")
	h.Lacks(t, s.CLI("connection", "add", "crm", "https://crm.invalid", "--bearer", "the-token-itself").Fails("stored secret").Stderr, "the-token-itself")

	rules := h.Write(t, h.Dir(t), h.Files{"typo.rego": "package regate.custom\n\ndenny contains \"no\" if input.tool.name == \"codegraph_search\"\n"})
	h.CLI(t, "policy", "test", rules).Fails("nothing asks denny", `"deny"`)
}

func TestADocumentReadsTheSameInFlowStyleAndInABundlesFile(t *testing.T) {
	t.Parallel()
	flow := h.File(t, "flow.yaml", "{enabled: true, policy: {deniedTools: [codegraph_impact]}}")
	bundled := h.File(t, "data.yaml", "governance:\n  enabled: true\n  policy:\n    deniedTools: [codegraph_impact]\n")
	h.Contains(t, h.CLI(t, "governance", "diff", flow, bundled).OK().Stdout, "Nobody gains")
	h.CLI(t, "governance", "lint", h.File(t, "commented.json", "{ // note\n\"enabled\": true}")).Fails("not valid JSON")
	h.CLI(t, "policy", "test", h.Write(t, h.Dir(t), h.Files{"companies/acme/data.yaml": "enabled: true"})).Fails("under the key governance")
}

func TestAnAnswerSaysWhenItIsNotFromTheAgentsWorktree(t *testing.T) {
	t.Parallel()
	s, folder, outside := h.Start(t, h.Config{"autoIndex": true}), h.Project(t, "acme"), filepath.Join(h.Dir(t), "feature")
	h.Check(t, os.RemoveAll(filepath.Join(folder, ".git")))
	h.Git(t, folder, "init")
	h.Git(t, folder, "commit", "--allow-empty", "--message", "start")
	h.Git(t, folder, "worktree", "add", outside)
	s.Bind("acme", folder)
	asked := func(dir string) string {
		relay := s.Agent("acme", "ada").Command("mcp")
		relay.Dir = dir
		return relay.Speak(t).Request("tools/call", h.Object{"name": "codegraph_search", "arguments": h.Object{"query": "Parse"}}).String()
	}
	h.Contains(t, asked(outside), "acme.go", "main checkout")
	h.Lacks(t, asked(folder), "main checkout")
}

func TestAMistypedVariableStartsNothingOnTheWrongDatabase(t *testing.T) {
	t.Parallel()
	dataDir, folder := filepath.Join(h.Dir(t), "data"), h.Project(t, "acme")
	for _, args := range [][]string{{"serve", "--listen", "127.0.0.1:0"}, {"up", folder, "--listen", "127.0.0.1:0"}, {"audit", "verify"}, {"doctor"}} {
		mistyped := h.Command{Args: append(args, "--data", dataDir), Env: []string{"REGATE_DATABSE=sqlite", "REGATE_SECRETKEY=key"}}
		mistyped.Run(t).Fails("REGATE_DATABSE (did you mean REGATE_DATABASE?)", "REGATE_SECRET_KEY?")
	}
	_, err := os.Stat(dataDir)
	h.Equal(t, "no data folder was made", os.IsNotExist(err), true)
	h.Start(t, nil, "REGATE_PORT=tcp://127.0.0.1:7465", "REGATE_SERVICE_HOST=127.0.0.1").Get("/readyz").OK()
}
