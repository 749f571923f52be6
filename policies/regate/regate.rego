# METADATA
# title: The decision
# description: Decides one call. The first refusal that applies is the one reported.
# schemas:
#   - input: schema.input
package regate

import data.regate.access
import data.regate.arguments
import data.regate.narrowing
import data.regate.repository

# METADATA
# description: The whole answer, for those who ask OPA directly.
# entrypoint: true
decision := object.union_n([
	object.filter(access.standing, {"projectKey", "appliedScopes", "allowedTools", "deniedTools", "effectiveTools"}),
	verdict,
	{"trace": array.concat(access.standing.trace, verdict.trace)},
])

# METADATA
# description: The part of the answer that depends on the call, and so is never remembered.
# entrypoint: true
verdict := {
	"decision": _kind(_refusals[0]),
	"allowed": false,
	"reasonCode": _refusals[0].reasonCode,
	"message": _refusals[0].message,
	"arguments": arguments.sanitized,
	"trace": [object.union(refusal, {"effect": "refuse"}) | some refusal in _refusals],
} if {
	_refusals != []
} else := {
	"decision": "allow",
	"allowed": true,
	"reasonCode": "allowed",
	"message": "allowed",
	"arguments": arguments.sanitized,
	"trace": [],
} if {
	_refusals == []
}

_refusals := [access.standing.refusals[0]] if {
	access.standing.refusals != []
} else := [_tool_refusal] if {
	_tool_refusal
} else := [refusal] if {
	count(arguments.problems) > 0
	refusal := {
		"reasonCode": "invalid_arguments",
		"scope": "call",
		"rule": "arguments",
		"message": concat("; ", array.slice(sort(arguments.problems), 0, 5)),
	}
} else := [repository.refusal] if {
	repository.refusal
} else := array.concat(narrowing.denials, narrowing.approvals) if {
	input.tool
	_granted
} else := [] if {
	_granted
}

# An allow rests on this grant, never on the mere absence of a refusal.
_granted if input.tool.name in access.standing.effectiveTools

_granted if {
	not input.tool
	count(access.standing.effectiveTools) > 0
}

_tool_refusal := access.standing.toolRefusals[input.tool.name]

_tool_refusal := _not_allowed(sprintf("there is no tool named %q; list the tools to see yours", [name])) if {
	name := input.tool.name
	not data.catalog[name]
}

_tool_refusal := _not_allowed("the scopes leave no tool to call; the trace shows what each removes") if {
	not input.tool
	count(access.standing.effectiveTools) == 0
}

_not_allowed(message) := {"reasonCode": "tool_not_allowed", "scope": "call", "rule": "tool", "message": message}

_kind(refusal) := "require_approval" if {
	refusal.rule == "regate.custom.require_approval"
} else := "deny"
