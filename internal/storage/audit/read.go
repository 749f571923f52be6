package audit

import (
	"context"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Long reads go a page at a time, so that none holds a connection for long.
const pageSize = 500

// Filter picks events of one company. Zero fields pick everything.
type Filter struct {
	CompanyID                    string
	AgentID, RunID, Tool, Action string
	Since, Until                 time.Time
	Before, After                string // event ids
	DecisionsOnly                bool
	// WithoutRepeats leaves out a call that was made again while it waited for approval. The log has that as denied.
	WithoutRepeats bool

	beforeSeq int64
}

// Item is an event with its outcome, if it has one, still apart.
type Item struct {
	Seq           int64
	Body, Outcome []byte
}

// Element is an event as the API shows it: a call's decision and outcome joined.
type Element struct {
	Seq     int64 `json:"seq"`
	Heading `json:",inline"`
	Details jsontext.Value `json:"details"`
}

func items(where string) store.Query[Item] {
	return store.Query[Item]{
		SQL: `SELECT seq, body, ` +
			`(SELECT body FROM audit later WHERE later.id = audit.id AND later.action = '` + Finished + `')
			FROM audit WHERE action <> '` + Finished + `' AND ` + where,
		Columns: func(i *Item) []any { return []any{&i.Seq, &i.Body, &i.Outcome} },
	}
}

// Find returns one event, of whichever company.
func (l *Log) Find(ctx context.Context, id string) (Element, error) {
	l.Flush()
	item, found, err := items("id = $1").First(ctx, l.db, id)
	if err != nil {
		return Element{}, err
	}
	if !found {
		return Element{}, NoSuchEvent(id)
	}
	return item.Join()
}

// NoSuchEvent is also the answer for another company's event.
func NoSuchEvent(id string) error {
	return refusal.New(refusal.NotFound,
		"there is no audit event %s, or it was archived; `regate audit tail` lists the latest", strict.Quote(id))
}

// List returns up to limit events, newest first.
func (l *Log) List(ctx context.Context, filter Filter, limit int) ([]Element, error) {
	elements := []Element{}
	for item, err := range l.scan(ctx, filter, min(limit, pageSize)) {
		if err != nil {
			return nil, err
		}
		element, err := item.Join()
		if err != nil {
			return nil, err
		}
		elements = append(elements, element)
		if len(elements) == limit {
			break
		}
	}
	return elements, nil
}

// Scan yields every event that the filter picks, newest first, in constant memory.
func (l *Log) Scan(ctx context.Context, filter Filter) iter.Seq2[Item, error] {
	return l.scan(ctx, filter, pageSize)
}

func (l *Log) scan(ctx context.Context, filter Filter, size int) iter.Seq2[Item, error] {
	return func(yield func(Item, error) bool) {
		l.Flush()
		oldest, end, err := l.span(ctx, filter)
		if err != nil {
			yield(Item{}, err)
			return
		}
		for end > oldest {
			from, mayMatch, err := l.stretchBefore(ctx, filter, end)
			if err != nil {
				yield(Item{}, err)
				return
			}
			if mayMatch && !l.scanStretch(ctx, filter, max(from, oldest), end, size, yield) {
				return
			}
			end = from
		}
	}
}

func (l *Log) scanStretch(
	ctx context.Context, filter Filter, from, end int64, size int, yield func(Item, error) bool,
) (goOn bool) {
	query, args := pageQuery(filter, from, end, size)
	for item, err := range query.Pages(ctx, l.db, size, func(item Item) any { return item.Seq }, args...) {
		if filter.WithoutRepeats && gistOf(item.Body).isRepeat() {
			continue
		}
		if !yield(item, err) || err != nil {
			return false
		}
	}
	return true
}

// routine is what the index audit_by_action leaves out.
var routine = []string{CallAllowed, Finished, Decided}

// pageQuery's first argument is the seq that the page ends before.
func pageQuery(filter Filter, oldest, end int64, size int) (store.Query[Item], []any) {
	where, args := conditions(filter, oldest, end)
	return items(fmt.Sprintf("%s ORDER BY seq DESC LIMIT %d", where, size)), args
}

// conditions is the filter in SQL. Its first argument is end.
func conditions(filter Filter, oldest, end int64) (string, []any) {
	where, args := "seq < $1 AND seq >= $2 AND company = $3", []any{end, oldest, filter.CompanyID}
	and := func(set bool, condition string, value any) {
		if set {
			args = append(args, value)
			where += " AND " + strings.ReplaceAll(condition, "?", fmt.Sprint("$", len(args)))
		}
	}
	// The inequalities let the partial indexes apply.
	and(filter.AgentID != "", "agent_id <> '' AND agent_id = ?", filter.AgentID)
	and(filter.RunID != "", "run_id <> '' AND run_id = ?", filter.RunID)
	// A tool matches by its listed name, or by the name that its server gives it.
	and(filter.Tool != "", "(tool = ? OR substr(tool, length(tool) - length(?) - 1) = '__' || ?)", filter.Tool)
	and(filter.Action != "", "action = ?", filter.Action)
	and(!filter.Since.IsZero(), "created_at >= ?", nanoseconds(filter.Since))
	and(!filter.Until.IsZero(), "created_at <= ?", nanoseconds(filter.Until))
	if filter.Action != "" && !slices.Contains(routine, filter.Action) {
		where += " AND action <> '" + strings.Join(routine, "' AND action <> '") + "'"
	}
	if filter.DecisionsOnly {
		where += " AND action IN ('" + strings.Join(decisions, "', '") + "')"
	}
	return where, args
}

// Unlike UnixNano, Sub saturates: the year 9999 must not wrap around.
func nanoseconds(at time.Time) int64 { return int64(at.Sub(time.Unix(0, 0))) }

func (l *Log) seqOf(ctx context.Context, company, id string, none int64) (int64, error) {
	if id == "" {
		return none, nil
	}
	element, err := l.Find(ctx, id)
	if err != nil {
		return 0, err
	}
	if element.CompanyID != company {
		return 0, NoSuchEvent(id)
	}
	return element.Seq, nil
}

// Join merges the outcome into the event's details. An allowed call without
// one is pending until its deadline, and unknown after it.
func (i Item) Join() (Element, error) {
	element := Element{Seq: i.Seq}
	if err := json.Unmarshal(i.Body, &element); err != nil || element.Action != CallAllowed {
		return element, err
	}
	var details map[string]jsontext.Value
	if err := json.Unmarshal(element.Details, &details); err != nil {
		return element, err
	}
	var outcome struct {
		Details map[string]jsontext.Value `json:"details"`
	}
	var deadline time.Time
	switch {
	case i.Outcome != nil:
		if err := json.Unmarshal(i.Outcome, &outcome); err != nil {
			return element, err
		}
		maps.Copy(details, outcome.Details)
	case json.Unmarshal(details["deadline"], &deadline) == nil && time.Now().Before(deadline):
		details["outcome"] = jsontext.Value(`"pending"`)
	default:
		details["outcome"] = jsontext.Value(`"unknown"`)
	}
	var err error
	element.Details, err = json.Marshal(details, json.Deterministic(true))
	return element, err
}
