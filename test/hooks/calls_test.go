package hooks

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

func TestPoliciesAndTheOffSwitchHoldAndToolListsDoNot(t *testing.T) {
	w := newWorld(t)
	w.Govern("acme", w.document(h.Object{"allowedTools": []string{}})).OK()
	w.Profile("acme", "none", "company", "", h.Object{
		"selectorType": "tool_name", "selectorValue": "*", "effect": "exclude",
	})
	w.onShell("no-pushing", "block", `git\s+push`, h.Object{})
	w.onShell("few-builds", "rate_limit", "^make", h.Object{"limit": 1, "windowSeconds": 3600})

	w.passes(w.shell("make"))
	w.denies(w.shell("make test"), "rate_limited", "few-builds")
	push := h.Object{"command": "cd src && git  push"}
	for client, tool := range map[string]string{"claude": "Monitor", "codex": "Bash", "gemini": "run_shell_command"} {
		w.denies(w.before(client, tool, push), "deny_policy_block", "no-pushing")
	}
	w.CLI("rule", "add", "--company", "acme", "block", "freeze", "--connection", "agent").OK()
	w.denies(w.before("codex", "a_tool_of_tomorrow", "free text"), "freeze")
	w.CLI("agent", "suspend", "--company", "acme", "ada").OK()
	w.denies(w.shell("ls"), "agent_disabled")
	w.replaysUnchanged()
	w.Govern("acme", w.document(h.Object{"deniedTools": []string{"agent_shell"}})).
		Refused(400, "invalid_document", "use a block policy")
}

func TestAHeldCallWaitsForItsApprovalAndRunsOnce(t *testing.T) {
	w := newWorld(t)
	w.onShell("releases", "require_approval", "^release", h.Object{})
	for verb, wantCode := range map[string]int{"approve": 0, "reject": 2} {
		earlier := len(w.Audit("acme", "action", "tool_gateway.approval_requested"))
		waiting := w.hook(w.shell("release")).Start(t)
		h.Eventually(t, "the call is held", func() bool {
			return len(w.Audit("acme", "action", "tool_gateway.approval_requested")) > earlier
		})
		w.CLI("approval", verb, w.last().Str("details.actionRequestId")).OK()
		h.Equal(t, "the exit status after "+verb, waiting.Wait().Code, wantCode)
	}
	w.replaysUnchanged()
}

func TestACallThatIsNotApprovedInTimeIsDeniedWithItsLink(t *testing.T) {
	w := newWorld(t)
	w.onShell("releases", "require_approval", "^release", h.Object{})
	result := w.hook(w.shell("release"), "--time-limit", "20s").Run(t)
	request := w.last().Str("details.actionRequestId")
	denied(t, result, "approval_required", *w.URL+"/console/acme/approvals?id="+request)
	queue := stage.SignIn(t, w.Issue("acme", "admin")).Open("/console/acme/approvals")
	h.Contains(t, queue.Body, `id="request-`+request)

	w.CLI("approval", "approve", request).OK()
	w.onShell("at-once", "require_approval", "^release", h.Object{"approvalWaitSeconds": 0})
	w.denies(w.shell("release").with(h.Object{"cwd": w.path("src")}), "approval_required")
	w.passes(w.shell("release"))
	w.denies(w.shell("release"), "approval_required")
}

func TestAnOutcomeIsRecordedOnceAlsoByAnotherProcess(t *testing.T) {
	w := newWorld(t)
	read := w.before("gemini", "read_file", h.Object{"file_path": "src/none.go"})
	first, second, unreported := w.shell("true"), w.shell("false"), w.shell("sleep 1")
	var ids []string
	for _, e := range []event{first, second, read, unreported, w.shell("a"), w.shell("b")} {
		w.passes(e)
		ids = append(ids, w.last().Str("id"))
	}
	w.Restart()
	succeeded := first.with(h.Object{"hook_event_name": "PostToolUse", "tool_response": h.Object{"stdout": ""}})
	recorded := func(id string) h.JSON { return w.Get("/api/tool-gateway/audit/" + id + "/why").At("event.details") }
	report := h.Object{"clientCallId": recorded(ids[0]).Str("clientCallId")}
	h.Equal(t, "what another agent finishes", w.Agent("acme", "bob").Post("/api/hook/finish", report).OK().Body, "{}\n")
	h.Together(8, func(int) error {
		_, err := w.agent.Try(t.Context(), http.MethodPost, "/api/hook/finish", report)
		return err
	})
	w.passes(succeeded)
	w.passes(second.with(h.Object{"hook_event_name": "PostToolUseFailure", "error": "Exit code 1"}))
	w.passes(second.with(h.Object{"hook_event_name": "PostToolUse", "tool_response": "Error: Exit code 1"}))
	w.passes(read.with(h.Object{"hook_event_name": "AfterTool", "tool_response": h.Object{
		"llmContent": "Could not read file", "error": h.Object{"message": "File not found", "type": "file_not_found"},
	}}))
	for i, want := range []string{"success", "failure", "failure", "pending"} {
		h.Equal(t, "the outcome", recorded(ids[i]).Str("outcome"), want)
	}
	exported := w.CLI("audit", "export", "--company", "acme").OK().Stdout
	h.Equal(t, "the outcomes in the log", strings.Count(exported, "call_finished"), 3)
}

func TestRegatesOwnToolsAreLeftToItsMCPDoor(t *testing.T) {
	w := newWorld(t)
	query := h.Object{"query": "Parse"}
	w.passes(w.before("claude", "mcp__regate-web__codegraph_search", query))
	w.passes(w.before("codex", "mcp__regate__codegraph_search", query))
	inGemini := w.before("gemini", "mcp_regate_codegraph_search", query)
	w.passes(inGemini.with(h.Object{"mcp_context": h.Object{"server_name": "regate", "tool_name": "codegraph_search"}}))
	h.Equal(t, "the calls in the log", len(w.Audit("acme", "action", "tool_gateway.call_allowed")), 0)

	w.passes(w.before("claude", "mcp__regatta__search", query))
	h.Equal(t, "another server's tool", w.last().Str("tool"), "agent_other")
}

func TestNoOtherDoorListsOrRunsAClientsTools(t *testing.T) {
	w := newWorld(t)
	w.Profile("acme", "all", "company", "")
	command := h.Object{"command": "ls"}
	h.Lacks(t, strings.Join(w.agent.Tools(), " "), "agent_")
	w.agent.Call("agent_shell", command).Refused(403, "tool_not_allowed")
	h.Contains(t, w.agent.CallMCP("agent_shell", command).Text(), "tool_not_allowed")
	w.agent.Post("/api/hook/admit", h.Object{"tool": "codegraph_files"}).Refused(400, "invalid_request", "agent_shell")
	w.replaysUnchanged()
}

func TestTheHookNeverPassesForLackOfABinding(t *testing.T) {
	w := newWorld(t)
	w.denies(w.shell("ls").with(h.Object{"cwd": h.Dir(t)}), "no_project_bound", "not bound")
	link := h.Dir(t) + "/link"
	h.Check(t, os.Symlink(w.path("src"), link))
	w.passes(w.shell("ls").with(h.Object{"cwd": link}))

	w.agent.Post("/api/hook/admit", h.Object{
		"tool": "agent_shell", "arguments": h.Object{"command": "ls"}, "clientCallId": "1",
		"workdir": w.repo, "fingerprint": "of-another-host",
	}).Refused(400, "invalid_request", "same host")
	w.agent = w.Agent("globex", "ada")
	w.denies(w.shell("ls"), "no_project_bound")
}

func TestEveryFailureOfTheHookDenies(t *testing.T) {
	w := newWorld(t)
	ls := w.shell("ls")
	with := func(variable string, flags ...string) h.Result {
		command := w.hook(ls, flags...)
		command.Env = append(command.Env, variable)
		return command.Run(t)
	}
	denied(t, with("REGATE_TOKEN="), "an agent's token")
	denied(t, with("REGATE_TOKEN=regate_wrong"), "unauthenticated")
	denied(t, with("REGATE_TOKEN="+w.Token), "forbidden")
	denied(t, with("REGATE_TOKN=a"), "REGATE_TOKN")
	denied(t, with("A=a", "--no-such-flag"), "--no-such-flag")
	denied(t, w.agent.CLI("hook"), "CLIENT is missing")
	denied(t, w.agent.CLI("hook", "cursor"), "claude, codex, gemini")
	denied(t, w.agent.CLI("hook", "claude"), "not the JSON")
	w.denies(event{"gemini", ls.fields}, "BeforeTool")
	w.denies(ls.with(h.Object{"tool_input": h.Object{"command": []string{"ls"}}}), "no text in command")
	w.denies(ls.with(h.Object{"cwd": ""}), "working folder")

	for mention, answer := range map[string]http.HandlerFunc{
		"without a decision": func(out http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(out, "{}") },
		"502":                func(out http.ResponseWriter, _ *http.Request) { out.WriteHeader(http.StatusBadGateway) },
	} {
		faulty := httptest.NewServer(answer)
		denied(t, with("REGATE_URL="+faulty.URL), mention)
		faulty.Close()
	}

	silent, unclosed, err := os.Pipe()
	h.Check(t, err)
	defer silent.Close()
	defer unclosed.Close()
	stalled := w.hook(ls, "--time-limit", "1s")
	stalled.Stdin = silent
	denied(t, stalled.Run(t), "no decision in time")

	w.Stop().OK()
	w.denies(ls, "does not answer")
}

func TestAServerWhoseKeyIsAgentStaysAServer(t *testing.T) {
	w := newWorld(t)
	w.Config["allowedUpstreamNetworks"] = h.Loopback
	w.Restart()
	server := h.NewUpstream(t, h.ToolOf("agent_shell", "read"))
	w.Connection("acme", "agent", server.URL)
	w.Restart()
	w.agent.Call("agent__agent_shell", nil).Refused(403, "deny_default")
	w.Profile("acme", "all", "company", "")
	w.agent.Call("agent__agent_shell", nil).OK()
	w.agent.Call("agent_shell", nil).OK()
	h.Equal(t, "the calls that the server got", len(server.Got("tools/call")), 2)

	w.CLI("rule", "add", "--company", "acme", "block", "freeze", "--connection", "agent").OK()
	w.agent.Call("agent_shell", nil).Refused(403, "deny_policy_block")
	w.passes(w.shell("ls"))
	w.replaysUnchanged()
}
