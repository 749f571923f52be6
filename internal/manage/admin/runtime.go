package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/source/upstream"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// A slot that has made no progress for this long is stuck.
const stuckAfter = 5 * time.Minute

// Runtime is the state of the processes and connections on this host.
type Runtime struct {
	companies   *Companies
	connections *Connections
	registry    *tenants.Registry
	upstreams   *connections.Service
	codeGraph   *codegraph.Service
	db          *store.DB
	log         *audit.Log
}

// Slots lists a company's runtime slots on this host.
func (s *Runtime) Slots(ctx context.Context, in Request) ([]connections.Slot, error) {
	return s.upstreams.Slots(ctx, in.Company)
}

func (s *Runtime) slot(ctx context.Context, in Request, id string) (connections.Slot, error) {
	slots, err := s.Slots(ctx, in)
	if at := slices.IndexFunc(slots, func(slot connections.Slot) bool { return slot.ID == id }); at >= 0 {
		return slots[at], nil
	}
	missing := refusal.New(refusal.NotFound, "there is no runtime slot %s", strict.Quote(id))
	return connections.Slot{}, cmp.Or[error](err, missing)
}

// StopSlot ends a slot's process and lifts its restart suppression. With restart, it starts another.
func (s *Runtime) StopSlot(ctx context.Context, in Request, id string, restart bool) (connections.Slot, error) {
	slot, err := s.slot(ctx, in, id)
	if err != nil {
		return slot, err
	}
	action := "runtime_slot.stopped"
	if restart {
		action = "runtime_slot.restarted"
	}
	details := map[string]string{"by": in.By.Author(), "id": id, "connection": slot.Connection}
	event := audit.NewEvent(in.Company.ID, action, details)
	event.AgentID, event.RunID = slot.AgentID, slot.RunID
	if err := s.log.Commit(event, nil); err != nil {
		return slot, err
	}
	if err := s.upstreams.StopSlot(ctx, slot, restart); err != nil {
		return slot, err
	}
	return s.slot(ctx, in, id)
}

// Alert is something that needs a person, and what they should do.
type Alert struct {
	Name     string `json:"name"`
	Severity string `json:"severity"`
	Message  string `json:"message"`
}

// The severities, and the status without a warning.
const (
	Critical = "critical"
	Warning  = "warning"
	Notice   = "info"
	Fine     = "ok"
)

// severities lists every alert. deploy/alerts.yaml fires on these through the metrics,
// so it needs no thresholds of its own for them.
var severities = map[string]string{
	"mcp_runtime_audit_write_failures": Critical, "mcp_runtime_restart_storm": Critical,
	"mcp_runtime_stuck_starting_slot": Critical, "mcp_runtime_stuck_running_slot": Critical,
	"mcp_runtime_missing_secret_failures": Warning, "mcp_runtime_connection_health_degraded": Warning,
	"mcp_instructions_changed": Notice, "mcp_catalog_quarantined": Notice,
}

var slotStates = []string{upstream.Stopped, upstream.Starting, upstream.Running, upstream.Idle, upstream.Failed}

// RuntimeHealth is a company's alerts and counts.
type RuntimeHealth struct {
	Status  string         `json:"status"`
	Alerts  []Alert        `json:"alerts"`
	Metrics map[string]int `json:"metrics"`
}

func (h *RuntimeHealth) alert(name, format string, args ...any) {
	severity := severities[name]
	h.Alerts = append(h.Alerts, Alert{name, severity, fmt.Sprintf(format, args...)})
	if h.Status != Critical && severity != Notice {
		h.Status = severity
	}
}

// Health asks no server: it reports what was last seen.
func (s *Runtime) Health(ctx context.Context, in Request) (h *RuntimeHealth, err error) {
	h = s.instanceHealth()
	if err := s.noteCompany(ctx, h, in.Company); err != nil {
		return nil, err
	}
	h.Metrics["pendingApprovals"], err = approvals.CountPending(ctx, s.db, in.Company.ID, "")
	return h, err
}

func (s *Runtime) instanceHealth() *RuntimeHealth {
	metrics := map[string]int{
		"auditWriteFailures": int(s.log.Failures()),
		"activeConnections":  0,
		"quarantinedTools":   0,
	}
	h := &RuntimeHealth{Status: Fine, Metrics: metrics}
	for _, state := range slotStates {
		h.Metrics[state+"Slots"] = 0
	}
	if !s.log.Healthy() {
		h.alert("mcp_runtime_audit_write_failures",
			"the audit log cannot be written, so every call is refused; check the database and its disk")
	}
	return h
}

func (s *Runtime) noteCompany(ctx context.Context, h *RuntimeHealth, t *tenants.Tenant) error {
	slots, err := s.upstreams.Slots(ctx, t)
	h.noteSlots(slots)
	h.noteConnections(s.connections.List(t.Tools()))
	return err
}

func (h *RuntimeHealth) noteSlots(slots []connections.Slot) {
	for _, slot := range slots {
		h.Metrics[slot.Status+"Slots"]++
		switch {
		case !slot.SuppressedUntil.IsZero():
			h.alert("mcp_runtime_restart_storm",
				"%s keeps failing, and is not restarted for now: %s; mend it, then restart its slot",
				slot.Name(), slot.LastError)
		case slot.IsStuck(stuckAfter):
			h.alert("mcp_runtime_stuck_"+slot.Status+"_slot", "%s has been %s since %s; restart its slot",
				slot.Name(), slot.Status, slot.BusySince.Format(time.RFC3339))
		}
	}
}

func (h *RuntimeHealth) noteConnections(all []Connection) {
	for _, c := range all {
		if !c.Enabled {
			continue
		}
		h.Metrics["activeConnections"]++
		switch c.Status {
		case connections.Healthy, connections.Unchecked:
		case connections.NoSecret:
			h.alert("mcp_runtime_missing_secret_failures", "%s: %s", c.Key, c.Message)
		default:
			h.alert("mcp_runtime_connection_health_degraded", "%s", c.Message)
		}
		if c.InstructionsPending {
			h.alert("mcp_instructions_changed",
				"%s has changed its instructions; agents get the old ones until the new are reviewed", c.Key)
		}
		h.Metrics["quarantinedTools"] += c.QuarantinedCount
		if c.QuarantinedCount > 0 {
			h.alert("mcp_catalog_quarantined",
				"%s has quarantined tools (%d); review them, or disable them", c.Key, c.QuarantinedCount)
		}
	}
}
