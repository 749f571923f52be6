package admin_test

import (
	"net/http"
	"testing"

	h "github.com/regate/regate/test/harness"
)

func TestSettingsShutOutNoBindingUnlessForcedAndARootCanBeAdded(t *testing.T) {
	t.Parallel()
	s, shop, portal := h.Start(t, nil), h.Project(t, "shop"), h.Project(t, "portal")
	state := func() string { return s.Get(h.Company("acme", "/repositories")).OK().Str("repositories.0.state") }
	s.Bind("acme", shop)
	onlyPortal := h.File(t, "settings.json", h.Object{"allowedProjectRoots": []string{portal}})
	s.CLI("settings", "set", onlyPortal).Fails(`the binding "main"`, "--force")
	s.Issue("acme", "admin").CLI("settings", "set", onlyPortal).Fails(`the binding "main"`)
	s.Issue("acme", "admin").CLI("settings", "add-root", portal).Fails("only the operator")

	s.Put(h.Company("acme", "/settings"), h.Object{"autoIndex": true}).OK()
	added := s.CLI("settings", "add-root", portal).OK()
	h.Contains(t, added.Stdout, shop, portal, `"autoIndex": true`)
	h.Equal(t, "the first binding", state(), "not_indexed")

	s.CLI("settings", "set", "--force", onlyPortal).OK()
	h.Equal(t, "the binding that was shut out", state(), "path_invalid")
}

func TestUpLeavesOtherFoldersFreeToBeBoundAndAddsARootOnlyIfItNeedsOne(t *testing.T) {
	t.Parallel()
	s, shop, portal, docs := h.Start(t, nil), h.Project(t, "shop"), h.Project(t, "portal"), h.Project(t, "docs")
	up := func(folder string) string {
		return h.CLI(t, "up", folder, "--data", s.DataDir, "--config", h.File(t, "c.json", s.Config)).OK().Stdout
	}
	roots := func() []string { return s.Get(h.Company("local", "/settings")).OK().Strings("allowedProjectRoots") }
	h.Lacks(t, up(shop), "roots")
	h.Equal(t, "the roots", len(roots()), 0)

	s.CLI("settings", "add-root", portal).OK()
	h.Contains(t, up(docs), "Added "+docs+" to the company's roots")
	h.SameSet(t, "the roots", roots(), []string{shop, portal, docs})
}

func TestAConnectionShowsThatItsSecretIsGoneAndIsMendedByStoringItAgain(t *testing.T) {
	t.Parallel()
	s := h.Start(t, h.Config{"allowedUpstreamNetworks": h.Loopback})
	store := func() string {
		return s.Post(h.Company("acme", "/secrets"), h.Object{"name": "key", "value": "crm-key-value"}).OK().Str("id")
	}
	credentials := h.Object{"credentialRefs": []h.Object{{"secretId": store(), "key": "Authorization"}}}
	server := h.NewUpstream(t, h.ToolOf("look", "read"))
	crm := "/api/tool-connections/" + s.Connection("acme", "crm", server.URL, credentials)
	s.Profile("acme", "all", "company", "")
	ada, health := s.Agent("acme", "ada"), func() string { return s.Get(crm).OK().Str("healthStatus") }

	s.CLI("secret", "remove", "key").OK()
	h.Equal(t, "the health without the secret", health(), "missing_secret")
	s.Post(crm+"/health-check", nil).OK()
	ada.Call("look", nil).Refused(403, "missing_secret")
	store()
	h.Equal(t, "the health with it", health(), "unchecked")
	ada.Call("look", nil).OK()

	s.CLI("secret", "remove", "key").OK()
	s.Do(http.MethodPatch, crm, h.Object{"enabled": false}).OK()
	s.Delete(crm).OK()
}

func TestTheExampleNarrowsNoLaterProfile(t *testing.T) {
	t.Parallel()
	s := h.Start(t, h.Config{"allowedUpstreamNetworks": h.Loopback})
	s.CLI("tools", "example", "--company", "acme").OK()
	s.Govern("acme", h.Object{"enabled": true, "groups": h.Object{"sales": h.Object{"members": []string{"ada"}}}}).OK()
	s.Connection("acme", "crm", h.NewUpstream(t, h.ToolOf("look", "read")).URL)
	s.Profile("acme", "selling", "group", "sales", h.Object{"selectorType": "tool_name", "selectorValue": "look"})
	s.Agent("acme", "ada").Call("look", nil).OK()
}
