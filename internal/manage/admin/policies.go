package admin

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

func checkPolicy(t *tenants.Tenant, policy *company.Policy, found *company.Problems) {
	policy.Check(found, t.Tools())
	if *policy.Enabled { // a policy whose group is gone can still be switched off
		checkGroups(found, t, "selectors.group", policy.Selectors.ByDimension()["group"]...)
	}
}

// SavePolicy creates a policy of any type or, given an id, changes one.
// Under a bundle it can only add to the restrictions.
func (s *Rules) SavePolicy(ctx context.Context, in Request, id string, patch Patch) (saved *company.Policy, err error) {
	spec, err := patched(company.PolicySpec{}, patch)
	if err == nil && id == "" && spec.PolicyType == company.Trust {
		return s.WriteTrustRule(ctx, in, spec)
	}
	_, err = s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) (err error) {
		old, verb := &company.Policy{Meta: company.NewMeta(t.ID)}, "created"
		if id != "" {
			if old, err = changeable(t, id); err != nil {
				return err
			}
			verb = "updated"
		}
		saved = &company.Policy{Meta: old.Touched(), Emergency: t.ToolsAreBundled()}
		if saved.PolicySpec, err = patched(old.PolicySpec, patch); err != nil {
			return err
		}
		if saved.Emergency && !saved.Restricts() {
			return readOnly(t)
		}
		var found company.Problems
		checkPolicy(t, saved, &found)
		if saved.PolicyType == company.Trust {
			found.Add("policyType", "cannot become trust_rule; write a trust rule of its own")
		}
		hasSameName := func(p *company.Policy) bool { return p.Name == saved.Name && p != old }
		if company.Find(t.Tools().Policies, hasSameName) != nil {
			return taken("the policy", saved.Name)
		}
		save(edit, company.Policies, verb, saved.ID, saved)
		return found.Refusal()
	})
	return saved, err
}

func changeable(t *tenants.Tenant, id string) (*company.Policy, error) {
	switch policy := t.Tools().Policies[id]; {
	case policy != nil && t.ToolsAreBundled() && !policy.Emergency:
		return nil, readOnly(t)
	case policy != nil:
		return policy, nil
	case t.Tools().TrustRules[id] != nil:
		return nil, refusal.New(refusal.Conflict,
			"a trust rule is never changed or deleted; revoke it, and write another")
	}
	return nil, noSuch(company.Policies, id)
}

// DeletePolicy removes a policy. Its history stays.
func (s *Rules) DeletePolicy(ctx context.Context, in Request, id string) (old *company.Policy, err error) {
	_, err = s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) (err error) {
		old, err = changeable(t, id)
		drop(edit, company.Policies, id, old)
		return err
	})
	return old, err
}

// WriteTrustRule trusts, by conditions on their arguments, the calls of tools that it names exactly.
func (s *Rules) WriteTrustRule(ctx context.Context, in Request, spec company.PolicySpec) (*company.Policy, error) {
	terms := cmp.Or(spec.Config.TrustRule, &company.TrustRule{})
	rule := &company.TrustRule{ApprovalThreshold: terms.ApprovalThreshold, ExpiresAt: terms.ExpiresAt}
	return s.addTrustRule(ctx, in, spec, rule, func(t *tenants.Tenant, found *company.Problems) {
		selectors := spec.Selectors.ByDimension()
		rule.DefinitionHashes = nil
		for _, entry := range t.Tools().Listed() {
			names := selectors["toolName"]
			byID := slices.Contains(selectors["catalogEntryId"], entry.ID)
			byName := slices.Contains(names, entry.ToolName) || slices.Contains(names, entry.ListedName)
			if (byID || byName) && entry.Status == company.Active {
				rule.DefinitionHashes = append(rule.DefinitionHashes, entry.DefinitionHash)
			}
		}
		slices.Sort(rule.DefinitionHashes)
		if rule.DefinitionHashes == nil {
			found.Add("selectors", "must name a reviewed tool exactly, by toolName or catalogEntryId: "+
				"trust is for the definitions that exist now")
		}
		if len(spec.Conditions.Arguments.Fields()) == 0 || terms.ArgumentsHash != "" {
			found.Add("conditions.arguments",
				"must say which arguments are trusted; for exact ones, promote an approval")
		}
	})
}

func (s *Rules) addTrustRule(
	ctx context.Context, in Request, spec company.PolicySpec, rule *company.TrustRule,
	complete func(*tenants.Tenant, *company.Problems),
) (saved *company.Policy, err error) {
	rule.CreatedBy = in.By.Author()
	spec.PolicyType, spec.Config.TrustRule = cmp.Or(spec.PolicyType, company.Trust), rule
	_, err = s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		if saved = promotedFrom(t, rule.SourceActionRequestID); saved != nil {
			return checkSameTerms(saved, rule)
		}
		var found company.Problems
		saved = &company.Policy{Meta: company.NewMeta(t.ID), PolicySpec: spec}
		checkPolicy(t, saved, &found)
		complete(t, &found)
		found.Between("approvalThreshold", rule.ApprovalThreshold, 0, 1_000_000_000)
		if !rule.ExpiresAt.IsZero() && rule.ExpiresAt.Before(time.Now()) {
			found.Add("expiresAt", "is %s, which is past", rule.ExpiresAt.Format(time.RFC3339))
		}
		save(edit, company.TrustRules, "created", saved.ID, saved)
		return found.Refusal()
	})
	return saved, err
}

// RevokeTrustRule ends a trust rule, and keeps it on record.
func (s *Rules) RevokeTrustRule(
	ctx context.Context, in Request, id string, resolution Resolution,
) (saved *company.Policy, err error) {
	if len(resolution.Reason) > longestNote {
		return nil, refusal.New(refusal.InvalidRequest,
			"reason %s is longer than %d bytes", strict.Quote(resolution.Reason), longestNote)
	}
	_, err = s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		if saved = t.Tools().TrustRules[id]; saved == nil {
			return noSuch(company.TrustRules, id)
		}
		if rule := *saved.Config.TrustRule; rule.RevokedAt.IsZero() {
			rule.RevokedAt, rule.RevokedBy, rule.RevocationReason = time.Now().UTC(), in.By.Author(), resolution.Reason
			saved = &company.Policy{Meta: saved.Touched(), PolicySpec: saved.PolicySpec}
			saved.Enabled, saved.Config.TrustRule = new(false), &rule
			save(edit, company.TrustRules, "revoked", id, saved)
		}
		return nil
	})
	return saved, err
}
