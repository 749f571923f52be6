package hooks

import (
	"testing"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

// The hook only asks. No test fetches any of these addresses.
func (w *world) fetch(url string) event {
	return w.before("claude", "WebFetch", h.Object{"url": url, "prompt": "Summarise it."})
}

func forAda(policy h.Object) h.Object {
	return h.Object{"agents": h.Object{"ada": h.Object{"policy": policy}}}
}

func TestDeniedHostsAddUpAndAllowedHostsIntersect(t *testing.T) {
	w := newWorld(t)
	w.Govern("acme", w.document(
		h.Object{"allowedHosts": []string{"*.example.com", "example.org"}, "deniedHosts": []string{"a.example.com"}},
		forAda(h.Object{
			"allowedHosts": []string{"*.example.com", "example.net"}, "deniedHosts": []string{"b.example.com"},
		}),
	)).OK()
	w.passes(w.fetch("https://docs.example.com/page?from=a.example.com"))
	for host, rule := range map[string]string{
		"a.example.com": "in policy.deniedHosts", "b.example.com": "agents.ada.policy.deniedHosts",
		"example.org": "agents.ada.policy.allowedHosts", "example.net": "in policy.allowedHosts",
	} {
		w.denies(w.fetch("https://"+host), "host_denied", rule)
	}
	prompt := h.Object{"prompt": "Compare https://docs.example.com/a, and\u00a0https://a.example.com."}
	w.denies(w.before("gemini", "web_fetch", prompt), "host_denied", "a.example.com")
	w.denies(w.before("claude", "Monitor", h.Object{"ws": h.Object{"url": "wss://a.example.com"}}), "host_denied")
	w.replaysUnchanged()
}

func TestADeniedHostHasNoOtherSpelling(t *testing.T) {
	w := newWorld(t)
	w.Govern("acme", w.document(h.Object{"deniedHosts": []string{"Example.com.", "192.0.2.1"}})).OK()
	for _, url := range []string{
		"HTTPS://EXAMPLE.COM.:8443/", "https://www.example.com", "https://example.org@example.com",
		"https://ｅxample。com", " http://example.com\n", "http://[::ffff:c000:201]/",
	} {
		w.denies(w.fetch(url), "host_denied")
	}
	for _, url := range []string{
		`https://example.com\@example.org`, "https:example.com", "https://exam\tple.com", "https://ex%61mple.com",
		"http://0xc0.0.2.1", "http://3221225985", "http://192.0.2.01", "example.com", "file://" + w.path(".env"),
	} {
		w.denies(w.fetch(url), "invalid_arguments")
	}
	w.passes(w.fetch("https://notexample.com"))
	w.replaysUnchanged()

	for pattern, advice := range map[string]string{
		"https://example.com": "without a scheme", "example.com:443": "a port", "ex*.com": "is not a host",
		"bücher.example": "xn--bcher-kva.example", "2001:db8:0::1": "2001:db8::1",
	} {
		document := w.document(h.Object{"allowedHosts": []string{pattern}})
		w.Govern("acme", document).Refused(400, "invalid_document", advice)
	}
}

func TestThePreviewsCoverHostsAndAClientsTools(t *testing.T) {
	w := newWorld(t)
	file := func(policy h.Object, more ...h.Object) string {
		return h.File(t, "acme.json", w.document(policy, more...))
	}
	strict := h.Object{"allowedHosts": []string{"example.com"}}
	w.Govern("acme", w.document(strict)).OK()
	w.passes(w.fetch("https://example.com"))
	w.CLI("explain", "--company", "acme", "--agent", "ada", "agent_fetch", "url=https://example.org").
		Fails("host_denied", "only hosts that match")
	w.CLI("explain", "--company", "acme", "--agent", "ada", "agent_read", "path=billing/rates.go").Fails("path_denied")
	w.CLI("explain", "--company", "acme", "--agent", "ada", "agent_shell", "command=ls").OK()

	diff := func(files ...string) h.Result {
		return w.CLI(append([]string{"governance", "diff", "--company", "acme", "--fail-on-widen"}, files...)...)
	}
	diff(file(h.Object{"allowedHosts": []string{"example.com", "*.example.org"}})).Fails("gains hosts *.example.org")
	diff(file(nil)).Fails("gains hosts *, *.example.com")
	closed := h.Object{"allowedHosts": []string{}}
	h.Contains(t, diff(file(closed)).OK().Stdout, "loses hosts example.com")
	denying := func(pattern string) string { return file(h.Object{"deniedHosts": []string{pattern}}) }
	diff(denying("example.com"), denying("*.example.com")).Fails("gains hosts example.com")
	noCode := h.Object{"allowedTools": []string{}}
	diff(file(noCode, h.Object{"enabled": false}), file(noCode)).Fails("gains the client's own tools")

	replayed := w.CLI("policy", "replay", "--company", "acme", "--document", file(closed))
	h.Contains(t, replayed.Stdout+replayed.Stderr, "agent_fetch", "host_denied")
	linted := h.CLI(t, "governance", "lint", file(strict, forAda(h.Object{"allowedHosts": []string{"example.org"}})))
	h.Contains(t, linted.Stdout, "agents.ada.policy.allowedHosts", "will still be refused")

	w.Policy("acme", "no-shell", "block", h.Object{"selectors": h.Object{"toolName": "agent_shell"}})
	admin := stage.SignIn(t, w.Issue("acme", "admin"))
	access := admin.Open("/console/acme/access?tools=agent_&agent=ada&tool=agent_fetch")
	h.Contains(t, access.Body, "ada, agent_fetch: allowed", "ada, agent_shell: denied", "Only hosts that match")

	w.Govern("acme", w.document(noCode)).OK()
	diff(file(h.Object{"allowedTools": []string{}, "deniedPaths": []string{}})).Fails("billing/")
}
