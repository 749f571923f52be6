# METADATA
# title: Binding paths
# description: Which folders a company may be bound to. Go resolves the path; this judges it.
# schemas:
#   - input: schema.input
#   - data.instance: schema.instance
package regate.binding

import data.regate.settings

# METADATA
# description: |
#   Why the folder cannot be bound; undefined if it can. Ownership is judged
#   before existence, so that a company learns nothing of the rest of the host.
# entrypoint: true
problem := "must be an absolute path" if {
	not startswith(input.folder.path, "/")
} else := "is outside the company's own roots, so only the operator can bind it" if {
	input.folder.addedByCompany
	not _under_any(input.folder.resolved, settings.own_roots)
} else := "is the root or a top-level folder; bind the repository itself" if {
	count(split(_path, "/")) <= 2
} else := "is in a system folder, which can never be bound" if {
	_under_any(_path, ["/etc", "/proc", "/sys", "/dev"])
} else := "is or contains a home folder; bind the repository itself" if {
	some home in _homes
	_under(home, _path)
} else := "is in a folder that holds credentials, which can never be bound" if {
	some home in _homes
	_under_any(_path, [concat("/", [home, name]) | some name in _credential_folders])
} else := "overlaps regate's data folder; move one of the two" if {
	_overlaps(_path, _plain(data.instance.dataDir))
} else := "is in a guarded folder; the operator must name a root inside that folder in allowedProjectRoots" if {
	some folder in _guarded_folders
	_under(_path, folder)
	not _opened(folder)
} else := "is outside allowedProjectRoots; the operator can add a root with `regate settings add-root DIR`" if {
	_outside_roots
} else := "does not exist, or is not a folder" if {
	not input.folder.exists
}

_credential_folders := [".ssh", ".aws", ".gnupg", ".dsh", ".config", ".npm"]

_guarded_folders := {"/root", "/var/lib"} | {concat("/", [home, ".paperclip"]) | some home in _homes}

_homes contains "/root"

_homes contains _plain(data.instance.home)

_homes contains home if some home in regex.find_n(`^/(home|users)/[^/]+`, _path, 1)

_opened(folder) if {
	some root in array.concat(settings.instance_roots, settings.own_roots)
	startswith(_plain(root), concat("", [folder, "/"]))
	_under(input.folder.resolved, root)
}

_outside_roots if {
	some roots in [settings.instance_roots, object.get(settings.operator, "allowedProjectRoots", [])]
	count(roots) > 0
	not _under_any(input.folder.resolved, roots)
}

# A company's own list only narrows, so it may also name a path as it was written.
_outside_roots if {
	count(settings.company.allowedProjectRoots) > 0
	not _under_any(input.folder.resolved, settings.company.allowedProjectRoots)
	not _under_any(input.folder.path, settings.company.allowedProjectRoots)
}

_path := _plain(input.folder.resolved)

# macOS ignores case, and keeps /etc, /tmp and /var under /private.
_plain(path) := regex.replace(lower(path), `^/private/`, "/")

_under(path, folder) if startswith(concat("", [path, "/"]), concat("", [trim_suffix(folder, "/"), "/"]))

_under_any(path, folders) if {
	some folder in folders
	_under(path, folder)
}

_overlaps(a, b) if _under(a, b)

_overlaps(a, b) if _under(b, a)
