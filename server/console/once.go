package console

import (
	"context"
	"errors"
	"time"

	"github.com/regate/regate/internal/wire/refusal"
)

const (
	// A repeat waits this long for the first sending of its form.
	repeatPatience = time.Minute
	repeatPause    = 25 * time.Millisecond
)

// once performs a form's action, unless the same page has sent the same values before, to any replica.
// Then it leads to what became of those. A form that was refused may be sent again.
func (v *visit) once(perform func() (done bool, err error)) (finished bool, err error) {
	sending := v.session.child(v.r.URL.RequestURI() + "?" + v.r.PostForm.Encode())
	mine := newTicket(outcomeTicket.lifetime)
	for deadline := time.Now().Add(repeatPatience); ; time.Sleep(repeatPause) {
		first, err := v.tickets.claim(v.ctx, formTicket, sending, string(mine))
		if err != nil {
			return false, err
		} else if ticket(first) == mine {
			return v.performFirst(sending, mine, perform)
		}
		if known, err := v.outcomeOf(ticket(first)); err == nil {
			v.leadTo(ticket(first), known)
			return true, nil
		}
		if ticket(first).hasExpired() || time.Now().After(deadline) {
			return false, refusal.New(refusal.Conflict,
				"this form was sent before, so it was not acted on again; the page shows how things stand")
		}
	}
}

func (v *visit) performFirst(sending, mine ticket, perform func() (bool, error)) (finished bool, err error) {
	// A second click hangs up on the first, which must not stop halfway.
	v.ctx = context.WithoutCancel(v.ctx)
	if done, err := perform(); !done {
		return false, errors.Join(err, v.tickets.end(v.ctx, formTicket, sending))
	}
	if err := v.keepOutcome(mine); err != nil {
		const message = "the form was acted on, but its answer could not be stored; the page shows how things stand"
		return false, refusal.New(refusal.Unavailable, message).Because(err)
	}
	v.leadTo(mine, v.outcome)
	return true, nil
}
