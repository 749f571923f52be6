package admin

import (
	"cmp"
	"context"
	"errors"

	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/tenants"
)

// Rehearsal is a company before and after a change that was not stored.
type Rehearsal struct{ Before, After *tenants.Tenant }

var errRehearsed = errors.New("the change was only rehearsed")

// Rehearse runs an operation up to its first change, with all of that one's checks, and stores nothing.
func Rehearse(in Request, operation func(Request) error) (Rehearsal, error) {
	in.rehearsal = &Rehearsal{Before: in.Company, After: in.Company}
	err := operation(in)
	if errors.Is(err, errRehearsed) {
		err = nil
	}
	return *in.rehearsal, err
}

func (r *Rehearsal) note(t *tenants.Tenant, edit *tenants.Edit) error {
	after, err := t.After(edit)
	if err != nil {
		return err
	}
	r.Before, r.After = t, after
	return errRehearsed
}

// DiffOf says who would gain and lose by a rehearsed change.
func (s *Previews) DiffOf(ctx context.Context, r Rehearsal) (review.Diff, error) {
	return s.compare(ctx, r.Before, r.After)
}

// Doubts lists what a rehearsed change would add that matches nothing today.
func (s *Agents) Doubts(ctx context.Context, r Rehearsal) (doubts []string, err error) {
	old, oldErr := s.lint(ctx, r.Before)
	now, nowErr := s.lint(ctx, r.After)
	for _, warning := range newWarnings(old, now) {
		doubts = append(doubts, warning.Message)
	}
	return doubts, cmp.Or(oldErr, nowErr)
}
