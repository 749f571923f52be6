# METADATA
# title: Custom rules
# description: |
#   Asks a bundle's regate.custom package about a call that the built-in
#   policy would allow. Its answers can only take away.
# schemas:
#   - input: schema.input
package regate.narrowing

import data.regate.access
import data.regate.arguments
import data.regate.labels
import data.regate.tool

# METADATA
# description: What the custom `deny` rules say.
denials := [_refusal(found, "deny", "custom_denied") | some found in _denied]

# METADATA
# description: What the custom `require_approval` rules say.
approvals := [object.union(_refusal(found, "require_approval", ""), {"reasonCode": "approval_required"}) |
	some found in _held
]

# METADATA
# description: What the custom `warn` rules say. They decide nothing, so they also see what observing policies set.
warnings contains {"name": _reason(found, "warn"), "effect": "warn", "message": _message(found, _warned)} if {
	some one in _inputs
	asked := object.union(one, {"actor": {"labels": sort(labels.held_or_observed)}})

	# regal ignore:with-outside-test-context
	some found in data.regate.custom.warn with input as asked
}

_warned := "a custom rule of the policy bundle warns of this call"

_denied contains found if {
	some asked in _inputs

	# regal ignore:with-outside-test-context
	some found in data.regate.custom.deny with input as asked
}

_held contains found if {
	some asked in _inputs

	# regal ignore:with-outside-test-context
	some found in data.regate.custom.require_approval with input as asked
}

# Custom rules get an input of their own: the arguments with and without their defaults, and the groups.
_inputs := [{
	"actor": object.union(input.actor, {"groups": sort(access.standing.groups), "labels": sort(labels.held)}),
	"kind": tool.kind,
	"tool": object.filter(input.tool, {"name", "listedName", "risk", "connection"}),
	"arguments": reading,
	"hosts": object.get(input, "hosts", []),
	"projectKey": object.get(access.standing, "projectKey", ""),
	"now": object.get(input, "now", ""),
} |
	some reading in arguments.readings
]

# Whatever a rule returns, it refuses: a malformed answer must not open access.
_refusal(found, rule, reason) := {
	"reasonCode": _reason(found, reason),
	"scope": "custom",
	"rule": sprintf("regate.custom.%s", [rule]),
	"message": _message(found, "a custom rule of the policy bundle stops this call"),
}

_reason(found, fallback) := found.reasonCode if {
	is_string(found.reasonCode)
	not found.reasonCode in {"", "allowed"}
} else := fallback

_message(found, fallback) := found if {
	is_string(found)
} else := found.message if {
	is_string(found.message)
} else := fallback
