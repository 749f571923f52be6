package bundles

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/policy/engine"
)

const (
	trialMemory    = 512 << 20
	longestCompile = 30 * time.Second
	// OPA looks at the clock only between two steps. One step may overrun by this much before the process ends.
	longestOverrun = 3 * time.Second
	longestAnswer  = 16 << 10

	exitOutOfMemory, exitOutOfTime = 71, 72
)

// ServeTrial is the process of a Trial. It returns when its input ends.
func ServeTrial(ctx context.Context, in io.Reader, out io.Writer) error {
	requests, answers := jsontext.NewDecoder(in), jsontext.NewEncoder(out, jsontext.AllowInvalidUTF8(true))
	var start trialStart
	if err := json.UnmarshalDecode(requests, &start); err != nil {
		return err
	}
	guard := startGuard()
	var (
		rules  *engine.Apart
		opened trialOpened
	)
	guard.within(longestCompile, func() { rules, opened = start.open(ctx) })
	if err := json.MarshalEncode(answers, opened); err != nil || rules == nil {
		return err
	}
	for {
		var question trialQuestion
		if err := json.UnmarshalDecode(requests, &question); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		var answer trialAnswer
		guard.within(start.timeout()+longestOverrun, func() { answer = question.putTo(rules) })
		if err := json.MarshalEncode(answers, answer); err != nil {
			return err
		}
	}
}

func (s trialStart) timeout() time.Duration { return time.Duration(s.TimeoutMs) * time.Millisecond }

func (s trialStart) open(ctx context.Context) (*engine.Apart, trialOpened) {
	content, err := Open(s.Archive, nil, s.MaxBytes)
	if err != nil {
		return nil, trialOpened{Problem: err.Error()}
	}
	rules, err := engine.CompileApart(ctx, content.Rules, s.timeout())
	if err != nil {
		return nil, trialOpened{Problem: fmt.Sprintf("%.4000v", err)}
	}
	return rules, trialOpened{
		RulesDigest: content.rulesDigest, Reads: rules.Reads(), Documents: content.Companies[s.CompanyID],
	}
}

func (q trialQuestion) putTo(rules *engine.Apart) trialAnswer {
	members, err := rules.Ask(q.Set, q.Input)
	switch {
	case err != nil:
		return trialAnswer{Problem: fmt.Sprintf("%.500v", err)}
	case len(members) > longestAnswer:
		return trialAnswer{Problem: fmt.Sprintf("%s holds more than %d bytes", q.Set, longestAnswer)}
	}
	return trialAnswer{Members: members}
}

// guard ends the process when it takes too much memory or time. Nothing gentler stops a built-in halfway.
type guard struct{ deadline atomic.Pointer[time.Time] }

func startGuard() *guard {
	debug.SetMemoryLimit(trialMemory / 2) // so that garbage does not count
	g, heap := &guard{}, []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
	go func() {
		for range time.Tick(2 * time.Millisecond) {
			if metrics.Read(heap); heap[0].Value.Uint64() > trialMemory {
				os.Exit(exitOutOfMemory)
			}
			if deadline := g.deadline.Load(); deadline != nil && time.Now().After(*deadline) {
				os.Exit(exitOutOfTime)
			}
		}
	}()
	return g
}

func (g *guard) within(longest time.Duration, work func()) {
	g.deadline.Store(new(time.Now().Add(longest)))
	defer g.deadline.Store(nil)
	work()
}
