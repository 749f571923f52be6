# METADATA
# title: Hosts
# description: Which hosts an actor may reach. Denials add up, and allow lists intersect.
# schemas:
#   - input: schema.input
package regate.hosts

import data.regate.scopes

# METADATA
# description: The actor's host rules.
effective := {
	"allow": scopes.allow_lists(scopes.applied, "allowedHosts"),
	"deny": scopes.lists(scopes.applied, "deniedHosts"),
}

# METADATA
# description: What they remove, for the trace.
steps := array.concat(
	[_step(list, "limit", "only hosts that match %s can be reached") | some list in effective.allow],
	[_step(list, "deny", "hosts that match %s are denied") | some list in effective.deny],
)

# METADATA
# description: The refusal for one of the obstacles that package hostnames finds.
refusal(host, by) := {"reasonCode": "host_denied", "scope": by.scope, "rule": by.rule, "message": _message(host, by)}

_message(host, by) := sprintf(
	"the host %s is denied by %q in %s (scope %s); an admin can remove it from that list",
	[host, by.pattern, by.rule, by.scope],
) if {
	by.pattern
} else := sprintf("the host %s is not in %s (scope %s); an admin can add it to that list", [host, by.rule, by.scope])

_step(list, effect, sentence) := {
	"scope": list.scope,
	"rule": list.rule,
	"effect": effect,
	"message": sprintf(sentence, [json.marshal(list.patterns)]),
}
