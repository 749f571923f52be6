package harness

import (
	"context"
	"net/http"
	"slices"
	"sync"
)

// Together runs a function so many times at once, and returns what each gave.
func Together[V any](count int, do func(i int) V) []V {
	results := make([]V, count)
	var all sync.WaitGroup
	for i := range results {
		all.Go(func() { results[i] = do(i) })
	}
	all.Wait()
	return results
}

// TryCall is Call for other goroutines. A call that got no answer has status 0.
func (c Client) TryCall(tool string, arguments any) Response {
	response, err := c.Try(context.Background(), http.MethodPost, CallRoute, CallBody(tool, arguments))
	if err != nil {
		response.Status, response.Body = 0, err.Error()
	}
	return response
}

// Load is callers who keep calling.
type Load struct {
	t       T
	end     context.CancelFunc
	callers sync.WaitGroup

	mu      sync.Mutex
	answers []Response
}

// StartLoad has each caller make one call after another, until Stop or a call without an answer.
func StartLoad(t T, callers int, call func() Response) *Load {
	ctx, end := context.WithCancel(context.Background())
	l := &Load{t: t, end: end}
	t.Cleanup(end)
	for range callers {
		l.callers.Go(func() {
			for answered := true; answered && ctx.Err() == nil; {
				answer := call()
				answered = answer.Status != 0
				l.mu.Lock()
				l.answers = append(l.answers, answer)
				l.mu.Unlock()
			}
		})
	}
	return l
}

// Answers is those so far.
func (l *Load) Answers() []Response {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clip(l.answers)
}

// Await waits for so many more answers.
func (l *Load) Await(more int) {
	l.t.Helper()
	wanted := len(l.Answers()) + more
	Eventually(l.t, "more calls are answered", func() bool { return len(l.Answers()) >= wanted })
}

// Stop returns every answer.
func (l *Load) Stop() []Response {
	l.end()
	l.callers.Wait()
	return l.answers
}
