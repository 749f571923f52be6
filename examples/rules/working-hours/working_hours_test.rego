package regate.custom_test

import data.regate.custom

test_a_weekday_morning_is_open if not _closed("2030-01-07T07:00:00Z", [])

test_the_evening_is_closed if _closed("2030-01-07T17:00:00Z", [])

test_summer_time_moves_the_hours if not _closed("2030-07-01T06:00:00Z", [])

test_the_weekend_is_closed if _closed("2030-01-05T11:00:00Z", [])

test_whoever_is_on_call_may_work if not _closed("2030-01-05T11:00:00Z", ["on-call"])

_closed(now, groups) if {
	some denial in custom.deny with input as {"actor": {"groups": groups}, "now": now}
	denial.reasonCode == "outside_working_hours"
}
