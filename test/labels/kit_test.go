// Package labels tests rules with memory, and rules that only observe, against the built binary.
package labels

import (
	"fmt"
	"maps"
	"net/http"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/internal/source/agent"
	h "github.com/regate/regate/test/harness"
)

const customerURI = "crm://customers/1"

// world is the company acme, with the servers crm and mail, and a checkout. No call needs approval by default.
type world struct {
	*h.Service
	t          *testing.T
	mail       *h.Upstream
	repo, keys string
	admin, ada h.Client
	hooked     atomic.Int64
}

func start(t *testing.T, more h.Config) *h.Service {
	t.Helper()
	config := h.Config{"allowedUpstreamNetworks": h.Loopback, "approvalWaitSeconds": 0, "autoIndex": true}
	maps.Copy(config, more)
	return h.Start(t, config)
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{t: t, keys: h.Dir(t)}
	h.CLI(t, "bundle", "keygen", "--out", w.keys).OK()
	w.Service = start(t, h.Config{"bundle": h.Object{"publicKey": filepath.Join(w.keys, "public.pem")}})
	w.repo = h.Repo(t, h.Files{"src/main.go": h.Code("main"), "data/customers/list.go": h.Code("list")})
	w.Bind("acme", w.repo)
	w.admin, w.ada = w.Issue("acme", "admin"), w.Agent("acme", "ada")

	crm := h.NewUpstream(t, h.ToolOf("lookup", "read"), h.ToolOf("status", "read"))
	capabilities := h.Object{"tools": h.Object{}, "resources": h.Object{}}
	crm.InterceptWith(h.Answering(map[string]h.Object{
		"initialize":               {"protocolVersion": "2025-11-25", "capabilities": capabilities},
		"resources/list":           {"resources": []h.Object{{"uri": customerURI, "name": "customer"}}},
		"resources/templates/list": {"resourceTemplates": []h.Object{}},
		"resources/read":           {"contents": []h.Object{{"uri": customerURI, "text": "Lin"}}},
	}))
	w.mail = h.NewUpstream(t, h.ToolOf("inbox", "read"), h.ToolOf("send", "write"))
	w.admin.Connection("acme", "crm", crm.URL)
	w.admin.Connection("acme", "mail", w.mail.URL)
	w.admin.Profile("acme", "all", "company", "", byRisk("read"), byRisk("write"))
	return w
}

func byRisk(risk string) h.Object {
	return h.Object{"selectorType": "risk_level", "selectorValue": risk}
}

// rule runs `regate rule`, and returns what it printed.
func (w *world) rule(args ...string) string {
	w.t.Helper()
	return w.admin.CLI(append([]string{"rule"}, args...)...).OK().Stdout
}

// guard holds mail once an agent has the label customers, which the calls that some selectors and conditions pick set.
func (w *world) guard(labelling h.Object) {
	w.t.Helper()
	rule := h.Object{"config": h.Object{"label": "customers"}}
	maps.Copy(rule, labelling)
	w.admin.Policy("acme", "saw-customers", "label", rule)
	w.admin.Policy("acme", "no-export", "require_approval", h.Object{
		"selectors": h.Object{"toolName": "send"}, "conditions": h.Object{"labels": []string{"customers"}},
	})
}

func onTool(name string) h.Object { return h.Object{"selectors": h.Object{"toolName": name}} }

func when(key string, values ...string) h.Object {
	return h.Object{"conditions": h.Object{key: values}}
}

func (w *world) maySend(agent h.Client) {
	w.t.Helper()
	agent.Call("send", nil).OK()
}

func (w *world) mayNotSend(agent h.Client, mentions ...string) h.Response {
	w.t.Helper()
	return agent.Call("send", nil).Refused(http.StatusConflict, "approval_required", mentions...)
}

// hook asks what a client's hook would.
func (w *world) hook(as h.Client, tool string, arguments h.Object) h.Response {
	w.t.Helper()
	fingerprint, err := agent.Fingerprint(w.repo)
	h.Check(w.t, err)
	return as.Post("/api/hook/admit", h.Object{
		"tool": tool, "arguments": arguments, "workdir": w.repo, "fingerprint": fingerprint,
		"clientCallId": fmt.Sprint("call-", w.hooked.Add(1)),
	})
}

func (w *world) labelsOf(agentID string) []string {
	w.t.Helper()
	return w.admin.Get(h.Company("acme", "/labels?agentId="+agentID)).OK().Each("labels", "label")
}

// publish activates a bundle of one folder's rules.
func (w *world) publish(folder string) {
	w.t.Helper()
	sources, err := bundles.ReadSources([]string{folder}, 1<<20)
	h.Check(w.t, err)
	archive, err := sources.Pack(1, "", filepath.Join(w.keys, "private.pem"))
	h.Check(w.t, err)
	w.Put("/api/policy/bundle", archive).OK()
}

func (w *world) rego(rules string) string {
	return h.Write(w.t, h.Dir(w.t), h.Files{"rule.rego": "package regate.custom\n\n" + rules + "\n"})
}

// replaysUnchanged decides each record again, with the facts and the rules of its day.
func (w *world) replaysUnchanged() {
	w.t.Helper()
	replay := w.Post("/api/policy/replay", nil).OK()
	h.Equal(w.t, "the changes in "+replay.Body, replay.Int("changed"), 0)
}
