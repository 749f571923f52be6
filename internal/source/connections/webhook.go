package connections

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
)

// Deliver sends an announcement to a company's webhook, if it still has one.
func (s *Service) Deliver(ctx context.Context, companyID, id string, body []byte) error {
	t, err := s.tenants.Current(ctx, companyID)
	if err != nil || !t.Toolset.HasWebhook() {
		return err
	}
	if err := s.post(ctx, t, t.Toolset.Webhooks[""], id, body); err != nil {
		return errors.New(describe(&company.Connection{Key: "webhook"}, err, cleaner{}).Message)
	}
	return nil
}

// post signs as Standard Webhooks does, so that receivers can use its libraries.
func (s *Service) post(ctx context.Context, t *tenants.Tenant, hook *company.Webhook, id string, body []byte) error {
	secret, err := s.secret(ctx, t, hook.SecretRef, "the webhook")
	if err != nil {
		return err
	}
	signer, err := signerOf(secret)
	if err != nil {
		return err
	}
	now := time.Now()
	signature, err := signer.Sign(id, now, body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, hook.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = http.Header{
		"Content-Type":      {"application/json"},
		"Webhook-Id":        {id},
		"Webhook-Timestamp": {strconv.FormatInt(now.Unix(), 10)},
		"Webhook-Signature": {signature},
	}
	response, err := s.client.Do(request)
	if err != nil {
		return err
	}
	_ = response.Body.Close()
	if response.StatusCode >= http.StatusMultipleChoices {
		return fmt.Errorf("it answered HTTP %d", response.StatusCode)
	}
	return nil
}

// signerOf reads a secret as the standard does: in base64, with or without whsec_ before it.
// Any other text is the key itself.
func signerOf(secret string) (*standardwebhooks.Webhook, error) {
	encoded := strings.TrimSpace(secret)
	signer, err := standardwebhooks.NewWebhook(encoded)
	switch {
	case err == nil:
		return signer, nil
	case strings.HasPrefix(encoded, "whsec_"):
		return nil, errors.New("its secret starts with whsec_, but the rest is not base64")
	}
	return standardwebhooks.NewWebhookRaw([]byte(secret))
}
