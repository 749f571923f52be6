package people

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/internal/run/workspace"
	"github.com/regate/regate/internal/storage/datadir"
	h "github.com/regate/regate/test/harness"
)

func TestATokenExpiresAndSoDoesWhatItIssued(t *testing.T) {
	w := newWorld(t)
	added := h.Parse([]byte(w.CLI("agent", "add", "bob", "--for", "90d", "--owner", "lin", "--json").OK().Stdout))
	expiry, err := time.Parse(time.RFC3339, added.Str("expiresAt"))
	h.Check(t, err)
	h.Equal(t, "its days", time.Until(expiry).Round(24*time.Hour), 90*24*time.Hour)
	h.Equal(t, "the owners", w.Get(h.Company("acme", "/agents")).Each("", "owner"), []string{"", "lin"})

	issue := func(by h.Client, args ...string) h.JSON {
		return h.Parse([]byte(by.CLI(append(args, "--json")...).OK().Stdout))
	}
	temporary := issue(w.Client, "token", "add", "admin", "temp", "--for", "1h")
	for line, endsWithIssuer := range map[string]bool{
		"token add admin": true, "token add bridge --for 2h": true,
		"agent add cy": true, "agent add cy --for 1m": false,
	} {
		end := issue(w.As(temporary.Str("token")), strings.Fields(line)...).Str("expiresAt")
		h.Equal(t, line+" ends with its issuer", end == temporary.Str("expiresAt"), endsWithIssuer)
	}

	var brief h.Client
	var opened h.Response
	for lasting := 2 * time.Second; opened.Status != 201 && lasting < time.Minute; lasting *= 2 { // on a busy machine
		request := h.Object{"companyId": "acme", "role": "agent", "agentId": "eve"}
		request["expiresAt"] = time.Now().Add(lasting)
		brief = w.As(w.Post("/api/tokens", request).Str("token"))
		opened = brief.Post("/api/tool-gateway/sessions", h.Object{})
	}
	h.Eventually(t, "the token has expired", func() bool { return !works(brief) })
	brief.Call("look", nil).Refused(401, "unauthenticated", "token expired")
	w.As(opened.OK().Str("token")).Call("look", nil).Refused(401, "unauthenticated", "session expired")
}

func TestANewAgentWithARemovedOnesNameHasNothingOfItsOwn(t *testing.T) {
	w := newWorld(t)
	addScribe(w.Client, "acme", "agent")
	addScribe(w.Client, "acme", "run")
	run, _ := w.ada.Session(h.Object{"runId": "one"})
	bob := w.Agent("acme", "bob")
	homes, bobsHome := []string{homeOf(w.ada, "agent"), homeOf(run, "run")}, homeOf(bob, "agent")
	trusted, approved, rejected := h.Object{"n": 1}, h.Object{"n": 2}, h.Object{"n": 3}
	approve(w.Client, hold(w.ada, approved)).OK()
	w.CLI("approval", "reject", hold(w.ada, rejected), "a private note").OK()
	promoted := hold(w.ada, trusted)
	approve(w.Client, promoted).OK()
	w.CLI("approval", "trust", promoted).OK()

	shown := w.CLI("agent", "remove", "ada").Fails("nothing was changed", "--yes").Stdout
	h.Contains(t, shown, "token", "session", "trust rule", "action request", "2 on this host")
	h.Equal(t, "it works after the preview", works(w.ada) && exists(homes[0]), true)
	w.CLI("agent", "remove", "adda", "--yes").Fails(`did you mean "ada"`)
	h.Contains(t, w.CLI("agent", "remove", "ada", "--yes").OK().Stdout, shown, "Done.")

	w.ada.Call("look", nil).Refused(401, "unauthenticated", "revoked")
	run.Call("look", nil).Refused(401, "unauthenticated", "revoked")
	w.CLI("call", "--agent", "ada", "look").Fails("was removed")
	h.Equal(t, "the homes", []bool{exists(homes[0]), exists(homes[1]), exists(bobsHome)}, []bool{false, false, true})
	h.Equal(t, "the agents", w.Get(h.Company("acme", "/agents")).Each("", "agentId"), []string{"bob"})

	next := w.Agent("acme", "ada")
	hold(next, trusted)
	hold(next, approved)
	h.Lacks(t, next.Call("push", rejected).Body, "private note")
	cookie := filepath.Join(homeOf(next, "agent"), "cookie")
	h.Lacks(t, next.Ask("agent__write", h.Object{"path": cookie}), "earlier session")
	w.Restart()
	h.Equal(t, "the new agent's file after a restart", exists(cookie), true)
	h.Equal(t, "the old token works", works(w.ada), false)
}

func TestARemovalWaitsForARunsWorkspaceAndSparesTheNextAgents(t *testing.T) {
	w := newWorld(t)
	folderOf := func(agent string) string {
		return filepath.Join(w.DataDir, datadir.Workspace("acme", agent, "/src/shop"))
	}
	fill := func(agent string) string {
		return h.Write(t, folderOf(agent), h.Files{"files/main.go": "package main"})
	}
	fill("ada")
	fill("bob")
	running, err := workspace.Open(folderOf("ada"), "/src/shop")
	h.Check(t, err)
	removal := w.Command("agent", "remove", "ada", "--yes").Start(t)
	h.Eventually(t, "its token has ended", func() bool { return !works(w.ada) })
	h.Equal(t, "the files while the run ends", exists(filepath.Join(running.Files(), "main.go")), true)
	running.Close()
	h.Contains(t, removal.Wait().OK().Stdout, "workspaces")
	h.Equal(t, "the workspaces", []bool{exists(folderOf("ada")), exists(folderOf("bob"))}, []bool{false, true})

	w.Agent("acme", "ada")
	fill("ada")
	w.Restart()
	h.Equal(t, "the next agent's workspace", exists(folderOf("ada")), true)
}

func TestARemovalTakesTheGrantsOutOfTheDocumentsAndLeavesTheRestrictions(t *testing.T) {
	w := newWorld(t)
	w.Bind("acme", h.Repo(t, h.Files{"billing/a.go": "package a\n", "legal/b.go": "package b\n"}), h.Object{
		"groups":          h.Object{"billing": h.Object{"members": []string{"ada", "bob"}}},
		"restrictedPaths": h.Object{"billing/": []string{"billing"}},
		"agents":          h.Object{"ada": h.Object{"policy": h.Object{"deniedTools": []string{"codegraph_files"}}}},
	})
	w.Post(h.Company("acme", "/secrets"), h.Object{"name": "hers", "value": "adas-own-key"}).OK()
	crm := h.NewUpstream(t, h.ToolOf("find", "read"))
	w.Connection("acme", "crm", crm.URL, h.Object{"credentialRefs": []h.Object{
		{"secretName": "hers", "placement": "header", "key": "X-Key", "agentId": "ada"},
	}})
	w.CLI("rule", "add", "allow", "free", "--tool", "push", "--agent", "ada", "--agent", "bob").OK()
	w.CLI("rule", "add", "block", "no-look", "--tool", "look", "--agent", "ada").OK()
	w.Profile("acme", "reads", "agent", "eve", h.Object{"selectorType": "risk_level", "selectorValue": "read"})
	w.Policy("acme", "mark", "label", h.Object{"config": h.Object{"label": "saw-data"}})
	w.ada.Call("find", nil).OK()
	w.ada.Call("push", nil).OK()

	_, stays, _ := strings.Cut(w.CLI("agent", "remove", "ada", "--yes").OK().Stdout, "STAYS")
	h.Contains(t, stays, "saw-data", "no-look", "agents.ada")
	w.CLI("agent", "remove", "eve", "--yes").OK()
	ada, eve := w.Agent("acme", "ada"), w.Agent("acme", "eve")
	hold(ada, nil)
	w.Agent("acme", "bob").Call("push", nil).OK()
	ada.Call("find", nil).OK()
	var keys []string
	for _, got := range crm.Got("tools/call") {
		keys = append(keys, got.Request.Header.Get("X-Key"))
	}
	h.Equal(t, "the keys that the old and the new agent sent", keys, []string{"adas-own-key", ""})
	explained := w.Post("/api/explain", h.Object{"companyId": "acme", "agentId": "ada"}).OK()
	h.Equal(t, "its groups", explained.Strings("groups"), nil)
	ada.Call("look", nil).Refused(403, "deny_policy_block")
	h.Contains(t, explained.Str("deniedTools"), "codegraph_files")
	eve.Call("push", nil).Refused(403, "deny_default")

	// Without the company's profile, an agent's own is a grant.
	w.CLI("profile", "unbind", "all", "company").OK()
	eve.Call("look", nil).OK()
	w.CLI("agent", "remove", "eve", "--yes").OK()
	w.Agent("acme", "eve").Call("look", nil).Refused(403, "deny_default")
}

func startBundled(t *testing.T, acme h.Object) *h.Service {
	t.Helper()
	keys := h.Dir(t)
	h.CLI(t, "bundle", "keygen", "--out", keys).OK()
	folder := h.Write(t, h.Dir(t), h.Files{"companies/acme/data.json": string(h.Encode(acme))})
	sources, err := bundles.ReadSources([]string{folder}, 1<<20)
	h.Check(t, err)
	archive, err := sources.Pack(1, "", filepath.Join(keys, "private.pem"))
	h.Check(t, err)
	source := h.Object{"publicKey": filepath.Join(keys, "public.pem"), "path": h.File(t, "bundle.tar.gz", archive)}
	s := h.Start(t, h.Config{"bundle": source})
	h.Eventually(t, "the bundle serves", func() bool { return s.Get("/api/policy/status").Int("revision") == 1 })
	return s
}

func TestUnderABundleARemovedNameStaysOffWhileTheBundleGivesItSomething(t *testing.T) {
	t.Parallel()
	document := h.Object{"enabled": true, "groups": h.Object{"billing": h.Object{"members": []string{"ada"}}}}
	s := startBundled(t, h.Object{"governance": document})
	ada := s.Agent("acme", "ada")
	h.Contains(t, s.CLI("agent", "remove", "ada", "--yes").OK().Stdout, "STAYS", "the bundle gives it")
	h.Equal(t, "its token works", works(ada), false)
	s.CLI("agent", "add", "ada").Fails("membership billing")
	s.CLI("company", "purge", "acme", "--yes").Fails("activate a bundle without it")
	s.CLI("agent", "resume", "ada").OK()
	s.CLI("agent", "add", "ada").OK()
}

func TestOffboardingEndsAPersonsTokensWhatTheyIssuedTheirVotesAndTheirAgents(t *testing.T) {
	w := newWorld(t)
	lin, elsewhere := token(w.Client, "admin", "Lin Wu"), w.Post("/api/tokens",
		h.Object{"companyId": "globex", "role": "admin", "name": "Lin Wu"}).OK()
	spare := lin.Post("/api/tokens", h.Object{"role": "admin", "name": "spare"}).OK()
	throughSpare := token(w.As(spare.Str("token")), "bridge", "ci")
	w.Delete("/api/tokens/" + spare.Str("id")).OK()
	opened, _ := lin.Session(h.Object{"agentId": "ada"})
	owned := w.As(w.Post("/api/tokens",
		h.Object{"companyId": "acme", "role": "agent", "agentId": "bot", "owner": "lin wu"}).OK().Str("token"))
	run, _ := owned.Session(h.Object{})
	second, kim := w.approver("LINWU"), w.approver("kim")
	w.require("two", h.Object{"quorum": 2})
	request := hold(w.ada, nil)
	approve(lin, request).OK()
	approve(kim, request).OK()

	w.CLI("offboard", "lynn", "-c", "acme", "--yes").Fails("no token, sign-on or agent")
	shown := h.Parse([]byte(w.CLI("offboard", "lin wu", "-c", "acme", "--dry-run", "--json").OK().Stdout))
	h.SameSet(t, "what would end", shown.Each("ends", "name"),
		[]string{"Lin Wu", "LINWU", "ci", "ada", "bot", "bot", "bot", request})
	h.Equal(t, "lin works after the preview", works(lin), true)
	done := h.Parse([]byte(w.CLI("offboard", "lin wu", "-c", "acme", "--yes", "--json").OK().Stdout))
	h.Equal(t, "what ended", done.Str("ends"), shown.Str("ends"))

	for _, ended := range []h.Client{lin, second, throughSpare, opened, owned, run} {
		ended.Get("/api/identity").Refused(401, "unauthenticated", "revoked")
	}
	h.Equal(t, "the others work", works(kim) && works(w.ada) && works(w.As(elsewhere.Str("token"))), true)
	h.Equal(t, "the repeated call's request", hold(w.ada, nil), request)
	approve(w.approver("sam"), request).OK()
	w.ada.Call("push", nil).OK()
	h.Equal(t, "the records", len(w.Audit("acme", "action", "person.offboarded")), 1)
}
