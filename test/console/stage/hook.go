package stage

import (
	"crypto/rand"

	"github.com/regate/regate/internal/source/agent"
	h "github.com/regate/regate/test/harness"
)

// Hook asks about a call of a client's own tool in a folder, as its hook would. Nothing runs.
func Hook(t h.T, as h.Client, folder, tool string, arguments h.Object) h.Response {
	t.Helper()
	fingerprint, err := agent.Fingerprint(folder)
	h.Check(t, err)
	return as.Post("/api/hook/admit", h.Object{
		"tool": tool, "arguments": arguments, "workdir": folder, "fingerprint": fingerprint,
		"clientCallId": rand.Text(),
	})
}
