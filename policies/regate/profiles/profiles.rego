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

import data.regate.scopes
import data.regate.stdio
import data.regate.tenant

# METADATA
# description: The scopes that have profiles, broad to narrow.
bound := [{"name": name, "profileIds": ids} |
	tenant.own.toolIndex
	some [kind, id, name] in _targets
	ids := _index.bound[kind][id]
]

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
	some scope in bound
	some id in scope.profileIds
	some entry in _index.profiles[id].entries
	entry.effect == "exclude"
]

# METADATA
# description: The tools that the actor can see, by their listed names.
# scope: document
default visible := set()

visible := (_offered & intersection({included(scope) | some scope in bound})) - _excluded if bound != []

# METADATA
# description: The visible tools that need no approval of their own, because they read or every scope names them.
unattended := visible & (_selected({"selectorType": "risk_level", "selectorValue": "read"}) | _named_everywhere)

# METADATA
# description: What one scope's profiles include.
included(scope) := _offered if {
	some id in scope.profileIds
	_index.profiles[id].defaultAction == "allow"
} else := union({_selected(entry) | some entry in _includes(scope)})

# METADATA
# description: Whether a tool_name selector picks a tool. Only one that holds __ is tried on the listed name.
# scope: document
name_matches(pattern, own, _) if scopes.star_matches(pattern, own)

name_matches(pattern, _, listed) if {
	contains(pattern, "__")
	scopes.star_matches(pattern, listed)
}

_index := tenant.own.toolIndex

_targets := array.flatten([
	[["company", "", "company"]],
	[["project", input.actor.projectId, "project"] | input.actor.projectId],
	[["group", name, sprintf("group:%s", [name])] | some name in scopes.groups],
	[[kind, id, kind] |
		some kind in ["agent", "routine", "issue"]
		id := input.actor[sprintf("%sId", [kind])]
	],
])

_offered contains tool if {
	some connection in _index.connections
	connection.enabled
	not _cannot_run(connection)
	some tool in connection.active
}

_cannot_run(connection) if stdio.problem(connection.templateId)

_excluded := union({exclude.tools | some exclude in excludes})

_includes(scope) := [entry |
	some id in scope.profileIds
	some entry in _index.profiles[id].entries
	entry.effect == "include"
]

_named_everywhere := intersection({named |
	some scope in bound
	named := union({_selected(entry) | some entry in _includes(scope); _is_explicit(entry)})
})

_is_explicit(entry) if entry.selectorType in {"catalog_entry", "risk_level"}

_is_explicit(entry) if {
	entry.selectorType == "tool_name"
	not contains(entry.selectorValue, "*")
}

_selected(entry) := {tool |
	some tool, listed in _index.entries
	name_matches(entry.selectorValue, listed.name, tool)
} if {
	entry.selectorType == "tool_name"
	regex.match(`\*|__`, entry.selectorValue)
} else := {tool | some tool in _index.selected[entry.selectorType][entry.selectorValue]}
