package capacity

import (
	"math"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// A decision makes much short-lived garbage beside a small heap, which Go's default would collect too often.
	gcPercent, busyGCPercent = 200, 500
	// These are bytes allocated in a second. A busy service stays so until it has been below that for a while.
	busyAbove, quietBelow, busyLasts = 48 << 20, 256 << 10, 5 * time.Second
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
	go followLoad()
}

// followLoad gives a small service more room for garbage while it is busy, and returns all the room once it is quiet.
func followLoad() {
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	var before, atReturn uint64
	var busyUntil time.Time
	for tick := range time.Tick(time.Second) {
		metrics.Read(allocated)
		now := allocated[0].Value.Uint64()
		switch {
		case now-before > busyAbove:
			busyUntil = tick.Add(busyLasts)
		case now-before < quietBelow && now-atReturn > busyAbove/8 && tick.After(busyUntil):
			atReturn = now
			debug.FreeOSMemory()
		}
		before = now
		pace(tick.Before(busyUntil) && isSmall.Load())
	}
}

var isSmall, isRoomy atomic.Bool

// Setting the percentage stops the world, so it is done only for a change.
func pace(roomy bool) {
	switch wasRoomy := isRoomy.Swap(roomy); {
	case roomy && !wasRoomy:
		debug.SetGCPercent(busyGCPercent)
	case wasRoomy && !roomy:
		debug.SetGCPercent(gcPercent)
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
		isSmall.Store(limit == smallService)
		pace(false)
		debug.SetMemoryLimit(limit)
	}
	runtime.AddCleanup(new(*byte), limitWhileSmall, limit) // the next collection finds this garbage
}
