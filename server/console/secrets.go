package console

import (
	"cmp"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
)

// secret is one with the names of the connections that need it.
type secret struct {
	*company.Secret
	Users []string
}

func secretsOf(set *company.Toolset) (all []secret) {
	connections := company.Oldest(set.Connections)
	for _, one := range company.Oldest(set.Secrets) {
		all = append(all, secret{one, usersOf(one, connections)})
	}
	return all
}

func usersOf(secret *company.Secret, connections []*company.Connection) (names []string) {
	for _, c := range connections {
		if c.Status != company.Archived && c.Uses(secret) {
			names = append(names, c.Name)
		}
	}
	return names
}

func storeSecret(v *visit) error {
	request := admin.SecretRequest{Name: v.Get("secretName"), Value: v.r.PostForm.Get("secretValue")}
	old := cmp.Or(v.in.Company.Tools().Secret(company.SecretRef{SecretName: request.Name}), &company.Secret{})
	return discard(v.Connections.SaveSecret(v.ctx, v.in, old.ID, request))
}

func removeSecret(v *visit) error {
	removed, err := v.Connections.DeleteSecret(v.ctx, v.in, v.Get("removed"), false)
	if err != nil {
		return err
	}
	if users := usersOf(removed, company.Oldest(v.in.Company.Tools().Connections)); users != nil {
		v.say(warn, "The secret is removed. Calls of %s that need it are refused until you store it again.",
			abridge(users))
	}
	return nil
}
