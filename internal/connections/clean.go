package connections

import (
	"context"

	"github.com/regate/regate/internal/redact"
	"github.com/regate/regate/internal/tenants"
)

// Secrets knows every secret of a company, to take them out of results and records.
func (s *Service) Secrets(ctx context.Context, t *tenants.Tenant) (redact.Secrets, error) {
	type key struct{}
	if len(t.Toolset.Secrets) == 0 {
		return redact.Secrets{}, nil
	}
	return tenants.Memo(t, key{}, func() (redact.Secrets, error) {
		var values []string
		for id, secret := range t.Toolset.Secrets {
			value, err := s.Vault.Get(context.WithoutCancel(ctx), t.ID, id)
			if err != nil {
				return redact.Secrets{}, err
			}
			if secret.LoginOf != "" {
				values = append(values, secretsOfLogin(value)...)
			} else {
				values = append(values, string(value))
			}
		}
		return redact.NewSecrets(values), nil
	})
}

// cleaner removes a company's secrets and one route's access token.
type cleaner struct {
	secrets redact.Secrets
	tokens  func() redact.Secrets
}

func (s *Service) cleaner(ctx context.Context, route *Route) (cleaner, error) {
	known, err := s.Secrets(ctx, route.tenant)
	if route.connection.OAuth == nil {
		return cleaner{secrets: known}, err
	}
	return cleaner{secrets: known, tokens: func() redact.Secrets {
		entry, _ := s.tokens.Load(route.Key)
		source, _ := entry.(*tokenSource)
		return source.issued()
	}}, err
}

func (c cleaner) json(text []byte) ([]byte, []string) {
	clean, found := c.secrets.JSON(text)
	if c.tokens == nil {
		return clean, found
	}
	clean, more := c.tokens().JSON(clean)
	return clean, append(found, more...)
}

func (c cleaner) text(text string) string {
	if c.tokens != nil {
		text = c.tokens().Text(text)
	}
	return c.secrets.Text(text)
}
