package regate.tool

import data.regate.access
import data.regate.names

# METADATA
# description: The policies that bear on the actor, with whichever tool, through one of its groups.
# entrypoint: true
through_groups contains policy.id if {
	some policy in _index.policies
	policy.selectors.group
	not policy.observes
	every selector, wanted in object.filter(policy.selectors, _actor_facts) {
		some value in _actor_facts[selector]
		value in wanted
	}
}

# Policies are sorted by their first check, so that a call tries few of them.
_policies := {
	"always": [policy | some policy in _selecting; _is_unconditional(policy)],
	"byValue": _keyed,
	"byPattern": [guard | some policy in _selecting; guard := _guard(policy)],
	"other": [policy | some policy in _selecting; not _is_sorted(policy)],
}

_is_sorted(policy) if _is_unconditional(policy)

_is_sorted(policy) if _key_check(policy)

_is_sorted(policy) if _guard(policy)

_is_unconditional(policy) if {
	policy.checks == []
	policy.type != "trust_rule"
}

_guard(policy) := {"field": check.field, "pattern": check.value, "policy": policy} if {
	check := policy.checks[0]
	check.test == "matches"
}

_keyed[check.field][value] contains policy if {
	some policy in _selecting
	check := _key_check(policy)
	some value in check.value
}

_key_check(policy) := check if {
	check := policy.checks[0]
	check.test == "in"
	every value in check.value {
		is_string(value)
	}
}

_selecting contains policy if {
	some policy in _selected
	not policy.observes
}

_observers[policy.rank] := policy if {
	some policy in _selected
	policy.observes
}

_selected contains policy if {
	_granted
	some dimension, values in _facts
	some value in values
	some id in _index.filed[dimension][value]
	policy := _index.policies[id]
	every selector, wanted in policy.selectors {
		_selects(selector, wanted)
	}
	not _trusts_another_definition(policy)
}

_facts := object.union(_actor_facts, {
	"any": [""],
	"catalogEntryId": [entry.id],
	"toolName": [entry.name, _listed_name, object.get(entry, "shown", _listed_name)],
	"connectionId": [entry.connectionId],
	"applicationId": [entry.applicationId],
	"riskLevel": [entry.risk],
})

_actor_facts := {
	"group": access.standing.groups,
	"agentId": [input.actor.agentId | input.actor.agentId],
	"projectId": [input.actor.projectId | input.actor.projectId],
	"routineId": [input.actor.routineId | input.actor.routineId],
	"issueId": [input.actor.issueId | input.actor.issueId],
}

_listed_name := object.get(input.tool, "listedName", input.tool.name)

_selects(selector, wanted) if {
	some value in _facts[selector]
	value in wanted
}

_selects("toolName", wanted) if {
	some pattern in wanted
	_listed_name in names.picked(pattern, {_listed_name: entry})
}

_trusts_another_definition(policy) if {
	policy.type == "trust_rule"
	not entry.hash in object.get(policy.config, ["trustRule", "definitionHashes"], [])
}
