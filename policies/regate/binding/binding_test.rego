package regate.binding_test

import data.regate.binding

_instance := {"home": "/srv/people/me", "dataDir": "/srv/state/regate"}

_judge(folder, settings) := problem if {
	problem := binding.problem with data.instance as _instance
		with data.companies as {"acme": {"settings": settings}}
		with input as {"actor": {"companyId": "acme"}, "folder": folder}
} else := "ok"

_at(path) := {"path": path, "resolved": path, "exists": true}

_roots(roots) := {"operator": {"allowedProjectRoots": roots}}

test_some_folders_are_always_refused[path] if {
	some path, cause in {
		"srv/web": "absolute",
		"/": "top-level",
		"/srv": "top-level",
		"/private/tmp": "top-level",
		"/etc/ssl": "system",
		"/private/etc/ssl": "system",
		"/proc/1/root": "system",
		"/home/ada": "home",
		"/Users/ada": "home",
		"/srv/people": "home",
		"/home/ada/.ssh": "credentials",
		"/srv/people/me/.config/app": "credentials",
		"/srv/state": "data folder",
		"/srv/state/regate/views": "data folder",
	}
	contains(_judge(_at(path), _roots([path])), cause)
}

test_ordinary_folders_pass[path] if {
	some path in ["/srv/platform", "/home/ada/code", "/etcetera/web", "/srv/state/regate-docs"]
	_judge(_at(path), {}) == "ok"
}

test_a_guarded_folder_needs_a_root_inside_it[folder] if {
	some folder in ["/root", "/var/lib", "/home/ada/.paperclip"]
	path := concat("/", [folder, "code", "web"])
	contains(_judge(_at(path), {}), "guarded")
	contains(_judge(_at(path), _roots([folder])), "guarded")
	contains(_judge(_at(path), {"company": {"allowedProjectRoots": [path]}}), "guarded")
	_judge(_at(path), _roots([path])) == "ok"
}

test_roots_hold_for_the_resolved_path if {
	link := {"path": "/srv/acme/web", "resolved": "/srv/globex/api", "exists": true}
	contains(_judge(link, _roots(["/srv/acme"])), "outside allowedProjectRoots")
	contains(_judge(_at("/srv/acme-two/web"), _roots(["/srv/acme"])), "outside allowedProjectRoots")
}

test_a_companys_roots_only_narrow if {
	company := {"company": {"allowedProjectRoots": ["/srv/globex"]}}
	contains(_judge(_at("/srv/acme/web"), company), "outside allowedProjectRoots")
	contains(_judge(_at("/srv/globex/api"), object.union(company, _roots(["/srv/acme"]))), "outside allowedProjectRoots")
}

test_a_company_binds_only_under_its_own_roots if {
	own := object.union(_at("/srv/acme/web"), {"addedByCompany": true})
	_judge(own, _roots(["/srv/acme"])) == "ok"
	contains(_judge(own, {}), "only the operator")
	contains(_judge(object.union(own, {"exists": false}), {}), "only the operator")
}

test_the_folder_must_exist if contains(_judge({"path": "/srv/web", "resolved": "/srv/web"}, {}), "does not exist")
