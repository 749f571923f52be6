package console

import (
	"cmp"
	"fmt"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

var policyActions = actions{
	"save": change(administer, savePolicy, "The policy is saved. It applies from the next call.").
		askingIf(anyoneGains),
	"try": look(dryRun),
	"delete": change(administer, func(v *visit) error {
		v.goTo("policies")
		return discard(v.Rules.DeletePolicy(v.ctx, v.in, v.Get("policy")))
	}, "The policy is deleted.").askingIf(anyoneGains),
	"revoke": change(administer, func(v *visit) error {
		return discard(v.Rules.RevokeTrustRule(v.ctx, v.in, v.Get("policy"), admin.Resolution{}))
	}, "The trust rule is revoked."),
}

// policySpec reads the form. Of the settings, it takes only those of the chosen type.
func (v *visit) policySpec() (company.PolicySpec, error) {
	form, selected := &formReader{visit: v}, map[string][]string{}
	for _, dimension := range company.Dimensions {
		if values := form.list(dimension); values != nil {
			selected[dimension] = names{v.in.Company.Tools()}.asIDs(dimension, values)
		}
	}
	spec := company.PolicySpec{
		Name:        v.Get("name"),
		Description: v.Get("description"),
		PolicyType:  v.Get("policyType"),
		Priority:    form.number("priority"),
		Enabled:     new(v.Get("enabled") != "false"),
		Mode:        v.Get("mode"),
		Selectors:   company.Select(selected),
	}
	switch spec.PolicyType {
	case company.RateLimit:
		spec.Config = company.Config{
			Limit:         form.number("limit"),
			WindowSeconds: form.count("windowSeconds"),
			KeyBy:         form.list("keyBy"),
			Counter:       v.Get("counter"),
		}
	case company.RequireApproval:
		spec.Config = company.Config{
			ExpiresInSeconds:    form.count("expiresInSeconds"),
			ApprovalWaitSeconds: form.number("approvalWaitSeconds"),
			Approvers:           form.list("approvers"),
			Quorum:              form.number("quorum"),
		}
	case company.Label:
		spec.Config = company.Config{Label: v.Get("label"), ExpiresInSeconds: form.count("expiresInSeconds")}
	}
	conditions, err := v.document("conditions")
	if err != nil || v.Get("conditions") == "" {
		return spec, cmp.Or(form.err, err)
	}
	if err := strict.File(conditions, &spec.Conditions); err != nil {
		return spec, cmp.Or(form.err, invalid("conditions: %v", err))
	}
	return spec, form.err
}

func savePolicy(v *visit) error {
	spec, err := v.policySpec()
	if err != nil {
		return err
	}
	if len(spec.Selectors) == 0 {
		spec.Selectors = nil
	}
	// The form is the whole policy, so what it leaves empty is cleared.
	patch := admin.PatchOf(spec)
	for _, key := range strict.Keys(reflect.TypeFor[company.PolicySpec]()) {
		if patch[key] == nil {
			patch[key] = jsontext.Value("null")
		}
	}
	if !*spec.Enabled {
		v.say(warn, "The policy is saved, and is switched off.")
	} else if spec.Observes() {
		v.say(warn, "The policy is saved. It only observes, and decides nothing.")
	}
	v.goTo("policies")
	return discard(v.Rules.SavePolicy(v.ctx, v.in, v.Get("id"), patch))
}

// trial is a call's decision now and, if the form holds a policy, with that.
type trial struct {
	Now  *explanation
	Then *explanation
}

func dryRun(v *visit) error {
	arguments, err := v.document("arguments")
	actor, actorErr := v.actor()
	switch {
	case err != nil || actorErr != nil:
		return cmp.Or(err, actorErr)
	case v.Get("tool") == "":
		return invalid("name the tool to try")
	case v.Get("arguments") == "":
		arguments = []byte("{}")
	case !jsontext.Value(arguments).IsValid():
		return invalid(`the arguments are not JSON; write them as {"name": "value"}`)
	}
	call := gateway.Request{Caller: v.Caller, Claimed: actor, Tool: v.Get("tool"), Arguments: arguments}
	now, err := explanationOf(v.Gateway.Explain(v.ctx, call, gateway.Detail{}))
	if err != nil {
		return err
	}
	result := &trial{Now: now}
	v.Result = result
	if v.Get("name") == "" {
		return nil
	}
	spec, err := v.policySpec()
	if err != nil {
		return err
	}
	result.Then, err = explanationOf(v.Previews.TryPolicy(v.ctx, v.in.Company, v.Get("id"), spec, call))
	return err
}

type policies struct {
	names
	Policies paged[*company.Policy]
	// Form holds the fields of the policy that is being edited.
	Form map[string]string
	// These are by a policy's id.
	Trust    map[string]admin.Trust
	Warnings map[string][]string
}

// IsOn reports whether a policy is enabled.
func (policies) IsOn(policy *company.Policy) bool { return *policy.Enabled }

func showPolicies(v *visit) (_ any, err error) {
	set := v.in.Company.Tools()
	data := policies{names: names{set}, Policies: pageOf(v, "page", set.AllPolicies(), 25), Form: map[string]string{}}
	data.Trust = map[string]admin.Trust{}
	for _, policy := range data.Policies.Items {
		if policy.Config.TrustRule != nil {
			if data.Trust[policy.ID], err = v.Approvals.TrustOf(v.ctx, v.in, policy); err != nil {
				return nil, err
			}
		}
	}
	if data.Warnings, err = v.warnings(); err != nil {
		return nil, err
	}
	if id := v.Get("id"); set.Policies[id] != nil {
		data.Form, err = data.formOf(set.Policies[id])
	} else if id != "" {
		err = refusal.New(refusal.NotFound, "there is no policy %s", strict.Quote(id))
	}
	return data, err
}

func (n names) formOf(policy *company.Policy) (map[string]string, error) {
	form := map[string]string{
		"name": policy.Name, "description": policy.Description, "policyType": policy.PolicyType,
		"priority": fmt.Sprint(*policy.Priority), "enabled": fmt.Sprint(*policy.Enabled), "mode": policy.Mode,
	}
	for key, value := range admin.PatchOf(policy.Config) {
		form[key] = string(value)
	}
	form["keyBy"], form["counter"] = joinList(policy.Config.KeyBy), policy.Config.Counter
	form["approvers"], form["label"] = joinList(policy.Config.Approvers), policy.Config.Label
	for dimension, values := range policy.Selectors.ByDimension() {
		form[dimension] = joinList(n.asNames(dimension, values))
	}
	conditions, err := json.Marshal(policy.Conditions, json.Deterministic(true))
	if string(conditions) != "{}" {
		form["conditions"] = indent(conditions)
	}
	return form, err
}

// warnings has what matches nothing today, by the id of its policy or profile.
func (v *visit) warnings() (map[string][]string, error) {
	all, err := v.Agents.Warnings(v.ctx, v.in.Company)
	byID := map[string][]string{}
	for _, warning := range all {
		byID[warning.ID] = append(byID[warning.ID], warning.Message)
	}
	return byID, err
}
