package console

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
)

// question is what a change would come to, shown before it is made.
type question struct {
	// Title is the button, and what it was pressed for.
	Title  string
	Doubts []string
	Diff   *review.Diff
	Lifted []lifted
	Notes  []string
	// Fields send the form again, with the person's consent to just this.
	Fields url.Values
}

// rehearse sets the visit's Question, unless there is nothing to ask or the form has the answer.
func (v *visit) rehearse(a action) error {
	rehearsal, err := admin.Rehearse(v.in, func(in admin.Request) error {
		trial := *v
		trial.in = in
		return a.do(&trial)
	})
	if err != nil {
		return err
	}
	q := &question{Title: v.Get("do") + " " + cmp.Or(v.Get("binding"), v.Get("key"), v.Get("name"))}
	if q.Doubts, err = v.Agents.Doubts(v.ctx, rehearsal); err != nil {
		return err
	}
	if a.matters != nil {
		diff, err := v.Previews.DiffOf(v.ctx, rehearsal)
		if err != nil {
			return err
		}
		if a.matters(diff) {
			q.Diff = &diff
			if q.Lifted, err = v.lifted(rehearsal, diff); err != nil {
				return err
			}
		}
		q.Notes = sideEffects(rehearsal)
	}
	if q.Doubts != nil {
		v.say(warn, "It is saved, but %s.", strings.Join(q.Doubts, "; "))
	}
	asked, _ := json.Marshal(q, json.Deterministic(true), jsontext.AllowInvalidUTF8(true)) // plain data always encodes
	consent := fmt.Sprintf("%x", sha256.Sum256(asked))
	if q.Doubts == nil && q.Notes == nil && q.Diff == nil || v.Get("consent") == consent {
		return nil
	}
	q.Fields = maps.Clone(v.r.PostForm)
	for _, name := range []string{"csrf", "base", "theirs"} { // every form gets its own
		q.Fields.Del(name)
	}
	q.Fields.Set("consent", consent)
	v.Question = q
	return nil
}

// lifted is a restricting policy that a change would end or may loosen.
type lifted struct {
	review.ObjectChange
	admin.Shift
	Type, AppliesTo string
}

func (v *visit) lifted(rehearsal admin.Rehearsal, diff review.Diff) (all []lifted, err error) {
	set := rehearsal.Before.Tools()
	for _, object := range diff.Objects {
		policy := company.Find(set.Policies, func(p *company.Policy) bool { return p.Name == object.Name })
		if object.Kind != "policy" || !object.Widens || policy == nil || !policy.Restricts() {
			continue
		}
		shift, err := v.Agents.Shift(v.ctx, rehearsal, policy.ID)
		if err != nil {
			return nil, err
		}
		appliesTo := strings.Join(names{set}.AppliesTo(policy), "; ")
		all = append(all, lifted{object, shift, policyKinds[policy.PolicyType], appliesTo})
	}
	return all, nil
}

func sideEffects(rehearsal admin.Rehearsal) (notes []string) {
	before, after := rehearsal.Before.Document, rehearsal.After.Document
	if before != nil && after != nil && before.DefaultProjectKey != nil && after.DefaultProjectKey == nil {
		notes = append(notes, "No binding would be the default.")
	}
	for _, root := range rehearsal.After.Settings.Operator.AllowedProjectRoots {
		if !slices.Contains(rehearsal.Before.Settings.Operator.AllowedProjectRoots, root) {
			notes = append(notes, root+" would become one of the company's roots, under which its admins can bind.")
		}
	}
	return notes
}

func always(review.Diff) bool { return true }

// anyoneGains passes over a new allow policy, whose whole point is a gain.
func anyoneGains(diff review.Diff) bool {
	isNew := func(object review.ObjectChange) bool { return object.Change == "added" }
	return diff.Widens && !slices.ContainsFunc(diff.Objects, isNew)
}

func anyoneLoses(diff review.Diff) bool {
	return slices.ContainsFunc(diff.Changes, func(change review.Change) bool { return !change.Loses.IsEmpty() })
}

// anyoneMoves reports whether an agent would leave the repository that answers it.
func anyoneMoves(diff review.Diff) bool {
	return slices.ContainsFunc(diff.Changes, func(change review.Change) bool { return change.Loses.Repository != "" })
}

func anyoneGainsOrLoses(diff review.Diff) bool { return anyoneGains(diff) || anyoneLoses(diff) }
