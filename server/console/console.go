// Package console is regate's screens for people. Like the REST API it translates, and never decides.
package console

import (
	"context"
	"embed"
	"errors"
	"net/http"
	"path"

	"github.com/rs/zerolog"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/auth/signon"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/host/capacity"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/secrets"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

// Prefix starts every path of the console but "/".
const Prefix = "/console/"

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

//go:embed assets templates
var files embed.FS

// Options are the application, and the checks that the console shares with the other doors.
type Options struct {
	admin.Subjects
	Gateway    *gateway.Gateway
	Identities *credentials.Service
	Bundles    *bundles.Keeper
	Log        *audit.Log
	DB         *store.DB
	Vault      secrets.Vault
	Limits     config.Limits
	Logger     zerolog.Logger
	Draining   context.Context
	// Either of these may be missing.
	PublicURL string
	SignOn    *signon.Service

	CheckOrigin  func(*http.Request) error
	Authenticate func(r *http.Request, token string) (*identity.Credential, error)
	StatusOf     func(error) int
}

// Console serves "/" and everything under Prefix.
type Console struct {
	Options
	routes  *http.ServeMux
	screens []*screen
	tickets tickets
	trends  *audit.Trends
}

// New reads nothing until it is asked for a page.
func New(options Options) *Console {
	c := &Console{
		Options: options,
		routes:  http.NewServeMux(),
		tickets: tickets{options.Vault, options.DB},
		trends:  options.Log.Trends(options.Draining),
	}
	c.screens = c.allScreens()
	c.handle("GET /{$}", (*visit).front)
	c.handle("GET "+Prefix+"sign-in", (*visit).followLink)
	c.handle("POST "+Prefix+"sign-in", (*visit).signIn)
	c.handle("POST "+Prefix+"sign-out", (*visit).signOut)
	if c.SignOn.SignsPeopleIn() {
		c.handle("GET "+beginPath, (*visit).beginSignOn)
		c.handle("GET "+callbackPath, (*visit).finishSignOn)
	}
	c.handle("GET "+Prefix+"companies", (*visit).companies)
	c.handle(Prefix, func(*visit) error { return refusal.New(refusal.NotFound, "there is no such page") })
	for _, s := range c.screens {
		c.handle(Prefix+"{company}/"+s.Name, s.serve)
	}
	for _, name := range []string{"base.css", "parts.css", "console.js", "drafts.js", "icon.svg"} {
		c.routes.HandleFunc("GET "+Prefix+name, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Cache-Control", "no-cache")
			http.ServeFileFS(w, r, files, path.Join("assets", name))
		})
	}
	return c
}

func (c *Console) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("X-Frame-Options", "DENY")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	c.routes.ServeHTTP(w, r)
}

func (c *Console) handle(pattern string, serve func(*visit) error) {
	c.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Console: c, ctx: r.Context(), w: w, r: r, status: http.StatusOK}
		err := v.run(serve)
		if err == nil {
			return
		}
		v.fail(err)
		if v.Caller == nil {
			v.render("sign-in", "Sign in")
		} else {
			v.render("problem", http.StatusText(v.status))
		}
	})
}

// run serves a request once its origin is checked and its form is read.
func (v *visit) run(serve func(*visit) error) error {
	if err := v.CheckOrigin(v.r); err != nil {
		return err
	}
	if err := v.readForm(); err != nil {
		return err
	}
	return serve(v)
}

func (v *visit) readForm() error {
	// Only a session's share has room for a document.
	if v.r.ContentLength < 0 || v.r.ContentLength > capacity.Allowance {
		if err := v.resume(); err != nil {
			return err
		}
	}
	// A form spells most bytes of a document with three.
	const otherFields = 64 << 10
	limit := 3*v.Limits.MaxDocumentBytes + otherFields
	v.r.Body = capacity.Body(v.r, limit)
	err := v.r.ParseForm()
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return v.tooLarge()
	} else if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return refused
	} else if err != nil {
		return invalid("the form or the address is malformed: %v", err)
	}
	return nil
}

func (v *visit) tooLarge() error {
	const message = "this is larger than limits.maxDocumentBytes (%d bytes)"
	return refusal.New(refusal.TooLarge, message, v.Limits.MaxDocumentBytes)
}

func invalid(format string, args ...any) error {
	return refusal.New(refusal.InvalidRequest, format, args...)
}
