# METADATA
# title: Repository
# description: Judges what Go found in the bound folder.
# schemas:
#   - input: schema.input
package regate.repository

import data.regate.access
import data.regate.settings

# METADATA
# description: Why the repository cannot answer; undefined if it can.
refusal := _refusal("path_invalid", "path", sprintf("the folder of %s %s", [_name, _folder_problem])) if {
	_folder_problem
} else := _refusal("invalid_arguments", "repository", message) if {
	input.repository.unknown
	message := sprintf(
		"repository %q is not a checkout or worktree in %s; name one that is, or leave it out",
		[input.arguments.repository, _name],
	)
} else := _refusal("ambiguous_repository", "repository", message) if {
	message := sprintf(
		"%s holds several repositories: %s; name one in the repository argument, or bind one",
		[_name, concat(", ", input.repository.candidates)],
	)
} else := _refusal("not_indexed", "autoIndex", message) if {
	not input.repository.indexPermitted
	not settings.auto_index
	message := sprintf(
		"%s is not indexed; an admin can run `regate repo index --company %s %s`",
		[_name, input.actor.companyId, access.standing.projectKey],
	)
}

_folder_problem := "was not checked" if {
	not input.repository
} else := input.repository.problem if {
	input.repository.problem
} else := "is gone, or now leads somewhere else; restore it, or have the operator bind its new place" if {
	input.repository.moved
}

_name := sprintf("binding %q", [access.standing.projectKey])

_refusal(reason, rule, message) := {"reasonCode": reason, "scope": "project_binding", "rule": rule, "message": message}
