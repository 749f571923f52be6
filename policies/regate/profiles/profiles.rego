# METADATA
# title: Profiles
# description: |
#   Which tools of other servers an actor can see. Within a scope includes
#   union, across scopes they intersect, and any exclude wins. It works on
#   whole sets, so listing costs one evaluation however many tools there are.
# schemas:
#   - input: schema.input
#   - data.regate.tenant.own: schema.company
package regate.profiles

import data.regate.names
import data.regate.scopes
import data.regate.stdio
import data.regate.tenant

# METADATA
# description: The scopes whose profiles give tools, broad to narrow. Groups that add up are one.
giving := scopes.joined(_giving_apart, "name", "profileIds")

# METADATA
# description: All that must include a tool. A profile that only narrows is a scope by itself.
bound := array.concat(giving, [{"name": scope.name, "profileIds": [id]} |
	some scope in _bound_apart
	some id in scope.profileIds
	_index.profiles[id].onlyNarrows
])

# METADATA
# description: All that `given` depends on, so regate remembers it once for the actors who share these.
# entrypoint: true
bound_ids := [scope.profileIds | some scope in bound]

# METADATA
# description: What the bound profiles give.
# entrypoint: true
given := {"tools": visible, "unattended": unattended}

# METADATA
# description: Each exclude that applies, with the tools that it removes.
excludes := [{"scope": scope.name, "profile": _index.profiles[id].key, "tools": _selected(entry)} |
	some scope in _bound_apart
	some id in scope.profileIds
	some entry in _index.profiles[id].entries
	entry.effect == "exclude"
]

# METADATA
# description: The tools that the actor can see, by their listed names.
# scope: document
default visible := set()

visible := (_offered & intersection({included(ids) | some ids in bound_ids})) - _excluded if _giving_ids != []

# METADATA
# description: The visible tools that need no approval of their own, because they read or every scope names them.
unattended := visible & (_selected({"selectorType": "risk_level", "selectorValue": "read"}) | _named_everywhere)

# METADATA
# description: What one scope's profiles include.
included(profile_ids) := _offered if {
	some id in profile_ids
	_index.profiles[id].defaultAction == "allow"
} else := union({_selected(entry) | some entry in _entries(profile_ids, "include")})

_index := tenant.own.toolIndex

_bound_apart := [{"name": name, "profileIds": ids} |
	tenant.own.toolIndex
	some [kind, id, name] in _targets
	ids := _index.bound[kind][id]
]

_giving_apart := [{"name": scope.name, "profileIds": ids} |
	some scope in _bound_apart
	ids := [id | some id in scope.profileIds; not _index.profiles[id].onlyNarrows]
	ids != []
]

_giving_ids := [ids | some ids in bound_ids; not _index.profiles[ids[0]].onlyNarrows]

_targets := array.flatten([
	[["company", "", "company"]],
	[["project", input.actor.projectId, "project"] | input.actor.projectId],
	[["group", name, sprintf("group:%s", [name])] | some name in scopes.groups],
	[["agent", input.actor.agentId, "agent"] | input.actor.agentId],
	[["routine", input.actor.routineId, "routine"] | input.actor.routineId],
	[["issue", input.actor.issueId, "issue"] | input.actor.issueId],
])

_offered contains tool if {
	some tool, entry in _index.entries
	entry.status == "active"
	entry.connectionId in _usable
}

_usable contains id if {
	some id, connection in _index.connections
	connection.enabled
	not _cannot_run(connection)
}

_cannot_run(connection) if stdio.problem(connection.templateId)

_excluded := union({_selected(entry) | some ids in bound_ids; some entry in _entries(ids, "exclude")})

_entries(profile_ids, effect) := [entry |
	some id in profile_ids
	some entry in _index.profiles[id].entries
	entry.effect == effect
]

_named_everywhere := intersection({named |
	some ids in _giving_ids
	named := union({_selected(entry) | some entry in _entries(ids, "include"); _names_its_tools(entry)})
})

_names_its_tools(entry) if {
	not entry.keepsApproval
	_is_explicit(entry)
}

_is_explicit(entry) if entry.riskLevel

_is_explicit(entry) if entry.selectorType in {"catalog_entry", "risk_level"}

_is_explicit(entry) if {
	entry.selectorType == "tool_name"
	not contains(entry.selectorValue, "*")
}

_selected(entry) := _picked(entry) & _picked({"selectorType": "risk_level", "selectorValue": entry.riskLevel}) if {
	entry.riskLevel
} else := _picked(entry)

_picked(entry) := names.picked(entry.selectorValue, _index.entries) if {
	entry.selectorType == "tool_name"
	regex.match(`\*|__`, entry.selectorValue)
} else := {tool | some tool in _index.selected[entry.selectorType][entry.selectorValue]}
