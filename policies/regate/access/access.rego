# METADATA
# title: Access
# description: |
#   The scope algebra: denies union, allows intersect. Nothing here may read
#   more of the input than the actor less its run, because regate
#   remembers `standing` by that until the company's data changes.
# schemas:
#   - input: schema.input
#   - data.regate.tenant.own: schema.company
#   - data.instance: schema.instance
package regate.access

import data.regate.files
import data.regate.hosts
import data.regate.names
import data.regate.profiles
import data.regate.scopes
import data.regate.settings

# METADATA
# description: What an actor may do, whatever the call.
# entrypoint: true
standing := object.union(_bound, {
	"groups": scopes.groups,
	"appliedScopes": [scope.name | some scope in scopes.applied],
	"allowedTools": _allowed,
	"deniedTools": _denied,
	"effectiveTools": _effective,
	"refusals": refusals,
	"stops": stops,
	"upstream": _upstream,
	"toolRefusals": _tool_refusals,
	"files": files.effective,
	"fileTrace": files.steps,
	"hosts": hosts.effective,
	"agentTools": _has_agent_tools,
	"limits": _limits,
	"trace": array.flatten([_choice_steps, _tool_steps, [_cut_step(cut) | some cut in _profile_cuts], _limits]),
})

_limits := array.concat(files.steps, hosts.steps)

default _has_agent_tools := false

# Without a binding no file rule would hold, so a client's own tools are refused.
_has_agent_tools if {
	stops == []
	_has_binding
}

_has_binding if count(scopes.document.projects) > 0

_has_binding if count(settings.workspaces) > 0

_upstream := {
	"tools": _given.tools,
	"unattended": _given.unattended,
	"profileIds": array.flatten(profiles.bound_ids),
}

default _given := {"tools": set(), "unattended": set()}

_given := profiles.given if stops == []

default _bound := {}

_bound := {"projectKey": scopes.choice.key, "path": scopes.binding.path} if refusals == []

_tools := object.keys(data.catalog)

_allowed := _tools - _removed_by("tool_not_allowed")

_denied := _removed_by("tool_denied")

default _effective := set()

_effective := _allowed - _denied if refusals == []

_removed_by(reason) := {tool | some cut in _cuts; cut.reasonCode == reason; some tool in cut.removed}

# Denials come first: where both apply, a denial is the one reported.
_cuts := array.flatten([
	[_cut(list, "tool_denied", _matching(list.patterns)) | some list in scopes.lists(scopes.applied, "deniedTools")],
	_profile_cuts,
	[_cut(list, "tool_not_allowed", _tools - _matching(list.patterns)) |
		some list in scopes.allow_lists(scopes.applied, "allowedTools")
	],
])

_profile_cuts := [_cut(by, "tool_denied", exclude.tools & _tools) |
	some exclude in profiles.excludes
	count(exclude.tools & _tools) > 0
	by := {"scope": sprintf("profile:%s", [exclude.scope]), "rule": sprintf("profiles.%s.entries", [exclude.profile])}
]

_cut(by, reason, removed) := {"scope": by.scope, "rule": by.rule, "reasonCode": reason, "removed": removed}

_matching(patterns) := {tool | some pattern in patterns; some tool in names.picked(pattern, _tool_names)}

_tool_names[tool] := {"name": tool} if some tool in _tools

_tool_refusals[tool] := refusal if {
	some tool in _tools
	cuts := [cut | some cut in _cuts; tool in cut.removed]
	refusal := {
		"reasonCode": cuts[0].reasonCode,
		"scope": cuts[0].scope,
		"rule": cuts[0].rule,
		"message": sprintf(_sentences[cuts[0].reasonCode], [tool, cuts[0].rule, cuts[0].scope]),
	}
}

_sentences := {
	"tool_denied": "%s is denied by %s (scope %s); an admin can remove it from that list",
	"tool_not_allowed": "%s is not in %s (scope %s); an admin can add it to that list",
}

_choice_steps := [step |
	step := {
		"scope": "project_binding",
		"rule": scopes.choice.by,
		"effect": "bind",
		"message": sprintf("calls go to the binding %q", [scopes.choice.key]),
	}
]

_tool_steps := [step | some scope in scopes.applied; some step in _steps_of(scope)]

# The list of groups that add up is shown once, with the first of them.
_steps_of(scope) := steps if {
	steps := [_cut_step(cut) | some cut in _cuts; _starts_with_scope(cut.scope, scope.name)]
	steps != []
} else := [] if {
	scope.policy.allowedTools
} else := [{"scope": scope.name, "rule": scope.field, "effect": "none", "message": "sets no limit on tools"}]

_starts_with_scope(joined, name) if joined == name

_starts_with_scope(joined, name) if startswith(joined, concat("", [name, ", group:"]))

_cut_step(cut) := {
	"scope": cut.scope,
	"rule": cut.rule,
	"effect": {"tool_denied": "deny", "tool_not_allowed": "limit"}[cut.reasonCode],
	"removed": cut.removed,
	"message": _removal(cut.removed),
}

_removal(tools) := "removes no tool" if {
	count(tools) == 0
} else := sprintf("removes %s", [concat(", ", tools)])
