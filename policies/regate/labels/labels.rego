# METADATA
# title: Labels
# description: What the caller's earlier calls have marked it with.
# schemas:
#   - input: schema.input
package regate.labels

import data.regate.run

# METADATA
# description: The labels that count for a decision.
held contains one.label if {
	not run.reaches_model
	some one in input.labels
	not one.observed
}

# METADATA
# description: Those, and the ones that observing policies would have set. Only a rule that observes sees these.
held_or_observed contains one.label if some one in input.labels

# METADATA
# description: What a policy of the type label gives the agent whose call runs.
mark(policy) := object.filter(policy.config, {"label", "expiresInSeconds"})

# METADATA
# description: The labels that a policy asks for.
asked_by(policy) := {label |
	some check in policy.checks
	check.test in {"labels", "observed_labels"}
	some label in check.value
}

# METADATA
# description: A message, and then the call that set each of some labels.
with_origins(message, names) := concat("; ", array.concat([message], [origin |
	some one in input.labels
	one.label in names
	origin := sprintf(
		"the agent has the label %q from its call of %s (decision %s) at %s",
		[one.label, one.tool, one.decisionId, one.setAt],
	)
]))
