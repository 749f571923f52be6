# METADATA
# title: Built-in denials
# description: |
#   What refuses a call of a tool that the actor has, whichever source it belongs
#   to. To add a denial, add a rule to `found`. It is asked on every call, so it
#   may read any part of the input.
# schemas:
#   - input: schema.input
package regate.denials

import data.regate.access
import data.regate.hostnames
import data.regate.hosts
import data.regate.run
import data.regate.tenant
import data.regate.touched

# METADATA
# description: Each has a reason code, a message, and the scope and the rule to show in the trace.
# scope: document
found contains {
	"reasonCode": "missing_secret",
	"scope": "connection",
	"rule": "credentialRefs",
	"message": sprintf("the connection has no secret for %s; an admin can store one", [input.missingSecret]),
} if {
	input.missingSecret
}

found contains denial if {
	input.files
	some denial in touched.denials
}

found contains hosts.refusal(host, obstacle) if {
	some host in input.hosts
	obstacle := [one | some one in hostnames.obstacles(access.standing.hosts, host); not run.passes(one)][0]
}

found contains denial if {
	input.run
	some denial in run.denials
}

found contains {
	"reasonCode": "no_project_bound",
	"scope": "company",
	"rule": "projects",
	"message": "the client works in a folder that is not bound; start it in one that is, or have an admin bind it",
} if {
	input.unbound
}

# Only regate builds the index. Stock OPA has just the bundle's tools document, and cannot tell what that restricts.
found contains {
	"reasonCode": "policy_unavailable",
	"scope": "policies",
	"rule": "tools",
	"message": "the company's tools document has restrictions that only regate can apply; ask regate to decide",
} if {
	not tenant.own.toolIndex
	_document_restricts
}

_document_restricts if {
	some policy in tenant.own.tools.policies
	policy.policyType != "allow"
	object.get(policy, "enabled", true)
	object.get(policy, "mode", "enforce") != "observe"
}

_document_restricts if {
	some profile in tenant.own.tools.profiles
	some entry in profile.entries
	entry.effect == "exclude"
}
