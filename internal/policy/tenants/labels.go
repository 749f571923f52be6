package tenants

import (
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
)

// UsesLabels reports whether any rule sets a label or reads one. If none does, no call pays for them.
func (t *Tenant) UsesLabels() bool {
	type key struct{}
	uses, _ := engine.Memo(t, key{}, func() (bool, error) {
		usesLabels := func(p *company.Policy) bool {
			return *p.Enabled && (p.PolicyType == company.Label || p.Conditions.Labels != nil)
		}
		byPolicy := company.Find(t.Tools().Policies, usesLabels) != nil
		return byPolicy || t.Release.Program.CustomReads("actor", "labels"), nil
	})
	return uses
}
