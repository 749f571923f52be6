package capacity

import (
	"math"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
)

func TestTheMemoryLimitHoldsOnlyWhileTheServiceIsSmall(t *testing.T) {
	await := func(limit int64) {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); debug.SetMemoryLimit(-1) != limit; runtime.GC() {
			if time.Now().After(deadline) {
				t.Fatalf("the limit is %d, and not %d", debug.SetMemoryLimit(-1), limit)
			}
		}
	}
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	PaceCollector()
	await(smallService)
	large := make([]byte, smallService)
	await(math.MaxInt64)
	runtime.KeepAlive(large)
	await(smallService)
}
