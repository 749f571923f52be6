package regate.tool

import data.regate.access
import data.regate.order
import data.regate.profiles
import data.regate.stdio

# These rules only explain why a tool is not granted.
_refusals := [] if _granted

_refusals := order.first_of(_lacking, ["shut_out", "removed", "none_left"]) if {
	not _granted
	_is_codegraph
}

_refusals := order.first_of(_lacking, ["stopped", "no_binding"]) if {
	not _granted
	_is_agent
}

_refusals := order.first_of(_lacking, _server_order) if {
	not _granted
	not _is_codegraph
	not _is_agent
}

_server_order := ["stopped", "ambiguous", "unknown", "off", "stdio", "quarantined", "disabled", "unbound", "profile"]

_lacking.shut_out contains access.standing.refusals[0]

_lacking.removed contains access.standing.toolRefusals[input.tool.name]

_lacking.none_left contains _refusal("tool_not_allowed", "call", "tool", message) if {
	message := "the scopes leave no tool to call; the trace shows what each removes"
}

_lacking.stopped contains access.standing.stops[0]

_lacking.no_binding contains _refusal("no_project_bound", "company", "projects", message) if {
	message := "the company has no bound folder, so no file rule could hold; bind one with `regate up`, or in projects"
}

_lacking.ambiguous contains _refusal("ambiguous_tool", "call", "tool", message) if {
	input.tool.ambiguous
	message := sprintf(_ambiguity(kind), [input.tool.name])
}

_lacking.unknown contains _refusal("tool_not_allowed", "call", "tool", message) if {
	entry == {}
	message := sprintf("there is no %s named %q; list the %ss to see yours", [kind, input.tool.name, kind])
}

_lacking.off contains _refusal("connection_disabled", "connection", rule, message) if {
	not _connection.enabled
	rule := sprintf("connections.%s", [_connection.key])
	message := sprintf(
		"the connection %q is not enabled; an admin can run `regate connection enable`",
		[_connection.key],
	)
}

_lacking.stdio contains _refusal("stdio_not_allowed", "instance_defaults", "stdioTemplates", message) if {
	message := stdio.problem(_connection.templateId)
}

_lacking.quarantined contains _refusal("quarantined_catalog_entry", "connection", _entry_rule, message) if {
	entry.status == "quarantined"
	message := sprintf("%s is quarantined until an admin reviews it %s", [input.tool.listedName, _way_to_review])
}

_lacking.disabled contains _refusal("disabled_catalog_entry", "connection", _entry_rule, message) if {
	entry.status != "active"
	message := sprintf(
		"%s is disabled in the catalog; an admin can enable it %s",
		[input.tool.listedName, _way_to_review],
	)
}

_lacking.unbound contains _refusal("deny_default", "profile:company", "profiles", message) if {
	profiles.bound == []
	message := sprintf("this agent has no profile; an admin can bind one that includes %s", [input.tool.listedName])
}

_lacking.unbound contains _refusal("deny_default", "profile:company", "profiles", message) if {
	profiles.bound != []
	profiles.giving == []
	message := sprintf(
		"this agent's profiles only narrow; an admin can bind one that gives %s",
		[input.tool.listedName],
	)
}

_lacking.profile contains [step | some step in _profile_steps; step.reasonCode][0]

default _way_to_review := "with `regate catalog review`"

_way_to_review := "by pinning it as active in the tools document; see `regate catalog list`" if entry.pinned

_connection := _index.connections[entry.connectionId]

_ambiguity("tool") := "several servers have a tool named %q; call it by its listed name"

_ambiguity("prompt") := "several servers have a prompt named %q; ask for it by its listed name"

_ambiguity("resource") := "several servers have the resource %q; put regate://KEY/ before it, with the connection's key"
