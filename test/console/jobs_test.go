package console_test

import (
	"strings"
	"testing"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

func TestTheOperatorBindsASecondFolderReviewsTheMoveAndUnbindsTheFirst(t *testing.T) {
	t.Parallel()
	s := stage.Start(t, h.Config{"limits": h.Object{"maxFileBytes": 1000}})
	shop := h.Repo(t, h.Files{"shop.go": h.Code("shop"), "large.go": strings.Repeat("\n", 1001)})
	portal, b := h.Project(t, "portal"), browse(t, *s.URL)
	s.Put(h.Company("acme", "/settings"), h.Object{"allowedProjectRoots": []string{shop}}).OK()
	s.Bind("acme", shop, h.Object{"agents": h.Object{"ada": h.Object{"projectKey": "main"}}})
	document := func() h.Response { return s.Get(h.Company("acme", "/governance")).OK() }
	b.signIn(s.Token)
	h.Contains(t, b.follow("Repositories"), shop, "default")
	b.follow("Skipped files")
	h.Contains(t, b.text("#skipped"), "large.go", "limits.maxFileBytes")

	b.fill("Roots", portal)
	h.Contains(t, b.follow("Save roots"), `“Roots”: the binding "main"`, "would be shut out")
	b.fill("Name", "portal", "Absolute path", portal, "Used by", "Every agent")
	b.follow("Bind")
	h.Contains(t, b.text("#question"), portal+" would become one of the company's roots")
	h.Contains(t, b.text("#question .removed"), "The repository main")
	h.Equal(t, "the default meanwhile", document().Str("defaultProjectKey"), "main")
	b.inspect("repositories-review")
	h.Lacks(t, b.follow("Go ahead"), "path invalid")
	h.Equal(t, "the default", document().Str("defaultProjectKey"), "portal")

	b.follow("Unbind main")
	h.Contains(t, b.text("#question"), "Agents: ada", "The repository portal")
	b.follow("Go ahead")
	h.Lacks(t, document().Body, "main")
}

func TestASecretIsRemovedAndStoredAgainAndAConnectionIsPointedElsewhere(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b, ada := s.browser, s.Agent("acme", "ada")
	first, second := h.NewUpstream(t, h.ToolOf("look", "read")), h.NewUpstream(t, h.ToolOf("look", "read"))
	s.Profile("acme", "all", "company", "")
	store := func(name, value string) {
		b.follow("Connections")
		b.fill("Secret's name", name, "Value", value)
		b.follow("Store secret")
	}
	sentTo := func(server *h.Upstream, header string) string {
		ada.Call("look", nil).OK()
		calls := server.Got("tools/call")
		return calls[len(calls)-1].Request.Header.Get(header)
	}
	store("key", "the-first-value")
	b.fill("Name", "crm", "URL", first.URL, "Credential", "key")
	b.follow("Add connection")
	b.follow("Enable")
	h.Contains(t, b.follow("Connections"), "Used by crm")
	h.Contains(t, b.follow("Remove key"), "Calls of crm that need it are refused", "missing secret")
	store("key", "the-second-value")
	h.Equal(t, "what is sent once it is back", sentTo(first, "Authorization"), "Bearer the-second-value")

	store("other", "the-third-value")
	b.follow("crm")
	b.click("Edit the connection")
	b.fill("URL", "ftp://crm")
	h.Contains(t, b.follow("Save connection"), "“URL”: must be a URL")
	h.Equal(t, "the field that is marked", b.text("label:has([aria-invalid]) span"), "URL")
	b.inspect("catalog-edit")
	b.fill("URL", second.URL, "Credential", "other", "Its header", "X-Key")
	h.Contains(t, b.follow("Save connection"), "its server answers")
	h.Equal(t, "what the new server is sent", sentTo(second, "X-Key"), "the-third-value")
}

func TestFormsTakeNamesAndErrorsUseTheirLabels(t *testing.T) {
	t.Parallel()
	s := stage.Start(t)
	_, connection := stage.Tracker(t, s.Client, "list", "read")
	application := s.Post(h.Company("acme", "/tools/applications"), h.Object{"name": "Billing"}).OK().Str("id")
	v := stage.SignIn(t, s.Client)
	v.Act("/console/acme/policies", "save", "name", "named", "policyType", "block",
		"connectionId", "tracker", "applicationId", "Billing", "catalogEntryId", "tracker__list")
	stored := s.Get(h.Company("acme", "/tools/policies")).At("policies.0")
	ids := []string{stored.Str("selectors.connectionId"), stored.Str("selectors.applicationId")}
	h.Equal(t, "the ids", ids, []string{connection, application})
	h.Contains(t, v.Open("/console/acme/policies?id="+stored.Str("id")).Body,
		`name="connectionId" value="tracker"`, `name="catalogEntryId" value="tracker__list"`,
		`<option value="Billing">`)

	for want, sent := range map[string][]string{
		"“Calls”: is 0":       {"policies", "save", "name", "cap", "policyType", "rate_limit", "limit", ""},
		`“Priority” is "top"`: {"policies", "save", "name", "cap", "priority", "top"},
		"“Groups”: ":          {"policies", "save", "name", "cap", "policyType", "block", "group", "nobody"},
		"“Agent” is required": {"tokens", "issue", "role", "agent", "agent", ""},
		"“Name” \"all\"":      {"profiles", "save", "name", "all"},
		"“Absolute path on":   {"repositories", "bind", "key", "a", "path", "here"},
	} {
		h.Contains(t, v.Act("/console/acme/"+sent[0], sent[1], sent[2:]...).Text(), want)
	}
}

func TestSavingAPolicyUnchangedKeepsAllThatItHolds(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	for kind, rest := range map[string]h.Object{
		"label":            {"config": h.Object{"label": "saw-customers", "expiresInSeconds": 60}},
		"require_approval": {"config": h.Object{"approvers": []string{"security"}, "quorum": 2}},
		"block":            {"mode": "observe", "conditions": h.Object{"paths": []string{"billing"}}},
	} {
		id := s.Policy("acme", kind, kind, rest)
		exported := s.Get(h.Company("acme", "/tools/document")).OK().Body
		s.browser.open("/console/acme/policies?id=" + id)
		h.Contains(t, s.browser.follow("Save policy"), "The policy is saved")
		h.Equal(t, "the policies", s.Get(h.Company("acme", "/tools/document")).OK().Body, exported)
	}
}

func TestRemovingAnExcludeOrABlockShowsWhoGainsFirst(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b, ada := s.browser, s.Agent("acme", "ada")
	s.Connection("acme", "crm", h.NewUpstream(t, h.ToolOf("look", "read"), h.ToolOf("export", "read")).URL)
	profile := s.Profile("acme", "sales", "agent", "ada", h.Object{"selectorType": "risk_level", "riskLevel": "read"},
		h.Object{"selectorType": "tool_name", "selectorValue": "export", "effect": "exclude"})
	s.Policy("acme", "no-look", "block", h.Object{"selectors": h.Object{"toolName": "look"}})
	for tool, step := range map[string][2]string{
		"export": {"profile?id=" + profile, "Remove export"}, "look": {"policies", "Delete no-look"},
	} {
		b.open("/console/acme/" + step[0])
		b.follow(step[1])
		h.Contains(t, b.text("#question"), "Agents: ada", "Gains", "crm__"+tool)
		b.inspect("gains-" + tool)
		h.Equal(t, "the call meanwhile", ada.Call(tool, nil).Status, 403)
		b.follow("Go ahead")
		ada.Call(tool, nil).OK()
	}
}

func TestChangingABlockShowsWhomItFreesAndWhomItCatches(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	s.Agent("acme", "ada")
	s.Agent("acme", "bob")
	s.Connection("acme", "crm", h.NewUpstream(t, h.ToolOf("look", "read"), h.ToolOf("export", "read")).URL)
	s.Profile("acme", "all", "company", "")
	id := s.Policy("acme", "no-look", "block", h.Object{"selectors": h.Object{"toolName": "look"}})
	b := s.browser
	b.open("/console/acme/policies?id=" + id)
	b.fill("Tools", "look, export", "Agents", "ada")
	b.follow("Save policy")
	gains, loses := b.text("#question .added"), b.text("#question .removed")
	h.Contains(t, gains, "bob", "crm__look")
	h.Lacks(t, gains, "ada")
	h.Contains(t, loses, "Agents: ada", "crm__export")
	h.Lacks(t, loses, "bob", "crm__look")

	b.follow("Go ahead")
	h.Contains(t, b.follow("Audit"), "no-look, by ")
}
