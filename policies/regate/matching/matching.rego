# METADATA
# title: Matching
# description: Tries the conditions of those policies whose selectors pick the actor and the tool.
# schemas:
#   - input: schema.input
package regate.matching

import data.regate.conditions
import data.regate.tool

# METADATA
# description: The ids of the policies that have conditions, which the call meets.
met contains policy.id if {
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
