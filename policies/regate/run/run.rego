# METADATA
# title: Runs
# description: What holds for `regate run` alone, at its start, in its network and when its work comes back.
# schemas:
#   - input: schema.input
package regate.run

import data.regate.access
import data.regate.hostnames

# METADATA
# description: The hosts that each known client needs for its model and its login.
model_hosts := {
	"claude": {"api.anthropic.com", "platform.claude.com", "console.anthropic.com"},
	"codex": {"api.openai.com", "chatgpt.com", "auth.openai.com"},
	"gemini": {"generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"},
}

# METADATA
# description: The call is a connection to the client's own model, which no allow list and no policy stops.
reaches_model if {
	input.tool.name == "agent_connect"
	input.hosts[0] in model_hosts[input.run.client]
	input.arguments.port == 443
}

# METADATA
# description: Whether the call gets past one of a host's obstacles. Only a denial that names the model's host holds.
passes(obstacle) if {
	reaches_model
	trim_space(object.get(obstacle, "pattern", "*")) == "*"
}

# METADATA
# description: Names under which a file is a program or a setting that something on the host obeys unasked.
obeyed_on_the_host := {
	".git", ".gitmodules", ".githooks", ".husky", ".lefthook", "lefthook.yml", "lefthook.yaml", "lefthook-local.yml",
	".lefthook.yml", ".pre-commit-config.yaml",
	".claude", ".codex", ".gemini", ".cursor", ".opencode", "opencode.json", "opencode.jsonc", ".mcp.json",
	".vscode", ".idea", ".zed", ".devcontainer", ".devcontainer.json", ".envrc", "mise.toml", ".mise.toml",
}

# METADATA
# description: Why the call is refused.
# scope: document
denials contains _refusal("path_denied", "read", message) if {
	some folder in input.run.guarded
	message := sprintf(
		"%q is or holds a bound folder or regate's data folder, or lies in one, so a run cannot read it",
		[folder],
	)
}

denials contains _refusal("host_denied", "remote", message) if {
	some host in input.hosts
	hostnames.obstacles({"allow": [], "deny": [_remotes]}, host) != []
	not _is_named(host)
	message := sprintf(
		"the checkout, with its hidden files, could be cloned from %s; an admin can name that host in allowedHosts",
		[host],
	)
}

denials contains object.union(_refusal("path_denied", "obeyed", message), {"path": path}) if {
	input.tool.name == "agent_return"
	some path in input.arguments.path
	_is_obeyed(path)
	message := sprintf("%q could make git, a client or an editor run a program on the host; review it first", [path])
}

_remotes := {"scope": "call", "rule": "remote", "patterns": array.concat(input.run.remoteHosts, _github_files)}

_github_files := ["githubusercontent.com" | "github.com" in input.run.remoteHosts]

_is_named(host) if {
	some list in access.standing.hosts.allow
	named := object.union(list, {"patterns": [pattern | some pattern in list.patterns; trim_space(pattern) != "*"]})
	hostnames.obstacles({"allow": [named], "deny": []}, host) == []
}

_is_obeyed(path) if _has_obeyed_name(path)

_is_obeyed(path) if {
	some obeyed in input.run.obeyedByGit
	_lies_in(path, obeyed)
}

_is_obeyed(path) if {
	some link, target in input.arguments.links
	_lies_in(path, target)
	_has_obeyed_name(concat("", [link, trim_prefix(path, target)]))
}

_has_obeyed_name(path) if {
	some name in split(lower(path), "/")
	name in obeyed_on_the_host
}

_has_obeyed_name(path) if _lies_in(lower(path), ".github/hooks")

# Git takes a folder that has this file for a repository, and obeys the configuration in it.
_has_obeyed_name(path) if endswith(concat("", ["/", path]), "/HEAD")

_lies_in(path, folder) if startswith(concat("", [path, "/"]), concat("", [folder, "/"]))

_refusal(reason, rule, message) := {"reasonCode": reason, "scope": "call", "rule": rule, "message": message}
