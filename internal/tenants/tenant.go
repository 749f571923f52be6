package tenants

import (
	"sync"

	"github.com/regate/regate/internal/engine"
	"github.com/regate/regate/internal/governance"
)

// Tenant is one company at one version, under one release. It never changes.
type Tenant struct {
	ID string
	Stored
	Release *Release
	// Document is the governance that holds: the bundle's if it has one, else the stored one.
	Document *governance.Document

	host     *Host
	data     func() (*engine.Data, error)
	problems sync.Map // each binding's, by its path
}

// Tenant puts a company together. It need not be one that exists.
func (h *Host) Tenant(company string, stored Stored, release *Release) *Tenant {
	t := &Tenant{ID: company, Stored: stored, Release: release, Document: stored.Governance, host: h}
	if t.IsBundled() {
		t.Document = release.Companies[company].Governance
	}
	t.data = sync.OnceValues(func() (*engine.Data, error) {
		return h.shared.With(company, struct {
			Governance *governance.Document `json:"governance,omitzero"`
			Settings   Layers               `json:"settings"`
			Suspended  map[string]bool      `json:"suspendedAgents"`
		}{t.Document, t.Settings, t.Suspended})
	})
	return t
}

// IsBundled reports whether the governance document comes from the bundle.
func (t *Tenant) IsBundled() bool { return t.Release.Companies[t.ID].Governance != nil }

// With returns the company as it would be with other documents.
func (t *Tenant) With(stored Stored) *Tenant { return t.host.Tenant(t.ID, stored, t.Release) }

// Under returns the company as it would be once another release served.
func (t *Tenant) Under(release *Release) *Tenant {
	stored := t.Stored
	if t.IsBundled() {
		stored.Governance = nil
	}
	return t.host.Tenant(t.ID, stored, release)
}

// Unbundled returns the company as it would be with its stored documents alone.
func (t *Tenant) Unbundled() *Tenant {
	return t.Under(&Release{Revision: t.Release.Revision, Policy: t.Release.Policy})
}

// EffectiveSettings applies both layers.
func (t *Tenant) EffectiveSettings() (engine.Settings, error) {
	data, err := t.data()
	if err != nil {
		return engine.Settings{}, err
	}
	return t.Release.Policy.Settings(data)
}

// Scope is an actor's standing, and the views that it leads to.
type Scope struct {
	*engine.Standing
	targets sync.Map // by repository key
}

type scopeKey struct {
	data               uint64
	agentID, projectID string
}

// Scope evaluates the algebra for an actor, once for each version of the company.
func (t *Tenant) Scope(agentID, projectID string) (*Scope, error) {
	data, err := t.data()
	if err != nil {
		return nil, err
	}
	key := scopeKey{data.ID(), agentID, projectID}
	if known, ok := t.host.scopes.GetIfPresent(key); ok {
		return known, nil
	}
	standing, err := t.Release.Policy.Standing(data, agentID, projectID)
	if err != nil {
		return nil, err
	}
	scope := &Scope{Standing: standing}
	t.host.scopes.Set(key, scope)
	return scope, nil
}

func (t *Tenant) verdict(scope *Scope, input engine.Input) (engine.Verdict, error) {
	data, err := t.data()
	if err != nil {
		return engine.Verdict{}, err
	}
	return t.Release.Policy.Verdict(data, scope.Standing, input)
}

// FreshVerdict decides with nothing remembered, and returns OPA's own trace too.
func (t *Tenant) FreshVerdict(input engine.Input) (engine.Verdict, []string, error) {
	data, err := t.data()
	if err != nil {
		return engine.Verdict{}, nil, err
	}
	return t.Release.Policy.FreshVerdict(data, input)
}
