package admin

import (
	"cmp"
	"context"
	"strings"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/secrets"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

const longestSecret = 64 << 10

// SecretRequest stores a value. It is never returned.
type SecretRequest struct {
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
	Value       string `json:"value"`
}

// SaveSecret stores a new secret or, given an id, gives one a new value. Connections use it from their next call.
func (s *Connections) SaveSecret(
	ctx context.Context, in Request, id string, request SecretRequest,
) (saved *company.Secret, err error) {
	_, err = s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) (err error) {
		old := t.Toolset.Secrets[id]
		if id != "" && old == nil {
			return noSuch(company.Secrets, id)
		} else if old != nil && old.LoginOf != "" {
			return refusal.New(refusal.Conflict,
				"this secret holds a connection's login; replace it with `regate connection login`")
		}
		if saved, err = s.putSecret(edit, t.ID, old, request); err != nil {
			return err
		}
		if twin := t.Toolset.Secret(company.SecretRef{SecretName: saved.Name}); twin != nil && twin != old {
			return taken("the secret", saved.Name)
		}
		return nil
	})
	return saved, err
}

func (s *Connections) putSecret(
	edit *tenants.Edit, companyID string, old *company.Secret, request SecretRequest,
) (*company.Secret, error) {
	verb := "rotated"
	if old == nil {
		old, verb = &company.Secret{Meta: company.NewMeta(companyID)}, "created"
	}
	secret := &company.Secret{
		Meta:        old.Touched(),
		Name:        cmp.Or(request.Name, old.Name),
		Description: cmp.Or(request.Description, old.Description),
		Version:     old.Version + 1,
	}
	// A value from a file or from echo ends in a line break that is no part of it.
	value, found := strings.TrimRight(request.Value, "\r\n"), company.Problems{}
	found.Name("name", secret.Name)
	if value == "" || len(value) > longestSecret {
		found.Add("value", "must have 1 to %d bytes", longestSecret)
	}
	edit.Put(company.Secrets.Kind(secret.ID), secret)
	edit.Record("secret."+verb, "", map[string]any{"id": secret.ID, "name": secret.Name, "version": secret.Version})
	// The value that is replaced stays redacted.
	edit.Also(func(tx *store.Tx) error { return s.vault.Retire(tx, companyID, secret.ID, retiredList(secret)) })
	edit.Also(func(tx *store.Tx) error { return s.vault.Put(tx, companyID, secret.ID, []byte(value)) })
	return secret, found.Refusal()
}

// DeleteSecret removes a secret. Calls that need it are then refused with missing_secret, until one of its name is
// stored. Its value stays redacted, unless it is to be forgotten, as one that was stored by mistake is.
func (s *Connections) DeleteSecret(
	ctx context.Context, in Request, id string, forget bool,
) (old *company.Secret, err error) {
	_, err = s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		old = t.Toolset.Secrets[id]
		if old == nil {
			return noSuch(company.Secrets, id)
		}
		s.dropSecret(edit, old, forget)
		referByName(t, edit, old)
		return nil
	})
	return old, err
}

func (s *Connections) dropSecret(edit *tenants.Edit, secret *company.Secret, forget bool) {
	details, end := map[string]any{"id": secret.ID, "name": secret.Name}, s.vault.Retire
	if forget {
		details["forgotten"], end = true, s.vault.Forget
	}
	edit.Delete(company.Secrets.Kind(secret.ID))
	edit.Record("secret.deleted", "", details)
	edit.Also(func(tx *store.Tx) error { return end(tx, secret.CompanyID, secret.ID, retiredList(secret)) })
	edit.Also(func(tx *store.Tx) error { return s.vault.Delete(tx, secret.CompanyID, secret.ID) })
}

func retiredList(secret *company.Secret) secrets.Retired {
	if secret.LoginOf != "" {
		return secrets.RetiredLogins
	}
	return secrets.RetiredSecrets
}
