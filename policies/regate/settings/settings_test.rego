package regate.settings_test

import data.regate.settings

_effective(operator, company) := effective if {
	effective := settings.effective with input as {"actor": {"companyId": "acme"}}
		with data.companies as {"acme": {"settings": {"operator": operator, "company": company}}}
}

test_defaults if {
	effective := settings.effective with input as {"actor": {"companyId": "acme"}}
	effective == {"enabled": true, "autoIndex": false, "allowedProjectRoots": [], "workspaces": {}}
}

test_a_company_cannot_widen if {
	effective := _effective({"enabled": false}, {"enabled": true, "autoIndex": true})
	[effective.enabled, effective.autoIndex] == [false, false]
}

test_a_company_can_narrow if {
	effective := _effective({"autoIndex": true}, {"enabled": false, "autoIndex": false, "allowedProjectRoots": ["/srv/a"]})
	[effective.enabled, effective.autoIndex, effective.allowedProjectRoots] == [false, false, ["/srv/a"]]
}

test_only_a_root_with_its_id_is_a_companys_own if {
	instance := {"allowedProjectRoots": ["/srv/shared", "/srv/tenants/{companyId}"]}
	effective := _effective({}, {}) with data.instance as instance
	effective.allowedProjectRoots == ["/srv/tenants/acme"]
}
