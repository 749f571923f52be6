// Package stage is what the console's tests and its benchmark share:
// a server to connect, and a visitor without a browser.
package stage

import (
	"context"
	"html"
	"io"
	"maps"
	"net/http"
	"net/http/cookiejar"
	"net/url"
	"regexp"
	"slices"
	"strings"

	h "github.com/regate/regate/test/harness"
)

// Start serves with loopback open to connections, and holds no call for its approval.
func Start(t h.T, more ...h.Config) *h.Service {
	t.Helper()
	settings := h.Config{"allowedUpstreamNetworks": h.Loopback, "approvalWaitSeconds": 0}
	for _, keys := range more {
		maps.Copy(settings, keys)
	}
	return h.Start(t, settings)
}

// Offer adds a tool with a description to a server, or replaces the one of that name.
func Offer(server *h.Upstream, name, risk, description string) {
	tool := h.ToolOf(name, risk)
	tool["description"] = description
	server.Change(func() {
		sameName := func(old h.Object) bool { return old["name"] == name }
		server.Tools = append(slices.DeleteFunc(server.Tools, sameName), tool)
	})
}

// Tracker connects a server with one tool to the company acme, and gives every agent its tools.
// It returns the connection's id too.
func Tracker(t h.T, operator h.Client, tool, risk string) (*h.Upstream, string) {
	t.Helper()
	server := h.NewUpstream(t, h.ToolOf(tool, risk))
	operator.Profile("acme", "all", "company", "")
	return server, operator.Connection("acme", "tracker", server.URL)
}

// Visitor keeps cookies and follows redirects, as a browser would.
type Visitor struct {
	*http.Client
	// Header is sent with each request.
	Header http.Header

	t    h.T
	base *string
}

// Page is where a request ended.
type Page struct {
	Status int
	Header http.Header
	Body   string
	Path   string
}

// Text is the body with its entities decoded, and its white space folded as a browser folds it.
func (p Page) Text() string { return html.UnescapeString(strings.Join(strings.Fields(p.Body), " ")) }

// Hidden is the value of the first hidden field with a name.
func (p Page) Hidden(name string) string {
	if found := regexp.MustCompile(`name="` + name + `" value="([^"]*)"`).FindStringSubmatch(p.Body); found != nil {
		return html.UnescapeString(found[1])
	}
	return ""
}

// Arrive is a visitor who has not signed in.
func Arrive(t h.T, service h.Client) Visitor {
	jar, err := cookiejar.New(nil)
	h.Check(t, err)
	return Visitor{&http.Client{Jar: jar, Timeout: h.Patience}, http.Header{}, t, service.URL}
}

// SignIn is a visitor with the client's token.
func SignIn(t h.T, as h.Client) Visitor {
	t.Helper()
	v := Arrive(t, as)
	h.Equal(t, "signing in", v.Send("/console/sign-in", "token", as.Token).Status, http.StatusOK)
	return v
}

// Open gets a page.
func (v Visitor) Open(path string) Page {
	v.t.Helper()
	return v.request(http.MethodGet, path, "")
}

// Send posts a form, of names and values in turn.
func (v Visitor) Send(path string, fields ...string) Page {
	v.t.Helper()
	form := url.Values{}
	for pair := range slices.Chunk(fields, 2) {
		form.Add(pair[0], pair[1])
	}
	return v.request(http.MethodPost, path, form.Encode())
}

// Act is Send with an action, from a page that was opened just now.
func (v Visitor) Act(path, action string, fields ...string) Page {
	v.t.Helper()
	csrf, base := v.Open("/console/companies").Hidden("csrf"), v.Open(path).Hidden("base")
	return v.Send(path, append(fields, "do", action, "csrf", csrf, "base", base)...)
}

func (v Visitor) request(method, path, form string) Page {
	v.t.Helper()
	request, err := http.NewRequestWithContext(context.Background(), method, *v.base+path, strings.NewReader(form))
	h.Check(v.t, err)
	request.Header, request.Host = v.Header.Clone(), v.Header.Get("Host")
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	answer, err := v.Do(request)
	h.Check(v.t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	h.Check(v.t, err)
	return Page{answer.StatusCode, answer.Header, string(body), answer.Request.URL.RequestURI()}
}
