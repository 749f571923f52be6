package regate.custom

# No argument may mention these, in any letter case. This stops the asking;
# to keep files from being read, use deniedPaths.
_denied_terms := {"payroll", "salary"}

deny contains {
	"reasonCode": "denied_term",
	"message": sprintf("questions about %q are off limits; leave it out of the arguments", [term]),
} if {
	walk(input.arguments, [_, text])
	is_string(text)
	some term in _denied_terms
	contains(lower(text), term)
}
