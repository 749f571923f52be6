package regate.screen_test

import data.regate.screen

test_an_unsorted_policy_could_match_anything if {
	screen.other with input as {"other": [{"id": "p"}]}
	not screen.other with input as {"other": []}
}

test_a_listed_value_is_found_at_its_path if {
	tables := {["to", "team"]: {"payroll": {"p"}}}
	screen.by_value with input as {"byValue": tables, "arguments": {"to": {"team": "payroll"}}}
	not screen.by_value with input as {"byValue": tables, "arguments": {"team": "payroll", "to": {"team": "web"}}}
}

test_any_one_pattern_is_enough if {
	guards := [{"path": ["a"], "pattern": "^x"}, {"path": ["b"], "pattern": "^y"}]
	screen.by_pattern with input as {"byPattern": guards, "arguments": {"b": "yes"}}
	not screen.by_pattern with input as {"byPattern": guards, "arguments": {"a": "yes"}}
}
