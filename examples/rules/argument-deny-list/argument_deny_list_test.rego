package regate.custom_test

import data.regate.custom

test_an_ordinary_question_passes if not _mentions_a_denied_term({"query": "Parse", "limit": 5})

test_letter_case_hides_no_term if _mentions_a_denied_term({"query": "RunPayRoll"})

test_nesting_hides_no_term if _mentions_a_denied_term({"filters": [{"field": "salary"}]})

_mentions_a_denied_term(arguments) if {
	some denial in custom.deny with input as {"arguments": arguments}
	denial.reasonCode == "denied_term"
}
