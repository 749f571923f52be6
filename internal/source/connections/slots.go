package connections

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/upstream"
)

// Obstacle says why a route's server cannot have a process now, and for how long. It is nil if it can.
func (s *Service) Obstacle(route *Route) (wait time.Duration, err error) {
	return s.pool.Obstacle(route.Target)
}

// Slot is one supervised process of a stdio connection. Without an agent, it is the connection's own: the one that
// the company shares, or else the one that tells the catalog.
type Slot struct {
	ID             string `json:"id"`
	ConnectionID   string `json:"connectionId"`
	Connection     string `json:"connection"`
	Sharing        string `json:"sharing"`
	AgentID        string `json:"agentId,omitempty"`
	RunID          string `json:"runId,omitempty"`
	upstream.State `json:",inline"`
	LastError      string `json:"lastError,omitempty"`

	route *Route
	// longestCall is the most time that one of its calls may take.
	longestCall time.Duration
}

// Name is CONNECTION, CONNECTION/AGENT or CONNECTION/AGENT/RUN.
func (s Slot) Name() string {
	return strings.Join(slices.DeleteFunc([]string{s.Connection, s.AgentID, s.RunID}, isEmpty), "/")
}

// IsStuck reports whether the slot has been busy for longer than this, and than any of its calls may take.
func (s Slot) IsStuck(after time.Duration) bool {
	if s.Status == upstream.Running {
		after = max(after, s.longestCall)
	}
	return !s.BusySince.IsZero() && time.Since(s.BusySince) > after
}

func isEmpty(text string) bool { return text == "" }

// SlotID is the same across restarts.
func SlotID(key upstream.Key) string {
	if key.RunID != "" {
		return company.DerivedID("slot", key.ConnectionID, key.AgentID, key.RunID)
	}
	return company.DerivedID("slot", key.ConnectionID, key.AgentID)
}

// Slots lists the slots of each stdio connection.
func (s *Service) Slots(ctx context.Context, t *tenants.Tenant) (slots []Slot, err error) {
	states := s.pool.States(t.ID)
	started := map[string][]upstream.Key{}
	for key := range states {
		started[key.ConnectionID] = append(started[key.ConnectionID], key)
	}
	for _, c := range company.Oldest(t.Tools().Connections) {
		if c.Transport != company.LocalStdio || c.Status == company.Archived {
			continue
		}
		for _, key := range slotKeys(t, c, started[c.ID]) {
			route := s.routeOf(t, c, key)
			if route.Key != key { // it is from before the sharing changed, or from a removed agent
				continue
			}
			slot, err := s.slotOf(ctx, route, states[key])
			if err != nil {
				return nil, err
			}
			slots = append(slots, slot)
		}
	}
	return slots, nil
}

// slotKeys has the connection's own key, those of agents with credentials of their own, and those that have had a
// process. The slots that serve calls come first.
func slotKeys(t *tenants.Tenant, c *company.Connection, started []upstream.Key) []upstream.Key {
	keys := append(slices.Clone(started), keyOf(c))
	for _, ref := range c.CredentialRefs {
		keys = append(keys, agentKey(t, c, ref.AgentID))
	}
	slices.SortFunc(keys, func(a, b upstream.Key) int {
		return cmp.Or(cmp.Compare(a.AgentID, b.AgentID), cmp.Compare(a.RunID, b.RunID), a.Generation-b.Generation)
	})
	keys = slices.Compact(keys)
	if c.EffectiveSharing() == company.PerCompany {
		return keys
	}
	return append(keys[1:], keys[0])
}

func (s *Service) slotOf(ctx context.Context, route *Route, state upstream.State) (Slot, error) {
	state.Status = cmp.Or(state.Status, upstream.Stopped)
	slot := Slot{
		ID: SlotID(route.Key), ConnectionID: route.ConnectionID, Connection: route.connection.Key,
		Sharing: route.connection.EffectiveSharing(), AgentID: route.AgentID, RunID: route.RunID,
		State: state, route: route, longestCall: s.Longest(route),
	}
	if state.Failure == nil {
		return slot, nil
	}
	clean, err := s.cleaner(ctx, route)
	if err != nil {
		return Slot{}, err
	}
	slot.LastError = describe(route.connection, state.Failure, clean).Message
	return slot, nil
}

// StopSlot ends a slot's process, and lifts its restart suppression. With restart, it starts another.
// The catalog's slot stands for the whole connection.
func (s *Service) StopSlot(ctx context.Context, slot Slot, restart bool) error {
	route := slot.route
	s.pool.Stop(func(key upstream.Key) bool {
		return key == route.Key || route.CatalogOnly && key.Own() == route.Key
	})
	if !restart {
		return nil
	}
	if route.AgentID != "" {
		if err := s.checkAgentID(route); err != nil {
			return err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, s.settings.Limits.CallTimeout.Duration())
	defer cancel()
	if s.pool.Start(ctx, route.Target) == nil { // the slot tells of a failure
		s.state(route.Key).checked()
	}
	return nil
}
