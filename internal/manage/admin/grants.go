package admin

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
)

const inBundle = "the bundle gives it; take it out there"

// grantDropper takes from a company's documents what they give to some agents by name, and leaves what restricts them.
type grantDropper struct {
	Request
	edit     *tenants.Edit
	ending   *Ending
	agentIDs []string
}

func dropGrants(in Request, edit *tenants.Edit, e *Ending, agentIDs []string) error {
	d := grantDropper{in, edit, e, agentIDs}
	document := d.dropFromGovernance()
	d.dropFromPolicies()
	d.dropFromConnections()
	return d.dropFromProfiles(document)
}

// bundledGrants names what the bundle would give to a new agent with a name.
func bundledGrants(in Request, agentID string) (names []string, err error) {
	var e Ending
	err = dropGrants(in, &tenants.Edit{}, &e, []string{agentID})
	for _, thing := range e.Keeps {
		if thing.Detail == inBundle {
			names = append(names, thing.Kind+" "+thing.Name)
		}
	}
	return names, err
}

func (d grantDropper) leaves(agentID string) bool { return slices.Contains(d.agentIDs, agentID) }

// drops notes a grant, and reports whether it can be changed here.
func (d grantDropper) drops(isBundled bool, kind, name, detail string) bool {
	if isBundled {
		d.ending.keep(kind, name, inBundle)
	} else {
		d.ending.end(kind, name, detail)
	}
	return !isBundled
}

// dropFromGovernance returns the document without the agents' grants.
func (d grantDropper) dropFromGovernance() *company.Governance {
	t := d.Company
	if t.Document == nil {
		return nil
	}
	next := *t.Document
	next.Groups, next.Agents = maps.Clone(next.Groups), maps.Clone(next.Agents)
	for name, group := range company.InOrder(t.Document.Groups) {
		if slices.ContainsFunc(group.Members, d.leaves) {
			d.drops(t.IsBundled(), "membership", name, "with what the group gives, and what it denies")
			group.Members = slices.DeleteFunc(slices.Clone(group.Members), d.leaves)
			next.Groups[name] = group
		}
	}
	deniesUnlisted := next.UnlistedAgents != nil && *next.UnlistedAgents == "deny"
	for _, agentID := range d.agentIDs {
		entry, isListed := next.Agents[agentID]
		if !isListed {
			continue
		}
		isOff := entry.Enabled != nil && !*entry.Enabled
		if entry.ProjectKey != nil || deniesUnlisted && !isOff {
			d.drops(t.IsBundled(), "entry", "agents."+agentID, "its repository, and its place among the listed")
		}
		delete(next.Agents, agentID)
		if kept := (company.Override{Policy: entry.Policy}); entry.Policy != nil || isOff {
			if isOff || deniesUnlisted { // an entry alone would let the next agent in
				kept.Enabled = new(false)
			}
			next.Agents[agentID] = kept
			d.ending.keep("entry", "agents."+agentID, "as far as it restricts")
		}
	}
	if !t.IsBundled() && !reflect.DeepEqual(&next, t.Document) {
		d.edit.Put(company.GovernanceKind, &next)
		d.edit.Record("governance.updated", "", map[string]any{"changed": company.ChangedFields(t.Document, &next)})
	}
	return &next
}

func (d grantDropper) dropFromPolicies() {
	for _, p := range d.Company.Tools().AllPolicies() {
		selectors := p.Selectors.ByDimension()
		switch {
		case !slices.ContainsFunc(selectors["agentId"], d.leaves), p.PolicyType == company.Trust && !*p.Enabled:
			continue
		case p.PolicyType != company.Allow && p.PolicyType != company.Trust:
			d.ending.keep("policy", p.Name, "it restricts")
			continue
		}
		selectors["agentId"] = slices.DeleteFunc(selectors["agentId"], d.leaves)
		next, isForOthers, detail := *p, len(selectors["agentId"]) > 0, ""
		if next.Meta = p.Touched(); isForOthers {
			next.Selectors, detail = company.Select(selectors), "it stays for "+strings.Join(selectors["agentId"], ", ")
		}
		switch {
		case p.PolicyType == company.Trust:
			d.ending.end("trust rule", p.Name, detail)
			d.saveTrustRule(&next, isForOthers)
		case !d.drops(d.Company.ToolsAreBundled(), "policy", p.Name, detail):
		case isForOthers:
			save(d.edit, company.Policies, "updated", p.ID, &next)
		default:
			drop(d.edit, company.Policies, p.ID, p)
		}
	}
}

func (d grantDropper) saveTrustRule(p *company.Policy, isForOthers bool) {
	if isForOthers {
		save(d.edit, company.TrustRules, "updated", p.ID, p)
		return
	}
	rule := *p.Config.TrustRule
	rule.RevokedAt, rule.RevokedBy, rule.RevocationReason = time.Now().UTC(), d.By.Author(), "its agent was removed"
	p.Enabled, p.Config.TrustRule = new(false), &rule
	save(d.edit, company.TrustRules, "revoked", p.ID, p)
}

func (d grantDropper) dropFromConnections() {
	isTheirs := func(ref company.CredentialRef) bool { return d.leaves(ref.AgentID) }
	for _, c := range company.Oldest(d.Company.Tools().Connections) {
		const detail = "the agent's own; the secret stays stored"
		if !slices.ContainsFunc(c.CredentialRefs, isTheirs) ||
			!d.drops(d.Company.ToolsAreBundled(), "credential", c.Key, detail) {
			continue
		}
		next := *c
		next.Meta, next.CredentialRefs = c.Touched(), slices.DeleteFunc(slices.Clone(c.CredentialRefs), isTheirs)
		save(d.edit, company.Connections, "updated", c.ID, &next)
	}
}

// dropFromProfiles keeps an agent's profiles only where they leave a new agent less than it would have without them.
func (d grantDropper) dropFromProfiles(document *company.Governance) error {
	bound := d.Company.Unbundled()
	stored := bound.Stored
	stored.Governance, stored.Suspended, stored.Roster = withoutAgents(document, d.agentIDs), nil, nil
	bound = bound.With(stored)
	stored.Toolset.Profiles = unbind(stored.Toolset.Profiles, d.leaves)
	unbound := bound.With(stored)

	var widened []string
	for _, agentID := range d.agentIDs {
		with, withErr := bound.Standing(identity.Actor{AgentID: agentID})
		without, withoutErr := unbound.Standing(identity.Actor{AgentID: agentID})
		if err := cmp.Or(withErr, withoutErr); err != nil {
			return err
		}
		kept, free := with.Upstream, without.Upstream
		isLess := len(kept.Tools)+len(kept.Unattended) < len(free.Tools)+len(free.Unattended)
		if !isLess || !isAmong(kept.Tools, free.Tools) || !isAmong(kept.Unattended, free.Unattended) {
			widened = append(widened, agentID)
		}
	}
	profiles := d.Company.Tools().Profiles
	next := unbind(profiles, func(agentID string) bool { return slices.Contains(widened, agentID) })
	for _, p := range company.Oldest(profiles) {
		if next[p.ID] != p && d.drops(d.Company.ToolsAreBundled(), "profile binding", p.ProfileKey, "") {
			save(d.edit, company.Profiles, "updated", p.ID, next[p.ID])
		}
		if slices.ContainsFunc(next[p.ID].Bindings, bindsAny(d.leaves)) {
			d.ending.keep("profile binding", p.ProfileKey, "it only narrows")
		}
	}
	return nil
}

// withoutAgents lets the agents in as strangers, so that only the profiles tell what they see.
func withoutAgents(document *company.Governance, agentIDs []string) *company.Governance {
	if document == nil {
		return nil
	}
	open := *document
	open.Enabled, open.UnlistedAgents, open.Agents = new(true), nil, maps.Clone(document.Agents)
	maps.DeleteFunc(open.Agents, func(id string, _ company.Override) bool { return slices.Contains(agentIDs, id) })
	return &open
}

func bindsAny(isMeant func(agentID string) bool) func(company.ProfileBinding) bool {
	return func(b company.ProfileBinding) bool { return b.TargetType == "agent" && isMeant(b.TargetID) }
}

// unbind copies only the profiles that it changes. One that only narrows stays bound.
func unbind(profiles map[string]*company.Profile, isMeant func(agentID string) bool) map[string]*company.Profile {
	next := maps.Clone(profiles)
	for id, p := range profiles {
		if !p.OnlyNarrows && slices.ContainsFunc(p.Bindings, bindsAny(isMeant)) {
			changed := *p
			changed.Meta, changed.Bindings = p.Touched(), slices.DeleteFunc(slices.Clone(p.Bindings), bindsAny(isMeant))
			next[id] = &changed
		}
	}
	return next
}

// isAmong takes names that are in order.
func isAmong(some, all []string) bool {
	return !slices.ContainsFunc(some, func(name string) bool {
		_, found := slices.BinarySearch(all, name)
		return !found
	})
}
