package codegraph

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/source/supervisor"
	"github.com/regate/regate/internal/wire/jsonrpc"
	"github.com/regate/regate/internal/wire/refusal"
)

const (
	// A query that crashes its process each time must not do so for ever.
	mostAttempts = 3
	// After this long, a query lets the sync of a save go first.
	slowQuery = time.Second
	// One that saves have overtaken so often keeps its turn, or it might never end.
	mostOvertaken = 2
)

// errOvertaken means that the view changed under a query, whose answer may mix both states.
var errOvertaken = errors.New("a save overtook the query")

// query runs one question, and caches the answer. ctx ends only its waiting: CodeGraph cannot be interrupted.
func (s *Service) query(ctx context.Context, v *view, q question) (Answer, error) {
	if v.workers.Acquire(ctx, 1) != nil {
		return Answer{}, errAbandoned
	}
	defer v.workers.Release(1)
	if v.turns.Acquire(ctx, 1) != nil {
		return Answer{}, errAbandoned
	}
	defer v.turns.Release(1)
	if v.generation == 0 {
		return Answer{}, errBadIndex
	}
	raw, err := s.retry(ctx, v, q)
	if err != nil {
		return Answer{}, err
	}
	q.generation = v.generation
	answer, err := s.shape(v, q.tool, raw)
	if err != nil {
		return Answer{}, err
	}
	if !raw.IsError && q.tool != statusTool {
		s.answers.Set(q, answer)
	}
	return answer, nil
}

// retry asks again if the process that it asked was stopped or crashed, or if a save overtook the query.
func (s *Service) retry(ctx context.Context, v *view, q question) (raw result, err error) {
	for failures, overtaken := 0, 0; failures < mostAttempts; {
		err = s.processes.Use(ctx, s.job(v), func(p *process) (err error) {
			attempt := func() error {
				raw, err = s.attempt(p, q)
				return err
			}
			if overtaken == mostOvertaken {
				return attempt()
			}
			return v.yieldingIfSlow(attempt)
		})
		_, explained := errors.AsType[*refusal.Error](err)
		switch {
		case err == nil:
			return raw, nil
		case !v.isReady() || v.generation == 0:
			return raw, errBadIndex
		case explained:
			return raw, err
		case ctx.Err() != nil:
			return raw, errAbandoned
		case errors.Is(err, errOvertaken):
			overtaken++
		case !errors.Is(err, supervisor.ErrStopped):
			failures++
		}
	}
	return raw, err
}

// yieldingIfSlow gives up the caller's turn while a slow query runs, and returns with the turn held again.
func (v *view) yieldingIfSlow(query func() error) error {
	generation := v.generation
	yield := time.AfterFunc(slowQuery, func() { v.turns.Release(1) })
	err := query()
	if !yield.Stop() {
		_ = v.turns.Acquire(context.Background(), 1) // only a context makes it fail
	}
	if err == nil && v.generation != generation {
		return errOvertaken
	}
	return err
}

// attempt stops the process if the query runs past its time limit, or fails in a way that CodeGraph does not explain.
func (s *Service) attempt(p *process, q question) (result, error) {
	// Each query has an error of its own. Of two that run out of time together, one may have held up the other.
	overdue := fmt.Errorf("%w, because a query ran past its time limit", supervisor.ErrStopped)
	timer := time.AfterFunc(s.limits.CallTimeout.Duration(), func() { p.Stop(overdue) })
	defer timer.Stop()
	raw, err := p.Worker.call(p.Life, q.tool, jsontext.Value(q.arguments))
	_, explained := errors.AsType[*refusal.Error](err)
	switch {
	case err == nil:
		p.Worker.view.crashes.Store(0)
		return raw, nil
	case explained:
		return raw, err
	case errors.Is(err, jsonrpc.ErrTooLarge):
		return raw, refusal.New(refusal.TooLarge, "%v; ask a narrower question", jsonrpc.ErrTooLarge)
	}
	p.Stop(err)
	if errors.Is(context.Cause(p.Life), overdue) {
		const message = "%s ran past limits.callTimeoutMs (%d), and was stopped; ask a narrower question"
		return raw, refusal.New(refusal.Timeout, message, q.tool, s.limits.CallTimeout)
	}
	return raw, context.Cause(p.Life)
}
