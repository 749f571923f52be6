package console

import (
	"crypto/sha256"
	"fmt"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/wire/refusal"
)

// ender shows an ending, or carries it out.
type ender func(*visit, admin.Confirmation) (admin.Ending, error)

func (v *visit) offboard(c admin.Confirmation) (admin.Ending, error) {
	return v.Endings.Offboard(v.ctx, v.in, admin.Offboarding{Person: v.Get("person"), Confirmation: c})
}

func (v *visit) removeAgent(c admin.Confirmation) (admin.Ending, error) {
	return v.Endings.RemoveAgent(v.ctx, v.in, v.Get("id"), c)
}

// fingerprint lets a form say what its page showed.
func fingerprint(shown ...any) string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q", shown)))
}

type ending struct{ admin.Ending }

// Fingerprint stands for all that would end.
func (e ending) Fingerprint() string { return fingerprint(e.Ends) }

// confirming ends nothing that the page did not list.
func confirming(end ender) func(*visit) error {
	return func(v *visit) error {
		now, err := end(v, admin.Confirmation{})
		if err != nil {
			return err
		}
		// The list takes the place of the form's version: an ending undoes nobody's edit.
		if v.in.Base = nil; (ending{now}).Fingerprint() != v.Get("seen") {
			return refusal.New(refusal.Conflict, "what would end has changed meanwhile; read the list again")
		}
		v.goTo("agents")
		return discard(end(v, admin.Confirmation{Confirm: true}))
	}
}

// foresee is nil for a visitor who can end nothing, and if the page has a problem to show instead.
func (v *visit) foresee(end ender) *ending {
	if !v.May("administer") {
		return nil
	}
	shown, err := end(v, admin.Confirmation{})
	if err != nil {
		v.fail(err)
		return nil
	}
	return &ending{shown}
}
