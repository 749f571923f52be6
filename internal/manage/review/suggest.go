package review

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// A profile's key leaves room for a number.
const longestKey = 120

// Usage is what the log has of one agent's calls that ran.
type Usage struct {
	// Agent has the groups of its latest JWT.
	Agent identity.Actor
	// Tools are by their listed names.
	Tools map[string]audit.ToolCount
	// ArchivedUntil is set where the time that was asked about starts in records that have been archived.
	ArchivedUntil time.Time
}

// Suggestion is the narrowest profile that would have allowed an agent's calls.
type Suggestion struct {
	AgentID string `json:"agentId"`
	// Calls counts those that ran, of its client's own tools too.
	Calls         int       `json:"calls"`
	ArchivedUntil time.Time `json:"archivedUntil,omitzero"`
	Used          []Use     `json:"used"`
	// Unused are the tools that it has, and did not call.
	Unused []string `json:"unused"`
	// Lost are those that it called, and no longer has. The profile does not give them back.
	Lost []string `json:"lost"`
	// Profile is as a tools document has it, under ProfileKey.
	ProfileKey string              `json:"profileKey"`
	Profile    company.ProfileSpec `json:"profile"`
	// Replaces has the keys of the profiles that must be taken off the agent, because one scope's includes add up.
	Replaces []string `json:"replaces"`
	Diff     Diff     `json:"diff"`

	// Profiles are all of the company's, by id, as they would be stored.
	Profiles map[string]*company.Profile `json:"-"`
}

// Use is how much one tool was called.
type Use struct {
	Tool   string    `json:"tool"`
	Calls  int       `json:"calls"`
	LastAt time.Time `json:"lastAt"`
}

// Suggest narrows an agent to what it used, and leaves each approval that it needs today.
func Suggest(ctx context.Context, t *tenants.Tenant, usage Usage) (*Suggestion, error) {
	own := t.Unbundled()
	stored := own.Stored
	stored.Suspended = nil // it may have been suspended until it is narrowed
	today := own.With(stored)
	d := &differ{before: today, after: today}
	contexts := d.runContexts()
	has, err := toolsAnywhere(today, usage.Agent, contexts)
	if err != nil {
		return nil, err
	}
	s := &Suggestion{AgentID: usage.Agent.AgentID, ArchivedUntil: usage.ArchivedUntil}
	s.sortTools(usage, has)
	profile := s.placeProfile(today)
	profile.Entries = withoutRepeats(append(s.entries(today, has), profile.Entries...))
	var found company.Problems
	if profile.Check(&found, today.Tools()); len(found) > 0 {
		return nil, found.Refusal()
	}
	stored.Toolset.Profiles = s.Profiles
	d.after = own.With(stored)
	s.ProfileKey, s.Profile = profile.ProfileKey, d.after.Tools().Export().Profiles[profile.ProfileKey]
	agent := member{id: s.AgentID, groups: usage.Agent.Groups, names: []string{s.AgentID}}
	s.Diff.Changes, err = d.changesOf(ctx, agent, contexts)
	s.Diff.Widens = slices.ContainsFunc(s.Diff.Changes, func(c Change) bool { return c.Widens })
	return s, err
}

// toolsAnywhere has each tool that an agent has in any context, with whether it runs unattended in one.
func toolsAnywhere(t *tenants.Tenant, agent identity.Actor, contexts []runContext) (map[string]bool, error) {
	has, isOn, stop := map[string]bool{}, false, ""
	for _, where := range contexts {
		where.actor.AgentID, where.actor.Groups = agent.AgentID, agent.Groups
		standing, err := t.Standing(where.actor)
		if err != nil {
			return nil, err
		}
		if len(standing.Stops) > 0 {
			stop = standing.Stops[0].Message
			continue
		}
		isOn = true
		for _, name := range slices.Concat(standing.EffectiveTools, standing.Upstream.Tools) {
			_, isUnattended := slices.BinarySearch(standing.Upstream.Unattended, name)
			has[name] = has[name] || isUnattended
		}
	}
	if !isOn {
		return nil, refusal.New(refusal.Conflict, "%s has no tool to keep: %s", strict.Quote(agent.AgentID), stop)
	}
	return has, nil
}

func (s *Suggestion) sortTools(usage Usage, has map[string]bool) {
	for name, tally := range company.InOrder(usage.Tools) {
		s.Calls += tally.Count
		if _, hasIt := has[name]; hasIt {
			s.Used = append(s.Used, Use{name, tally.Count, tally.LastAt})
		} else if !company.IsAgentTool(name) {
			s.Lost = append(s.Lost, name)
		}
	}
	for name := range company.InOrder(has) {
		if _, isUsed := usage.Tools[name]; !isUsed {
			s.Unused = append(s.Unused, name)
		}
	}
}

// entries include what was used. CodeGraph's tools need no profile, so the unused ones are excluded instead.
func (s *Suggestion) entries(t *tenants.Tenant, unattended map[string]bool) (entries []company.ProfileEntry) {
	for _, use := range s.Used {
		if tool := t.Listed(use.Tool); tool.ConnectionID != company.CodeGraph {
			entries = append(entries, company.ProfileEntry{
				SelectorType: "catalog_entry", SelectorValue: tool.ID, Effect: company.Include,
				KeepsApproval: !unattended[use.Tool],
			})
		}
	}
	for _, name := range s.Unused {
		if tool := t.Listed(name); tool.ConnectionID == company.CodeGraph {
			entries = append(entries, company.ProfileEntry{
				SelectorType: "catalog_entry", SelectorValue: tool.ID, Effect: company.Exclude,
			})
		}
	}
	return entries
}

// placeProfile makes the one profile that is bound to the agent. It has the excludes of those whose place it takes.
func (s *Suggestion) placeProfile(t *tenants.Tenant) *company.Profile {
	toAgent := company.ProfileBinding{TargetType: "agent", TargetID: s.AgentID}
	isToAgent := func(b company.ProfileBinding) bool { return b.TargetType == "agent" && b.TargetID == s.AgentID }
	profile := &company.Profile{Meta: company.NewMeta(t.ID)}
	base := "used-by-" + s.AgentID
	base = strings.TrimSpace(strings.ToValidUTF8(base[:min(len(base), longestKey)], ""))
	for n, key := 2, base; profile.ProfileKey == ""; n, key = n+1, fmt.Sprintf("%s-%d", base, n) {
		switch old := company.Find(t.Tools().Profiles, func(p *company.Profile) bool { return p.ProfileKey == key }); {
		case old == nil:
			profile.ProfileKey = key
		case len(old.Bindings) == 1 && isToAgent(old.Bindings[0]): // an earlier suggestion
			profile.Meta, profile.ProfileKey = old.Touched(), key
			profile.Name, profile.Description, profile.Metadata = old.Name, old.Description, old.Metadata
		}
	}
	profile.Bindings = []company.ProfileBinding{toAgent}
	s.Profiles = maps.Collect(maps.All(t.Tools().Profiles))
	for _, old := range company.Oldest(t.Tools().Profiles) {
		if !slices.ContainsFunc(old.Bindings, isToAgent) {
			continue
		}
		for _, entry := range old.Entries {
			if entry.Effect == company.Exclude {
				profile.Entries = append(profile.Entries, entry)
			}
		}
		if old.ID != profile.ID {
			unbound := &company.Profile{Meta: old.Touched(), ProfileSpec: old.ProfileSpec}
			unbound.Bindings = slices.DeleteFunc(slices.Clone(old.Bindings), isToAgent)
			s.Profiles[old.ID], s.Replaces = unbound, append(s.Replaces, old.ProfileKey)
		}
	}
	s.Profiles[profile.ID] = profile
	return profile
}

// withoutRepeats also takes the entries' ids away.
func withoutRepeats(entries []company.ProfileEntry) (distinct []company.ProfileEntry) {
	seen := map[company.ProfileEntry]bool{}
	for _, entry := range entries {
		if entry.ID = ""; !seen[entry] {
			seen[entry], distinct = true, append(distinct, entry)
		}
	}
	return distinct
}
