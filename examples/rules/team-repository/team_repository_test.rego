package regate.custom_test

import data.regate.custom

test_the_owning_team_reads_its_repository if not _kept_out("acme", "payments", ["payments-team"])

test_another_team_does_not if _kept_out("acme", "payments", ["web-team"])

test_other_repositories_stay_open if not _kept_out("acme", "web", [])

test_other_companies_are_untouched if not _kept_out("globex", "payments", [])

_kept_out(company, binding, groups) if {
	call := {"actor": {"companyId": company, "groups": groups}, "tool": {"connection": "codegraph"}, "projectKey": binding}
	some denial in custom.deny with input as call
	denial.reasonCode == "another_teams_repository"
}
