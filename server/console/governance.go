package console

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/refusal"
)

const (
	replayedEvents = 1000
	shownVersions  = 10
	shownChanges   = 50
)

var governanceActions = actions{
	"check":  look(func(v *visit) error { return discard(v.check()) }),
	"review": look(reviewDraft),
	"save":   change(administer, saveDraft, "Saved. The document applies from the next call."),
}

// draft is what is known of the text in the editor.
type draft struct {
	Findings []finding
	// These are set once it has been reviewed. Seal names the text that was.
	Diff   *review.Diff
	Replay *review.Report
	Seal   string
	Fields []fieldChange

	document *company.Governance
}

// check leaves the draft without a document if it has an error.
func (v *visit) check() (*draft, error) {
	text, err := v.document("document")
	if err != nil {
		return nil, err
	}
	d := &draft{}
	v.Result = d
	document, err := company.ParseGovernance(text)
	if err != nil {
		var problems []review.Finding
		for problem := range strings.SplitSeq(err.Error(), "\n") {
			problems = append(problems, review.Finding{Severity: review.Error, Message: problem})
		}
		d.Findings = locate(text, problems)
		return d, nil
	}
	findings, err := v.Previews.Lint(v.ctx, v.in, document)
	d.Findings = locate(text, findings)
	if !slices.ContainsFunc(findings, func(f review.Finding) bool { return f.Severity == review.Error }) {
		d.document = document
	}
	return d, err
}

func (v *visit) seal() string {
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%d %s", *v.in.Base, v.Get("document"))))
}

func reviewDraft(v *visit) error {
	d, err := v.check()
	if err != nil {
		return err
	} else if d.document == nil {
		const message = "the document has errors, shown under the editor; nothing was saved"
		return refusal.New(refusal.InvalidDocument, message)
	}
	if err := v.Governance.CheckUnchanged(v.ctx, v.in, company.GovernanceKind); err != nil {
		return err
	}
	diff, err := v.Previews.Diff(v.ctx, v.in, d.document)
	if err != nil {
		return err
	}
	replay, err := v.Previews.ReplayLatest(v.ctx, v.in, d.document, replayedEvents)
	if err != nil {
		return err
	}
	d.Fields = changesBetween(v.in.Company.Document.Fields(), d.document.Fields())
	d.Diff, d.Replay, d.Seal = &diff, replay, v.seal()
	return nil
}

// saveDraft saves only the text that was reviewed. Any other is reviewed first.
func saveDraft(v *visit) error {
	if v.Get("seal") != v.seal() {
		const notice = "The text has changed since its review, so it is not saved yet. Here is the new review."
		v.Notice = banner{warn, notice}
		return reviewDraft(v)
	}
	text, err := v.document("document")
	if err != nil {
		return err
	}
	document, err := company.ParseGovernance(text)
	if err != nil {
		return err
	}
	v.goTo("governance")
	return discard(v.Governance.Set(v.ctx, v.in, document, "*")) // the form's base is the condition
}

type editor struct {
	Text, ETag string
	Bundled    bool
	Restoring  int
	History    []admin.Version
	Older      string
}

func showGovernance(v *visit) (_ any, err error) {
	form := &formReader{visit: v}
	restoring, before := form.count("restore"), int64(form.count("before"))
	current := admin.GovernanceOf(v.in.Company)
	history, historyErr := v.Governance.History(v.ctx, v.Company, cmp.Or(before, math.MaxInt64), shownVersions+1)
	shown := cmp.Or(current.Document, &company.Governance{Enabled: new(true)})
	document, encodeErr := json.Marshal(shown, json.Deterministic(true))
	if err := cmp.Or(form.err, historyErr, encodeErr); err != nil {
		return nil, err
	}
	data := editor{
		ETag:      current.ETag,
		Bundled:   strings.Contains(current.ETag, "bundle"),
		Restoring: restoring,
		History:   history,
	}
	if len(history) > shownVersions {
		data.History = history[:shownVersions]
		data.Older = v.With("before", fmt.Sprint(history[shownVersions-1].Version))
	}
	if restoring != 0 {
		old, err := v.Governance.History(v.ctx, v.Company, int64(restoring)+1, 1)
		if err != nil || len(old) == 0 || old[0].Version != int64(restoring) || old[0].Deleted {
			return nil, cmp.Or[error](err, refusal.New(refusal.NotFound, "the document has no version %d", restoring))
		}
		document = old[0].Document
	}
	data.Text, err = admin.AsYAML(document)
	return data, err
}
