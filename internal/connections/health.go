package connections

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/regate/regate/internal/engine"
	"github.com/regate/regate/internal/refusal"
	"github.com/regate/regate/internal/tenants"
	"github.com/regate/regate/internal/toolset"
	"github.com/regate/regate/internal/upstream"
)

// A connection's health, as this process last saw it.
const (
	Unchecked = "unchecked"
	Healthy   = "ok"
	Degraded  = "degraded" // a call failed since the last check
	Failed    = "failed"   // it cannot be reached
	Faulty    = "error"    // it, or its set-up, is wrong
	NoSecret  = "missing_secret"
)

// Health is part of a connection as the API shows it.
type Health struct {
	Status    string    `json:"healthStatus"`
	Message   string    `json:"healthMessage"`
	CheckedAt time.Time `json:"healthCheckedAt,omitzero"`
}

// state is what is known of a connection, and not stored.
type state struct {
	health     atomic.Pointer[Health]
	refreshing chan struct{}
	wanted     atomic.Int32
}

func (s *Service) state(key upstream.Key) *state {
	key.AgentID = ""
	entry, ok := s.states.Load(key)
	if !ok {
		entry, _ = s.states.LoadOrStore(key, &state{refreshing: make(chan struct{}, 1)})
	}
	found, _ := entry.(*state)
	return found
}

func (st *state) setHealth(status, message string) {
	if last := st.health.Load(); last == nil || last.Status != status || message != "" {
		st.health.Store(&Health{status, message, time.Now().UTC()})
	}
}

func (st *state) checked() { st.health.Store(&Health{Healthy, "", time.Now().UTC()}) }

func healthAfter(failure *refusal.Error) string {
	switch failure.Code {
	case refusal.UpstreamUnavailable:
		return Failed
	case refusal.MissingSecret:
		return NoSecret
	default:
		return Faulty
	}
}

// Health returns what was last seen of a connection.
func (s *Service) Health(c *toolset.Connection) Health {
	return *cmp.Or(s.state(upstream.Key{Company: c.CompanyID, ConnectionID: c.ID}).health.Load(), &Health{Status: Unchecked})
}

func (s *Service) failed(key upstream.Key, cause error, stderr string) {
	t, err := s.tenants.Current(s.life, key.Company)
	if err != nil || t.Tools().Connections[key.ConnectionID] == nil {
		return
	}
	c := t.Tools().Connections[key.ConnectionID]
	clean, err := s.cleaner(s.life, s.Route(t, c, key.AgentID))
	if err != nil {
		return
	}
	failure := describe(c, cause, clean)
	s.state(key).setHealth(healthAfter(failure), failure.Message)
	line := s.logger.Warn().Str("companyId", key.Company).Str("connection", c.Key)
	if c.Transport == toolset.LocalStdio {
		line = line.Str("cause", clean.text(cause.Error())).Str("stderr", clean.text(stderr))
	}
	line.Msg(failure.Message)
}

// Runtime says why a route's server cannot be given a process now, or nil.
func (s *Service) Runtime(route *Route) *engine.Runtime {
	if !route.Stdio {
		return nil
	}
	wait, err := s.supervisor.Obstacle(route.Target)
	if err == nil {
		return nil
	}
	state := map[bool]string{true: "runtime_restart_suppressed", false: "runtime_capacity"}[errors.Is(err, upstream.ErrSuppressed)]
	return &engine.Runtime{State: state, RetryAfterSeconds: int64(math.Ceil(wait.Seconds()))}
}

// Slot is one supervised process of a stdio connection.
type Slot struct {
	ID              string    `json:"id"`
	ConnectionID    string    `json:"connectionId"`
	Connection      string    `json:"connection"`
	AgentID         string    `json:"agentId,omitempty"`
	Status          string    `json:"status"`
	ProcessID       int       `json:"processId,omitzero"`
	StartCount      int       `json:"startCount"`
	CallsInFlight   int       `json:"callsInFlight"`
	StartedAt       time.Time `json:"startedAt,omitzero"`
	LastUsedAt      time.Time `json:"lastUsedAt,omitzero"`
	BusySince       time.Time `json:"busySince,omitzero"`
	SuppressedUntil time.Time `json:"restartSuppressedUntil,omitzero"`
	LastError       string    `json:"lastError,omitempty"`

	route *Route
}

// SlotID is the same across restarts.
func SlotID(key upstream.Key) string { return toolset.DerivedID("slot", key.ConnectionID, key.AgentID) }

// Slots lists each stdio connection's own slot, and those of agents with credentials of their own.
func (s *Service) Slots(ctx context.Context, t *tenants.Tenant) (slots []Slot, err error) {
	statuses := s.supervisor.Statuses(t.ID)
	for _, c := range toolset.Oldest(t.Tools().Connections) {
		agents := []string{""}
		for _, ref := range c.CredentialRefs {
			agents = append(agents, ref.AgentID)
		}
		slices.Sort(agents)
		for _, agentID := range slices.Compact(agents) {
			route := s.Route(t, c, agentID)
			if !route.Stdio || c.Status == toolset.Archived {
				continue
			}
			status := statuses[route.Key]
			slot := Slot{
				ID: SlotID(route.Key), ConnectionID: c.ID, Connection: c.Key, AgentID: agentID, Status: cmp.Or(status.State, upstream.Stopped), ProcessID: status.PID,
				StartCount: status.Starts, CallsInFlight: status.Calls, StartedAt: status.StartedAt, LastUsedAt: status.LastUsedAt, SuppressedUntil: status.SuppressedUntil, route: route,
			}
			if status.State == upstream.Starting || status.State == upstream.Running {
				slot.BusySince = status.Since.UTC()
			}
			if status.LastError != nil {
				clean, err := s.cleaner(ctx, route)
				if err != nil {
					return nil, err
				}
				slot.LastError = describe(c, status.LastError, clean).Message
			}
			slots = append(slots, slot)
		}
	}
	return slots, nil
}

// StopSlot ends a slot's process, and lifts its restart suppression. With restart, it starts another.
func (s *Service) StopSlot(ctx context.Context, slot Slot, restart bool) {
	if s.supervisor.Stop(func(key upstream.Key) bool { return key == slot.route.Key }); !restart {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, s.settings.Limits.CallTimeout.Duration())
	defer cancel()
	if _, _, err := s.supervisor.Discover(ctx, slot.route.Target); err == nil { // the slot tells of a failure
		s.state(slot.route.Key).checked()
		s.refreshSoon(slot.route.Key)
	}
}

// Disconnect ends a connection's sessions, and forgets its health.
func (s *Service) Disconnect(c *toolset.Connection) {
	s.supervisor.Stop(func(key upstream.Key) bool { return key.Company == c.CompanyID && key.ConnectionID == c.ID })
	s.state(upstream.Key{Company: c.CompanyID, ConnectionID: c.ID}).health.Store(nil)
}
