package rates

import (
	"context"

	"github.com/regate/regate/internal/storage/store"
)

var lastSeq = store.Column[int]("SELECT coalesce(max(seq), 0) FROM rate_slots WHERE company = $1 AND counter = $2")

// Taken counts the calls of a counter that keeps them all, as a trust rule's does.
func Taken(ctx context.Context, from store.Reader, company, counter string) (int, error) {
	taken, _, err := lastSeq.First(ctx, from, company, counter)
	return taken, err
}
