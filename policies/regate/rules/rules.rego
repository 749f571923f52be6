# METADATA
# title: Policies
# description: |
#   The company's policies, on one call. Every one that matches counts:
#   priorities only order what is reported.
# schemas:
#   - input: schema.input
#   - data.regate.tenant.own: schema.company
package regate.rules

import data.regate.findings
import data.regate.tenant
import data.regate.tool

# METADATA
# description: The policies whose selectors and conditions hold, in order of priority.
matched := [] if {
	"reaches_model" in findings.of_call.asides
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
	some id in findings.of_call.met
	policy := tenant.own.toolIndex.policies[id]
}

_share("company") := "company"

_share("agent") := sprintf("agent %s", [input.actor.agentId]) if {
	input.actor.agentId
} else := "agent "

_share("application") := sprintf("application %s", [tool.standing.entry.applicationId])

_share("connection") := sprintf("connection %s", [tool.standing.entry.connectionId])

_share("tool") := sprintf("tool %s", [tool.standing.entry.id])
