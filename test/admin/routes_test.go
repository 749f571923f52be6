package admin_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/server"
	h "github.com/regate/regate/test/harness"
)

var parameter = regexp.MustCompile(`:\w+`)

// pathIn names the company wherever the route can take it, and gives each other parameter one id.
func pathIn(route server.Route, company, id string) string {
	path := parameter.ReplaceAllString(strings.Replace(route.Path, ":companyId", company, 1), id)
	if slices.Contains(route.Query, "companyId") {
		path += "?companyId=" + company
	}
	return path
}

func TestEveryRouteAdmitsExactlyItsRoles(t *testing.T) {
	s := h.Start(t, h.Config{"limits": h.Object{"failedLoginsPerMinute": 100_000}})
	callers := map[identity.Role]h.Client{identity.Operator: s.Client, identity.Agent: s.Agent("acme", "ada")}
	for _, role := range []identity.Role{identity.Admin, identity.Approver, identity.Auditor, identity.Bridge} {
		callers[role] = s.Issue("acme", string(role))
	}
	revoked := s.Post("/api/tokens", h.Object{"companyId": "acme", "role": "bridge"}).OK()
	s.As(revoked.Str("token")).Get("/api/identity").OK()
	refusal := s.Delete("/api/tokens/"+revoked.Str("token")).Refused(400, "invalid_request", "by its id")
	h.Lacks(t, refusal.Body, revoked.Str("token"))
	s.Delete("/api/tokens/" + revoked.Str("id")).OK()

	for _, route := range h.Routes() {
		path := pathIn(route, "acme", "nothing")
		s.As("").Do(route.Method, path, nil).Refused(401, "unauthenticated")
		s.As("regate_wrong").Do(route.Method, path, nil).Refused(401, "unauthenticated")
		answer := s.As(revoked.Str("token")).Do(route.Method, path, nil)
		if answer.Status != 401 && answer.Status != 400 {
			t.Errorf("%s %s takes a revoked token: %d %s", route.Method, path, answer.Status, answer.Body)
		}
		for role, caller := range callers {
			answer := caller.Do(route.Method, path, nil)
			if !slices.Contains(route.Who, role) {
				answer.Refused(403, "forbidden", string(role))
			} else if answer.Status == 401 || answer.Status == 403 || answer.Status >= 500 {
				t.Errorf("%s %s as %s: %d %s", route.Method, path, role, answer.Status, answer.Body)
			}
		}
	}
}

// The table of roles, stated apart from the routes, so that a route cannot vouch for itself.
func TestNoRouteGivesARoleMoreThanItsJob(t *testing.T) {
	beyondAdmins := map[identity.Role]*regexp.Regexp{
		identity.Agent: regexp.MustCompile(`^POST (/mcp|.*/tools/call|.*/sessions|.*/sessions/:id/revoke)$` +
			`|^POST /api/runs(/locate|/:id/(files|watch|return|end))?$` +
			`|^POST /api/hook/(admit|finish)$|^GET (/mcp|/api/(identity|companies|tool-gateway/tools))$`),
		identity.Auditor:  regexp.MustCompile(`^GET |^POST .*/(explain|lint|diff|replay|test|preview|simulate)$`),
		identity.Approver: regexp.MustCompile(`action-requests|^GET /api/(identity|companies)$`),
	}
	for _, route := range h.Routes() {
		name := route.Method + " " + route.Path
		for role, permitted := range beyondAdmins {
			if slices.Contains(route.Who, role) && !permitted.MatchString(name) {
				t.Errorf("%s is open to the role %s", name, role)
			}
		}
		if instance := regexp.MustCompile(`/policy/(bundle|status)|/metrics`); instance.MatchString(name) {
			h.Equal(t, name, route.Who, identity.Permission{identity.Operator})
		}
	}
}

func TestAnotherCompanysTokenSeesAndChangesNothingOnAnyRoute(t *testing.T) {
	s := h.Start(t, nil)
	s.Bind("acme", h.Project(t, "acme"), h.Object{"agents": h.Object{"insider": h.Object{}}})
	token := s.Post("/api/tokens", h.Object{"companyId": "acme", "role": "agent", "agentId": "insider"}).OK()
	_, sessionID := s.Session(h.Object{"companyId": "acme", "agentId": "insider"})
	ids := []string{token.Str("id"), sessionID, s.As(token.Str("token")).Call("codegraph_files", nil).Str("decisionId")}
	before := s.Audit("acme")

	bodies := []any{
		nil, h.Object{"companyId": "acme"}, h.Object{"companyId": "acme", "role": "admin"},
		h.Object{"companyId": "acme", "agentId": "ada"},
		h.Object{"companyId": "acme", "agentId": "ada", "tool": "codegraph_files"},
	}
	outsiders := []h.Client{
		s.Issue("globex", "bridge"), s.Issue("globex", "admin"), s.Issue("globex", "auditor"),
		s.Issue("globex", "approver"), s.Agent("globex", "ada"),
	}
	for _, route := range h.Routes() {
		paths := []string{pathIn(route, "acme", ids[0])}
		for _, id := range ids {
			if strings.Contains(strings.Replace(route.Path, ":companyId", "", 1), ":") {
				paths = append(paths, pathIn(route, "acme", id), strings.Split(pathIn(route, "globex", id), "?")[0])
			}
		}
		for _, outsider := range outsiders {
			for _, path := range paths {
				for _, body := range bodies {
					answer := outsider.With("X-Paperclip-Company-Id", "acme").Do(route.Method, path, body)
					h.Lacks(t, answer.Body, "insider", `"acme"}`, `"acme",`, `"acme"]`)
					if strings.Contains(path, "/companies/acme") {
						answer.Refused(404, "not_found")
					}
					if route.Method == http.MethodGet || strings.Contains(path, "/companies/acme") {
						break
					}
				}
			}
		}
	}
	h.Equal(t, "acme's log", s.Audit("acme"), before)
	s.As(token.Str("token")).Get("/api/identity").OK()
}
