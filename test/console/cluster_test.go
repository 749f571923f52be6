//go:build cluster

package console_test

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

	h "github.com/regate/regate/test/harness"
	"github.com/regate/regate/test/signon/provider"
)

// clusteredSite is two replicas on PostgreSQL behind a TLS proxy, which the admin signs in to at a provider.
func clusteredSite(t *testing.T, postgres *h.Postgres) *site {
	p := &proxy{}
	front := httptest.NewUnstartedServer(p)
	signOn := provider.New(t)
	signOn.PublicURL = "https://" + front.Listener.Addr().String()
	settings := signOn.Start().Config()
	delete(settings, "listen")
	p.replicas = postgres.Replicas(t, 2, settings)
	front.StartTLS()
	t.Cleanup(front.Close)
	p.replicas[0].Govern("acme", h.Object{"enabled": true}).OK()

	key := sha256.Sum256(front.Certificate().RawSubjectPublicKeyInfo)
	trusting := chromedp.Flag("ignore-certificate-errors-spki-list", base64.StdEncoding.EncodeToString(key[:]))
	b := browse(t, front.URL, trusting)
	b.open("/console/acme/overview")
	b.follow("Use single sign-on")
	b.fill("Account", "grace")
	b.follow("Allow")
	h.Contains(t, b.text("header"), "grace@acme.example")
	return &site{p.replicas[0], p.replicas, p, b}
}

func TestBehindATLSProxyOnTwoReplicasWithSingleSignOn(t *testing.T) {
	postgres := h.StartPostgres(t)
	screens := func(t *testing.T, s *site) {
		coverScreens(t, s, slices.DeleteFunc(pages(), func(name string) bool { return name == "bundle" }))
	}
	for name, cover := range map[string]func(*testing.T, *site){
		"forms": coverForms, "screens": screens, "second tap": tapTwice, "draft": draftThroughConflict,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			cover(t, clusteredSite(t, postgres))
		})
	}
}
