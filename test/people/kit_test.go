// Package people tests who may approve, how people hear of a request, and how agents, people and companies end.
package people

import (
	"maps"
	"net/http"
	"os"
	"testing"

	h "github.com/regate/regate/test/harness"
)

const requests = "/api/tool-gateway/action-requests/"

// world is the company acme, whose every agent sees one server's tools: look reads, and push writes.
type world struct {
	*h.Service
	t      *testing.T
	server *h.Upstream
	ada    h.Client
}

func settings(t *testing.T, more ...h.Config) h.Config {
	t.Helper()
	config := h.Config{
		"allowedUpstreamNetworks": h.Loopback, "approvalWaitSeconds": 0, "autoIndex": true,
		"stdioTemplates": h.Object{"scribe": h.NodeTemplate(t, h.Root("test", "upstreams", "faulty.js"))},
	}
	for _, keys := range more {
		maps.Copy(config, keys)
	}
	return config
}

func newWorld(t *testing.T, more ...h.Config) *world {
	t.Helper()
	t.Parallel()
	return worldOf(t, h.Start(t, settings(t, more...)))
}

func worldOf(t *testing.T, s *h.Service) *world {
	t.Helper()
	w := &world{Service: s, t: t, server: h.NewUpstream(t, h.ToolOf("look", "read"), h.ToolOf("push", "write"))}
	w.Connection("acme", "git", w.server.URL)
	w.Profile("acme", "all", "company", "")
	w.ada = w.Agent("acme", "ada")
	return w
}

// token is one that by issues.
func token(by h.Client, role, name string, groups ...string) h.Client {
	request := h.Object{"companyId": "acme", "role": role, "name": name, "groups": groups}
	return by.As(by.Post("/api/tokens", request).OK().Str("token"))
}

func (w *world) approver(name string, groups ...string) h.Client {
	return token(w.Client, "approver", name, groups...)
}

func (w *world) require(name string, config h.Object) string {
	selectors := h.Object{"toolName": "push"}
	return w.Policy("acme", name, "require_approval", h.Object{"selectors": selectors, "config": config})
}

// hold makes a push, and returns the action request that it waits for.
func hold(agent h.Client, arguments any, mentions ...string) string {
	return agent.Call("push", arguments).Refused(409, "approval_required", mentions...).Str("actionRequestId")
}

func approve(by h.Client, request string) h.Response {
	return by.Post(requests+request+"/approve", nil)
}

func works(client h.Client) bool { return client.Get("/api/identity").Status == http.StatusOK }

// addScribe connects a program that has a home, and can read and write files.
func addScribe(c h.Client, company, sharing string) {
	c.Connection(company, sharing, "", h.Object{
		"transport": "local_stdio", "transportConfig": h.Object{"templateId": "scribe"}, "sharing": sharing,
	})
}

// homeOf is the caller's on the scribe with that sharing.
func homeOf(caller h.Client, sharing string) string {
	return h.Parse([]byte(caller.Call(sharing+"__env", nil).OK().Str("result.content.0.text"))).Str("HOME")
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (w *world) setWebhook(company, url string) {
	w.Post(h.Company(company, "/secrets"), h.Object{"name": "hook", "value": "signing-key"}).OK()
	w.Put(h.Company(company, "/tools/webhook"), h.Object{"url": url, "secretName": "hook"}).OK()
}
