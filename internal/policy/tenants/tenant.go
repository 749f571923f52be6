package tenants

import (
	"slices"
	"sync"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
)

// Tenant is one company at one version, under one release. It never changes.
type Tenant struct {
	ID string
	company.Stored
	Release *Release
	// Document is the governance that holds: the bundle's if it has one, else the stored one.
	Document *company.Governance

	*engine.Evaluator
	engine.Memos

	host  *Host
	tools func() *company.Toolset
}

// Tenant puts a company together. It need not be one that exists.
func (h *Host) Tenant(companyID string, stored company.Stored, release *Release) *Tenant {
	t := &Tenant{ID: companyID, Stored: stored, Release: release, Document: stored.Governance, host: h}
	if t.IsBundled() {
		t.Document = release.Companies[companyID].Governance
	}
	t.tools = sync.OnceValue(func() *company.Toolset {
		set := stored.Toolset
		if t.ToolsAreBundled() {
			set, _ = set.Bundled(release.Companies[companyID].Tools, companyID) // the bundle was validated
		}
		return new(set.WithSuccessors().WithPins())
	})
	t.Evaluator = h.engine.Evaluator(release.Program, companyID, func() any {
		return struct {
			Governance *company.Governance `json:"governance,omitzero"`
			Settings   company.Layers      `json:"settings"`
			Suspended  map[string]bool     `json:"suspendedAgents"`
			Removed    map[string]bool     `json:"removedAgents,omitempty"`
			ToolIndex  *company.Index      `json:"toolIndex,omitzero"`
		}{t.Document, t.Settings, t.Suspended, t.Roster.Removed(), t.Tools().Index()}
	})
	return t
}

// IsBundled reports whether the governance document comes from the bundle.
func (t *Tenant) IsBundled() bool { return t.Release.Companies[t.ID].Governance != nil }

// ToolsAreBundled reports whether the connections, profiles and policies come from the bundle.
func (t *Tenant) ToolsAreBundled() bool { return t.Release.Companies[t.ID].Tools != nil }

// Tools is the set that holds: the stored one, with the bundle's part in place if it has one.
func (t *Tenant) Tools() *company.Toolset { return t.tools() }

// With returns the company as it would be with other documents.
func (t *Tenant) With(stored company.Stored) *Tenant { return t.host.Tenant(t.ID, stored, t.Release) }

// Under returns the company as it would be once another release served.
func (t *Tenant) Under(release *Release) *Tenant {
	stored := t.Stored
	stored.Toolset = t.settled()
	return t.host.Tenant(t.ID, stored, release)
}

// settled is the stored set with its pins' verdicts, which a change of the pins starts from.
func (t *Tenant) settled() company.Toolset {
	set := t.Toolset
	set.Entries, set.Catalogs = t.Tools().Entries, t.Tools().Catalogs
	return set
}

// Unbundled returns the same company with what the bundle holds for it as its own, so that With can replace that.
func (t *Tenant) Unbundled() *Tenant {
	stored := t.Stored
	stored.Governance, stored.Toolset, stored.Pins = t.Document, *t.Tools(), t.AllPins()
	release := *t.Release
	release.Companies, release.Awaited = nil, false
	return t.host.Tenant(t.ID, stored, &release)
}

// WithTools returns the company as it would be with another tools document, in its bundle if it has one there.
func (t *Tenant) WithTools(document *company.Tools) (*Tenant, error) {
	own := t.Unbundled()
	stored := own.Stored
	var err error
	if t.ToolsAreBundled() {
		stored.Toolset, err = t.settled().Bundled(document, t.ID)
	} else {
		fresh := func(company.Collection, string) company.Meta { return company.NewMeta(t.ID) }
		stored.Toolset, err = t.settled().With(document, fresh)
	}
	return own.With(stored), err
}

// CheckLimitsKept refuses a change after which a group's limit would hold for nobody, as when the group is renamed.
func (t *Tenant) CheckLimitsKept(after *Tenant) error {
	lapsedAlready := t.Tools().LapsedLimits(t.Document)
	var found company.Problems
	for _, limit := range after.Tools().LapsedLimits(after.Document) {
		if !slices.Contains(lapsedAlready, limit) {
			found.Add("groups", "%s; keep the group, or change the %s first", limit, limit.Kind)
		}
	}
	return found.Refusal()
}

// EffectiveSettings applies both layers. That rule reads nothing else, so the tools need no index.
func (t *Tenant) EffectiveSettings() (engine.Settings, error) {
	settingsAlone := func() any { return map[string]company.Layers{"settings": t.Settings} }
	return t.host.engine.Evaluator(t.Release.Program, t.ID, settingsAlone).LayeredSettings()
}
