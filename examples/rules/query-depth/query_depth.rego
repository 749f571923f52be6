package regate.custom

# Each level of an impact query multiplies its cost, and the size of its answer.
_deepest_impact := 3

deny contains {
	"reasonCode": "query_too_deep",
	"message": sprintf("depth is %v; ask for %d or less", [input.arguments.depth, _deepest_impact]),
} if {
	input.tool.name == "codegraph_impact"
	input.arguments.depth > _deepest_impact
}
