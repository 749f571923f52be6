package regate.custom

# Agents work from 08:00 to 18:00 on weekdays in this zone, unless they are on call.
_office_zone := "Europe/Berlin"

deny contains {
	"reasonCode": "outside_working_hours",
	"message": sprintf("tools are open from 08:00 to 18:00 on weekdays (%s); try again then", [_office_zone]),
} if {
	not "on-call" in input.actor.groups
	not _office_is_open
}

_office_is_open if {
	now := [time.parse_rfc3339_ns(input.now), _office_zone]
	not time.weekday(now) in {"Saturday", "Sunday"}
	hour := time.clock(now)[0]
	hour >= 8
	hour < 18
}
