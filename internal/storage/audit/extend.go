package audit

import (
	"errors"
	"maps"

	"github.com/regate/regate/internal/storage/store"
)

// chainEnd is a company's row, and what the checks have noted while the row was that.
type chainEnd struct {
	row   store.Company
	notes store.Notes
}

// chainEnds has each company's as this writer's last commit left it.
type chainEnds map[string]chainEnd

// resume reads a company's row under its lock. Every other change to what a check reads comes with a record, so the
// notes still hold if the row has not moved. They come back only with a commit that succeeds.
func (left chainEnds) resume(tx *store.Tx, company string) (chainEnd, error) {
	last, found := left[company]
	delete(left, company)
	row, err := tx.Company(company)
	if found && last.row == row {
		return last, err
	}
	return chainEnd{row, store.Notes{}}, err
}

// extend adds entries to their companies' chains.
func (left chainEnds) extend(tx *store.Tx, entries []*entry) error {
	extended := chainEnds{}
	records := make([]store.Record, 0, len(entries))
	for _, e := range entries {
		id := e.event.CompanyID
		end, isResumed := extended[id]
		if !isResumed {
			var err error
			if end, err = left.resume(tx, id); err != nil {
				return err
			}
		}
		if e.check != nil {
			err := e.check(tx, end.row, end.notes)
			if e.stale = errors.Is(err, ErrStale); err != nil && !e.stale {
				return err
			}
		}
		if !e.stale {
			end.row.Seq, end.row.Head = end.row.Seq+1, link(end.row.Head, e.body)
			records = append(records, e.record(end.row))
		}
		extended[id] = end
	}
	tx.OnCommit(func() { maps.Copy(left, extended) })
	return tx.Append(records)
}

func (e *entry) record(head store.Company) store.Record {
	return store.Record{
		Company:   e.event.CompanyID,
		Seq:       head.Seq,
		ID:        e.event.ID,
		CreatedAt: e.event.CreatedAt.UnixNano(),
		Action:    e.event.Action,
		AgentID:   e.event.AgentID,
		RunID:     e.event.RunID,
		Tool:      e.event.Tool,
		Body:      e.body,
		Hash:      head.Head,
	}
}
