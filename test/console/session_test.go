package console_test

import (
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/regate/regate/server/console"
	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

const auditPage, tokensPage = "/console/acme/audit", "/console/acme/tokens"

func TestALinkSignsInOnceAndItsCookieHoldsNoToken(t *testing.T) {
	s := stage.Start(t)
	admin := s.Issue("acme", "admin")
	link := admin.Post("/api/console/links", nil).OK().Str("path")
	v := stage.Arrive(t, s.Client)
	v.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	v.Header.Set("X-Forwarded-Proto", "https")

	cookie, err := http.ParseSetCookie(v.Open(link).Header.Get("Set-Cookie"))
	h.Check(t, err)
	attributes := []any{cookie.HttpOnly, cookie.SameSite, cookie.Secure}
	h.Equal(t, "HttpOnly, SameSite and Secure", attributes, []any{true, http.SameSiteLaxMode, true})
	stored := h.Read(t, s.DataDir, "regate.db") + h.Read(t, filepath.Join(s.DataDir, "regate.db-wal"))
	inTheClear := strings.Contains(link+cookie.Value+stored, admin.Token) || strings.Contains(stored, cookie.Value)
	h.Equal(t, "the token or the cookie is in the clear", inTheClear, false)
	s.As(cookie.Value).Get("/api/identity").Refused(401, "unauthenticated")
	for _, code := range []string{link, "/console/sign-in?code=" + cookie.Value} {
		again := stage.Arrive(t, s.Client).Open(code)
		h.Equal(t, "a second use", again.Status, http.StatusUnauthorized)
		h.Contains(t, again.Body, "has been used or has expired")
	}
}

func TestASessionOutlastsARestartAndEndsAtOnceWithItsTokenOrASignOut(t *testing.T) {
	s := stage.Start(t, h.Config{"listen": h.FreeAddress(t)})
	token := s.Post("/api/tokens", h.Object{"companyId": "acme", "role": "admin"}).OK()
	admin, operator := stage.SignIn(t, s.As(token.Str("token"))), stage.SignIn(t, s.Client)
	s.Restart()
	h.Equal(t, "after a restart", admin.Open(auditPage).Status, http.StatusOK)
	h.Contains(t, operator.Act(tokensPage, "revoke", "id", token.Str("id")).Body, "The token is revoked")
	h.Equal(t, "after the revocation", admin.Open(auditPage).Status, http.StatusUnauthorized)

	address, err := url.Parse(*s.URL)
	h.Check(t, err)
	copied := stage.Arrive(t, s.Client)
	copied.Jar.SetCookies(address, operator.Jar.Cookies(address))
	h.Equal(t, "a copy of the cookie", copied.Open(auditPage).Status, http.StatusOK)
	operator.Act("/console/sign-out", "")
	h.Equal(t, "that copy after signing out", copied.Open(auditPage).Status, http.StatusUnauthorized)
}

func TestOnlyTheSessionsOwnFormsChangeAnything(t *testing.T) {
	s := stage.Start(t)
	admin := s.Issue("acme", "admin")
	v, others := stage.SignIn(t, admin), stage.SignIn(t, admin).Open(tokensPage).Hidden("csrf")
	page, before := v.Open(tokensPage), s.Audit("acme")
	contentPolicy := page.Header.Get("Content-Security-Policy")
	h.Contains(t, contentPolicy, "default-src 'none'", "script-src 'self';", "frame-ancestors 'none'")
	issue := func(csrf string) int { return v.Send(tokensPage, "do", "issue", "role", "admin", "csrf", csrf).Status }

	h.Equal(t, "without a CSRF token, and with another session's", []int{issue(""), issue(others)}, []int{403, 403})
	actionLink := tokensPage + "?do=issue&role=admin&csrf=" + url.QueryEscape(page.Hidden("csrf"))
	h.Equal(t, "an action in a link", v.Open(actionLink).Status, http.StatusOK)
	for name, value := range map[string]string{"Origin": "http://elsewhere.example", "Host": "elsewhere.example"} {
		v.Header.Set(name, value)
		statuses := []int{issue(page.Hidden("csrf")), v.Send("/console/sign-in", "token", admin.Token).Status}
		h.Equal(t, "with another "+name, statuses, []int{403, 403})
		v.Header.Del(name)
	}
	h.Equal(t, "the log", s.Audit("acme"), before)
	h.Equal(t, "the session's own", issue(page.Hidden("csrf")), http.StatusOK)
	h.Equal(t, "the events since", len(s.Audit("acme")), len(before)+1)
}

func TestSigningInLeadsOnlyToTheConsoleAndSharesTheLimitOnFailures(t *testing.T) {
	s := stage.Start(t, h.Config{"limits": h.Object{"failedLoginsPerMinute": 1}})
	admin, v := s.Issue("acme", "admin"), stage.Arrive(t, s.Client)
	arrivals := map[string]string{
		auditPage + "?agent=ada":   auditPage + "?agent=ada",
		"/healthz":                 "/console/acme/overview",
		"/console/a/../../healthz": "/console/acme/overview",
	}
	for next, arrival := range arrivals {
		h.Equal(t, next, v.Send("/console/sign-in", "token", admin.Token, "next", next).Path, arrival)
	}
	h.Contains(t, v.Send("/console/sign-in", "token", s.Agent("acme", "ada").Token).Text(), "an agent's token")
	h.Equal(t, "a wrong token", v.Send("/console/sign-in", "token", "regate_wrong").Status, http.StatusUnauthorized)
	h.Eventually(t, "failures are held back", func() bool {
		return v.Send("/console/sign-in", "token", "regate_wrong").Status == http.StatusTooManyRequests
	})
}

func TestEachRoleSeesAndChangesOnlyWhatItMay(t *testing.T) {
	s := stage.Start(t)
	queries, offered := furnish(t, s, ""), regexp.MustCompile(`name="do" value="(\w+)"`)
	visitors := map[string]stage.Visitor{"outsider": stage.SignIn(t, s.Issue("globex", "admin"))}
	for _, role := range []string{"admin", "auditor", "approver"} {
		visitors[role] = stage.SignIn(t, s.Issue("acme", role))
	}
	before := s.Audit("acme")
	for _, name := range console.Screens() {
		path := "/console/acme/" + name + "?" + queries[name].Encode()
		may := map[string]bool{
			"admin":    name != "bundle",
			"approver": name == "approvals",
			"auditor":  !slices.Contains([]string{"approvals", "import", "tokens", "bundle"}, name),
		}
		shown := map[string]string{}
		for role, v := range visitors {
			page, want := v.Open(path), map[bool]int{true: http.StatusOK, false: http.StatusForbidden}[may[role]]
			shown[role] = page.Body
			if role == "outsider" {
				want = http.StatusNotFound
			}
			h.Equal(t, role+" at "+name, page.Status, want)
			if !may[role] {
				h.Lacks(t, page.Body, `href="/console/acme/`+name+`"`)
			}
		}
		for _, action := range offered.FindAllStringSubmatch(shown["admin"], -1) {
			if !slices.Contains([]string{"review", "try"}, action[1]) {
				h.Lacks(t, shown["auditor"], action[0])
				attempt := visitors["auditor"].Act(path, action[1])
				h.Equal(t, "an auditor's "+action[1], attempt.Status, http.StatusForbidden)
			}
		}
	}
	promotion := visitors["approver"].Act("/console/acme/approvals", "promote")
	h.Equal(t, "an approver's trust rule", promotion.Status, http.StatusForbidden)
	for _, name := range []string{"event", "catalog", "profile", "policies", "agent"} {
		foreign := visitors["outsider"].Open("/console/globex/" + name + "?" + queries[name].Encode())
		h.Equal(t, "another company's "+name, foreign.Status, http.StatusNotFound)
	}
	for _, name := range []string{"runs", "run", "files", "observed", "suggestion", "agents"} {
		own := visitors["outsider"].Open("/console/globex/" + name + "?" + queries[name].Encode())
		h.Lacks(t, own.Body, "list_issues", "untrusted", "billing", "No listing", "run=nightly", "id=ada")
	}
	for _, form := range console.Forms() {
		for _, role := range []string{"auditor", "approver"} {
			if form.Changes && (role == "auditor" || form.Screen != "approvals") {
				attempt := visitors[role].Act("/console/acme/"+form.Screen, form.Action)
				h.Equal(t, role+" at "+form.Screen+"/"+form.Action, attempt.Status, http.StatusForbidden)
			}
		}
	}
	h.Equal(t, "the log", s.Audit("acme"), before)
}
