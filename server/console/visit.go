package console

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/wire/refusal"
)

// visit is one request, and what its template sees.
type visit struct {
	*Console
	Caller  *identity.Credential
	Company string
	Title   string
	Pending int
	// Data is the screen's, and Result that of an action which has something to show.
	Data, Result any
	Notice       banner
	Problem      string
	// Answer is acted or returned, on a page that answers a form.
	Answer   string
	Versions versions
	Conflict *conflict
	Question *question

	// in is the company of a screen.
	in       admin.Request
	ctx      context.Context
	w        http.ResponseWriter
	r        *http.Request
	session  ticket
	screen   *screen
	status   int
	outcome  outcome
	labels   labels
	agentIDs []string
}

// Get is a value of the form or the query, without the space around it.
func (v *visit) Get(name string) string { return strings.TrimSpace(v.r.Form.Get(name)) }

func (v *visit) actor() (identity.Actor, error) {
	project := cmp.Or(v.Get("project"), v.Get("in")) // a cell of Access names its row's project, and sets no filter
	actor, err := v.Caller.ActAs(identity.Actor{CompanyID: v.Company, AgentID: v.Get("agent"), ProjectID: project})
	if err != nil {
		return actor, err
	}
	return v.Previews.InItsProject(v.ctx, actor)
}

// Link is the address of one of the company's screens. The query is names and values in turn.
func (v *visit) Link(screen string, query ...string) string {
	return address(Prefix+v.Company+"/"+screen, url.Values{}, query)
}

// With is this page's address with a changed query. An empty value removes its name.
func (v *visit) With(query ...string) string { return address(v.r.URL.Path, v.r.URL.Query(), query) }

func address(path string, values url.Values, pairs []string) string {
	for pair := range slices.Chunk(pairs, 2) {
		if name, value := pair[0], pair[1]; value == "" {
			values.Del(name)
		} else {
			values.Set(name, value)
		}
	}
	return (&url.URL{Path: path, RawQuery: values.Encode()}).String()
}

func (v *visit) redirect(to string) { http.Redirect(v.w, v.r, to, http.StatusSeeOther) }

func (v *visit) fail(err error) {
	refused := refusal.From(err)
	if refused.Code == refusal.Internal && v.ctx.Err() == nil {
		v.Logger.Error().Err(err).Str("route", v.r.Pattern).Msg("a request failed")
	}
	refused.SetRetryAfter(v.w.Header())
	v.Problem, v.Notice = refused.Message, banner{}
	v.status = v.StatusOf(err)
}

// render writes nothing until the whole page has been made.
func (v *visit) render(name, title string) {
	var page bytes.Buffer
	v.Title = title
	if v.Problem != "" {
		v.labels = labels{map[string]string{}, map[string]bool{}}
		_ = templates()[name].ExecuteTemplate(io.Discard, "layout.html", v) // it would fail again below
		v.Problem = v.labels.reword(v.Problem)
	}
	if err := templates()[name].ExecuteTemplate(&page, "layout.html", v); err != nil {
		v.fail(err)
		http.Error(v.w, v.Problem, v.status)
		return
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(v.status)
	_, _ = page.WriteTo(v.w) // fails only if the visitor has left
}
