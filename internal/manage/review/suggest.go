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
	Diff       Diff                `json:"diff"`

	// Profiles are all of the company's, by id, as they would be stored.
	Profiles map[string]*company.Profile `json:"-"`
}

// Use is how much one tool was called.
type Use struct {
	Tool   string    `json:"tool"`
	Calls  int       `json:"calls"`
	LastAt time.Time `json:"lastAt"`
}

// Suggest narrows an agent to what it used. Its other profiles still say what it is given, and what needs approval.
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
	profile.Entries = withoutRepeats(append(s.entries(today), profile.Entries...))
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

// toolsAnywhere has each tool that an agent has in any context.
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
			has[name] = true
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
		if has[name] {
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
func (s *Suggestion) entries(t *tenants.Tenant) (entries []company.ProfileEntry) {
	for _, use := range s.Used {
		if tool := t.Listed(use.Tool); tool.ConnectionID != company.CodeGraph {
			entries = append(entries, company.ProfileEntry{
				SelectorType: "catalog_entry", SelectorValue: tool.ID, Effect: company.Include,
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

// placeProfile makes the agent's profile. If that takes the place of an earlier suggestion, it has that one's excludes.
func (s *Suggestion) placeProfile(t *tenants.Tenant) *company.Profile {
	toAgent := []company.ProfileBinding{{TargetType: "agent", TargetID: s.AgentID}}
	isInclude := func(entry company.ProfileEntry) bool { return entry.Effect == company.Include }
	profile := &company.Profile{Meta: company.NewMeta(t.ID)}
	base := "used-by-" + s.AgentID
	base = strings.TrimSpace(strings.ToValidUTF8(base[:min(len(base), longestKey)], ""))
	for n, key := 2, base; profile.ProfileKey == ""; n, key = n+1, fmt.Sprintf("%s-%d", base, n) {
		switch old := company.Find(t.Tools().Profiles, func(p *company.Profile) bool { return p.ProfileKey == key }); {
		case old == nil:
			profile.ProfileKey = key
		case old.OnlyNarrows && slices.Equal(old.Bindings, toAgent):
			profile.Meta, profile.ProfileKey = old.Touched(), key
			profile.Name, profile.Description, profile.Metadata = old.Name, old.Description, old.Metadata
			profile.Entries = slices.DeleteFunc(slices.Clone(old.Entries), isInclude)
		}
	}
	profile.OnlyNarrows, profile.Bindings = true, toAgent
	s.Profiles = maps.Collect(maps.All(t.Tools().Profiles))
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
