//go:build cluster

package cluster

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	h "github.com/regate/regate/test/harness"
)

// race is one new agent's read, and the sends that it makes meanwhile and afterwards.
type race struct {
	agent     string
	delivered atomic.Bool
	mu        sync.Mutex
	// late are the marks of the sends that started after the read's result had come.
	late []string
}

func (r *race) send(w *world, replica, number int) h.Response {
	text := fmt.Sprintf("%s-%d-%d", r.agent, replica, number)
	if r.delivered.Load() {
		r.mu.Lock()
		r.late = append(r.late, text)
		r.mu.Unlock()
	}
	return w.call(replica, "acme", r.agent, "put", mark(text))
}

// run reads on one replica while both are sending. Each has first seen the agent without the label.
func (r *race) run(w *world, reader int) {
	h.Together(2, func(replica int) h.Response { return r.send(w, replica, 0) })
	var ended atomic.Bool
	var senders sync.WaitGroup
	for replica := range 2 {
		senders.Go(func() {
			for number, isLast := 1, false; !isLast; number++ {
				isLast = ended.Load()
				r.send(w, replica, number)
			}
		})
	}
	r.delivered.Store(w.call(reader, "acme", r.agent, "look", mark("read")).Status == http.StatusOK)
	ended.Store(true)
	senders.Wait()
}

func TestNoSendThatStartsAfterALabellingReadRunsUnheld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, h.StartPostgres(t), h.Dir(t), nil)
	w.doors[0].Policy("acme", "sends", "allow", h.Object{"selectors": h.Object{"toolName": "put"}})
	w.doors[0].Policy("acme", "saw-customers", "label", h.Object{
		"selectors": h.Object{"toolName": "look"}, "config": h.Object{"label": "customers"},
	})
	w.doors[1].Policy("acme", "no-export", "require_approval", h.Object{
		"selectors": h.Object{"toolName": "put"}, "conditions": h.Object{"labels": []string{"customers"}},
	})

	var races []*race
	for victim := range 2 {
		var delivered atomic.Int64
		var isKilled atomic.Bool
		finished := make(chan [][]*race)
		go func() {
			finished <- h.Together(4, func(worker int) (own []*race) {
				for round := 0; !isKilled.Load(); round++ {
					r := &race{agent: fmt.Sprintf("racer%d.%d.%d", victim, worker, round)}
					if r.run(w, (worker+round)%2); r.delivered.Load() {
						own = append(own, r)
						delivered.Add(1)
					}
				}
				return own
			})
		}()
		h.Eventually(t, "reads are delivered", func() bool { return delivered.Load() >= 16 })
		w.replicas[victim].Kill()
		isKilled.Store(true)
		for _, own := range <-finished {
			races = append(races, own...)
		}
		w.replicas[victim].Restart()
	}

	for _, r := range races {
		for replica := range 2 {
			h.Equal(t, "a send after the kills", r.send(w, replica, -1).Str("reasonCode"), "approval_required")
		}
	}
	ran, early := w.witness.runs(), 0
	for _, r := range races {
		early += ran[r.agent+"-0-0"] + ran[r.agent+"-1-0"]
		for _, text := range r.late {
			h.Equal(t, "the runs of the send "+text, ran[text], 0)
		}
	}
	h.Equal(t, "sends before a read have run", early >= len(races), true)
	w.checkChains()
}
