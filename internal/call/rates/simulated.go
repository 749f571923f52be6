package rates

import (
	"slices"
	"time"

	"github.com/regate/regate/internal/policy/engine"
)

// Simulated counts calls at their own times, in memory. For each counter it has when they ran, in Unix milliseconds.
type Simulated map[string][]int64

// Full is as the package's.
func (s Simulated) Full(slots []engine.RateSlot, now time.Time) map[string]int64 {
	full := map[string]int64{}
	for _, slot := range slots {
		taken := s[slot.Counter]
		if back := int64(len(taken)) - slot.Limit; back >= 0 {
			if wait := secondsUntilRoom(slot, taken[back], now.UnixMilli()); wait > 0 {
				full[slot.PolicyID] = wait
			}
		}
	}
	return full
}

// Take is as the package's.
func (s Simulated) Take(slots []engine.RateSlot, now time.Time) {
	for i, slot := range slots {
		if slices.ContainsFunc(slots[:i], func(other engine.RateSlot) bool { return other.Counter == slot.Counter }) {
			continue
		}
		taken := s[slot.Counter]
		for len(taken) > 0 && taken[0]+slot.KeepSeconds*1000 < now.UnixMilli() {
			taken = taken[1:]
		}
		s[slot.Counter] = append(taken, now.UnixMilli())
	}
}
