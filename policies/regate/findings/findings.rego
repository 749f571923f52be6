# METADATA
# title: Findings
# description: |
#   All that the policy makes of what differs from one call to the next: the arguments,
#   the time, the files, the hosts and the run. regate asks this on every call. It
#   remembers the ruling by the answer, so the ruling may learn of those only from here.
# schemas:
#   - input: schema.input
package regate.findings

import data.regate.arguments
import data.regate.denials
import data.regate.labels
import data.regate.matching
import data.regate.narrowing
import data.regate.redaction
import data.regate.repository
import data.regate.run
import data.regate.tool

# METADATA
# description: |
#   `refusals` leave nothing more to ask, and `denials` are reported after the policies' own.
#   The two kinds of `holds` need a person's approval.
# entrypoint: true
of_call := {"refusals": _refusals, "met": matching.met, "asides": _asides} if {
	_refusals != []
} else := {"met": matching.met, "asides": _asides} if {
	not input.tool
} else := {"denials": _denials, "labels": labels.held, "met": matching.met, "asides": _asides} if {
	_denials != []
} else := {
	"holds": {"redaction": redaction.approvals, "custom": narrowing.approvals},
	"labels": labels.held,
	"met": matching.met,
	"asides": _asides,
} if {
	_denials == []
}

default _refusals := []

# Each stage rests on those before it, so a later one is not even asked.
_refusals := tool.standing.refusals if {
	tool.standing.refusals != []
} else := arguments.refusals if {
	arguments.refusals != []
} else := repository.refusals if {
	tool.standing.source == "codegraph"
}

_denials := array.concat(narrowing.denials, sort(denials.found))

_asides contains "names_files" if input.files

_asides contains "reaches_model" if {
	input.run
	run.reaches_model
}

_asides contains "approval_expired" if {
	input.approval.id
	time.parse_rfc3339_ns(input.now) >= time.parse_rfc3339_ns(input.approval.expiresAt)
}
