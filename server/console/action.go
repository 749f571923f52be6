package console

import (
	"cmp"
	"strconv"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/wire/strict"
)

// actions are by the value of a form's "do".
type actions map[string]action

// action is what a form's button does.
type action struct {
	who identity.Permission
	do  func(*visit) error
	// done is what the next page says, unless do says something else.
	done      string
	onlyLooks bool
	rehearsed bool
	matters   func(review.Diff) bool
}

// change is an action that is done once however often its form is sent, and that overwrites nobody's edit.
func change(who identity.Permission, do func(*visit) error, done string) action {
	return action{who: who, do: do, done: done}
}

// look is an action that changes nothing, and shows a Result.
func look(do func(*visit) error) action { return action{who: inspect, do: do, onlyLooks: true} }

// linted asks first if the change would add a name that matches nothing.
func (a action) linted() action {
	a.rehearsed = true
	return a
}

// askingIf is linted, and also asks first if it matters who would gain and lose.
func (a action) askingIf(matters func(review.Diff) bool) action {
	a.matters = matters
	return a.linted()
}

// act leaves the page to be shown again, unless the action has finished with a redirect.
func (s *screen) act(v *visit) (finished bool, err error) {
	name := v.r.PostForm.Get("do")
	chosen, known := s.actions[name]
	if !known {
		return false, invalid("this page has no action %s", strict.Quote(name))
	}
	if err := cmp.Or(v.checkForm(), v.Caller.Require(chosen.who)); err != nil {
		return false, err
	}
	if err := v.openCompany(); err != nil {
		return false, err
	}
	v.Answer, v.Versions = returned, versions{v.Get("base"), v.Get("theirs")}
	base, _ := strconv.ParseInt(cmp.Or(v.Versions.Theirs, v.Versions.Base), 10, 64) // without one, nothing was read
	v.in.Base = &base
	if chosen.onlyLooks {
		err = chosen.do(v)
	} else {
		finished, err = v.once(func() (bool, error) { return chosen.perform(v) })
	}
	if err != nil {
		v.fail(err)
		v.noteConflict(err)
	}
	return finished, nil
}

// perform is not done if the action has something to show first.
func (a action) perform(v *visit) (done bool, err error) {
	v.outcome = outcome{Page: v.With(), Tone: good, Message: a.done}
	if a.rehearsed {
		if err := v.rehearse(a); err != nil || v.Question != nil {
			return false, err
		}
	}
	err = a.do(v)
	return err == nil && v.Result == nil, err
}

// Form is a button of a screen.
type Form struct {
	Screen, Action string
	Changes        bool
}

// Forms lists them all, for whatever must cover each one.
func Forms() (all []Form) {
	for _, s := range new(Console).allScreens() {
		for name, a := range s.actions {
			all = append(all, Form{Screen: s.Name, Action: name, Changes: !a.onlyLooks})
		}
	}
	return all
}
