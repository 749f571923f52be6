# METADATA
# title: Tenant
# description: The one way to a company's data. The store holds no other company's.
# schemas:
#   - input: schema.input
package regate.tenant

# METADATA
# description: The data of the actor's company.
own := data.companies[input.actor.companyId]
