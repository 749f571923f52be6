package regate.custom

# During a freeze, agents may read. Writing needs a person, and destroying waits.
_freezes := [{"name": "the year's end", "from": "2030-12-20T00:00:00Z", "until": "2031-01-03T00:00:00Z"}]

require_approval contains {"message": sprintf("changes need approval during the freeze for %s", [freeze.name])} if {
	input.tool.risk == "write"
	some freeze in _current_freezes
}

deny contains {
	"reasonCode": "change_freeze",
	"message": sprintf("nothing may be destroyed during the freeze for %s; it ends at %s", [freeze.name, freeze.until]),
} if {
	input.tool.risk == "destructive"
	some freeze in _current_freezes
}

_current_freezes contains freeze if {
	now := time.parse_rfc3339_ns(input.now)
	some freeze in _freezes
	time.parse_rfc3339_ns(freeze.from) <= now
	now < time.parse_rfc3339_ns(freeze.until)
}
