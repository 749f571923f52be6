package regate.redaction_test

import data.regate.approval
import data.regate.redaction

_outcome(risk, call, policies) := outcome if {
	outcome := approval.outcome with input as object.union(call, {"tool": {"listedName": "fs__write"}})
		with data.regate.tool.standing as {"entry": {"risk": risk}, "approvals": [], "refusals": []}
		with data.regate.rules.matched as policies
}

_holding_rules(risk, call, policies) := [refusal.rule | some refusal in _outcome(risk, call, policies).refusals]

_marked := {"arguments": {"content": sprintf("KEY=%s", [redaction.mark])}}

_trust(terms) := {"id": "t", "name": "t", "type": "trust_rule", "config": {"trustRule": terms}}

test_a_write_is_held_wherever_it_carries_the_mark[name] if {
	some name, arguments in {
		"a value": _marked.arguments,
		"deep in a list": {"edits": [{"newText": "a"}, {"newText": redaction.mark}]},
		"as Markdown shows it": {"content": replace(redaction.mark, "__", "**")},
		"as Markdown escapes it": {"content": replace(redaction.mark, "_", `\_`)},
		"a key": {"env": {redaction.mark: 1}},
		"a URL": {"url": urlquery.encode(sprintf("a b/%s", [redaction.mark]))},
		"base64": {"content": base64.encode(redaction.mark)},
		"base64, one byte in": {"content": base64.encode(sprintf("a%s", [redaction.mark]))},
		"base64, two bytes in": {"content": base64.encode(sprintf("ab%s", [redaction.mark]))},
	}
	some risk in ["write", "destructive"]
	_holding_rules(risk, {"arguments": arguments}, []) == ["redaction"]
}

test_a_read_is_not_held if _holding_rules("read", _marked, []) == []

test_ordinary_text_is_not_held if {
	_holding_rules("write", {"arguments": {"content": "[redacted] REDACTED"}}, []) == []
}

test_an_allow_policy_does_not_lift_it if _holding_rules("write", _marked, [{"type": "allow"}]) == ["redaction"]

test_a_conditional_trust_rule_does_not_lift_it if _holding_rules("write", _marked, [_trust({})]) == ["redaction"]

test_an_approval_lifts_it if {
	approved := {"id": "r", "status": "approved", "sameAgent": true, "sameTool": true, "sameArguments": true}
	_outcome("write", object.union(_marked, {"approval": approved}), []).approvalId == "r"
}

test_a_trust_rule_made_from_an_approval_of_these_arguments_lifts_it if {
	_holding_rules("write", _marked, [_trust({"argumentsHash": "abc", "sourceActionRequestId": "r"})]) == []
}
