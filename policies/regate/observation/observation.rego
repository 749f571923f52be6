# METADATA
# title: Observation
# description: |
#   What each observing policy would have changed if it alone were enforced, and what the
#   custom set `warn` says. regate asks this after the verdict, which never reads it.
# schemas:
#   - input: schema.input
package regate.observation

import data.regate.conditions
import data.regate.labels
import data.regate.narrowing
import data.regate.quorum
import data.regate.rules
import data.regate.tool

# METADATA
# description: What they would have done, and the slots and labels that the commit takes apart for them.
# entrypoint: true
of_policies := {"observed": _observed, "slots": _slots, "marks": _marks}

# METADATA
# description: The warnings of a call that is not denied.
# entrypoint: true
warnings := [warning | _decision != "deny"; input.tool; some warning in narrowing.warnings]

_decision := data.regate.ruling.decision

_matched := [policy |
	_decision != "deny"
	some policy in tool.standing.observers
	conditions.hold_for(policy)
]

_observed := [{"policyId": policy.id, "name": policy.name, "effect": would.effect, "message": message} |
	some policy in _matched
	would := _would(policy.type, policy)
	message := labels.with_origins(would.message, labels.asked_by(policy))
]

_would("block", _) := {"effect": "deny", "message": "would block this call"}

_would("rate_limit", policy) := {"effect": "rate_limited", "message": message} if {
	input.exhausted[policy.id]
	_decision != "rate_limited"
	message := sprintf("would allow only %d calls in %d seconds", [policy.config.limit, policy.config.windowSeconds])
}

_would("require_approval", policy) := {"effect": "require_approval", "message": "would hold this call"} if {
	_decision in {"allow", "defer_runtime"}
	not input.approval.id
	not _is_trusted(policy)
}

_would("label", policy) := {"effect": "label", "message": sprintf("would set the label %q", [policy.config.label])} if {
	_decision == "allow"
}

_would("allow", _) := {"effect": "allow", "message": "would let this call run without approval"} if {
	_decision == "require_approval"
	every refusal in data.regate.ruling.approval.refusals {
		refusal.scope == "connection"
	}
}

_is_trusted(policy) if {
	quorum.needs_of([policy]) == []
	some other in rules.matched
	other.type == "trust_rule"
}

# They count apart, so that they fill no window which decides. A call that would be refused takes no slot.
_slots := [object.union(slot, {"counter": concat(" ", ["observed", slot.counter])}) |
	some policy in _matched
	policy.type == "rate_limit"
	not input.exhausted[policy.id]
	slot := rules.slot(policy)
]

_marks := [object.union(labels.mark(policy), {"observed": true}) | some policy in _matched; policy.type == "label"]
