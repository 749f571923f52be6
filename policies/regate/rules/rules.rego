# METADATA
# title: Policies
# description: |
#   The company's policies, on one call. Every one that matches counts:
#   priorities only order what is reported.
# schemas:
#   - input: schema.input
package regate.rules

import data.regate.conditions
import data.regate.run
import data.regate.tool

# METADATA
# description: The policies whose selectors and conditions hold, in order of priority.
matched := [] if {
	input.run
	run.reaches_model
} else := [policy | some policy in _by_rank]

# METADATA
# description: What the `block` policies say.
blocks := [refusal(policy, "deny_policy_block", message) |
	some policy in matched
	policy.type == "block"
	message := sprintf("the policy %q blocks this call; an admin can change it", [policy.name])
]

# METADATA
# description: The places in sliding windows that the call needs in order to run.
slots := [slot(policy) | some policy in matched; policy.type == "rate_limit"]

# METADATA
# description: The place that the call needs in one rate limit's window.
slot(policy) := {
	"policyId": policy.id,
	"counter": json.marshal([object.get(policy.config, "counter", policy.id), sort(shares)]),
	"limit": policy.config.limit,
	"windowSeconds": policy.config.windowSeconds,
	"keepSeconds": policy.keepSeconds,
} if {
	shares := [_share(key) | some key in object.get(policy.config, "keyBy", [])]
}

# METADATA
# description: What the rate limits say whose windows Go found full.
exhausted := [object.union(refusal(policy, "rate_limited", message), timing) |
	input.exhausted
	some policy in matched
	policy.type == "rate_limit"
	timing := {"decision": "rate_limited", "retryAfterSeconds": input.exhausted[policy.id]}
	message := sprintf(
		"the policy %q allows %d calls in %d seconds; try again in %d seconds",
		[policy.name, policy.config.limit, policy.config.windowSeconds, timing.retryAfterSeconds],
	)
]

# METADATA
# description: A refusal in a policy's name.
refusal(policy, reason, message) := {
	"reasonCode": reason,
	"scope": "policies",
	"rule": sprintf("policies.%s", [policy.name]),
	"policyId": policy.id,
	"message": message,
}

_by_rank[policy.rank] := policy if some policy in tool.standing.policies.always

_by_rank[policy.rank] := policy if {
	some policy in _candidates
	not _trusts_another_call(policy)
	conditions.hold_for(policy)
}

# The policies whose first check could hold.
_candidates contains policy if some policy in tool.standing.policies.other

_candidates contains policy if {
	some field, table in tool.standing.policies.byValue
	some reading in input.fields[field].readings
	some policy in table[reading]
}

_candidates contains guard.policy if {
	some guard in tool.standing.policies.byPattern
	some text in input.fields[guard.field].texts
	regex.match(guard.pattern, text)
}

# A trust rule that was made from an approval covers just what the approval did.
_trusts_another_call(policy) if {
	trust := policy.config.trustRule
	trusted := {
		"arguments": trust.argumentsHash,
		"meta": object.get(trust, "metaHash", ""),
		"projects": object.get(policy.selectors, "projectId", [""]),
	}
	trusted != {
		"arguments": object.get(input, "argumentsHash", ""),
		"meta": object.get(input, "metaHash", ""),
		"projects": [object.get(input.actor, "projectId", "")],
	}
}

_share("company") := "company"

_share("agent") := sprintf("agent %s", [object.get(input.actor, "agentId", "")])

_share("application") := sprintf("application %s", [tool.standing.entry.applicationId])

_share("connection") := sprintf("connection %s", [tool.standing.entry.connectionId])

_share("tool") := sprintf("tool %s", [tool.standing.entry.id])
