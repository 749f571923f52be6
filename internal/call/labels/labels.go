// Package labels keeps what agents are marked with by their earlier calls.
package labels

import (
	"cmp"
	"slices"
	"time"

	"github.com/regate/regate/internal/policy/engine"
)

// Holder is an agent, or one of its sessions that keeps what it gains to itself. That also holds the agent's labels.
type Holder struct {
	CompanyID string `json:"-"`
	AgentID   string `json:"agentId"`
	SessionID string `json:"sessionId,omitempty"`
}

// Held is a label on its holder.
type Held struct {
	Holder       `json:",inline"`
	engine.Label `json:",inline"`
	// ExpiresAt is zero for a label that lasts until an admin clears it.
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

func (h Held) hasExpired(now time.Time) bool {
	return !h.ExpiresAt.IsZero() && !now.Before(h.ExpiresAt)
}

func (h Held) outlasts(other Held) bool {
	return !other.ExpiresAt.IsZero() && (h.ExpiresAt.IsZero() || h.ExpiresAt.After(other.ExpiresAt))
}

// Set is all that counts for one holder. It is shared, so nobody may change it.
type Set []Held

// At leaves out what has expired.
func (s Set) At(now time.Time) Set {
	return slices.DeleteFunc(slices.Clone(s), func(held Held) bool { return held.hasExpired(now) })
}

// Facts are what the policy is told: each label once, by name, with the earliest call that makes it bind.
func (s Set) Facts(now time.Time) (facts []engine.Label) {
	for _, held := range s {
		if !held.hasExpired(now) {
			facts = append(facts, held.Label)
		}
	}
	slices.SortFunc(facts, func(a, b engine.Label) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(flag(a.Observed), flag(b.Observed)),
			a.SetAt.Compare(b.SetAt))
	})
	return slices.CompactFunc(facts, func(a, b engine.Label) bool { return a.Name == b.Name })
}

func flag(isSet bool) int64 {
	if isSet {
		return 1
	}
	return 0
}

// Call is one that runs, and so gives its holder the labels that its verdict names.
type Call struct {
	Holder
	DecisionID, Tool string
	At               time.Time
	// SessionEnds is set where the holder is a session.
	SessionEnds time.Time
	Marks       []engine.Mark
}

// After returns the set that a call leaves, and those of its labels that are new or now last longer.
// A label that is still held keeps the call that first set it.
func (s Set) After(call Call) (next Set, changed []Held) {
	next = s.At(call.At)
	for _, mark := range call.Marks {
		gained := call.gain(mark)
		at := slices.IndexFunc(next, func(held Held) bool {
			return held.Holder == gained.Holder && held.Name == gained.Name && held.Observed == gained.Observed
		})
		switch {
		case at < 0:
			next, changed = append(next, gained), append(changed, gained)
		case gained.outlasts(next[at]):
			next[at].ExpiresAt = gained.ExpiresAt
			changed = append(changed, next[at])
		}
	}
	return next, changed
}

func (call Call) gain(mark engine.Mark) Held {
	gained := Held{Holder: call.Holder, Label: engine.Label{
		Name: mark.Label, DecisionID: call.DecisionID, Tool: call.Tool, SetAt: call.At, Observed: mark.Observed,
	}}
	if mark.ExpiresInSeconds > 0 {
		gained.ExpiresAt = call.At.Add(time.Duration(mark.ExpiresInSeconds) * time.Second)
	}
	if gained.outlasts(Held{ExpiresAt: call.SessionEnds}) {
		gained.ExpiresAt = call.SessionEnds
	}
	return gained
}
