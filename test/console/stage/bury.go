package stage

import (
	"context"

	"github.com/rs/zerolog"

	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	h "github.com/regate/regate/test/harness"
)

// Bury appends so many records to a stopped service's log, much faster than calls would. None counts as a call.
func Bury(t h.T, dataDir, company string, records int) {
	t.Helper()
	db, err := store.Open(context.Background(), dataDir, "")
	h.Check(t, err)
	defer db.Close()
	log, events := audit.Open(db, zerolog.Nop()), make([]audit.Event, records)
	defer log.Close()
	for i := range events {
		events[i] = audit.NewEvent(company, audit.Decided, h.Object{"decision": "allow"})
		events[i].AgentID, events[i].Tool = "ada", "common"
	}
	h.Check(t, log.Change(company, func(*store.Tx) ([]audit.Event, error) { return events, nil }))
}
