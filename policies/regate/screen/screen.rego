# METADATA
# title: The screen
# description: |
#   Whether a call's arguments could meet any policy of one kind in
#   `tool.standing.policies`. If no rule here holds or fails, `rules.matched` has
#   only the unconditional ones. This is all that most calls evaluate, so regate
#   runs each body as a query, and none may name another rule.
package regate.screen

# METADATA
# description: A policy that no table sorts always could.
other if count(input.other) > 0

# METADATA
# description: An argument has a value that some policy lists.
by_value if {
	some path, table in input.byValue
	table[object.get(input.arguments, path, null)]
}

# METADATA
# description: An argument matches some policy's pattern. One that is not text makes this fail.
by_pattern if {
	some guard in input.byPattern
	regex.match(guard.pattern, object.get(input.arguments, guard.path, ""))
}
