package console

import (
	"cmp"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/strict"
)

// event is an element of the log, with the details that its row shows.
type event struct {
	audit.Element
	Said struct {
		Decision    string         `json:"decision"`
		ReasonCode  string         `json:"reasonCode"`
		Message     string         `json:"message"`
		Outcome     string         `json:"outcome"`
		Error       string         `json:"error"`
		DurationMs  float64        `json:"durationMs"`
		By          string         `json:"by"`
		Arguments   jsontext.Value `json:"arguments"`
		FilesServed []string       `json:"filesServed"`
		Input       struct {
			Actor struct {
				ProjectID string `json:"projectId"`
			} `json:"actor"`
		} `json:"input"`
	}
}

// DecidedOnly reports whether a decision was asked for without a call. Overview does not count those.
func (e event) DecidedOnly() bool { return e.Action == audit.Decided }

// Subject names what a person acted on. A record has that name at its top, or in the object that it holds.
func (e event) Subject() string {
	if e.Said.By == "" {
		return ""
	}
	type named struct{ Name, Person, Tool, Label, ProjectKey string }
	nameIn := func(object jsontext.Value) string {
		var n named
		_ = json.Unmarshal(object, &n, json.MatchCaseInsensitiveNames(true)) // what is no object has no name
		return cmp.Or(n.Name, n.Person, n.Tool, n.Label, n.ProjectKey)
	}
	name := nameIn(e.Details)
	_ = strict.Members(e.Details, func(_ string, member jsontext.Value) error {
		name = cmp.Or(name, nameIn(member))
		return nil
	})
	return name
}

func eventOf(element audit.Element) event {
	e := event{Element: element}
	_ = json.Unmarshal(element.Details, &e.Said) // an event of another shape just shows less
	return e
}

func eventsOf(elements []audit.Element) (events []event) {
	for _, element := range elements {
		events = append(events, eventOf(element))
	}
	return events
}

type auditPage struct {
	Events []event
	Older  string
}

func (v *visit) filter() (audit.Filter, error) {
	form := &formReader{visit: v}
	filter := audit.Filter{
		CompanyID: v.Company,
		AgentID:   v.Get("agent"),
		RunID:     v.Get("run"),
		Tool:      v.Get("tool"),
		Action:    v.Get("action"),
		Since:     form.time("since"),
		Until:     form.end("until"),
	}
	filter.WithoutRepeats = filter.Action == audit.CallDenied
	return filter, form.err
}

func (v *visit) events(limit int) (data auditPage, err error) {
	form := &formReader{visit: v}
	filter, err := v.filter()
	before := form.count("before")
	if err := cmp.Or(err, form.err); err != nil {
		v.fail(err)
		return data, nil
	}
	page, err := v.Log.Page(v.ctx, filter, int64(before), limit)
	data.Events = eventsOf(page.Events)
	if page.Next > 0 {
		data.Older = v.With("before", strconv.FormatInt(page.Next, 10), "live", "")
	}
	return data, err
}

func showAudit(v *visit) (any, error) { return v.events(50) }

func showEvent(v *visit) (any, error) {
	why, err := v.Records.Why(v.ctx, v.Caller, v.Get("id"))
	if err != nil {
		return nil, err
	} else if why.Event.CompanyID != v.Company {
		return nil, audit.NoSuchEvent(v.Get("id"))
	}
	e := eventOf(why.Event)
	return struct {
		*admin.Why
		Shown     event
		Explained explanation
	}{why, e, explained(engine.Decision(e.Said.Decision), e.Said.ReasonCode, e.Said.Message, why.Rules)}, nil
}
