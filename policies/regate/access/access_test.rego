package regate.access_test

import data.regate.access

_base := {
	"enabled": true,
	"defaultProjectKey": "web",
	"projects": {"web": {"path": "/srv/web"}, "libs": {"path": "/srv/libs"}},
}

_of(company) := standing if {
	standing := access.standing with data.companies as {"acme": company}
		with input as {"actor": {"companyId": "acme", "agentId": "ada", "projectId": "p"}}
}

_with(change) := _of({"governance": object.union(_base, change)})

_reasons(standing) := [refusal.reasonCode | some refusal in standing.refusals]

test_an_absent_allow_list_adds_no_limit if count(_with({}).effectiveTools) == 8

test_an_empty_allow_list_denies_everything if _with({"policy": {"allowedTools": []}}).effectiveTools == set()

test_allows_intersect if {
	standing := _with({
		"policy": {"allowedTools": ["codegraph_call*", "codegraph_node"]},
		"groups": {"ops": {"members": ["ada"], "policy": {"allowedTools": ["*_callers", "*_node", "*_files"]}}},
		"agents": {"ada": {"policy": {"allowedTools": ["codegraph_node", "codegraph_files", "codegraph_callees"]}}},
	})
	standing.effectiveTools == {"codegraph_node"}
	standing.appliedScopes == ["company", "project_binding", "group:ops", "agent"]
}

test_denies_union_and_beat_allows if {
	standing := _with({
		"projects": {"web": {"policy": {"deniedTools": ["codegraph_node"]}}},
		"projectsByPaperclipProject": {"p": {"policy": {"deniedTools": ["codegraph_files"]}}},
		"agents": {"ada": {"policy": {"allowedTools": ["codegraph_node", "codegraph_search"]}}},
	}) with data.instance as {"defaults": {"policy": {"deniedTools": ["codegraph_status"]}}}
	standing.deniedTools == {"codegraph_node", "codegraph_files", "codegraph_status"}
	standing.effectiveTools == {"codegraph_search"}
	standing.toolRefusals.codegraph_files.reasonCode == "tool_denied"
	standing.toolRefusals.codegraph_node.rule == "projects.web.policy.deniedTools"
	standing.toolRefusals.codegraph_impact.rule == "agents.ada.policy.allowedTools"
}

test_a_star_is_the_only_wildcard if {
	standing := _with({"policy": {"deniedTools": ["codegraph_nod?", "codegraph_{node,files}", "codegraph_[n]ode"]}})
	standing.deniedTools == set()
}

test_the_narrowest_scope_chooses_the_binding if {
	by_project := {"projectsByPaperclipProject": {"p": {"projectKey": "libs"}}}
	_with(by_project).path == "/srv/libs"
	_with(object.union(by_project, {"agents": {"ada": {"projectKey": "web"}}})).path == "/srv/web"
}

test_a_workspace_is_the_last_resort if {
	settings := {"company": {"workspaces": {"p": "/srv/work"}}}
	_of({"governance": _base, "settings": settings}).projectKey == "web"
	standing := _of({"governance": {"enabled": true}, "settings": settings})
	[standing.projectKey, standing.path] == ["workspace", "/srv/work"]
}

test_each_switch_shuts_the_actor_out[name] if {
	some name, [change, reason] in {
		"company": [{"enabled": false}, "company_disabled"],
		"agent": [{"agents": {"ada": {"enabled": false}}}, "agent_disabled"],
		"group": [{"groups": {"ops": {"members": ["ada"], "enabled": false}}}, "agent_disabled"],
		"unlisted": [{"unlistedAgents": "deny"}, "agent_disabled"],
		"project": [{"projectsByPaperclipProject": {"p": {"enabled": false}}}, "paperclip_project_disabled"],
		"missing binding": [{"defaultProjectKey": "gone"}, "project_binding_missing"],
	}
	standing := _with(change)
	_reasons(standing) == [reason]
	standing.effectiveTools == set()
	not standing.path
}

test_a_group_member_is_listed if {
	_reasons(_with({"unlistedAgents": "deny", "groups": {"ops": {"members": ["ada"]}}})) == []
}

test_a_suspended_agent_is_switched_off if {
	_reasons(_of({"governance": _base, "suspendedAgents": {"ada": true}})) == ["agent_disabled"]
}

test_reasons_keep_their_order if {
	standing := _of({"settings": {"company": {"enabled": false}}}) with data.instance as {"defaults": {"enabled": false}}
	_reasons(standing) == [
		"plugin_disabled",
		"instance_defaults_disabled",
		"company_not_configured",
		"no_project_bound",
	]
}
