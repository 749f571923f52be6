# METADATA
# title: Scopes
# description: Which parts of a company's document apply to an actor, and which binding they choose.
# schemas:
#   - input: schema.input
#   - data.regate.tenant.own: schema.company
#   - data.instance: schema.instance
package regate.scopes

import data.regate.settings
import data.regate.tenant

# METADATA
# description: The company's governance document; undefined if it has none.
document := tenant.own.governance

# METADATA
# description: The actor's entry under `agents`.
agent := document.agents[input.actor.agentId]

# METADATA
# description: The entry of the actor's project.
project := document.projectsByPaperclipProject[input.actor.projectId]

# METADATA
# scope: document
# description: The names of the actor's groups.
groups contains name if {
	some name, group in document.groups
	input.actor.agentId in group.members
}

# A JWT names many groups that are none of regate's business.
groups contains name if {
	some name in _claimed
	document.groups[name]
}

# A path names a group from its top only, so /other/contractors is not contractors.
groups contains name if {
	some path in _claimed
	name := trim_prefix(path, "/")
	document.groups[name]
}

groups contains name if {
	input.actor.groups
	some name, group in document.groups
	some id in group.providerIds
	_plain_id(id) in _claimed_ids
}

# METADATA
# description: The binding that the narrowest scope names. None is implied.
choice := {"key": agent.projectKey, "by": sprintf("agents.%s.projectKey", [input.actor.agentId])} if {
	agent.projectKey
} else := {"key": project.projectKey, "by": sprintf("%s.projectKey", [_project_field])} if {
	project.projectKey
} else := {"key": document.defaultProjectKey, "by": "defaultProjectKey"} if {
	document.defaultProjectKey
} else := {"key": "workspace", "by": "the project's workspace", "workspace": input.actor.projectId} if {
	settings.workspaces[input.actor.projectId]
}

# METADATA
# description: The chosen binding; undefined if the document lacks it.
binding := {"path": settings.workspaces[choice.workspace]} if {
	choice.workspace
} else := document.projects[choice.key]

# METADATA
# description: Every scope that applies to the actor, broad to narrow.
applied := array.flatten([
	broad,
	of_binding(_binding_key),
	[_scope("paperclip_project", _project_field, project) | project],
	[_scope(sprintf("group:%s", [name]), sprintf("groups.%s", [name]), document.groups[name]) | some name in groups],
	[_scope("agent", sprintf("agents.%s", [input.actor.agentId]), agent) | agent],
])

# METADATA
# description: The scopes that hold for the whole company.
broad := array.concat(
	[_scope("instance_defaults", "defaults", data.instance.defaults) | data.instance.defaults.policy],
	[{"name": "company", "field": "policy", "policy": object.get(document, "policy", {})} | document],
)

# METADATA
# description: A binding's scope, as a list of one or none.
of_binding(key) := [_scope("project_binding", sprintf("projects.%s", [key]), entry) | entry := document.projects[key]]

# METADATA
# description: The actor's groups count as one scope for what they allow.
groups_add_up if document.groupAllows == "union"

# METADATA
# description: Each scope's list under a key of `policy`, with the rule to name for it.
lists(among, key) := [list |
	some scope in among
	list := {"scope": scope.name, "rule": sprintf("%s.%s", [scope.field, key]), "patterns": scope.policy[key]}
]

# METADATA
# description: The allow lists under a key, each of which must hold.
allow_lists(among, key) := joined(lists(among, key), "scope", "patterns")

# METADATA
# description: |
#   Objects that each allow something in a scope. Where groups add up, one stands in the place of the groups': it has
#   all of their members under `allowed`, and each other field's texts with commas between.
joined(items, name, allowed) := result if {
	groups_add_up
	places := [i | some i, one in items; startswith(one[name], "group:")]
	count(places) > 1
	theirs := [items[i] | some i in places]
	texts := {key: concat(", ", [one[key] | some one in theirs]) | some key, _ in object.remove(theirs[0], {allowed})}
	together := object.union(texts, {allowed: array.flatten([one[allowed] | some one in theirs])})
	narrower := array.slice(items, max(places) + 1, count(items))
	result := array.flatten([array.slice(items, 0, min(places)), [together], narrower])
} else := items

_claimed contains name if some name in input.actor.groups

# Keycloak sends only the path of the innermost group, whose members belong to each group above it too.
_claimed contains concat("/", array.slice(parts, 0, last + 1)) if {
	some path in input.actor.groups
	startswith(path, "/")
	parts := split(path, "/")
	some last, _ in parts
	last > 0
}

_claimed_ids contains _plain_id(id) if some id in _claimed

# A GUID is the same in either case.
_plain_id(id) := lower(id) if {
	regex.match(`^[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}$`, id)
} else := id

_scope(name, field, entry) := {
	"name": name,
	"field": sprintf("%s.policy", [field]),
	"policy": object.get(entry, "policy", {}),
}

default _binding_key := ""

_binding_key := choice.key if not choice.workspace

_project_field := sprintf("projectsByPaperclipProject.%s", [input.actor.projectId])
