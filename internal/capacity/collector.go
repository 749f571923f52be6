package capacity

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// A decision makes much short-lived garbage beside a small heap, which Go's default would collect too often.
	gcPercent = 200
	// With the program's own pages, this keeps a thousand open clients under 150 MB.
	smallService = 88 << 20
)

// PaceCollector lets garbage grow, but not past the size of a small service while what is
// live fits well into that. Whoever sets GOGC or GOMEMLIMIT decides instead.
func PaceCollector() {
	if os.Getenv("GOGC") != "" {
		return
	}
	debug.SetGCPercent(gcPercent)
	if os.Getenv("GOMEMLIMIT") == "" {
		limitWhileSmall(math.MaxInt64)
	}
}

// limitWhileSmall runs again after each collection.
func limitWhileSmall(before int64) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/stacks:bytes"}}
	metrics.Read(live)
	limit := int64(math.MaxInt64)
	// With less room for garbage than the live heap takes, collecting would slow each call.
	if heap, stacks := live[0].Value.Uint64(), live[1].Value.Uint64(); heap < smallService*2/5 && heap+stacks < smallService*3/5 {
		limit = smallService
	}
	if limit != before {
		debug.SetMemoryLimit(limit)
	}
	runtime.AddCleanup(new(*byte), limitWhileSmall, limit) // the next collection finds this garbage
}
