# METADATA
# title: File rules
# description: |
#   Gathers each scope's allow list and all the denials. One Go matcher admits
#   a file that matches every list and no denial.
# schemas:
#   - input: schema.input
package regate.files

import data.regate.scopes

# METADATA
# description: Files that hold credentials are hidden from every agent.
secret_patterns := [
	".env*", "*.env",
	"*.pem", "*.key", "*.p8", "*.p12", "*.pfx", "*.ppk", "*.jks", "*.keystore",
	"id_rsa", "id_dsa", "id_ecdsa", "id_ed25519",
	"*.tfvars", "*.tfvars.json", "*.tfstate", "*.tfstate.*", ".terraformrc",
	".npmrc", ".yarnrc.yml", ".pypirc", ".netrc", "_netrc", ".pgpass", ".htpasswd", ".git-credentials",
	"settings.xml", "settings-security.xml", "nuget.config",
	"credentials.{json,xml,yaml,yml}", "secrets.{json,xml,yaml,yml,properties}", "*.kubeconfig",
	".ssh", ".aws", ".gnupg", ".kube",
]

# METADATA
# description: The actor's file rules.
effective := _rules(scopes.applied, scopes.groups)

# METADATA
# description: The rules of a binding for an agent that no entry or group names.
# entrypoint: true
baseline := _rules(array.concat(scopes.broad, scopes.of_binding(input.projectKey)), set())

# METADATA
# description: What the actor's file rules remove, for the trace.
steps := array.flatten([
	[_step(list, "limit", "only files that match %s are visible") | some list in effective.allow],
	[_step(list, "limit", "only files that match %s can be written") | some list in effective.writable],
	[_step(list, "deny", "files that match %s are hidden") | some list in effective.deny; list.scope != "default"],
	[_step(list, "grant", "files that match %s are visible, because the agent is in such a group") |
		some list in _restrictions
		_may_read(list, scopes.groups)
	],
])

_rules(applied, groups) := {
	"allow": scopes.allow_lists(applied, "allowedPaths"),
	"deny": array.flatten([_secrets, scopes.lists(applied, "deniedPaths"), _restricted(groups)]),
	"writable": scopes.allow_lists(applied, "writablePaths"),
}

_secrets := [{"scope": "default", "rule": "secret patterns", "patterns": secret_patterns, "except": _not_secrets}]

default _not_secrets := []

_not_secrets := scopes.document.notSecrets

_restricted(groups) := [object.remove(list, {"readers"}) | some list in _restrictions; not _may_read(list, groups)]

_restrictions := [list |
	some pattern, readers in scopes.document.restrictedPaths
	list := {
		"scope": "company",
		"rule": sprintf("restrictedPaths (only for the groups %v)", [readers]),
		"patterns": [pattern],
		"readers": readers,
	}
]

_may_read(list, groups) if {
	some reader in list.readers
	reader in groups
}

_step(list, effect, sentence) := {
	"scope": list.scope,
	"rule": list.rule,
	"effect": effect,
	"message": sprintf(sentence, [json.marshal(list.patterns)]),
}
