package main

import (
	"fmt"
	"strings"

	h "github.com/regate/regate/test/harness"
)

// commands times those that a script can run against a running service.
func (t *tour) commands() {
	work := h.Dir(t.r)
	h.Write(t.r, work, h.Files{
		"acme.yaml":  t.cli("governance get --company acme --yaml").Stdout,
		"tools.yaml": t.cli("tools export --company acme").Stdout,
		"mcp.json": string(h.Encode(h.Object{"mcpServers": h.Object{
			t.fresh("desk"): h.Object{"url": t.upstream.URL + "?" + t.fresh("desk")},
		}})),
		"git/companies/acme/data.json": `{"governance": ` + t.Get(acme("/governance")).OK().Body + `}`,
	})
	script := strings.NewReplacer(
		"ACME", "--company acme", "WORK", work, "DATA", t.DataDir, "URL", t.upstream.URL,
		"NEW", t.fresh("new"), "HELD", t.hold("held"), "UNWANTED", t.hold("unwanted"),
		"DECISION", t.Audit("acme", "limit", "1")[0].Str("id"),
		"TOKEN", t.cli("token add --company acme --json auditor grace").Str("id"),
		"OTHER", "--company "+companyID(9), "PURGED", companyID(20+t.round),
		"SLOT", t.Get(h.Company(companyID(9), "/tools/runtime-slots")).OK().Str("runtimeSlots.0.id"),
	).Replace(`agent add ACME NEW; agent list ACME; agent suspend ACME NEW; agent resume ACME NEW
		agent labels ACME; agent clear ACME agent-3; agent owner ACME NEW NEW-owner; offboard ACME NEW-owner --yes
		agent add ACME NEW-2; agent remove ACME NEW-2 --yes; company list; company purge PURGED --yes
		approval list ACME; approval show HELD; approval extend HELD; approval approve HELD; approval trust ACME HELD
		approval reject UNWANTED
		audit checkpoint; audit export ACME; audit public-key; audit reads ACME --agent agent-7; audit tail ACME
		audit verify; audit why DECISION
		backup WORK/backup --data DATA; console; doctor --data DATA
		policy init WORK/git; policy test WORK/git; policy replay ACME --document WORK/acme.yaml
		check --base WORK/git WORK/git; tools lint ACME
		bundle keygen --out WORK; bundle build --key WORK/private.pem --revision 1 --out WORK/bundle WORK/git
		bundle verify --key WORK/public.pem WORK/bundle; bundle status
		call ACME --agent agent-7 codegraph_search query=Parse; explain ACME --agent agent-7 codegraph_search
		repo list ACME; repo index ACME main
		governance diff ACME WORK/acme.yaml; governance history ACME; governance lint WORK/acme.yaml
		governance set ACME WORK/acme.yaml; settings get ACME; settings set ACME -
		settings add-root OTHER WORK; governance hide OTHER NEW/
		tools diff ACME WORK/tools.yaml; tools apply ACME WORK/tools.yaml; tools example OTHER
		import ACME WORK/mcp.json
		connection add ACME NEW URL; connection enable ACME NEW; connection check ACME NEW; connection set ACME NEW -
		connection list ACME; connection templates ACME
		catalog list ACME NEW; catalog refresh ACME NEW; catalog show ACME NEW put; catalog disable ACME NEW put
		catalog review ACME NEW put; catalog risk ACME NEW look write; catalog files ACME NEW look path=read
		connection disable ACME NEW; connection remove ACME NEW
		profile set ACME NEW --include risk_level=read; profile bind ACME NEW agent agent-1
		profile effective ACME agent-1; profile list ACME
		profile unbind ACME NEW agent agent-1; profile remove ACME NEW
		rule add ACME block NEW --tool gone; rule disable ACME NEW; rule enable ACME NEW; rule set ACME NEW -
		rule observe ACME NEW; rule report ACME; rule enforce ACME NEW; rule limits ACME
		rule list ACME; rule remove ACME NEW; profile suggest ACME --agent agent-7
		rule trust ACME NEW --tool tool_1 --equals n=4; rule revoke ACME NEW unneeded; runtime health ACME
		runtime slots ACME
		runtime restart OTHER SLOT; runtime stop OTHER SLOT
		secret set ACME NEW; secret list ACME; approval webhook ACME URL NEW; approval webhook ACME --remove
		secret remove ACME NEW; token list ACME; token revoke TOKEN; restore WORK/backup --data WORK/restored`)
	for line := range strings.FieldsFuncSeq(script, func(r rune) bool { return r == ';' || r == '\n' }) {
		t.cli(strings.TrimSpace(line))
	}
}

// bundles publishes a copy of the governance document, for a company of its own.
func (t *tour) bundles() {
	document := t.Get(acme("/governance")).OK().Body
	work := h.Write(t.r, h.Dir(t.r), h.Files{"git/companies/in-git/data.json": `{"governance": ` + document + `}`})
	for i, name := range []string{"pushed", "put"} {
		revision := fmt.Sprint(2*t.round + i + 1)
		h.CLI(t.r, "bundle", "build", "--key", t.keys+"/private.pem", "--revision", revision,
			"--out", work+"/"+name, work+"/git").OK()
	}
	t.cli("bundle push " + work + "/pushed")
	t.do("PUT", "/api/policy/bundle", h.Read(t.r, work, "put"))
	t.get("/api/policy/bundle")
}
