# METADATA
# title: Touched files
# description: Judges the files that a call's arguments lead to, by what Go found there.
# schemas:
#   - input: schema.input
package regate.touched

# METADATA
# description: Why the call may not touch them. For a run's return, each says which path it holds back.
denials contains object.union(refusal, _held_back(at)) if some [at, refusal] in _found

_held_back(at) := {"path": input.arguments.path[at]} if {
	input.tool.name == "agent_return"
} else := {}

_found contains [at, _refusal(_built_in(file.outside), sprintf(_outside[file.outside], [file.path]))] if {
	some at, file in input.files
}

_found contains [at, _refusal(file.hiddenBy, sprintf("%s is %s", [_name(file), _hidden(file.hiddenBy)]))] if {
	some at, file in input.files
}

_found contains [at, _refusal(file.unwritableBy, message)] if {
	some at, file in input.files
	message := sprintf(
		"%s may not be written, because it matches nothing in %s (scope %s); an admin can add it there",
		[_name(file), file.unwritableBy.rule, file.unwritableBy.scope],
	)
}

_found contains [at, _refusal(_built_in("history"), message)] if {
	some at, file in input.files
	file.reachesHistory
	message := sprintf(
		"%s reaches .git or .codegraph, which could hold the files that are hidden from this agent%s",
		[_name(file), _advice(file)],
	)
}

_found contains [at, _refusal(file.holdsHiddenBy, message)] if {
	some at, file in input.files
	message := sprintf("%s holds a file that is %s%s", [_name(file), _hidden(file.holdsHiddenBy), _advice(file)])
}

_found contains [at, _refusal(_built_in("unchecked"), message)] if {
	some at, file in input.files
	file.unchecked
	message := sprintf("%s holds too much to check, or what regate may not read%s", [_name(file), _advice(file)])
}

_found contains [at, _refusal(_built_in("remote"), message)] if {
	some at, file in input.files
	file.anyFile
	file.hidesFiles
	message := sprintf(
		"this call could return any file of the remote of %q, where some are hidden; read files by their paths",
		[file.binding],
	)
}

_outside := {
	"data_folder": "%q is in regate's data folder, or holds it, and no agent may touch that",
	"other_company": "%q is in a folder that is bound to another company, or holds one",
}

_name(file) := sprintf("%q in the binding %q", [file.path, file.binding])

_hidden(by) := sprintf("hidden by %q in %s (scope %s)", [by.pattern, by.rule, by.scope]) if by.pattern

_hidden(by) := sprintf("hidden, because it matches nothing in %s (scope %s)", [by.rule, by.scope]) if not by.pattern

_advice(file) := sprintf("; these folders would do: %s", [concat(", ", file.clearFolders)]) if file.clearFolders

_advice(file) := "; name its files one by one" if not file.clearFolders

_built_in(rule) := {"scope": "call", "rule": rule}

_refusal(by, message) := {"reasonCode": "path_denied", "scope": by.scope, "rule": by.rule, "message": message}
