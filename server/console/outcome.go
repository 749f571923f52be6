package console

import (
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// The ways in which a page can be the answer to a form.
const (
	acted    = "acted"
	returned = "returned"
)

// The tones of a banner.
const good, warn, bad = "good", "warn", "bad"

// outcome is what became of a form. It is shown on one page and once, so no address says what is no longer so.
type outcome struct {
	Page, Tone, Message string
	Carried             jsontext.Value `json:",omitzero"`
}

// say takes the place of the action's usual words.
func (v *visit) say(tone, format string, args ...any) {
	v.outcome.Tone, v.outcome.Message = tone, fmt.Sprintf(format, args...)
}

// goTo leads to another page than the form's own.
func (v *visit) goTo(screen string, query ...string) { v.outcome.Page = v.Link(screen, query...) }

// carry hands a value to the next page, which takes it with carried.
func (v *visit) carry(value any) (err error) {
	v.outcome.Carried, err = json.Marshal(value, jsontext.AllowInvalidUTF8(true))
	return err
}

// carried is nil unless the page follows an action that carried something.
func carried[T any](v *visit) *T {
	var value T
	if json.Unmarshal(v.outcome.Carried, &value) != nil {
		return nil
	}
	return &value
}

func (v *visit) keepOutcome(under ticket) error {
	encoded, err := json.Marshal(v.outcome, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	_, err = v.tickets.claim(v.ctx, outcomeTicket, v.outcomeKey(under), string(encoded))
	return err
}

func (v *visit) outcomeOf(under ticket) (kept outcome, err error) {
	encoded, err := v.tickets.token(v.ctx, outcomeTicket, v.outcomeKey(under))
	if err != nil {
		return kept, err
	}
	return kept, json.Unmarshal([]byte(encoded), &kept)
}

// outcomeKey keeps an outcome from any other session.
func (v *visit) outcomeKey(under ticket) ticket { return under.child(string(v.session)) }

func (v *visit) outcomeCookie() string { return v.cookieName() + "-outcome" }

func (v *visit) leadTo(under ticket, kept outcome) {
	seconds := int(outcomeTicket.lifetime.Seconds())
	v.setCookie(http.Cookie{Name: v.outcomeCookie(), Value: string(under), Path: Prefix, MaxAge: seconds})
	v.redirect(kept.Page)
}

// takeOutcome gives the page that an action led to its banner.
func (v *visit) takeOutcome() {
	cookie, err := v.r.Cookie(v.outcomeCookie())
	if err != nil {
		return
	}
	kept, err := v.outcomeOf(ticket(cookie.Value))
	if err != nil || kept.Page != v.With() {
		return
	}
	v.setCookie(http.Cookie{Name: v.outcomeCookie(), Path: Prefix, MaxAge: deleteCookie})
	v.Answer, v.outcome, v.Notice = acted, kept, banner{kept.Tone, kept.Message}
}

// banner is a line above a page.
type banner struct{ Tone, Message string }
