//go:build agents

package agents

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"

	h "github.com/regate/regate/test/harness"
)

// client is how to start one, and what its model calls its tools.
type client struct {
	name string
	// managed is its folder in /etc.
	managed string
	// program is its path in node_modules.
	program string
	// prepare writes its settings into a fresh home, and returns its variables.
	prepare func(w *world, model string) (env []string)
	// asking and resuming give its arguments for one prompt.
	asking, resuming func(prompt string) []string
	// switchedOff is what a user could write to be rid of hooks.
	switchedOff h.Files

	// read and grep are nil for a client that does both through its shell.
	read, grep func(path string) step
	edit       func(path, old, replacement string) step
	shell      func(command string) step
	regateTool string
	// delegate has a subagent do delegatedTask.
	delegate []step
}

func module(path string) string { return h.Root("test", "agents", "node_modules", path) }

var claude = client{
	name: "claude", managed: "claude-code", regateTool: "mcp__regate__codegraph_search",
	prepare: func(w *world, model string) []string {
		server := h.Object{"type": "http", "url": *w.URL + "/mcp", "headers": w.bearer()}
		settings := h.Encode(h.Object{"mcpServers": h.Object{"regate": server}})
		h.Write(w.t, w.home, h.Files{".claude.json": string(settings)})
		return []string{
			"ANTHROPIC_BASE_URL=" + model, "ANTHROPIC_API_KEY=scripted",
			"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1", "DISABLE_AUTOUPDATER=1", "DISABLE_TELEMETRY=1",
		}
	},
	program: "@anthropic-ai/claude-code-linux-" + strings.Replace(runtime.GOARCH, "amd", "x", 1) + "/claude",
	asking: func(prompt string) []string {
		const allowed = "Read,Grep,Edit,Bash,Agent,mcp__regate"
		return []string{"-p", prompt, "--permission-mode", "default", "--allowedTools", allowed}
	},
	resuming: func(prompt string) []string { return []string{"--continue", "-p", prompt} },
	delegate: []step{
		{"Agent", h.Object{"description": "Look", "prompt": delegatedTask, "run_in_background": false}},
	},
	switchedOff: h.Files{".claude/settings.json": `{"disableAllHooks": true}`},

	read: func(path string) step { return step{"Read", h.Object{"file_path": path}} },
	grep: func(path string) step {
		return step{"Grep", h.Object{"pattern": "text", "path": path, "output_mode": "content"}}
	},
	edit: func(path, old, replacement string) step {
		return step{"Edit", h.Object{"file_path": path, "old_string": old, "new_string": replacement}}
	},
	shell: func(command string) step { return step{"Bash", h.Object{"command": command}} },
}

const codexConfig = `model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
sandbox_mode = "danger-full-access"
%s

[analytics]
enabled = false

[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "MODEL_KEY"

[mcp_servers.regate]
url = "%s/mcp"
bearer_token_env_var = "REGATE_TOKEN"
default_tools_approval_mode = "approve"
required = true
`

var codex = client{
	name: "codex", managed: "codex", regateTool: "mcp__regate/codegraph_search",
	prepare: func(w *world, model string) []string {
		// The user has hooks off, which installing must undo, and a managed hook outlast.
		config := fmt.Sprintf(codexConfig, "[features]\nplugins = false\nhooks = false", model, *w.URL)
		h.Write(w.t, w.home, h.Files{".codex/config.toml": config})
		return []string{"MODEL_KEY=scripted"}
	},
	program:  ".bin/codex",
	asking:   func(prompt string) []string { return []string{"exec", prompt} },
	resuming: func(prompt string) []string { return []string{"exec", "resume", "--last", prompt} },
	delegate: []step{
		{"multi_agent_v1/spawn_agent", h.Object{"message": delegatedTask}},
		{"exec_command", h.Object{"cmd": "until test -e /tmp/done; do sleep 0.1; done", "yield_time_ms": 30000}},
	},

	edit: func(path, old, replacement string) step {
		const patch = "*** Begin Patch\n*** Update File: %s\n@@\n-%s\n+%s\n*** End Patch\n"
		return step{"apply_patch", fmt.Sprintf(patch, path, old, replacement)}
	},
	shell: func(command string) step { return step{"exec_command", h.Object{"cmd": command, "login": false}} },
}

var gemini = client{
	name: "gemini", managed: "gemini-cli", regateTool: "mcp_regate_codegraph_search",
	prepare: func(w *world, model string) []string {
		h.Write(w.t, w.home, h.Files{filepath.Join(".gemini", "settings.json"): string(h.Encode(h.Object{
			"security":   h.Object{"auth": h.Object{"selectedType": "gemini-api-key"}},
			"privacy":    h.Object{"usageStatisticsEnabled": false},
			"general":    h.Object{"enableAutoUpdate": false},
			"mcpServers": h.Object{"regate": h.Object{"httpUrl": *w.URL + "/mcp", "headers": w.bearer()}},
		}))})
		return []string{"GOOGLE_GEMINI_BASE_URL=" + model, "GEMINI_API_KEY=scripted", "GEMINI_CLI_TRUST_WORKSPACE=true"}
	},
	program: ".bin/gemini",
	asking: func(prompt string) []string {
		return []string{"-m", "gemini-2.5-pro", "--approval-mode", "yolo", "-p", prompt}
	},
	resuming: func(prompt string) []string {
		return []string{"-m", "gemini-2.5-pro", "--resume", "latest", "-p", prompt}
	},
	delegate: []step{{"invoke_agent", h.Object{"agent_name": "generalist", "prompt": delegatedTask}}},

	read: func(path string) step { return step{"read_file", h.Object{"file_path": path}} },
	grep: func(path string) step { return step{"grep_search", h.Object{"pattern": "text", "dir_path": path}} },
	edit: func(path, old, replacement string) step {
		return step{"replace", h.Object{
			"file_path": path, "old_string": old, "new_string": replacement, "instruction": "Change it.",
		}}
	},
	shell: func(command string) step { return step{"run_shell_command", h.Object{"command": command}} },
}
