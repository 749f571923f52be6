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
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
)

// question is what a change would come to, shown before it is made.
type question struct {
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
			q.Diff = &diff
			if q.Lifted, err = v.lifted(rehearsal.Before, diff); err != nil {
				return err
			}
		}
		q.Notes = rootsAdded(rehearsal)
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

// lifted is a restricting policy that a change would end or loosen, and whom it holds until then.
type lifted struct {
	Kind, Name, Change, AppliesTo string
	Reach                         []admin.Reach
}

func (v *visit) lifted(before *tenants.Tenant, diff review.Diff) (all []lifted, err error) {
	set := before.Tools()
	for _, object := range diff.Objects {
		policy := company.Find(set.Policies, func(p *company.Policy) bool { return p.Name == object.Name })
		if object.Kind != "policy" || !object.Widens || policy == nil || !policy.Restricts() {
			continue
		}
		reach, err := v.Agents.Reach(v.ctx, before, policy)
		if err != nil {
			return nil, err
		}
		appliesTo := strings.Join(names{set}.AppliesTo(policy), "; ")
		all = append(all, lifted{policyKinds[policy.PolicyType], policy.Name, object.Change, appliesTo, reach})
	}
	return all, nil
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
