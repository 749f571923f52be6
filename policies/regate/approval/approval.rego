# METADATA
# title: Approval
# description: Whether a call needs a person, and whether it has one's word.
# schemas:
#   - input: schema.input
package regate.approval

import data.regate.findings
import data.regate.order
import data.regate.quorum
import data.regate.rules
import data.regate.tool

# METADATA
# description: What stands in the call's way, and what it uses up if nothing does.
outcome := {"refusals": _misuses} if {
	input.approval.id
	_misuses != []
} else := {"refusals": [], "approvalId": input.approval.id, "trace": [_approved_step]} if {
	input.approval.status == "approved"
	quorum.is_met(_needs)
} else := {"refusals": []} if {
	_reasons == []
} else := {"refusals": [_refusal("approval_required", message)]} if {
	input.method == "completion/complete"
	message := "this needs a person's approval, so its arguments are not completed"
} else := {"refusals": [], "slots": _uses(trust), "trace": [_trusted_step(trust)]} if {
	trust := _trust_rules[0]
} else := {"refusals": [_refusal("too_many_approvals", message)]} if {
	input.approval.pending >= _most_pending
	message := sprintf("this agent has %d calls waiting for approval; wait until some are resolved", [_most_pending])
} else := {
	"refusals": [_held(reason) | some reason in _reasons],
	"terms": _terms,
}

# The shortest expiry that any policy sets holds, and the wait of the first that sets one.
_terms := {"expiresInSeconds": _expiry, "waitSeconds": _wait, "needs": _needs}

# The policies that match now are asked, so an approval does not outlast a rule that has become stricter.
_needs := quorum.tally(quorum.needs_of(_asking), [vote | some vote in input.approval.votes])

_held(reason) := object.union(reason, {
	"decision": "require_approval",
	"message": concat("", [reason.message, _history]),
})

default _history := ""

_history := _with_note("; a person rejected the same call before") if input.approval.rejectedBefore

_with_note(sentence) := sprintf("%s, with the note %q", [sentence, input.approval.note]) if {
	input.approval.note
} else := sentence

default _expiry := 0

_expiry := min({policy.config.expiresInSeconds | some policy in _asking})

default _wait := null

_wait := [policy.config.approvalWaitSeconds | some policy in _asking][0]

_most_pending := 100

_reasons := array.flatten([
	findings.of_call.holds.redaction,
	[rules.refusal(policy, "approval_required", message) |
		some policy in _asking
		message := sprintf("the policy %q needs %s to approve this call", [policy.name, quorum.asked(policy.config)])
	],
	findings.of_call.holds.custom,
	[reason | some reason in tool.standing.approvals; not _allowed],
])

_asking := [policy | some policy in rules.matched; policy.type == "require_approval"]

_allowed if {
	some policy in rules.matched
	policy.type == "allow"
}

# One admin can write a trust rule, so none stands in for a quorum or for a group's word.
_trust_rules := [policy |
	_needs == []
	some policy in rules.matched
	policy.type == "trust_rule"
	not input.exhausted[policy.id]
	_may_stand_in(policy)
]

_may_stand_in(_) if findings.of_call.holds.redaction == []

# A person approved these very arguments, with the mark in them.
_may_stand_in(trust) if {
	trust.config.trustRule.sourceActionRequestId
	trust.config.trustRule.argumentsHash
}

# A trust rule's uses are counted as a rate limit's are, in a window that outlasts it.
_uses(trust) := [slot |
	century := 3153600000
	slot := {
		"policyId": trust.id,
		"counter": trust.id,
		"limit": trust.config.trustRule.approvalThreshold,
		"windowSeconds": century,
		"keepSeconds": century,
	}
]

_misuses := order.first_of(_misuse, ["agent", "tool", "arguments", "project", "meta", "rejected", "used", "expired"])

_misuse.agent contains _refusal("approval_not_found", message) if {
	not input.approval.sameAgent
	message := "this agent has no such action request; call without it to open one"
}

_misuse.tool contains _refusal("signed_arguments_mismatch", message) if {
	not input.approval.sameTool
	message := "the action request is for another tool, or its definition has changed; call without it to open one"
}

_misuse.arguments contains _refusal("signed_arguments_mismatch", message) if {
	not input.approval.sameArguments
	message := "the arguments differ from those in the action request; send those, or call without it to open another"
}

_misuse.project contains _refusal("signed_arguments_mismatch", message) if {
	input.approval.otherProject
	message := "the action request was opened in another project; call without it to open one in this project"
}

_misuse.meta contains _refusal("signed_arguments_mismatch", message) if {
	input.approval.otherMeta
	message := "the call's _meta differs from that in the action request; send that, or call without it to open another"
}

_misuse.rejected contains _refusal("approval_rejected", _with_note("a person rejected this call")) if {
	input.approval.status == "rejected"
}

_misuse.used contains _refusal("approval_already_used", message) if {
	input.approval.status == "executed"
	message := "this approval has been used, and runs once; call without it to open another"
}

_misuse.expired contains _refusal("approval_expired", message) if {
	_has_expired
	message := "the action request has expired; call without it to open another"
}

_has_expired if "approval_expired" in findings.of_call.asides

# The records of data format 1 say so themselves, and replay asks about those.
_has_expired if input.approval.status == "expired"

_refusal(reason, message) := {"reasonCode": reason, "scope": "call", "rule": "approval", "message": message}

_approved_step := {
	"scope": "call",
	"rule": "approval",
	"effect": "approve",
	"message": sprintf("a person approved the action request %s", [input.approval.id]),
}

_trusted_step(trust) := {
	"scope": "policies",
	"rule": sprintf("policies.%s", [trust.name]),
	"policyId": trust.id,
	"effect": "approve",
	"message": "this trust rule stands in for a person's approval",
}
