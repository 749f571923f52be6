package audit

import (
	"context"
	"hash/crc32"
	"slices"
	"strings"

	"github.com/regate/regate/internal/storage/store"
)

// The log is sieved in blocks of this many records.
const blockSize = 2000

// A sieve has a hash of each tool and each action in a block, so that a search can pass over the block.
// An index would do the same, but every call would pay for it.
type sieve []uint32

type block struct {
	company string
	number  int64
}

func hashOf(name string) uint32 { return crc32.ChecksumIEEE([]byte(name)) }

func (s sieve) mayHold(names ...string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		_, found := slices.BinarySearch(s, hashOf(name))
		return name != "" && !found
	})
}

var namesBetween = store.Query[[2]string]{
	SQL:     "SELECT DISTINCT action, tool FROM audit WHERE company = $1 AND seq >= $2 AND seq < $3",
	Columns: func(names *[2]string) []any { return []any{&names[0], &names[1]} },
}

// sieveOf reads a block once. It must be full, so that it cannot change.
func (l *Log) sieveOf(ctx context.Context, b block) (sieve, error) {
	if known, ok := l.sieves.Load(b); ok {
		s, _ := known.(sieve)
		return s, nil
	}
	var s sieve
	for names, err := range namesBetween.Each(ctx, l.db, b.company, b.number*blockSize, (b.number+1)*blockSize) {
		if err != nil {
			return nil, err
		}
		s = append(s, hashOf(names[0]), hashOf(names[1]))
		for tool := names[1]; strings.Contains(tool, "__"); { // a filter may leave out the connection's key
			tool = tool[strings.Index(tool, "__")+1:]
			s = append(s, hashOf(tool[1:]))
		}
	}
	slices.Sort(s)
	s = slices.Clone(slices.Compact(s))
	l.sieves.Store(b, s)
	return s, nil
}

// stretchBefore says from which seq to search next, and whether the records from there up to end may hold a match.
func (l *Log) stretchBefore(ctx context.Context, filter Filter, end int64) (from int64, mayMatch bool, err error) {
	if filter.RunID != "" || filter.Tool == "" && filter.Action != Decided { // an index serves, or most records match
		return 0, true, nil
	}
	number := (end - 1) / blockSize
	if end%blockSize != 0 { // the block may still grow
		return number * blockSize, true, nil
	}
	s, err := l.sieveOf(ctx, block{filter.CompanyID, number})
	return number * blockSize, s.mayHold(filter.Tool, filter.Action), err
}
