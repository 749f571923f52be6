package regate.custom

# Untrusted text can tell an agent to send private data out. So once it holds both, every call needs a person, but for
# those listed here. A server that is added later is held too. Policies of the type label set the two labels.
require_approval contains {"message": "this call could send private data out, on the word of untrusted content"} if {
	"private" in input.actor.labels
	"untrusted" in input.actor.labels
	not _stays_inside
}

_trusted_connections := {"codegraph", "crm"}

_trusted_domain := "acme.example"

_stays_inside if input.tool.connection in _trusted_connections

_stays_inside if {
	not input.tool.listedName
	input.tool.name in {"agent_read", "agent_search", "agent_write"}
}

_stays_inside if {
	count(input.hosts) > 0
	every host in input.hosts {
		endswith(concat("", [".", host]), concat("", [".", _trusted_domain]))
	}
}

_stays_inside if {
	input.tool.listedName == "mail__send"
	recipients := array.flatten([value | some value in object.filter(input.arguments, {"to", "cc", "bcc"})])
	count(recipients) > 0
	every recipient in recipients {
		_is_colleague(recipient)
	}
}

# One plain address, so that a list or a display name cannot carry a second.
_is_colleague(address) if {
	is_string(address)
	[name, domain] := split(lower(address), "@")
	domain == _trusted_domain
	regex.match(`^[a-z0-9._+-]+$`, name)
}
