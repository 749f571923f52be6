package regate.custom_test

import data.regate.custom

test_the_default_depth_passes if not _too_deep({"symbol": "Parse"})

test_the_cap_itself_passes if not _too_deep({"symbol": "Parse", "depth": 3})

test_one_level_more_is_denied if _too_deep({"symbol": "Parse", "depth": 4})

_too_deep(arguments) if {
	some denial in custom.deny with input as {"tool": {"name": "codegraph_impact"}, "arguments": arguments}
	denial.reasonCode == "query_too_deep"
}
