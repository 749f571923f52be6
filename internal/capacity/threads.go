package capacity

import (
	"os"
	"runtime"
)

// Go is slow to take a processor back from a thread that waits for the disk, as each commit
// does, and reads the network only on an idle one. Without these, a busy host idles a fifth of the time.
const spareProcessors = 2

// AddSpareProcessors leaves the choice to whoever sets GOMAXPROCS.
func AddSpareProcessors() {
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + spareProcessors)
	}
}
