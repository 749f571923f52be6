# METADATA
# title: The decision
# description: Decides one call. The first refusal that applies is the one reported.
# schemas:
#   - input: schema.input
package regate

import data.regate.access
import data.regate.approval
import data.regate.arguments
import data.regate.findings
import data.regate.labels
import data.regate.rules
import data.regate.tool

# METADATA
# description: The whole answer, for those who ask OPA directly.
# entrypoint: true
decision := object.union(verdict, {key: access.standing[key] |
	tool.standing.source == "codegraph"
	some key in {"projectKey", "appliedScopes", "allowedTools", "deniedTools", "effectiveTools"}
})

# METADATA
# description: The ruling, with the arguments that may run.
# entrypoint: true
verdict := object.union(ruling, {"arguments": arguments.sanitized})

# METADATA
# description: |
#   What follows from the findings. The commit takes the `slots` and the
#   approval that it names, and sets the labels in `marks`.
# entrypoint: true
ruling := _refused(_denials, _common, {}) if {
	_denials != []
} else := _refused(_delays, _common, {"slots": rules.slots, "approval": approval.outcome}) if {
	_delays != []
} else := {
	"decision": "allow",
	"allowed": true,
	"reasonCode": "allowed",
	"message": "allowed",
	"matchedPolicyIds": _matched_ids,
	"slots": rules.slots,
	"marks": [labels.mark(policy) | some policy in rules.matched; policy.type == "label"],
	"approval": approval.outcome,
	"trace": array.concat(_steps, object.get(approval.outcome, "trace", [])),
} if {
	_denials == []
	_delays == []
	tool.standing.granted
}

_common := {"allowed": false, "matchedPolicyIds": _matched_ids, "trace": _steps}

_refused(refusals, common, needs) := object.union_n([common, needs, {
	"decision": object.get(refusals[0], "decision", "deny"),
	"reasonCode": refusals[0].reasonCode,
	"message": labels.with_origins(refusals[0].message, _labels_behind(refusals)),
	"retryAfterSeconds": object.get(refusals[0], "retryAfterSeconds", 0),
	"trace": array.concat(common.trace, [object.union(refusal, {"effect": "refuse"}) | some refusal in refusals]),
}])

# Nobody knows which labels a custom rule has read, so it could be any.
_labels_behind(refusals) := findings.of_call.labels if {
	some refusal in refusals
	refusal.scope == "custom"
} else := {label |
	input.labels
	some refusal in refusals
	some policy in rules.matched
	policy.id == refusal.policyId
	some label in labels.asked_by(policy)
}

# What no waiting would mend.
_denials := findings.of_call.refusals if {
	findings.of_call.refusals != []
} else := [] if {
	not input.tool
} else := array.concat(rules.blocks, object.get(findings.of_call, "denials", []))

# What time or a person can mend.
_delays := [] if {
	not input.tool
} else := rules.exhausted if {
	rules.exhausted != []
} else := approval.outcome.refusals if {
	approval.outcome.refusals != []
} else := sort(_deferrals) if {
	approval.outcome.refusals == []
}

_deferrals contains {
	"decision": "defer_runtime",
	"reasonCode": input.runtime.state,
	"retryAfterSeconds": input.runtime.retryAfterSeconds,
	"scope": "connection",
	"rule": "runtime",
	"message": sprintf(_runtime_sentences[input.runtime.state], [input.runtime.retryAfterSeconds]),
} if {
	input.runtime
}

_runtime_sentences := {
	"runtime_restart_suppressed": "the server keeps failing, and stays down for %d seconds unless an admin restarts it",
	"runtime_capacity": "every slot is busy (limits.maxRuntimeSlots, maxCompanyRuntimeSlots); try again in %d seconds",
}

_matched_ids := [policy.id | some policy in rules.matched]

_steps := array.flatten([tool.standing.trace, _file_steps, _match_steps])

_file_steps := [step | "names_files" in findings.of_call.asides; some step in access.standing.fileTrace]

_match_steps := [{"scope": "policies", "rule": rule, "policyId": policy.id, "effect": "match", "message": policy.type} |
	some policy in rules.matched
	rule := concat(".", ["policies", policy.name])
]
