package regate.scopes_test

import data.regate.scopes

_companies := {"acme": {"governance": {"groups": {"web": {"members": ["ada"]}, "ops": {}, "finance": {}}}}}

test_an_actor_is_in_the_groups_that_list_it_and_in_the_known_ones_of_its_jwt[name] if {
	some name, [actor, wanted] in {
		"listed": [{"agentId": "ada"}, {"web"}],
		"listed and named": [{"agentId": "ada", "groups": ["ops"]}, {"web", "ops"}],
		"only named": [{"agentId": "bob", "groups": ["web", "finance"]}, {"web", "finance"}],
		"unknown to the document": [{"agentId": "bob", "groups": ["chess"]}, set()],
	}
	request := {"actor": object.union({"companyId": "acme"}, actor)}
	found := scopes.groups with input as request with data.companies as _companies
	found == wanted
}
