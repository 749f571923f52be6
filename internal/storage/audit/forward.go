package audit

import (
	"context"
	"iter"
	"strings"

	"github.com/regate/regate/internal/storage/store"
)

// Ordered is an event as Forward yields it.
type Ordered struct {
	Item
	Action string
}

// Forward yields every event that the filter picks in the log's order, oldest first, in constant memory.
// An outcome costs a look-up, so it comes only if it is asked for.
func (l *Log) Forward(ctx context.Context, filter Filter, withOutcomes bool) iter.Seq2[Ordered, error] {
	outcome := "NULL"
	if withOutcomes {
		outcome = "(SELECT body FROM audit later WHERE later.id = audit.id AND later.action = '" + Finished + "')"
	}
	return func(yield func(Ordered, error) bool) {
		l.Flush()
		oldest, end, err := l.span(ctx, filter)
		for ; err == nil && oldest < end; oldest += 2 * pageSize { // about half of them are outcomes
			where, args := conditions(filter, oldest, min(oldest+2*pageSize, end))
			var page []Ordered
			page, err = store.Query[Ordered]{
				SQL: "SELECT seq, action, body, " + outcome + " FROM audit WHERE action <> '" + Finished + "' AND " +
					where + " ORDER BY seq",
				Columns: func(o *Ordered) []any { return []any{&o.Seq, &o.Action, &o.Body, &o.Outcome} },
			}.All(ctx, l.db, args...)
			for _, event := range page {
				if !yield(event, nil) {
					return
				}
			}
		}
		if err != nil {
			yield(Ordered{}, err)
		}
	}
}

// IsAbout reports whether an event is of the filter's agent, run and tool.
func (f Filter) IsAbout(event Heading) bool {
	return (f.AgentID == "" || f.AgentID == event.AgentID) && (f.RunID == "" || f.RunID == event.RunID) &&
		(f.Tool == "" || f.Tool == event.Tool || strings.HasSuffix(event.Tool, "__"+f.Tool))
}
