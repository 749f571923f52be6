package regate.quorum_test

import data.regate.quorum

_needs := [
	{"policy": "main", "approvers": ["on-call"], "quorum": 2},
	{"policy": "keys", "approvers": ["security"], "quorum": 1},
]

_lin := {"names": ["lin", "lin@example.com"], "groups": ["on-call"]}

_kim := {"names": ["kim"], "groups": ["on-call"]}

_cast(names, groups, votes) := ballot if {
	facts := {"needs": _needs, "votes": votes, "voter": names, "caller": ["bridge"], "agent": "ada", "owners": ["omar"]}
	document := {"groups": {"security": {"providerIds": ["4711"]}}}
	ballot := quorum.ballot with input as {"actor": {"companyId": "acme", "groups": groups}, "ballot": facts}
		with data.companies as {"acme": {"governance": document}}
}

test_a_vote_that_brings_nothing_is_refused[name] if {
	some name, [names, groups, reason] in {
		"the caller": [["bridge"], ["on-call"], "forbidden"],
		"the agent": [["ada", "ada@example.com"], ["on-call"], "forbidden"],
		"the owner": [["omar"], ["on-call"], "forbidden"],
		"another group": [["kim"], ["staff", "/other/on-call"], "forbidden"],
		"a second token": [["lin@example.com"], ["on-call"], "conflict"],
	}
	_cast(names, groups, [_lin]).refusal.reasonCode == reason
}

test_every_policy_must_be_satisfied if {
	ballot := _cast(["kim"], ["/on-call"], [_lin])
	[need.missing | some need in ballot.needs] == [0, 1]
	not ballot.isEnough
	_cast(["sam"], ["4711"], [_lin, _kim]).isEnough
}

test_a_policy_that_any_person_satisfies_has_no_need if {
	policies := [{"name": "any", "config": {"quorum": 1}}, {"name": "two", "config": {"quorum": 2}}]
	quorum.needs_of(policies) == [{"policy": "two", "approvers": [], "quorum": 2}]
}
