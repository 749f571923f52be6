package console

import (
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
)

// question is what a change would come to, shown before it is made.
type question struct {
	Doubts []string
	Diff   *review.Diff
	// Notes name the restrictions that would end or change.
	Notes []string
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
	q := &question{}
	if q.Doubts, err = v.Agents.Doubts(v.ctx, rehearsal); err != nil {
		return err
	}
	if a.matters != nil {
		diff, err := v.Previews.DiffOf(v.ctx, rehearsal)
		if err != nil {
			return err
		}
		if a.matters(diff) {
			q.Diff, q.Notes = &diff, lifted(rehearsal, diff)
		}
		q.Notes = append(q.Notes, rootsAdded(rehearsal)...)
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

// lifted describes the restricting policies that a change would end or loosen. Whom they hold depends on each call.
func lifted(rehearsal admin.Rehearsal, diff review.Diff) (all []string) {
	set := rehearsal.Before.Tools()
	for _, object := range diff.Objects {
		for _, policy := range set.Policies {
			if object.Kind == "policy" && object.Widens && object.Name == policy.Name && policy.Restricts() {
				const text = "The %s %q would be %s. Until now it applies to %s."
				kind, scope := policyKinds[policy.PolicyType], strings.Join(names{set}.AppliesTo(policy), "; ")
				all = append(all, fmt.Sprintf(text, kind, policy.Name, object.Change, scope))
			}
		}
	}
	return all
}

func rootsAdded(rehearsal admin.Rehearsal) (notes []string) {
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
