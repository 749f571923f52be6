# METADATA
# title: Company settings
# description: |
#   The operator and the company each write a layer of their own. The
#   company's only narrows the operator's.
# schemas:
#   - input: schema.input
#   - data.regate.tenant.own: schema.company
#   - data.instance: schema.instance
package regate.settings

import data.regate.tenant

# METADATA
# description: The settings that hold once both layers are applied.
# entrypoint: true
effective := {
	"enabled": enabled,
	"autoIndex": auto_index,
	"allowedProjectRoots": _narrowest_roots,
	"workspaces": workspaces,
}

# METADATA
# description: What the operator set for this company.
# scope: document
default operator := {}

operator := tenant.own.settings.operator

# METADATA
# description: What the company set for itself.
# scope: document
default company := {}

company := tenant.own.settings.company

# METADATA
# description: Either layer can switch CodeGraph off.
# scope: document
default enabled := false

enabled if {
	object.get(operator, "enabled", true)
	object.get(company, "enabled", true)
}

# METADATA
# description: Only the operator can switch automatic indexing on.
# scope: document
default auto_index := false

auto_index if {
	object.get(operator, "autoIndex", _instance_auto_index)
	object.get(company, "autoIndex", true)
}

# METADATA
# description: Each project's workspace folder.
workspaces := object.union(object.get(company, "workspaces", {}), object.get(operator, "workspaces", {}))

# METADATA
# description: The instance's roots, as they apply to this company.
instance_roots := [_for_company(root) | some root in data.instance.allowedProjectRoots]

# METADATA
# description: The roots under which the company may add bindings by itself.
own_roots := array.concat(
	[root | some root in operator.allowedProjectRoots],
	[_for_company(root) | some root in data.instance.allowedProjectRoots; contains(root, "{companyId}")],
)

_for_company(root) := replace(root, "{companyId}", input.actor.companyId)

default _instance_auto_index := false

_instance_auto_index := data.instance.autoIndex

# The instance's other roots are left out: they are not the company's to know.
_narrowest_roots := company.allowedProjectRoots if {
	count(company.allowedProjectRoots) > 0
} else := own_roots
