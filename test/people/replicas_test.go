package people

import (
	"testing"

	h "github.com/regate/regate/test/harness"
)

func TestTwoReplicasAnnounceOnceAndBothForget(t *testing.T) {
	t.Parallel()
	replicas := h.StartPostgres(t).Replicas(t, 2, settings(t))
	w, second, chat := worldOf(t, replicas[0]), replicas[1], newReceiver(t)
	w.setWebhook("acme", chat.URL)
	chat.isUp.Store(true)
	var opened []string
	for n := range 20 {
		opened = append(opened, hold(replicas[n%2].As(w.ada.Token), h.Object{"n": n}))
	}
	h.SameSet(t, "what was announced", chat.await(t, len(opened)), opened)

	// The replica that holds a request need not be the one that announces it.
	chat.isUp.Store(false)
	orphan := hold(second.As(w.ada.Token), nil)
	second.Stop().OK()
	chat.isUp.Store(true)
	h.Equal(t, "what the other announced", chat.await(t, 1), []string{orphan})
	second.Restart()

	addScribe(w.Client, "acme", "agent")
	home := homeOf(second.As(w.ada.Token), "agent")
	w.CLI("agent", "remove", "ada", "--yes").OK()
	second.As(w.ada.Token).Call("look", nil).Refused(401, "unauthenticated")
	next := second.As(w.Agent("acme", "ada").Token)
	nextHome := homeOf(next, "agent")
	h.Equal(t, "the new agent has the old home", nextHome == home, false)
	h.Eventually(t, "the other replica has deleted the home", func() bool { return !exists(home) })

	w.Bind("acme", h.Project(t, "acmeSource"))
	next.Ask("codegraph_search", h.Object{"query": "Parse"})
	hasSource := func() bool { return holders(second.DataDir, []byte("acmeSourceHelper")) != nil }
	h.Equal(t, "the other replica has the source", hasSource(), true)
	w.CLI("company", "purge", "acme", "--yes").OK()
	next.Call("look", nil).Refused(401, "unauthenticated")
	known := second.Get(h.Company("acme", "/tools/connections")).OK()
	h.Lacks(t, known.Body, w.server.URL)
	h.Eventually(t, "it has deleted the view and the home", func() bool { return !hasSource() && !exists(nextHome) })
	second.CLI("audit", "verify", "-c", "acme").OK()
}
