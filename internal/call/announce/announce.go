// Package announce keeps what a company's webhook is to be told in the database, until some replica has delivered it.
package announce

import (
	"context"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"

	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
)

// Failed is the audit action of an announcement that was given up.
const Failed = "webhook.failed"

const (
	// Each wait is four times the one before, so the last attempt comes after about 90 minutes.
	attempts   = 8
	firstRetry = time.Second
	// An attempt's claim outlasts it. If its process was killed, the next comes when the claim ends.
	attemptTime = 10 * time.Second
	claimTime   = attemptTime + 5*time.Second
	lookEvery   = time.Second
)

// Event is something that people should hear of.
type Event struct {
	Type, CompanyID string
	// Text is a sentence for a chat, and Page is where the company's console shows the matter.
	Text, Page string
	Data       map[string]any
}

// Deliver makes one attempt. Its error is recorded, so it must give no secret away.
type Deliver func(ctx context.Context, companyID, id string, body []byte) error

// Outbox is every company's announcements.
type Outbox struct {
	db     *store.DB
	log    *audit.Log
	logger zerolog.Logger
	wake   chan struct{}
	busy   sync.Map // the companies that this process is delivering for
}

// NewOutbox stores announcements, which Run delivers.
func NewOutbox(db *store.DB, log *audit.Log, logger zerolog.Logger) *Outbox {
	return &Outbox{db: db, log: log, logger: logger, wake: make(chan struct{}, 1)}
}

// message is a webhook's body. While it is stored, its URL is only the page.
type message struct {
	Type      string         `json:"type"`
	Timestamp time.Time      `json:"timestamp"`
	CompanyID string         `json:"companyId"`
	Text      string         `json:"text"`
	URL       string         `json:"url"`
	Data      map[string]any `json:"data"`
}

// Add stores an event in the transaction that makes it true.
func (o *Outbox) Add(tx *store.Tx, e Event) error {
	body, err := json.Marshal(message{e.Type, time.Now().UTC(), e.CompanyID, e.Text, e.Page, e.Data})
	if err != nil {
		return err
	}
	tx.OnCommit(func() {
		select {
		case o.wake <- struct{}{}:
		default:
		}
	})
	const insert = "INSERT INTO announcements (id, company, attempts, due_at, body) VALUES ($1, $2, 0, 0, $3)"
	return tx.Exec(insert, audit.NewID(), e.CompanyID, string(body))
}

// Run delivers until ctx ends. One company's slow receiver holds up no other's.
// The pages of a company are at consoleURL, then its id.
func (o *Outbox) Run(ctx context.Context, consoleURL string, deliver Deliver) {
	var work sync.WaitGroup
	defer work.Wait()
	due := store.Column[string]("SELECT DISTINCT company FROM announcements WHERE due_at <= $1")
	for ctx.Err() == nil {
		companies, _ := due.All(ctx, o.db, time.Now().UnixMilli()) // the next look tries again
		for _, companyID := range companies {
			if _, isBusy := o.busy.LoadOrStore(companyID, true); isBusy {
				continue
			}
			work.Go(func() {
				defer o.busy.Delete(companyID)
				if err := o.drain(ctx, companyID, consoleURL+companyID+"/", deliver); err != nil {
					o.logger.Error().Err(err).Str("companyId", companyID).Msg("announcements are delayed")
				}
			})
		}
		select {
		case <-ctx.Done():
		case <-o.wake:
		case <-time.After(lookEvery):
		}
	}
}

type claimed struct {
	id, body string
	attempts int
}

var claimOldest = store.Query[claimed]{
	SQL: `UPDATE announcements SET due_at = $3 WHERE id =
		(SELECT min(id) FROM announcements WHERE company = $1 AND due_at <= $2) RETURNING id, body, attempts`,
	Columns: func(c *claimed) []any { return []any{&c.id, &c.body, &c.attempts} },
}

// drain attempts what is due. The company's lock keeps two replicas from claiming the same.
func (o *Outbox) drain(ctx context.Context, companyID, pages string, deliver Deliver) error {
	for ctx.Err() == nil {
		var next claimed
		var found bool
		err := o.db.WriteFor([]string{companyID}, func(tx *store.Tx) (err error) {
			now := time.Now()
			next, found, err = claimOldest.First(ctx, tx, companyID, now.UnixMilli(), now.Add(claimTime).UnixMilli())
			return err
		})
		if err != nil || !found {
			return err
		}
		var m message
		_ = json.Unmarshal([]byte(next.body), &m) // Add wrote it
		m.URL = pages + m.URL
		m.Text += "\n" + m.URL
		body, _ := json.Marshal(m, json.Deterministic(true))
		limited, cancel := context.WithTimeout(ctx, attemptTime)
		failure := deliver(limited, companyID, next.id, body)
		cancel()
		if err := o.settle(next, m, failure, ctx.Err() != nil); err != nil {
			return err
		}
	}
	return nil
}

// settle does not count an attempt that a shutdown cut off.
func (o *Outbox) settle(c claimed, m message, failure error, wasCutOff bool) error {
	const reschedule = "UPDATE announcements SET attempts = $2, due_at = $3 WHERE id = $1"
	return o.log.Change(m.CompanyID, func(tx *store.Tx) (events []audit.Event, _ error) {
		switch {
		case failure == nil:
		case wasCutOff:
			return nil, tx.Exec(reschedule, c.id, c.attempts, 0)
		case c.attempts+1 < attempts:
			due := time.Now().Add(firstRetry << (2 * c.attempts))
			return nil, tx.Exec(reschedule, c.id, c.attempts+1, due.UnixMilli())
		default:
			o.logger.Warn().Str("companyId", m.CompanyID).Str("event", m.Type).Msg(failure.Error())
			details := map[string]string{"event": m.Type, "message": failure.Error()}
			events = append(events, audit.NewEvent(m.CompanyID, Failed, details))
		}
		return events, tx.Exec("DELETE FROM announcements WHERE id = $1", c.id)
	})
}
