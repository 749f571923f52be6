package regate.custom

# Whatever a company's document says, only the owning group reads these bindings.
_owners := {"acme": {"payments": "payments-team"}}

deny contains {
	"reasonCode": "another_teams_repository",
	"message": sprintf("only the group %q may read %q; ask them, or ask to join", [owner, input.projectKey]),
} if {
	input.tool.connection == "codegraph"
	owner := _owners[input.actor.companyId][input.projectKey]
	not owner in input.actor.groups
}
