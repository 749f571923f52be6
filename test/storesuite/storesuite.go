// Package storesuite is what the store promises, on whichever database.
package storesuite

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rs/zerolog"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/secrets"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
	h "github.com/regate/regate/test/harness"
)

// Run gives each test an empty database, opened by two replicas where it can have two.
func Run(t *testing.T, open func(*testing.T) (one, other *store.DB)) {
	for name, test := range map[string]func(*testing.T, *store.DB, *store.DB){
		"a failed write leaves nothing":          failedWrites,
		"documents keep every version":           documents,
		"a snapshot stands still":                snapshots,
		"a lease has one holder":                 leases,
		"chains stay whole, and can be filtered": chains,
		"a window holds its limit":               windows,
		"notes last until another writes":        notesLast,
		"a session sees its agent's new label":   sessionLabels,
		"a revocation is seen":                   revocations,
		"requests are found by status":           requests,
	} {
		t.Run(name, func(t *testing.T) {
			one, other := open(t)
			test(t, one, other)
		})
	}
}

func put(db *store.DB, kind, body string) error {
	return db.WriteFor([]string{"acme"}, func(tx *store.Tx) error {
		_, err := tx.PutDocument("acme", kind, []byte(body), "ada")
		return err
	})
}

func version(t *testing.T, from store.Reader) int64 {
	company, _, err := store.FindCompany(t.Context(), from, "acme")
	h.Check(t, err)
	return company.Version
}

func logOf(t *testing.T, db *store.DB) *audit.Log {
	log := audit.Open(db, zerolog.Nop())
	t.Cleanup(log.Close)
	return log
}

func failedWrites(t *testing.T, one, other *store.DB) {
	for _, fail := range []func(*store.Tx) error{
		func(*store.Tx) error { return errors.New("no") },
		func(tx *store.Tx) error { return tx.Exec("INSERT INTO companies (id) VALUES ('acme')") },
	} {
		applied := false
		err := one.Write(func(tx *store.Tx) error {
			tx.OnCommit(func() { applied = true })
			_, err := tx.PutDocument("acme", "governance", []byte("{}"), "ada")
			return errors.Join(err, fail(tx))
		})
		got := []any{err != nil, applied, version(t, other)}
		h.Equal(t, "failed, applied, and the version", got, []any{true, false, int64(0)})
	}
	h.Check(t, put(one, "governance", "{}"))
	h.Equal(t, "the version after a good write", version(t, other), 1)
}

func documents(t *testing.T, one, other *store.DB) {
	putOne := func(i int) error { return put([]*store.DB{one, other}[i%2], "governance", "{}") }
	h.Check(t, errors.Join(h.Together(20, putOne)...))
	// A locale's sort order would put these elsewhere.
	for _, kind := range []string{"tools/a", "tools/Z", "tools/-", "tools0", "toolsa"} {
		h.Check(t, put(one, kind, "{}"))
	}
	h.Check(t, put(one, "tools/a", ""))
	live, err := store.LiveDocuments(t.Context(), other, "tools/")
	h.Check(t, err)
	var kinds []string
	for _, document := range live {
		kinds = append(kinds, document.Kind)
	}
	h.SameSet(t, "the live ones", kinds, []string{"tools/Z", "tools/-"})
	history, historyErr := store.History(t.Context(), other, "acme", "governance", 1<<62, 100)
	changed, changedErr := store.ChangedDocuments(t.Context(), other, "acme", 19, 22)
	earlier, earlierErr := store.DocumentAt(t.Context(), other, "acme", "tools/a", 25)
	ids, idsErr := store.CompanyIDs(t.Context(), other, false)
	h.Check(t, errors.Join(historyErr, changedErr, earlierErr, idsErr))
	h.Equal(t, "versions, changes, an earlier body and the companies",
		[]any{len(history), len(changed), earlier.Body, ids}, []any{20, 3, "{}", []string{"acme"}})
}

func snapshots(t *testing.T, one, other *store.DB) {
	h.Check(t, put(one, "governance", "{}"))
	h.Check(t, one.Snapshot(t.Context(), func(still store.Reader) error {
		before := version(t, still)
		h.Check(t, put(other, "governance", "{}"))
		h.Equal(t, "before, after, and outside", []int64{before, version(t, still), version(t, one)}, []int64{1, 1, 2})
		return nil
	}))
}

func leases(t *testing.T, one, other *store.DB) {
	take := func(db *store.DB, longest time.Duration) func() {
		release, err := db.Lease("job", longest)
		h.Check(t, err)
		return release
	}
	expired := take(one, -time.Second)
	held := take(other, time.Hour)
	expired()
	taken := []bool{held != nil, take(one, time.Hour) != nil}
	h.Equal(t, "taken after an expiry, and while held", taken, []bool{true, false})
	held()
	h.Equal(t, "taken after a release", take(one, time.Hour) != nil, true)
}

func chains(t *testing.T, one, other *store.DB) {
	logs := []*audit.Log{logOf(t, one), logOf(t, other)}
	h.Check(t, errors.Join(h.Together(300, func(i int) error {
		event := audit.NewEvent(fmt.Sprint("company", i%3), audit.CallDenied, h.Object{"text": "naïve \x00 \"text\""})
		event.AgentID, event.RunID = fmt.Sprint("agent", i%5), fmt.Sprint("run", i%10)
		event.Tool = fmt.Sprint("crm__tool", i%4)
		return logs[i%2].Commit(event, nil)
	})...))
	logs[1].Flush()
	reports, err := audit.Evidence{}.Verify(t.Context(), other, "")
	h.Check(t, err)
	h.Equal(t, "the chains", len(reports), 3)
	for _, report := range reports {
		h.Equal(t, "a chain", []any{report.Problem, report.Records}, []any{"", int64(100)})
	}
	for want, filter := range map[int]audit.Filter{
		100: {Since: time.Now().Add(-time.Hour), DecisionsOnly: true},
		20:  {AgentID: "agent0"},
		10:  {RunID: "run0"},
		25:  {Tool: "tool0"},
		0:   {Until: time.Now().Add(-time.Hour)},
	} {
		filter.CompanyID = "company0"
		listed, listErr := logs[0].List(t.Context(), filter, 1000)
		page, pageErr := logs[1].Page(t.Context(), filter, 0, 1000)
		h.Check(t, errors.Join(listErr, pageErr))
		counts := []int{len(listed), len(page.Events)}
		h.Equal(t, fmt.Sprintf("listed and paged for %+v", filter), counts, []int{want, want})
	}
}

func revocations(t *testing.T, one, other *store.DB) {
	here, there := credentials.New(one, logOf(t, one), "operator"), credentials.New(other, logOf(t, other), "operator")
	operator, err := here.Recall(t.Context(), "operator")
	h.Check(t, err)
	request := credentials.TokenRequest{Role: identity.Agent, CompanyID: "acme", AgentID: "ada"}
	issued, err := here.IssueToken(operator, request)
	h.Check(t, err)
	agent, err := there.Recall(t.Context(), issued.Secret)
	h.Check(t, err)
	_, err = there.OpenSession(agent, credentials.SessionRequest{})
	h.Check(t, err)
	sessions := func() int {
		listed, err := there.List(t.Context(), "acme", identity.Session)
		h.Check(t, err)
		return len(listed)
	}
	before := sessions()
	_, err = here.Revoke(t.Context(), operator, "", identity.Token, issued.ID)
	h.Check(t, err)
	_, err = there.Confirm(t.Context(), agent)
	refused := refusal.Is(err, refusal.Unauthenticated)
	h.Equal(t, "refused, and its sessions before and after", []any{refused, before, sessions()}, []any{true, 1, 0})
}

func requests(t *testing.T, one, other *store.DB) {
	vault, err := secrets.Open(t.Context(), other, secrets.NewKey())
	h.Check(t, err)
	kept := &approvals.Store{Vault: vault}
	call := approvals.Call{Actor: identity.Actor{CompanyID: "acme", AgentID: "ada"}}
	for status, left := range map[string]time.Duration{
		approvals.Pending: time.Hour, approvals.Approved: -time.Hour, approvals.Rejected: time.Hour,
	} {
		request := &approvals.Request{
			ID:              audit.NewID(),
			Status:          status,
			Call:            call,
			SignedArguments: []byte(`{"n":1}`),
			ExpiresAt:       time.Now().Add(left),
		}
		h.Check(t, one.Write(func(tx *store.Tx) error { return kept.Create(tx, request) }))
	}
	for status, want := range map[string]int{
		"": 3, approvals.Pending: 1, approvals.Approved: 0, approvals.Expired: 1, approvals.Rejected: 1,
	} {
		listed, err := kept.List(t.Context(), "acme", status, "", 10)
		h.Check(t, err)
		h.Equal(t, "the requests of the status "+status, len(listed), want)
	}
	open, openErr := approvals.Open(t.Context(), other, call)
	pending, countErr := approvals.CountPending(t.Context(), other, "acme", "ada")
	h.Check(t, errors.Join(openErr, countErr, kept.Unseal(t.Context(), open)))
	got := []any{string(open.SignedArguments), pending}
	h.Equal(t, "the open one's arguments, and the count", got, []any{`{"n":1}`, 1})
}
