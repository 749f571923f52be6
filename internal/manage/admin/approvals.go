package admin

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

const (
	approvalRejected = "tool_gateway.approval_rejected"
	longestNote      = 2000
	longestExtension = 30 * 24 * time.Hour
)

// Approvals is the calls that wait for a person, and the webhook that announces them.
type Approvals struct {
	editor
	rules      *Rules
	requests   *approvals.Store
	db         *store.DB
	log        *audit.Log
	identities *credentials.Service
	upstreams  *connections.Service
}

// Get returns an action request with its arguments. A company, if one is named, must be the request's.
func (s *Approvals) Get(ctx context.Context, by *identity.Credential, company, id string) (*approvals.Request, error) {
	request, err := approvals.Find(ctx, s.db, id)
	if err != nil {
		return nil, err
	}
	if request == nil || !by.Sees(request.CompanyID) || cmp.Or(company, request.CompanyID) != request.CompanyID {
		return nil, approvals.NoSuchRequest(id)
	}
	if err := s.requests.Unseal(ctx, request); err != nil {
		return nil, err
	}
	return request, s.hideStoredSecrets(ctx, request.CompanyID, request)
}

// Resolution is what a person says of an action request.
type Resolution struct {
	CompanyID string `json:"companyId,omitempty"`
	Reason    string `json:"reason,omitempty"`
	// One of these says until when it is extended.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	Seconds   int64     `json:"seconds,omitzero"`
}

// Resolver is Approve, Reject or Extend.
type Resolver func(ctx context.Context, by *identity.Credential, id string, r Resolution) (*approvals.Request, error)

// Reject also takes back an approval that has not been used. The agent is told the reason.
func (s *Approvals) Reject(
	ctx context.Context, by *identity.Credential, id string, resolution Resolution,
) (*approvals.Request, error) {
	reject := func(_ *tenants.Tenant, r *approvals.Request) error {
		return setStatus(r, approvals.Rejected, by, resolution.Reason)
	}
	return s.resolve(ctx, by, id, resolution, approvalRejected, reject)
}

func setStatus(r *approvals.Request, status string, by *identity.Credential, note string) error {
	if r.Status == status {
		return refusal.New(refusal.Conflict, "the action request was already %s by %s", status, r.ResolvedBy)
	}
	r.Status, r.Note = status, note
	r.ResolvedAt, r.ResolvedByUserID, r.ResolvedBy = time.Now().UTC(), by.ID, by.Author()
	return nil
}

// Extend gives a request that is still open more time.
func (s *Approvals) Extend(
	ctx context.Context, by *identity.Credential, id string, resolution Resolution,
) (*approvals.Request, error) {
	extend := func(_ *tenants.Tenant, r *approvals.Request) error {
		until := resolution.ExpiresAt.UTC()
		if until.IsZero() {
			until = r.ExpiresAt.Add(time.Duration(min(cmp.Or(resolution.Seconds, 3600), 1<<32)) * time.Second)
		}
		if !until.After(r.ExpiresAt) || time.Until(until) > longestExtension {
			return refusal.New(refusal.InvalidRequest,
				"the request expires at %s; give an expiresAt or seconds that is later, and within 30 days from now",
				r.ExpiresAt.Format(time.RFC3339))
		}
		if vote := r.FirstToLapse(until); vote != nil {
			return refusal.New(refusal.Conflict, "the request cannot outlast %s, when the token of %s expires, "+
				"which has approved it", vote.ExpiresAt.Format(time.RFC3339), vote.By)
		}
		r.ExpiresAt = until
		return nil
	}
	return s.resolve(ctx, by, id, resolution, "tool_gateway.approval_extended", extend)
}

// resolve changes a request that is open, as it stands in the transaction.
func (s *Approvals) resolve(
	ctx context.Context, by *identity.Credential, id string, resolution Resolution, action string,
	change func(*tenants.Tenant, *approvals.Request) error,
) (*approvals.Request, error) {
	if len(resolution.Reason) > longestNote {
		return nil, refusal.New(refusal.InvalidRequest, "reason is longer than %d bytes", longestNote)
	}
	shown, err := s.Get(ctx, by, resolution.CompanyID, id)
	if err != nil {
		return nil, err
	}
	t, err := s.registry.Current(ctx, shown.CompanyID)
	if err != nil {
		return nil, err
	}
	var request *approvals.Request
	err = s.log.Change(shown.CompanyID, func(tx *store.Tx) (_ []audit.Event, err error) {
		if request, err = approvals.Find(ctx, tx, id); request == nil {
			return nil, cmp.Or(err, approvals.NoSuchRequest(id))
		}
		if err := s.identities.CheckInCommit(tx, by); err != nil {
			return nil, err
		}
		if request.Status == approvals.Expired {
			return nil, refusal.New(refusal.ApprovalExpired,
				"the action request expired at %s, and nothing ran; the agent must call again",
				request.ExpiresAt.Format(time.RFC3339))
		}
		if !request.IsOpen() {
			return nil, refusal.New(refusal.Conflict, "the action request is %s already", request.Status)
		}
		if err := change(t, request); err != nil {
			return nil, err
		}
		event := audit.NewEvent(request.CompanyID, action, map[string]any{
			"by":              by.Author(),
			"actionRequestId": id,
			"tool":            request.Tool,
			"argumentsHash":   request.ArgumentsHash,
			"expiresAt":       request.ExpiresAt,
			"reason":          resolution.Reason,
			"status":          request.Status,
			"needs":           request.Needs,
		})
		event.AgentID, event.RunID, event.Tool = request.AgentID, request.RunID, request.Tool
		return []audit.Event{event}, s.requests.Save(tx, *request)
	})
	if err != nil {
		return nil, err
	}
	request.SignedArguments, request.SignedMeta = shown.SignedArguments, shown.SignedMeta
	return request, nil
}

// hiddenSecret is not the mark of a redacted result, so that an approver can tell a call that holds a real secret
// from one that would write that mark.
const hiddenSecret = "[a stored secret]"

// List returns a company's action requests as approvers are shown them.
func (s *Approvals) List(ctx context.Context, company, status, before string, limit int) ([]*approvals.Request, error) {
	requests, err := s.requests.List(ctx, company, status, before, limit)
	if err != nil {
		return nil, err
	}
	return requests, s.hideStoredSecrets(ctx, company, requests...)
}

// hideStoredSecrets leaves all else whole, because an approver must see what will run.
func (s *Approvals) hideStoredSecrets(ctx context.Context, company string, requests ...*approvals.Request) error {
	t, err := s.registry.Current(ctx, company)
	if err != nil {
		return err
	}
	secrets, err := s.upstreams.Secrets(ctx, t)
	if err != nil {
		return err
	}
	for _, request := range requests {
		request.SignedArguments = secrets.StoredJSON(request.SignedArguments, hiddenSecret)
		if request.SignedMeta != nil {
			request.SignedMeta = secrets.StoredJSON(request.SignedMeta, hiddenSecret)
		}
	}
	return nil
}

// CountPending counts the calls that wait.
func (s *Approvals) CountPending(ctx context.Context, companyID string) (int, error) {
	return approvals.CountPending(ctx, s.db, companyID, "")
}

// TrustTerms bound a trust rule.
type TrustTerms struct {
	Name              string    `json:"name,omitempty"`
	ApprovalThreshold int       `json:"approvalThreshold,omitzero"`
	ExpiresAt         time.Time `json:"expiresAt,omitzero"`
}

// Promote turns an approval into a trust rule for the same agent, project, tool definition and arguments.
// If the request has one that is in force, that is the answer.
func (s *Approvals) Promote(
	ctx context.Context, in Request, requestID string, terms TrustTerms,
) (*company.Policy, error) {
	request, err := s.Get(ctx, in.By, in.Company.ID, requestID)
	switch {
	case err != nil:
		return nil, err
	case request.Status != approvals.Approved && request.Status != approvals.Executed:
		return nil, refusal.New(refusal.Conflict,
			"the action request is %s; only an approved one can become a trust rule", request.Status)
	}
	if err := s.checkPromotion(ctx, in, request); err != nil {
		return nil, err
	}
	scope := map[string][]string{"agentId": {request.AgentID}, "catalogEntryId": {request.CatalogEntryID}}
	if request.ProjectID != "" {
		scope["projectId"] = []string{request.ProjectID}
	}
	name := cmp.Or(terms.Name, fmt.Sprintf("trust %.60s for %.50s", request.Tool, request.AgentID))
	spec := company.PolicySpec{Name: name, Selectors: company.Select(scope)}
	rule := &company.TrustRule{
		ApprovalThreshold: terms.ApprovalThreshold, ExpiresAt: terms.ExpiresAt, SourceActionRequestID: request.ID,
		ArgumentsHash: request.ArgumentsHash, MetaHash: request.MetaHash,
	}
	return s.rules.addTrustRule(ctx, in, spec, rule, func(t *tenants.Tenant, found *company.Problems) {
		entry := t.Tools().Entry(request.CatalogEntryID)
		if entry == nil || entry.DefinitionHash != request.DefinitionHash {
			found.Add("actionRequestId",
				"the tool's definition has changed since this call was approved; approve a new call first")
		}
		rule.DefinitionHashes = []string{request.DefinitionHash}
	})
}

// Webhook returns where a company's announcements go.
func (s *Approvals) Webhook(_ context.Context, in Request) (*company.Webhook, error) {
	hook := in.Company.Tools().Webhooks[""]
	if hook == nil {
		return nil, refusal.New(refusal.NotFound, "the company has no webhook; set one with `regate approval webhook`")
	}
	return hook, nil
}

// SetWebhook replaces the webhook.
func (s *Approvals) SetWebhook(ctx context.Context, in Request, hook company.Webhook) (company.Webhook, error) {
	_, err := s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		var found company.Problems
		hook.URL = company.CheckURL(&found, "url", hook.URL)
		if t.Tools().Secret(hook.SecretRef) == nil {
			found.Add("secretId", "or secretName must name a stored secret, to sign with")
		}
		edit.Put(company.Webhooks.Kind(""), &hook)
		edit.Record("webhook.updated", "", map[string]any{}) // the URL of a chat's webhook is its credential
		return found.Refusal()
	})
	return hook, err
}

// DeleteWebhook succeeds also where there is none.
func (s *Approvals) DeleteWebhook(ctx context.Context, in Request) (deleted bool, err error) {
	_, err = s.change(ctx, in, func(_ *tenants.Tenant, edit *tenants.Edit) error {
		edit.Delete(company.Webhooks.Kind(""))
		edit.Record("webhook.deleted", "", map[string]any{})
		return nil
	})
	return true, err
}
