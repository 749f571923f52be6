# METADATA
# title: One tool
# description: |
#   What an actor may do with one tool, whatever the call. Nothing here may read
#   more of the input than the tool and the actor less its run, because regate
#   remembers `standing` by those until the company's data changes.
# schemas:
#   - input: schema.input
#   - data.regate.tenant.own: schema.company
package regate.tool

import data.regate.access
import data.regate.profiles
import data.regate.tenant

# METADATA
# description: The refusals that no call could get past, and the policies that could bear on one.
# entrypoint: true
standing := {
	"source": _source,
	"refusals": _refusals,
	"granted": _granted,
	"blocked": "block" in {policy.type | some policy in _policies.always},
	"entry": entry,
	"policies": _policies,
	"policyIds": [policy.id | some policy in _selecting],
	"observers": [policy | some policy in _observers],
	"fields": {check.field | some check in _checks},
	"paths": {pattern | some check in _checks; check.test == "paths"; some pattern in check.value},
	"approvals": _approvals,
	"trace": _trace,
}

# METADATA
# description: The tool's catalog entry; empty if the company has none for it.
# scope: document
default entry := {}

entry := _index.entries[input.tool.listedName]

entry := _index.entries[input.tool.name] if _is_codegraph

entry := _index.entries[input.tool.name] if _is_agent

# A company without connections or policies has no index.
entry := {"risk": input.tool.risk} if {
	_is_agent
	not _index
}

_index := tenant.own.toolIndex

_checks := [check | some policy in _selected; some check in policy.checks]

default _source := ""

_source := "codegraph" if _is_codegraph

_source := "upstream" if input.tool.listedName

_source := "agent" if _is_agent

default _is_agent := false

_is_agent if {
	not input.tool.listedName
	input.tool.connection == "agent"
}

default _is_codegraph := false

_is_codegraph if not input.tool

_is_codegraph if {
	not input.tool.listedName
	not input.tool.kind
	data.catalog[input.tool.name]
}

# An allow rests on this grant, never on the mere absence of a refusal.
default _granted := false

_granted if {
	_is_codegraph
	input.tool.name in access.standing.effectiveTools
}

_granted if {
	not input.tool
	count(access.standing.effectiveTools) > 0
}

_granted if input.tool.listedName in access.standing.upstream.tools

_granted if {
	_is_agent
	access.standing.agentTools
}

_entry_rule := sprintf("catalog.%s", [input.tool.listedName])

_refusal(reason, scope, rule, message) := {"reasonCode": reason, "scope": scope, "rule": rule, "message": message}

_trace := access.standing.trace if {
	_is_codegraph
} else := access.standing.limits if {
	_is_agent
} else := [step | some step in _profile_steps; not step.reasonCode]

_profile_steps := array.concat(
	[_refusal("deny_default", _scope_name(exclude.scope), sprintf("profiles.%s", [exclude.profile]), message) |
		some exclude in profiles.excludes
		input.tool.listedName in exclude.tools
		message := sprintf(
			"%s is excluded by the profile %q (scope %s); an admin can remove that entry",
			[input.tool.listedName, exclude.profile, exclude.scope],
		)
	],
	[_scope_step(scope, _keys_of(scope)) | input.tool.listedName; some scope in profiles.bound],
)

_scope_name(name) := sprintf("profile:%s", [name])

_keys_of(scope) := concat(", ", [_index.profiles[id].key | some id in scope.profileIds])

_scope_step(scope, keys) := {
	"scope": _scope_name(scope.name),
	"rule": sprintf("profiles.%s", [keys]),
	"effect": "include",
	"message": "includes the tool",
} if {
	_included_in(scope)
} else := _refusal("deny_default", _scope_name(scope.name), sprintf("profiles.%s", [keys]), sprintf(
	"%s is in no profile of the scope %s (%s); an admin can include it there",
	[input.tool.listedName, scope.name, keys],
))

_included_in(_) if _granted

_included_in(scope) if {
	not _granted
	input.tool.listedName in profiles.included(scope.profileIds)
}

# What needs approval even where no policy asks for it.
_approvals := [_refusal("approval_required", "connection", _entry_rule, message) |
	input.tool.listedName
	not input.tool.listedName in access.standing.upstream.unattended
	message := sprintf(
		"%s is not marked as read-only (its risk is %s), and %s",
		[input.tool.listedName, entry.risk, _unvouched],
	)
]

_unvouched := concat("; ", [
	"no allow policy covers it and the profiles do not name it, so a person must approve the call",
	"if it only reads, an admin can say so with `regate catalog risk`",
])

# METADATA
# description: Whether the call is for a tool, a resource or a prompt.
# scope: document
default kind := "tool"

kind := input.tool.kind
