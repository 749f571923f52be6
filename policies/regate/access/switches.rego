package regate.access

import data.regate.scopes
import data.regate.settings
import data.regate.tenant

# METADATA
# description: Every reason that shuts the actor out of CodeGraph, in the order they are reported.
refusals := [object.union(found, {"reasonCode": reason}) | some reason in _order; some found in _shut_out[reason]]

# METADATA
# description: The switches among them, which stop every tool of every connection.
stops := [found |
	some found in refusals
	found.reasonCode in {"company_disabled", "agent_disabled", "paperclip_project_disabled"}
]

_order := [
	"plugin_disabled",
	"instance_defaults_disabled",
	"company_not_configured",
	"company_disabled",
	"agent_disabled",
	"paperclip_project_disabled",
	"no_project_bound",
	"project_binding_missing",
]

_shut_out.plugin_disabled contains {
	"scope": "company",
	"rule": "settings.enabled",
	"message": "CodeGraph is switched off in the company's settings; whoever set enabled to false can switch it on",
} if {
	not settings.enabled
}

_shut_out.instance_defaults_disabled contains {
	"scope": "instance_defaults",
	"rule": "defaults.enabled",
	"message": "CodeGraph is switched off for every company; the operator can set defaults.enabled to true",
} if {
	data.instance.defaults.enabled == false
}

_shut_out.company_not_configured contains {
	"scope": "company",
	"rule": "governance",
	"message": sprintf(
		"company %q has no governance document; an admin can write one with `regate governance set`",
		[input.actor.companyId],
	),
} if {
	not scopes.document
}

_shut_out.company_disabled contains _switched_off("company", "enabled", "the company") if {
	scopes.document
	not scopes.document.enabled
}

_shut_out.agent_disabled contains _switched_off("agent", rule, _agent_name) if {
	scopes.agent.enabled == false
	rule := sprintf("agents.%s.enabled", [input.actor.agentId])
}

_shut_out.agent_disabled contains _switched_off(scope, rule, sprintf("the group of %s", [_agent_name])) if {
	some name in scopes.groups
	scopes.document.groups[name].enabled == false
	scope := sprintf("group:%s", [name])
	rule := sprintf("groups.%s.enabled", [name])
}

_shut_out.agent_disabled contains {
	"scope": "agent",
	"rule": "suspension",
	"message": sprintf("%s is suspended; an admin can lift that with `regate agent resume`", [_agent_name]),
} if {
	tenant.own.suspendedAgents[input.actor.agentId]
}

_shut_out.agent_disabled contains {
	"scope": "agent",
	"rule": "removal",
	"message": sprintf("%s was removed; an admin can add a new one with `regate agent add`", [_agent_name]),
} if {
	tenant.own.removedAgents[input.actor.agentId]
}

_shut_out.agent_disabled contains {
	"scope": "company",
	"rule": "unlistedAgents",
	"message": sprintf(
		`%s is in neither agents nor a group, and unlistedAgents is "deny"; an admin can add it to one`,
		[_agent_name],
	),
} if {
	scopes.document.unlistedAgents == "deny"
	not scopes.agent
	count(scopes.groups) == 0
}

_shut_out.paperclip_project_disabled contains _switched_off("paperclip_project", rule, name) if {
	scopes.project.enabled == false
	rule := sprintf("projectsByPaperclipProject.%s.enabled", [input.actor.projectId])
	name := sprintf("project %q", [input.actor.projectId])
}

_shut_out.no_project_bound contains {
	"scope": "company",
	"rule": "defaultProjectKey",
	"message": sprintf(
		"no repository is chosen for %s; an admin can set defaultProjectKey, or the agent's or project's projectKey",
		[_agent_name],
	),
} if {
	not scopes.choice
}

_shut_out.project_binding_missing contains {
	"scope": "project_binding",
	"rule": scopes.choice.by,
	"message": sprintf(
		"%s is %q, which is not in projects; an admin can add it",
		[scopes.choice.by, scopes.choice.key],
	),
} if {
	not scopes.binding
}

_switched_off(scope, rule, who) := {
	"scope": scope,
	"rule": rule,
	"message": sprintf("%s is switched off; an admin can set %s to true", [who, rule]),
}

default _agent_name := "an unnamed agent"

_agent_name := sprintf("agent %q", [input.actor.agentId])
