# METADATA
# title: Arguments
# description: Keeps only what a CodeGraph tool's schema names, and checks it. Any other tool's go as they came.
# schemas:
#   - input: schema.input
package regate.arguments

# METADATA
# description: The arguments that may run. projectPath is in no schema, so it never survives.
sanitized := object.get(input, "arguments", {}) if {
	_is_checked
} else := {key: value | some key, value in object.filter(input.arguments, _schema.properties); value != null}

# METADATA
# description: The keys that were sent, and will not run.
dropped := object.keys(object.get(input, "arguments", {})) - object.keys(sanitized)

# METADATA
# description: The arguments as they will run and, if it differs, as the tool reads them once it has added its defaults.
readings := {sanitized, object.get(input, "argumentsWithDefaults", sanitized)} if {
	_is_checked
} else := {sanitized, object.union(_defaults, sanitized)}

_defaults[key] := property["default"] if some key, property in _schema.properties

# METADATA
# description: The refusal for the first few problems, as a list of one or none.
refusals := [{"reasonCode": "invalid_arguments", "scope": "call", "rule": "arguments", "message": message} |
	count(problems) > 0
	message := concat("; ", array.slice(sort(problems), 0, 5))
]

# METADATA
# description: Everything that is wrong with the arguments.
problems := {input.argumentsProblem} if {
	input.argumentsProblem
} else := {input.reachProblem} if {
	input.reachProblem
} else := set() if {
	_is_checked
} else := _problems

# Go has checked these against their schemas.
_is_checked if input.tool.listedName

_is_checked if input.tool.connection == "agent"

_problems contains sprintf("%s is required", [key]) if {
	input.arguments
	some key in _schema.required
	object.get(sanitized, key, "") == ""
}

_problems contains problem if {
	some key, value in sanitized
	problem := _problem(key, value, _schema.properties[key])
}

_schema := data.catalog[input.tool.name].inputSchema

_problem(key, value, property) := sprintf("%s must be a %s, not %s", [key, property.type, _shown(value)]) if {
	type_name(value) != property.type
} else := sprintf("%s has %d characters; the most is %d", [key, count(value), property.maxLength]) if {
	is_string(value)
	property.maxLength < count(value)
} else := sprintf("%s is %s; use one of %s", [key, _shown(value), concat(", ", property.enum)]) if {
	property.enum
	not value in property.enum
} else := sprintf("%s is %s; give a path inside the repository, without a leading / or a ..", [key, _shown(value)]) if {
	key in {"file", "path", "repository"}
	regex.match(`^[/\\]|^[A-Za-z]:[/\\]|(^|[/\\])\.\.([/\\]|$)|\x00`, value)
} else := sprintf("pattern is %s; use at most 5 wildcards", [_shown(value)]) if {
	# CodeGraph's matching time grows with the power of their number.
	key == "pattern"
	strings.count(replace(value, "**", "*"), "*") > 5
}

_shown(value) := substring(json.marshal(value), 0, 80)
