package review

import (
	"maps"
	"slices"
	"time"

	"github.com/regate/regate/internal/call/labels"
	"github.com/regate/regate/internal/call/rates"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
)

// memory is the labels and the rate slots that one version of a company would have kept, call by call.
type memory struct {
	tenant  *tenants.Tenant
	windows rates.Simulated
	labels  map[labels.Holder]labels.Set
	// began is when the simulation of labels began. Those that were set earlier count as they were recorded.
	began time.Time
	// last is the verdict on the call in hand.
	last engine.Verdict
}

func newMemory(t *tenants.Tenant) *memory {
	return &memory{tenant: t, windows: rates.Simulated{}, labels: map[labels.Holder]labels.Set{}}
}

// longestWindow is 0 for a company without a rate limit.
func longestWindow(t *tenants.Tenant) (longest time.Duration) {
	for _, policy := range t.Tools().Policies {
		if policy.PolicyType == company.RateLimit && *policy.Enabled {
			longest = max(longest, time.Duration(policy.Config.WindowSeconds)*time.Second)
		}
	}
	return longest
}

func (c recordedCall) holder() labels.Holder {
	holder := labels.Holder{AgentID: c.Input.Actor.AgentID}
	if c.OwnsLabels {
		holder.SessionID = c.CredentialID
	}
	return holder
}

func (m *memory) held(c recordedCall) []engine.Label {
	holder := c.holder()
	set := slices.Clone(m.labels[holder])
	if holder.SessionID != "" {
		set = append(set, m.labels[labels.Holder{AgentID: holder.AgentID}]...)
	}
	for _, label := range c.Input.Labels {
		if m.began.IsZero() || label.SetAt.Before(m.began) {
			set = append(set, labels.Held{Label: label})
		}
	}
	return set.Facts(c.Input.Now)
}

// judge decides as a commit would: again, for as long as that finds another full window.
func (m *memory) judge(c recordedCall, facts tenants.Facts, err error) engine.Verdict {
	trustRules := m.tenant.Tools().TrustRules
	facts.Input.Labels, facts.Input.Exhausted = m.held(c), nil
	full := maps.Collect(maps.All(c.Input.Exhausted))
	maps.DeleteFunc(full, func(id string, _ int64) bool { return trustRules[id] == nil })
	for {
		if len(full) > 0 {
			facts.Input.Exhausted = full
		}
		m.last = m.tenant.Judge(facts, err)
		// A trust rule's uses reach further back than any replay, so they stay as they were recorded.
		m.last.Slots = slices.DeleteFunc(m.last.Slots, func(s engine.RateSlot) bool {
			return trustRules[s.PolicyID] != nil
		})
		known := len(full)
		if maps.Copy(full, m.windows.Full(m.last.Slots, c.Input.Now)); len(full) == known {
			return m.last
		}
	}
}

// run takes what the last verdict names, if that lets the call run.
func (m *memory) run(c recordedCall, event Decision) {
	if m.last.Decision != engine.Allow {
		return
	}
	m.windows.Take(m.last.Slots, c.Input.Now)
	if holder := c.holder(); len(m.last.Marks) > 0 && !m.began.IsZero() {
		call := labels.Call{
			Holder: holder, DecisionID: event.ID, Tool: event.Tool, At: c.Input.Now, Marks: m.last.Marks,
		}
		m.labels[holder], _ = m.labels[holder].After(call)
	}
}

// clear lifts one label of an agent and its sessions, or with "" all.
func (m *memory) clear(agentID, label string) {
	isLifted := func(held labels.Held) bool { return label == "" || held.Name == label }
	for holder, set := range m.labels {
		if holder.AgentID == agentID {
			m.labels[holder] = slices.DeleteFunc(set, isLifted)
		}
	}
}
