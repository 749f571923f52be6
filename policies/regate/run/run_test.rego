package regate.run_test

import data.regate.run

_connecting(client, host, port) := {
	"tool": {"name": "agent_connect"},
	"arguments": {"host": host, "port": port},
	"hosts": [host],
	"run": {"client": client, "remoteHosts": ["github.com"]},
}

_rules(denials) := {denial.rule | some denial in denials}

test_only_the_clients_own_model_is_a_model if {
	run.reaches_model with input as _connecting("claude", "api.anthropic.com", 443)
	not run.reaches_model with input as _connecting("claude", "api.anthropic.com", 22)
	not run.reaches_model with input as _connecting("codex", "api.anthropic.com", 443)
	not run.reaches_model with input as _connecting("", "api.anthropic.com", 443)
}

test_a_model_passes_all_but_a_denial_that_names_it if {
	call := _connecting("claude", "api.anthropic.com", 443)
	run.passes({"rule": "allowedHosts"}) with input as call
	run.passes({"pattern": "*"}) with input as call
	not run.passes({"pattern": "anthropic.com"}) with input as call
}

test_the_remote_is_denied_with_its_other_hosts[host] if {
	some host in ["github.com", "codeload.github.com", "raw.githubusercontent.com"]
	any_host := {"scope": "company", "rule": "allowedHosts", "patterns": ["*"]}
	denials := run.denials with input as _connecting("", host, 443)
		with data.regate.access.standing as {"hosts": {"allow": [any_host]}}
	_rules(denials) == {"remote"}
}

test_an_allow_list_that_names_the_remote_opens_it if {
	named := {"scope": "company", "rule": "allowedHosts", "patterns": ["github.com"]}
	denials := run.denials with input as _connecting("", "github.com", 443)
		with data.regate.access.standing as {"hosts": {"allow": [named]}}
	denials == set()
}

test_a_guarded_folder_cannot_be_read if {
	denials := run.denials with input as {"run": {"guarded": ["/srv"]}}
	_rules(denials) == {"read"}
}

test_what_the_host_obeys_is_held_back if {
	obeyed := {
		"a/.Claude/settings.json", ".github/hooks/a.json", "bare/HEAD", "HEAD", "tools/hooks/pre-commit",
		"shared/editor/tasks.json",
	}
	harmless := {"src/claude.go", ".github/workflows/ci.yaml", "docs/OVERHEAD", "tools/hooks.md", "docs/a.md"}
	denials := run.denials with input as {
		"tool": {"name": "agent_return"},
		"arguments": {"path": obeyed | harmless, "links": {".vscode": "shared/editor", "manual": "docs"}},
		"run": {"obeyedByGit": ["tools/hooks"]},
	}
	{denial.path | some denial in denials} == obeyed
}
