package rollout

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/regate/regate/bundles"
	h "github.com/regate/regate/test/harness"
)

func rule(text string) h.Files {
	return h.Files{"rule.rego": "package regate.custom\n\n" + text + "\n"}
}

// called has two companies whose agents have each made calls. It returns an auditor of acme.
func called(t *testing.T) (world, h.Client) {
	w := newWorld(t, h.Config{"limits": h.Object{"policyTimeoutMs": 2000}})
	for company, agent := range map[string]string{"acme": "ada", "globex": "outsider"} {
		w.Connection(company, "crm", w.server.URL)
		w.Profile(company, "all", "company", "")
		for _, env := range []string{"prod", "dev"} {
			w.Agent(company, agent).Call("look", h.Object{"env": env}).OK()
		}
	}
	return w, w.Issue("acme", "auditor")
}

func replay(t *testing.T, c h.Client, files h.Files) h.Response {
	return c.Post("/api/policy/replay", h.Object{"companyId": "acme", "bundle": pack(t, files, 1, "")})
}

func TestAnAuditorReplaysUnsignedRulesWithinItsCompany(t *testing.T) {
	t.Parallel()
	w, auditor := called(t)
	w.Agent("acme", "ada").Call("peek", h.Object{"env": strings.Repeat("long ", 20_000)}).OK()
	files := rule(`deny contains {"reasonCode": "no_prod", "message": "not there"} if input.arguments.env == "prod"
require_approval contains "ask" if data.regate.custom.places.is_dev`)
	files["places.rego"] = "package regate.custom.places\n\nis_dev if input.arguments.env == \"dev\"\n"
	folder := h.Write(t, h.Dir(t), files)
	report := auditor.CLI("policy", "replay", "--json", "--bundle", folder).OK()
	h.SameSet(t, "what would change", report.Each("groups", "to"),
		[]string{"no_prod", "approval_required", "cannot_tell"})
	h.Lacks(t, report.Stdout, "outsider")
	h.Equal(t, "the operator's report", w.CLI("policy", "replay", "--json", "-c", "acme", "--bundle", folder).Stdout,
		report.Stdout)
	h.Equal(t, "the active revision", w.Get("/api/policy/status").Int("revision"), 0)
	replay(t, w.Issue("globex", "auditor"), files).Refused(http.StatusNotFound, "not_found")

	warns := h.Write(t, h.Dir(t), rule(`warn contains {"reasonCode": "in_prod"} if input.tool.name == "look"
warn contains "never" if input.tool.name == "crm__look"`))
	for _, by := range []h.Client{auditor, w.Client} {
		noted := by.CLI("policy", "replay", "-c", "acme", "--bundle", warns, "--fail-on-change").OK()
		h.Contains(t, strings.Join(strings.Fields(noted.Stdout), " "), "0 would change", "ada crm__look in_prod 2")
		h.Contains(t, noted.Stderr, "rule.rego:4", "listedName")
	}
	tools, _ := auditor.Get(h.Company("acme", "/tools/document")).OK().Value.(h.Object)
	tools["policies"] = h.Object{"cap": h.Object{
		"policyType": "rate_limit", "mode": "observe", "config": h.Object{"limit": 2, "windowSeconds": 3600},
	}}
	observed := auditor.Post("/api/policy/replay", h.Object{"tools": tools}).OK()
	h.Equal(t, "the calls past an observing limit", observed.Each("observed", "tool"), []string{"crm__peek"})

	// A bundle's documents are proposed as the company's own would be, so they cannot bind a folder of the host.
	secret := h.Repo(t, h.Files{"main.go": "package main\n"})
	governance := h.Document(secret, h.Object{"agents": h.Object{"ada": h.Object{"enabled": false}}})
	documents := string(h.Encode(h.Object{"governance": governance}))
	ofAnother := replay(t, auditor, h.Files{"companies/globex/data.json": documents}).OK()
	h.Equal(t, "what another company's documents change", ofAnother.Int("changed"), 0)
	own := replay(t, auditor, h.Files{"companies/acme/data.json": documents}).OK()
	h.Equal(t, "what its own change", own.Each("groups", "to"), []string{"agent_disabled", "agent_disabled"})

	w.Agent("acme", "ada").Call("codegraph_files", nil)
	bound := h.Files{"companies/acme/data.json": string(h.Encode(h.Object{"governance": h.Document(secret)}))}
	h.Contains(t, replay(t, auditor, bound).OK().Body, "path_invalid", "only the operator can bind it")
}

// doubling is a rule's lines that make a value twice as large, so many times.
func doubling(first, twice string, times int) string {
	lines := "\tv0 := " + first + "\n"
	for i := range times {
		lines += fmt.Sprintf("\tv%d := %s\n", i+1, strings.ReplaceAll(twice, "V", fmt.Sprint("v", i)))
	}
	return lines
}

func TestUnsignedRulesReachNoDataAndCannotHoldTheServiceUp(t *testing.T) {
	t.Parallel()
	w, auditor := called(t)
	for _, reading := range []string{"data.instance", "data.companies.globex", "data.regate.settings.instance_roots"} {
		refused := replay(t, auditor, rule("deny contains json.marshal("+reading+")"))
		refused.Refused(http.StatusBadRequest, "invalid_bundle", "reads "+reading)
	}
	// The commands refuse this rule before they pack it, so it is put into a packed bundle.
	sends := `deny contains "x" if http.send({"method": "GET", "url": "` + w.server.URL + `"})`
	archive := h.Dir(t)
	h.Write(t, archive, h.Files{".manifest": `{"revision": "1"}`, "rule.rego": rule(sends)["rule.rego"]})
	packed, err := bundles.ReadArchive(archive, 1<<20)
	h.Check(t, err)
	auditor.Post("/api/policy/replay", h.Object{"bundle": packed}).
		Refused(400, "invalid_bundle", "http.send is forbidden")

	slow := rule(`deny contains "x" if {
	input.arguments.env == "prod"
	some a in numbers.range(1, 30000)
	some b in numbers.range(1, 30000)
	a + b < 0
}`)
	h.Contains(t, replay(t, auditor, slow).OK().Body, "policy_error", "ran past limits.policyTimeoutMs")
	w.Limit("policyTimeoutMs", h.Patience.Milliseconds())
	w.Restart()
	large := rule("deny contains v32 if {\n" + doubling("input.arguments.env", `concat("", [V, V])`, 32) + "}")
	replay(t, auditor, large).Refused(http.StatusBadRequest, "invalid_bundle", "MB of memory")

	h.Equal(t, "a later replay", replay(t, auditor, rule(`deny contains "all"`)).OK().Int("changed"), 2)
	isLeft := func(p h.Running) bool { return p.Parent == w.PID() && strings.Contains(p.Command, "policy trial") }
	h.Equal(t, "the processes that are left", len(h.Processes(t, isLeft)), 0)
}
