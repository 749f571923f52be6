# METADATA
# title: Policies
# description: |
#   The company's policies, on one call. Every one that matches counts:
#   priorities only order what is reported.
# schemas:
#   - input: schema.input
package regate.rules

import data.regate.arguments
import data.regate.tool

# METADATA
# description: The policies whose selectors and conditions hold, in order of priority.
matched := [policy | some policy in _by_rank]

# METADATA
# description: What the `block` policies say.
blocks := [refusal(policy, "deny_policy_block", message) |
	some policy in matched
	policy.type == "block"
	message := sprintf("the policy %q blocks this call; an admin can change it", [policy.name])
]

# METADATA
# description: The places in sliding windows that the call needs in order to run.
slots := [slot |
	some policy in matched
	policy.type == "rate_limit"
	shares := [_share(key) | some key in object.get(policy.config, "keyBy", [])]
	slot := {
		"policyId": policy.id,
		"counter": json.marshal([object.get(policy.config, "counter", policy.id), sort(shares)]),
		"limit": policy.config.limit,
		"windowSeconds": policy.config.windowSeconds,
		"keepSeconds": policy.keepSeconds,
	}
]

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

_by_rank[policy.rank] := policy if {
	policies := tool.standing.policies
	some policy in array.concat(policies.always, _candidates(policies, arguments.sanitized))
	_applies(policy)
}

# The policies whose conditions could hold for some arguments.
_candidates(policies, sent) := array.flatten([
	policies.other,
	[policy |
		some path, table in policies.byValue
		some policy in table[object.get(sent, path, null)]
	],
	[guard.policy |
		some guard in policies.byPattern
		value := object.get(sent, guard.path, "")
		[value | is_string(value); not regex.match(guard.pattern, value)] == []
	],
])

_applies(policy) if {
	not _trusts_other_arguments(policy)
	every check in policy.checks {
		_holds(check.test, check, policy)
	}
}

_trusts_other_arguments(policy) if policy.config.trustRule.argumentsHash != object.get(input, "argumentsHash", "")

_holds("in", check, _) if _holds_one_of(check)

_holds("not_in", check, _) if not _holds_one_of(check)

_holds("exists", check, _) if _found(check) != []

_holds("absent", check, _) if _found(check) == []

_holds("matches", check, policy) if {
	some text in _texts(_found(check)[0], policy.type)
	regex.match(check.value, text)
}

_holds("from", check, _) if _now >= check.value

_holds("before", check, _) if _now < check.value

_holds("days", check, _) if _weekdays[time.weekday(_now)] in check.value

# The remainders let a window run over midnight.
_holds("hours", check, _) if {
	[start, end] := check.value
	((time.clock(_now)[0] - start) + 24) % 24 <= ((end - start) + 23) % 24
}

_holds_one_of(check) if _found(check)[0] in check.value

# A set can be no argument, so it marks a missing one.
_found(check) := [value |
	some path in check.paths
	value := object.get(arguments.sanitized, path, set())
	not is_set(value)
]

# Wrapping a value in a list must not get it past a policy that restricts, nor into one that permits.
_texts(value, _) := [value] if is_string(value)

_texts(value, type) := texts if {
	not is_string(value)
	not type in {"allow", "trust_rule"}
	texts := [text | walk(value, [_, inner]); some text in _spellings(inner)]
}

# Arithmetic gives a number its plain form, so that 4.2e1 is also 42.
_spellings(value) := [value] if {
	is_string(value)
} else := [json.marshal(value), json.marshal(value * 1)] if {
	is_number(value)
} else := [json.marshal(value)]

_now := time.parse_rfc3339_ns(input.now)

_weekdays := {"Sunday": 0, "Monday": 1, "Tuesday": 2, "Wednesday": 3, "Thursday": 4, "Friday": 5, "Saturday": 6}

_share("company") := "company"

_share("agent") := sprintf("agent %s", [object.get(input.actor, "agentId", "")])

_share("application") := sprintf("application %s", [tool.standing.entry.applicationId])

_share("connection") := sprintf("connection %s", [tool.standing.entry.connectionId])

_share("tool") := sprintf("tool %s", [tool.standing.entry.id])
