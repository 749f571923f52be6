package console

import (
	"cmp"
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/host/capacity"
	"github.com/regate/regate/internal/wire/refusal"
)

var people = identity.Permission{
	identity.Operator, identity.Admin, identity.Bridge, identity.Auditor, identity.Approver,
}

// Cookies ignore ports, so two services on one host would otherwise sign each other out.
func (v *visit) cookieName() string { return "regate" + (&url.URL{Host: v.r.Host}).Port() }

// deleteCookie is the MaxAge that does so.
const deleteCookie = -1

func (v *visit) setCookie(cookie http.Cookie) {
	cookie.HttpOnly = true
	cookie.SameSite = http.SameSiteLaxMode
	cookie.Secure = v.overTLS()
	http.SetCookie(v.w, &cookie)
}

func (v *visit) keepSession(session ticket, seconds int) {
	v.setCookie(http.Cookie{Name: v.cookieName(), Value: string(session), Path: "/", MaxAge: seconds})
}

func (v *visit) overTLS() bool {
	return v.r.TLS != nil || v.r.Header.Get("X-Forwarded-Proto") == "https" ||
		strings.HasPrefix(v.r.Header.Get("Origin"), "https:") ||
		strings.EqualFold(v.PublicURL, "https://"+v.r.Host)
}

// resume authenticates the session's token anew, so that revoking it ends the session at once.
func (v *visit) resume() error {
	cookie, err := v.r.Cookie(v.cookieName())
	if err != nil {
		return refusal.New(refusal.Unauthenticated, "") // the form says it all
	}
	v.session = ticket(cookie.Value)
	token, err := v.tickets.token(v.ctx, sessionTicket, v.session)
	if err != nil {
		return err
	}
	caller, err := v.authenticate(token)
	if err != nil {
		return err
	}
	v.Caller, v.Company = caller, caller.CompanyID
	return capacity.Admit(v.r, caller)
}

// CSRF is what a form of this session carries. Each is new, and so also tells a form that is sent twice from another.
func (v *visit) CSRF() string { return v.signForm(rand.Text()) }

func (v *visit) signForm(id string) string { return id + "." + v.session.derive("form "+id) }

func (v *visit) checkForm() error {
	sent := v.r.PostForm.Get("csrf")
	id, _, _ := strings.Cut(sent, ".")
	if subtle.ConstantTimeCompare([]byte(sent), []byte(v.signForm(id))) != 1 {
		const message = "this form did not come from your present session, so nothing was changed; " +
			"go back, reload the page and send it again"
		return refusal.New(refusal.Forbidden, message)
	}
	return nil
}

func (v *visit) followLink() error {
	code := ticket(v.Get("code"))
	if code == "" {
		v.redirect("/")
		return nil
	}
	token, err := v.tickets.token(v.ctx, linkTicket, code)
	if err != nil {
		return err
	}
	if err := v.tickets.end(v.ctx, linkTicket, code); err != nil {
		return err
	}
	return v.startSession(token, v.Wanted())
}

func (v *visit) signIn() error {
	return v.startSession(strings.TrimSpace(v.r.PostForm.Get("token")), v.Wanted())
}

func (v *visit) startSession(token, next string) error {
	if token == "" {
		return invalid("paste a token to sign in")
	}
	caller, err := v.authenticate(token)
	if err != nil {
		return err
	} else if !slices.Contains(people, caller.Role) {
		const message = "this is an agent's token; the console needs the operator's, or an admin's, " +
			"approver's or auditor's"
		return refusal.New(refusal.Forbidden, message)
	}
	session, err := v.tickets.issue(sessionTicket, token)
	if err != nil {
		return err
	}
	v.keepSession(session, int(sessionTicket.lifetime.Seconds()))
	v.redirect(next)
	return nil
}

// Wanted is the page to go to after signing in.
func (v *visit) Wanted() string {
	return ownPage(cmp.Or(v.r.PostForm.Get("next"), v.r.URL.RequestURI()))
}

// ownPage is the address if it is one of a company's pages, and else the front page.
func ownPage(address string) string {
	wanted, err := url.Parse(address)
	if err != nil {
		return "/"
	}
	if ours, _ := path.Match(Prefix+"*/*", path.Clean(wanted.Path)); !ours {
		return "/"
	}
	return (&url.URL{Path: path.Clean(wanted.Path), RawQuery: wanted.RawQuery}).String()
}

func (v *visit) signOut() error {
	if err := v.resume(); err != nil {
		return err
	}
	if err := v.checkForm(); err != nil {
		return err
	}
	if err := v.tickets.end(v.ctx, sessionTicket, v.session); err != nil {
		return err
	}
	v.keepSession("", deleteCookie)
	v.redirect("/")
	return nil
}
