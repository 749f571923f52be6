package console

import (
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
)

var observedActions = actions{"enforce": change(administer, enforce, "").askingIf(anyoneGains)}

func enforce(v *visit) error {
	if v.Get("policy") == "" {
		return invalid("name the policy")
	}
	patch := admin.PatchOf(map[string]string{"mode": company.Enforce})
	saved, err := v.Rules.SavePolicy(v.ctx, v.in, v.Get("policy"), patch)
	if err != nil {
		return err
	}
	if *saved.Enabled {
		v.say(good, "The policy %q is enforced from the next call.", saved.Name)
	} else {
		v.say(warn, "The policy %q no longer observes, but it is switched off.", saved.Name)
	}
	return nil
}

func showObserved(v *visit) (any, error) {
	filter, err := v.stretch()
	if err != nil {
		return nil, err
	}
	sum, err := v.Records.Observed(v.ctx, v.in, filter, "")
	if err != nil {
		return nil, err
	}
	return struct {
		*review.Observed
		Page paged[*review.ObservedRule]
	}{sum, pageOf(v, "page", sum.Rules, 10)}, nil
}
