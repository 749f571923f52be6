# METADATA
# title: Conditions
# description: |
#   Whether a policy's conditions hold for a call. A doubt counts against the
#   call: a policy that restricts holds for anything that a server could make
#   of the arguments, and one that permits only for what it surely will.
# schemas:
#   - input: schema.input
package regate.conditions

import data.regate.arguments
import data.regate.hostnames
import data.regate.labels

# METADATA
# description: Every one of a policy's checks holds.
hold_for(policy) if {
	every check in policy.checks {
		_holds(check.test, policy.restricts, check)
	}
}

# The second parameter is true for a policy that restricts.
_holds("in", true, check) if _could_be_listed(check)

_holds("in", false, check) if {
	_is_listed(check)
	not _climbs(check)
}

_holds("not_in", true, check) if not _is_listed(check)

_holds("not_in", false, check) if {
	not _could_be_listed(check)
	not _climbs(check)
}

_holds("exists", true, check) if _field(check).present

_holds("exists", false, check) if _field(check).complete

_holds("absent", true, check) if not _field(check).complete

_holds("absent", false, check) if not _field(check).present

_holds("matches", true, check) if {
	some text in input.fields[check.field].texts
	regex.match(check.value, text)
}

_holds("matches", false, check) if _surely_matches(check)

_holds("not_matches", true, check) if not _surely_matches(check)

_holds("labels", true, check) if {
	every label in check.value {
		label in labels.held
	}
}

_holds("observed_labels", true, check) if {
	every label in check.value {
		label in labels.held_or_observed
	}
}

_holds("paths", true, check) if {
	some pattern in input.touchedPatterns
	pattern in check.value
}

_holds("hosts", true, check) if {
	some host in input.hosts
	hostnames.obstacles({"allow": [], "deny": [_host_list(check)]}, host) != []
}

_holds("except_hosts", true, check) if not _stays_within(check)

_holds("from", _, check) if _now >= check.value

_holds("before", _, check) if _now < check.value

_holds("days", _, check) if _weekdays[time.weekday(_now)] in check.value

# The remainders let a window run over midnight.
_holds("hours", _, check) if {
	[start, end] := check.value
	((time.clock(_now)[0] - start) + 24) % 24 <= ((end - start) + 23) % 24
}

_surely_matches(check) if {
	field := _field(check)
	field.complete
	not _climbs(check)
	every item in field.items {
		is_string(item)
		regex.match(check.value, item)
	}
}

# A call that names no host could reach any.
_stays_within(check) if {
	count(input.hosts) > 0
	every host in input.hosts {
		hostnames.obstacles({"allow": [_host_list(check)], "deny": []}, host) == []
	}
}

_host_list(check) := {"scope": "policies", "rule": check.test, "patterns": check.value}

_could_be_listed(check) if {
	some reading in input.fields[check.field].readings
	reading in check.value
}

_is_listed(check) if {
	field := _field(check)
	field.complete
	some found in [field.values, field.items]
	every value in found {
		value in check.value
	}
}

# A text with a .. segment leads somewhere else than it seems to. A URL may spell the segment %2e%2e.
_climbs(check) if {
	some item in _field(check).items
	is_string(item)
	regex.match(`(?i)(^|[/\\\s]|%2f|%5c)(\.|%2e){2}($|[/\\\s?#]|%2f|%5c)`, item)
}

# An argument that is dropped before the call runs counts as absent.
_field(check) := {"values": [], "items": [], "complete": false, "present": false} if {
	check.key in arguments.dropped
} else := input.fields[check.field]

_now := time.parse_rfc3339_ns(input.now)

_weekdays := {"Sunday": 0, "Monday": 1, "Tuesday": 2, "Wednesday": 3, "Thursday": 4, "Friday": 5, "Saturday": 6}
