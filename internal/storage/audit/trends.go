package audit

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/storage/store"
)

const (
	trendStep    = 5 * time.Minute
	trendHorizon = 7 * 24 * time.Hour
	trendWait    = 40 * time.Millisecond

	// Durations are counted in bins, each a fifth wider than the last.
	shortestMs, binGrowth, bins = 0.1, 1.2, 80
)

// Tally is the calls of one period.
type Tally struct {
	Start time.Time
	// A call that was held stays so, also once it has run. Denied has every denial, also of a call that was held.
	Allowed, Denied, Held int
	heldAndDenied         int
	durations             [bins]int32
}

// Calls counts each call once.
func (t Tally) Calls() int { return t.Allowed + t.Denied + t.Held - t.heldAndDenied }

// Add takes in another period's calls.
func (t *Tally) Add(other Tally) {
	t.Allowed, t.Denied, t.Held = t.Allowed+other.Allowed, t.Denied+other.Denied, t.Held+other.Held
	t.heldAndDenied += other.heldAndDenied
	for bin, count := range other.durations {
		t.durations[bin] += count
	}
}

// Milliseconds is the time within which this share of the calls ended, to a tenth. Without any, it is 0.
func (t Tally) Milliseconds(share float64) float64 {
	var total, passed float64
	for _, count := range t.durations {
		total += float64(count)
	}
	for bin, count := range t.durations {
		passed += float64(count)
		if count > 0 && passed >= share*total {
			return shortestMs * math.Pow(binGrowth, float64(bin)+0.5)
		}
	}
	return 0
}

// Trends counts the last week's calls. No record changes, so it reads each record once, and only when asked.
type Trends struct {
	log       *Log
	life      context.Context
	mu        sync.Mutex
	companies map[string]*trend
}

type trend struct {
	counted  int64 // the last seq
	steps    map[int64]*Tally
	counting chan struct{}
	err      error
}

// Trends counts until life ends.
func (l *Log) Trends(life context.Context) *Trends {
	return &Trends{log: l, life: life, companies: map[string]*trend{}}
}

// Read returns the latest periods, oldest first. It waits only briefly: while it is not complete, the counting goes on.
func (t *Trends) Read(company string, period time.Duration, count int) (periods []Tally, complete bool, err error) {
	one, counting := t.catchUp(company)
	select {
	case <-counting:
		complete = true
	case <-time.After(trendWait):
	}
	first := time.Now().UTC().Truncate(period).Add(-period * time.Duration(count-1))
	for i := range count {
		periods = append(periods, Tally{Start: first.Add(period * time.Duration(i))})
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, step := range one.steps {
		if at := int(step.Start.Sub(first) / period); !step.Start.Before(first) && at < count {
			periods[at].Add(*step)
		}
	}
	return periods, complete, one.err
}

func (t *Trends) catchUp(company string) (*trend, chan struct{}) {
	t.mu.Lock()
	defer t.mu.Unlock()
	one := t.companies[company]
	if one == nil || one.err != nil {
		one = &trend{steps: map[int64]*Tally{}}
		t.companies[company] = one
	}
	if one.counting == nil {
		one.counting = make(chan struct{})
		go func() {
			err := t.count(company, one)
			t.mu.Lock()
			defer t.mu.Unlock()
			close(one.counting)
			one.counting, one.err = nil, err
		}()
	}
	return one, one.counting
}

type counted struct {
	createdAt int64
	action    string
	body      []byte
}

var toCount = store.Query[counted]{
	SQL: "SELECT created_at, action, CASE WHEN action IN ('" + Finished + "', '" + CallDenied + "') " +
		`OR body LIKE '%"actionRequestId"%' THEN body END ` +
		"FROM audit WHERE company = $1 AND seq > $2 AND seq <= $3",
	Columns: func(c *counted) []any { return []any{&c.createdAt, &c.action, &c.body} },
}

// count goes backwards, so that the latest periods are right first.
func (t *Trends) count(company string, one *trend) error {
	head, _, err := store.FindCompany(t.life, t.log.db, company)
	if err != nil {
		return err
	}
	horizon := time.Now().Add(-trendHorizon)
	isOld := func(record counted) bool { return record.createdAt <= horizon.UnixNano() }
	for upTo := head.Seq; upTo > one.counted; upTo -= blockSize {
		page, err := toCount.All(t.life, t.log.db, company, max(upTo-blockSize, one.counted), upTo)
		if err != nil {
			return err
		}
		// The last block that is full is at hand now, and a search would have to wait for it.
		if upTo >= blockSize {
			if _, err := t.log.sieveOf(t.life, block{company, upTo/blockSize - 1}); err != nil {
				return err
			}
		}
		t.mu.Lock()
		for _, record := range page {
			one.note(record)
		}
		maps.DeleteFunc(one.steps, func(_ int64, step *Tally) bool { return step.Start.Before(horizon) })
		t.mu.Unlock()
		if len(page) == 0 || slices.ContainsFunc(page, isOld) { // the rest is archived, or too old
			break
		}
	}
	one.counted = head.Seq
	return nil
}

func (t *trend) note(record counted) {
	start := time.Unix(0, record.createdAt).Truncate(trendStep)
	step := t.steps[start.Unix()]
	if step == nil {
		step = &Tally{Start: start}
		t.steps[start.Unix()] = step
	}
	said := gistOf(record.body)
	switch wasHeld := said.Details.ActionRequestID != ""; {
	case record.action == ApprovalRequested:
		step.Held++
	case record.action == CallAllowed && !wasHeld:
		step.Allowed++
	case record.action == CallDenied && !said.isRepeat():
		step.Denied++
		if reason := said.Details.ReasonCode; reason == "approval_rejected" || reason == "approval_expired" {
			step.heldAndDenied++
		}
	case record.action == Finished:
		bin := math.Log(max(said.Details.DurationMs, shortestMs)/shortestMs) / math.Log(binGrowth)
		step.durations[min(int(bin), bins-1)]++
	}
}

// gist is as much of a record as tells how its call is counted.
type gist struct {
	Action  string `json:"action"`
	Details struct {
		Outcome         string  `json:"outcome"`
		ReasonCode      string  `json:"reasonCode"`
		ActionRequestID string  `json:"actionRequestId"`
		DurationMs      float64 `json:"durationMs"`
	} `json:"details"`
}

func gistOf(body []byte) (g gist) {
	if body != nil {
		_ = json.Unmarshal(body, &g) // we wrote it
	}
	return g
}

// isRepeat reports whether a call was refused only because it is still held.
func (g gist) isRepeat() bool { return g.Action == CallDenied && g.Details.Outcome == "pending" }
