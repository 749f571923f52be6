package regate_test

import data.regate

_label(name) := {"label": name, "decisionId": "d1", "tool": "crm__lookup", "setAt": "2030-01-07T09:00:00Z"}

_block_if(test, value) := _policy("block", {"checks": [{"test": test, "value": value}]})

test_conditions_on_labels_paths_and_hosts[name] if {
	seen := object.union(_label("a"), {"observed": true})
	some name, [test, value, facts, allowed] in {
		"every label": ["labels", ["a", "b"], {"labels": [_label("a"), _label("b")]}, false],
		"one of two labels": ["labels", ["a", "b"], {"labels": [_label("a")]}, true],
		"no label": ["labels", ["a"], {}, true],
		"an observed label": ["labels", ["a"], {"labels": [seen]}, true],
		"a touched pattern": ["paths", ["a/", "b/"], {"touchedPatterns": ["b/"]}, false],
		"another policy's pattern": ["paths", ["a/"], {"touchedPatterns": ["b/"]}, true],
		"a subdomain": ["hosts", ["a.example"], {"hosts": ["www.a.example"]}, false],
		"another host": ["hosts", ["a.example"], {"hosts": ["ba.example"]}, true],
		"an excepted host": ["except_hosts", ["a.example"], {"hosts": ["a.example"]}, true],
		"an excepted host's subdomain": ["except_hosts", ["a.example"], {"hosts": ["www.a.example"]}, false],
		"no known host": ["except_hosts", ["*"], {}, false],
	}
	_ask(object.union(_call_of("list"), facts), _under([_block_if(test, value)])).allowed == allowed
}

test_a_refusal_names_only_the_labels_that_it_rests_on if {
	call := object.union(_call_of("list"), {"labels": [_label("a"), _label("b")]})
	_ask(call, _under([_block_if("labels", ["b"])])).message == concat("; ", [
		`the policy "block" blocks this call; an admin can change it`,
		`the agent has the label "b" from its call of crm__lookup (decision d1) at 2030-01-07T09:00:00Z`,
	])
}

test_only_a_call_that_is_allowed_gets_marks if {
	marking := _under([_policy("label", {"restricts": true, "config": {"label": "a", "expiresInSeconds": 5}})])
	_ask(_call_of("list"), marking).marks == [{"label": "a", "expiresInSeconds": 5}]
	not _ask(_call_of("add"), marking).marks
}

test_an_observing_policy_is_only_in_the_observation if {
	change := _under([_policy("block", {"observes": true})])
	_ask(_call_of("list"), change) == _ask(_call_of("list"), {})
	found := regate.observation.of_policies with input as _call_of("list")
		with data.companies as {"acme": {"governance": _governance, "toolIndex": object.union(_index, change)}}
		with data.instance as _instance
	found.observed == [{"policyId": "block", "name": "block", "effect": "deny", "message": "would block this call"}]
}
