package console_test

import (
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

// withReadTool gives the company acme the connection crm, whose tool look every agent may call.
func withReadTool(t *testing.T) (s *h.Service, admin h.Client, v stage.Visitor) {
	t.Helper()
	s = h.Start(t, h.Config{"allowedUpstreamNetworks": h.Loopback})
	admin = s.Issue("acme", "admin")
	admin.Post(h.Company("acme", "/secrets"), h.Object{"name": "key", "value": "crm-key-value"}).OK()
	credentials := h.Object{"credentialRefs": []h.Object{{"secretName": "key", "key": "Authorization"}}}
	admin.Connection("acme", "crm", h.NewUpstream(t, h.ToolOf("look", "read")).URL, credentials)
	admin.Profile("acme", "all", "company", "")
	return s, admin, stage.SignIn(t, admin)
}

func TestTheDryRunAndAccessKnowOfFullWindowsAndMissingSecrets(t *testing.T) {
	s, admin, v := withReadTool(t)
	agent := s.Agent("acme", "ada")
	limit := admin.Policy("acme", "cap", "rate_limit", h.Object{"config": h.Object{"limit": 1, "windowSeconds": 3600}})
	withPolicy := func(fields ...string) string {
		page := v.Act("/console/acme/policies", "try", append(fields, "agent", "ada", "tool", "look")...)
		_, then, _ := strings.Cut(page.Text(), `id="then"`)
		then, _, _ = strings.Cut(then, `id="now"`)
		return then
	}
	unrelated := []string{"name", "other", "policyType", "block", "toolName", "other"}
	capOf := func(calls string) []string {
		return []string{"id", limit, "name", "cap", "policyType", "rate_limit", "limit", calls, "windowSeconds", "3600"}
	}
	h.Contains(t, withPolicy(unrelated...), "Allowed")

	agent.Call("look", nil).OK()
	agent.Call("look", nil).Refused(429, "rate_limited")
	h.Contains(t, withPolicy(unrelated...), "rate_limited")
	h.Contains(t, withPolicy(capOf("1")...), "rate_limited")
	h.Contains(t, withPolicy(capOf("2")...), "Allowed")
	h.Contains(t, followCell(t, v, "ada, crm__look: rate limited"), "rate_limited")

	admin.CLI("rule", "remove", "cap").OK()
	admin.CLI("secret", "remove", "key").OK()
	agent.Call("look", nil).Refused(403, "missing_secret")
	h.Contains(t, withPolicy(unrelated...), "missing_secret")
	h.Contains(t, followCell(t, v, "ada, crm__look: denied"), "missing_secret")
}

func TestSeeingACallAsOfNowKeepsItsArgumentsAndItsActor(t *testing.T) {
	s, admin, v := withReadTool(t)
	session, _ := s.Session(h.Object{"companyId": "acme", "agentId": "ada", "routineId": "nightly"})
	call := session.Call("look", h.Object{"env": "prod"}).OK().Str("decisionId")
	asOfNow := func() string {
		record := v.Open("/console/acme/event?id=" + call).Body
		link := regexp.MustCompile(`href="([^"#]*)#why">\s*See it as of now`).FindStringSubmatch(record)
		_, why, _ := strings.Cut(v.Open(html.UnescapeString(link[1])).Text(), `id="why"`)
		return why
	}
	h.Contains(t, asOfNow(), "Allowed", `"env": "prod"`)

	admin.Policy("acme", "no-prod", "block", h.Object{
		"selectors":  h.Object{"routineId": "nightly"},
		"conditions": h.Object{"arguments": h.Object{"fieldEquals": h.Object{"env": "prod"}}},
	})
	h.Contains(t, asOfNow(), "deny_policy_block", "no-prod")

	stranger := stage.SignIn(t, s.Issue("globex", "admin"))
	h.Lacks(t, stranger.Open("/console/globex/access?agent=ada&tool=look&event="+call).Text(), `"env"`)
}
