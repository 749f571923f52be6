package console_test

import (
	"testing"

	h "github.com/regate/regate/test/harness"
	"github.com/regate/regate/test/signon/provider"
)

func TestAPersonSignsInAtTheProviderAndActsUnderTheirName(t *testing.T) {
	p := provider.New(t).Start()
	s := h.Start(t, p.Config())
	s.Govern("acme", h.Object{"enabled": true}).OK()

	b := browse(t, p.PublicURL)
	b.open("/console/acme/tokens")
	b.inspect("sign-on")
	b.follow("Use single sign-on")
	b.fill("Account", "grace")
	b.follow("Allow")
	h.Equal(t, "the page that she wanted", b.text("h1"), "Tokens")
	h.Contains(t, b.text("header"), "grace@acme.example", "admin")

	b.fill("Agent", "ada")
	b.follow("Issue token")
	h.Contains(t, s.Get("/api/tokens?companyId=acme").Body, `"issuedBy":"admin grace@acme.example (jwt-`)
	b.follow("Sign out")
	h.Equal(t, "after signing out", b.open("/console/acme/tokens"), 401)
}
