package console

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/auth/signon"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

const (
	beginPath    = Prefix + "sign-on"
	callbackPath = Prefix + "signed-on"

	// The browser keeps all that a sign-in needs, so any replica can finish it, and a stranger makes us store nothing.
	attemptCookie   = "regate-sign-on"
	attemptLifetime = 10 * time.Minute

	// This marks an ID token in a session. Tokens that are pasted or sent are trimmed, so none has it.
	idTokenMark = " "
)

// SignOnLink is on the public URL, because that is where the provider's answer must find the cookie.
func (v *visit) SignOnLink() string {
	if !v.SignOn.SignsPeopleIn() {
		return ""
	}
	return v.PublicURL + address(beginPath, url.Values{}, []string{"next", v.Wanted()})
}

func (v *visit) authenticate(token string) (*identity.Credential, error) {
	if idToken, marked := strings.CutPrefix(token, idTokenMark); marked && v.SignOn.SignsPeopleIn() {
		return v.SignOn.Person(v.ctx, idToken)
	}
	return v.Authenticate(v.r, token)
}

func (v *visit) attempt(secret ticket) signon.Attempt {
	derive := func(purpose string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(secret.derive(purpose)))) }
	return signon.Attempt{
		RedirectURL: v.PublicURL + callbackPath,
		State:       derive("state"),
		Nonce:       derive("nonce"),
		Verifier:    derive("verifier"),
	}
}

func (v *visit) keepAttempt(kept url.Values, seconds int) {
	v.setCookie(http.Cookie{Name: attemptCookie, Value: kept.Encode(), Path: callbackPath, MaxAge: seconds})
}

func (v *visit) beginSignOn() error {
	secret := newTicket(attemptLifetime)
	page, err := v.SignOn.Begin(v.ctx, v.attempt(secret))
	if err != nil {
		return err
	}
	kept := url.Values{"secret": {string(secret)}, "next": {ownPage(v.Get("next"))}}
	v.keepAttempt(kept, int(attemptLifetime.Seconds()))
	v.redirect(page)
	return nil
}

func (v *visit) finishSignOn() error {
	var kept url.Values
	if cookie, err := v.r.Cookie(attemptCookie); err == nil {
		kept, _ = url.ParseQuery(cookie.Value) // what is malformed matches no state
	}
	secret := ticket(kept.Get("secret"))
	attempt := v.attempt(secret)
	sameState := subtle.ConstantTimeCompare([]byte(v.Get("state")), []byte(attempt.State)) == 1
	if secret.hasExpired() || !sameState {
		const message = "this sign-in was not begun in this browser, or has expired; begin again"
		return refusal.New(refusal.Unauthenticated, message)
	}
	v.keepAttempt(nil, deleteCookie)
	if v.Get("error") != "" {
		const message = "the provider did not sign you in: it answered %s"
		return refusal.New(refusal.Unauthenticated, message, strict.Quote(v.Get("error")))
	}
	idToken, err := v.SignOn.Finish(v.ctx, attempt, v.Get("code"))
	if err != nil {
		return err
	}
	return v.startSession(idTokenMark+idToken, ownPage(kept.Get("next")))
}
