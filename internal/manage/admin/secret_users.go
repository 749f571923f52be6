package admin

import (
	"cmp"
	"slices"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/wire/strict"
)

// referByName makes all that names a secret by its id name it by its name, so that storing it again mends them.
func referByName(t *tenants.Tenant, edit *tenants.Edit, secret *company.Secret) {
	rename := func(ref *company.SecretRef) (renamed bool) {
		if renamed = ref.SecretID == secret.ID; renamed {
			*ref = company.SecretRef{SecretName: secret.Name}
		}
		return renamed
	}
	for _, old := range company.Oldest(t.Toolset.Connections) {
		c, renamed := *old, false
		c.CredentialRefs = slices.Clone(c.CredentialRefs)
		for i := range c.CredentialRefs {
			renamed = rename(&c.CredentialRefs[i].SecretRef) || renamed
		}
		if c.OAuth != nil {
			c.OAuth = new(*c.OAuth)
			renamed = rename(&c.OAuth.SecretRef) || renamed
		}
		if renamed && c.Status != company.Archived {
			c.Meta = c.Touched()
			save(edit, company.Connections, "updated", c.ID, &c)
		}
	}
	if old := t.Toolset.Webhooks[""]; old != nil {
		if hook := *old; rename(&hook.SecretRef) {
			edit.Put(company.Webhooks.Kind(""), &hook)
		}
	}
}

// healthWithSecrets corrects what was last seen of a connection by which of its secrets are stored now.
func healthWithSecrets(set *company.Toolset, c *company.Connection, seen connections.Health) connections.Health {
	var refs []company.SecretRef
	for _, ref := range c.CredentialRefs {
		refs = append(refs, ref.SecretRef)
	}
	if c.OAuth != nil && c.OAuth.SecretRef != (company.SecretRef{}) {
		refs = append(refs, c.OAuth.SecretRef)
	}
	for _, ref := range refs {
		switch secret := set.Secret(ref); {
		case secret == nil:
			name := strict.Quote(cmp.Or(ref.SecretName, ref.SecretID))
			message := "its secret " + name + " is not stored; store it, or give the connection another"
			return connections.Health{Status: connections.NoSecret, Message: message}
		case seen.Status == connections.NoSecret && secret.UpdatedAt.After(seen.CheckedAt):
			seen = connections.Health{Status: connections.Unchecked}
		}
	}
	return seen
}
