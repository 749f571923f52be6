# METADATA
# title: Quorum
# description: |
#   Who may approve an action request, and when enough people have. A person has
#   `names`, each in one spelling. Two who share a name are the same person.
# schemas:
#   - input: schema.input
package regate.quorum

import data.regate.scopes

# METADATA
# description: What those of some policies need for which any one person is not enough.
needs_of(policies) := [need |
	some policy in policies
	need := {
		"policy": policy.name,
		"approvers": object.get(policy.config, "approvers", []),
		"quorum": object.get(policy.config, "quorum", 1),
	}
	[need.approvers, need.quorum] != [[], 1]
]

# METADATA
# description: Each need, with the number of people who are `missing` after some votes.
tally(needs, votes) := [object.union(need, {"missing": max([0, need.quorum - _people(counted)])}) |
	some need in needs
	counted := [vote | some vote in votes; _is_asked(need, vote)]
]

# METADATA
# description: Whether a tally lacks nobody.
is_met(needs) if {
	every need in needs {
		need.missing == 0
	}
}

# METADATA
# description: Whom a policy's `config` asks, as in "2 people of on-call or security".
asked(config) := concat(" of ", array.concat(
	[_number(object.get(config, "quorum", 1))],
	[concat(" or ", config.approvers) | count(config.approvers) > 0],
))

# METADATA
# description: |
#   What becomes of a request when the actor approves it. The actor's `groups` are
#   the person's. With a `refusal`, nothing changes.
# entrypoint: true
ballot := {"refusal": {"reasonCode": "forbidden", "message": _interest}, "isInterested": true} if {
	_interest
} else := {"groups": sort(_groups), "needs": _after, "isEnough": true} if {
	is_met(_after)
} else := {"groups": sort(_groups), "needs": _after} if {
	_after != recount
} else := {"refusal": {"reasonCode": "conflict", "message": message}} if {
	some vote in input.ballot.votes
	_share(vote.names, input.ballot.voter)
	message := sprintf("this person has approved already, and counts once; the call still needs %s", [_awaited])
} else := {"refusal": {"reasonCode": "forbidden", "message": message}} if {
	message := sprintf("the call needs %s, and this person's token or sign-on is in no such group", [_awaited])
}

# METADATA
# description: The tally of the votes that a request has.
# entrypoint: true
recount := tally(input.ballot.needs, input.ballot.votes)

_after := tally(input.ballot.needs, array.concat(
	input.ballot.votes,
	[{"names": input.ballot.voter, "groups": _groups}],
))

_interest := "this person made the call, and nobody approves their own; another admin or approver must" if {
	_share(input.ballot.voter, input.ballot.caller)
} else := "this person has the agent's name, and no agent approves its own call; another admin or approver must" if {
	input.ballot.agent in input.ballot.voter
} else := "this person is the agent's owner, who does not approve its calls; another admin or approver must" if {
	_share(input.ballot.voter, input.ballot.owners)
}

# A group of approvers need not be in the governance document. If it is, the provider's ids for it count too.
_groups := {name | some path in input.actor.groups; some name in {path, trim_prefix(path, "/")}} | scopes.groups

_awaited := concat(" and ", [sprintf("%s (policy %q)", [asked(rest), need.policy]) |
	some need in recount
	need.missing > 0
	rest := {"approvers": need.approvers, "quorum": need.missing}
])

_is_asked(need, _) if need.approvers == []

_is_asked(need, vote) if _share(need.approvers, vote.groups)

_people(votes) := count([i | some i, vote in votes; not _is_among(vote, array.slice(votes, 0, i))])

_is_among(vote, others) if {
	some other in others
	_share(vote.names, other.names)
}

_share(these, those) if {
	some name in these
	name in those
}

_number(people) := "a person" if {
	people == 1
} else := sprintf("%d people", [people])
