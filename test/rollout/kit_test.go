// Package rollout tests the ways to change rules safely, against the built binary.
package rollout

import (
	"strings"
	"testing"

	h "github.com/regate/regate/test/harness"
)

var risks = map[string]string{"look": "read", "peek": "read", "put": "write", "post": "write"}

// world is a service, and a server that has the tools in risks.
type world struct {
	*h.Service
	server *h.Upstream
}

func newServer(t *testing.T) *h.Upstream {
	var tools []h.Object
	for name, risk := range risks {
		tools = append(tools, h.ToolOf(name, risk))
	}
	return h.NewUpstream(t, tools...)
}

func start(t *testing.T, more ...h.Config) *h.Service {
	t.Helper()
	settings := h.Config{"allowedUpstreamNetworks": h.Loopback, "approvalWaitSeconds": 0}
	for _, keys := range more {
		for key, value := range keys {
			settings[key] = value
		}
	}
	return h.Start(t, settings)
}

func newWorld(t *testing.T, more ...h.Config) world {
	t.Helper()
	return world{start(t, more...), newServer(t)}
}

// acme has the server as the connection crm. It returns an admin.
func (w world) acme() h.Client {
	w.Connection("acme", "crm", w.server.URL)
	return w.Issue("acme", "admin")
}

func (w world) connection() h.Object {
	return h.Object{"transport": "remote_http", "transportConfig": h.Object{"url": w.server.URL}, "enabled": true}
}

// run is a command that must succeed. Its words hold no space.
func run(c h.Client, line string) string { return c.CLI(strings.Fields(line)...).OK().Stdout }

func profile(targetType, targetID string, entries ...h.Object) h.Object {
	binding := h.Object{"targetType": targetType, "targetId": targetID}
	return h.Object{"entries": append([]h.Object{}, entries...), "bindings": []h.Object{binding}}
}

func entry(effect, selectorType, value string) h.Object {
	return h.Object{"effect": effect, "selectorType": selectorType, "selectorValue": value}
}

func decide(c h.Client, company, agent, tool string) string {
	question := h.Object{"companyId": company, "agentId": agent, "tool": tool, "arguments": h.Object{}}
	return c.Post("/api/explain", question).OK().Str("decision")
}
