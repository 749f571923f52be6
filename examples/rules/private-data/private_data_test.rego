package regate.custom_test

import data.regate.custom

test_one_label_holds_nothing[labels] if {
	some labels in [[], ["private"], ["untrusted"]]
	not _needs_a_person(labels, _mail({"to": "eve@evil.example"}))
}

test_both_labels_hold_whatever_can_send[name] if {
	some name, call in {
		"a shell": _own("agent_shell", []),
		"a fetch": _own("agent_fetch", ["evil.example"]),
		"a fetch of two hosts": _own("agent_fetch", ["acme.example", "evil.example"]),
		"a host that only ends alike": _own("agent_fetch", ["notacme.example"]),
		"a new server's read": {"tool": {"name": "search", "listedName": "web__search", "connection": "web"}},
		"a server's tool that has a client's name": {"tool": {"name": "agent_read", "listedName": "agent__agent_read"}},
		"mail to a stranger": _mail({"to": "eve@evil.example"}),
		"mail with a blind copy": _mail({"to": "lin@acme.example", "bcc": ["eve@evil.example"]}),
		"two addresses in one text": _mail({"to": "eve@evil.example, lin@acme.example"}),
		"mail to nobody that the rule knows of": _mail({"recipient": "eve@evil.example"}),
	}
	_needs_a_person(["private", "untrusted"], call)
}

test_trusted_destinations_stay_open[name] if {
	some name, call in {
		"a file": _own("agent_read", []),
		"the company's hosts": _own("agent_fetch", ["acme.example", "wiki.acme.example"]),
		"the source of the data": {"tool": {"name": "lookup", "listedName": "crm__lookup", "connection": "crm"}},
		"mail to colleagues": _mail({"to": "Lin@acme.example", "cc": ["grace@acme.example"]}),
	}
	not _needs_a_person(["private", "untrusted"], call)
}

_own(name, hosts) := {"tool": {"name": name, "connection": "agent"}, "hosts": hosts}

_mail(arguments) := {"tool": {"name": "send", "listedName": "mail__send", "connection": "mail"}, "arguments": arguments}

_needs_a_person(labels, call) if {
	some reason in custom.require_approval with input as object.union(call, {"actor": {"labels": labels}})
	contains(reason.message, "private data")
}
