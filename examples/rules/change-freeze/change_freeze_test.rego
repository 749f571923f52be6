package regate.custom_test

import data.regate.custom

test_reading_goes_on_during_a_freeze if {
	not _frozen("read", "2030-12-24T12:00:00Z")
	not _held("read", "2030-12-24T12:00:00Z")
}

test_writing_needs_approval_from_the_first_second if _held("write", "2030-12-20T00:00:00Z")

test_destroying_is_denied_during_a_freeze if _frozen("destructive", "2030-12-24T12:00:00Z")

test_a_freeze_ends_on_time if not _frozen("destructive", "2031-01-03T00:00:00Z")

_frozen(risk, now) if {
	some denial in custom.deny with input as {"tool": {"risk": risk}, "now": now}
	denial.reasonCode == "change_freeze"
}

_held(risk, now) if {
	some approval in custom.require_approval with input as {"tool": {"risk": risk}, "now": now}
	contains(approval.message, "freeze")
}
