// Package codegraph answers questions about a checkout with CodeGraph, which
// never sees the checkout: only a view, a copy of the files that a scope may read.
package codegraph

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/maypok86/otter/v2"
	"github.com/rs/zerolog"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/source/supervisor"
	"github.com/regate/regate/internal/wire/refusal"
)

// RepositoryArgument is the one argument that is regate's, and never CodeGraph's.
const RepositoryArgument = "repository"

const (
	statusTool = "codegraph_status"
	filesTool  = "codegraph_files"
)

// Service keeps the views, their processes and their answers.
type Service struct {
	settings  config.Config
	limits    config.Limits
	logger    zerolog.Logger
	views     *viewStore
	processes *supervisor.Supervisor[*view, *server]
	answers   *otter.Cache[question, Answer]
	queries   singleflight.Group
	builders  builders
	lives     sync.Map // a companyLife for each company

	finding sync.Mutex // guards found
	found   Runtime

	life context.Context
	end  context.CancelCauseFunc
	work sync.WaitGroup
}

// New starts no process until a question needs one.
func New(settings config.Config, logger zerolog.Logger) (*Service, error) {
	s := &Service{
		settings: settings, limits: settings.Limits, logger: logger,
		processes: supervisor.New[*view, *server](), answers: newAnswerCache(settings.Limits.AnswerCacheBytes),
	}
	s.builders.all = semaphore.NewWeighted(concurrentBuilds)
	s.views = &viewStore{
		folder: filepath.Join(settings.DataDir, "views"), limits: settings.Limits, stop: s.stopProcess,
		companies: map[string]map[string]*view{},
	}
	err := errors.Join(os.MkdirAll(s.views.folder, 0o700), os.MkdirAll(filepath.Dir(s.hookFile()), 0o700))
	if err != nil {
		return nil, err
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.work.Go(s.collect)
	return s, os.WriteFile(s.hookFile(), hook, 0o600)
}

// Longest is the most that Ask can take: a call may wait behind slow queries, and run again after one is killed.
func (s *Service) Longest() time.Duration {
	queries := mostAttempts * s.limits.CallTimeout.Duration()
	return s.limits.IndexWait.Duration() + s.limits.StartupTimeout.Duration() + queries
}

// Ask answers from the checkout as it is now. The arguments must be canonical.
func (s *Service) Ask(ctx context.Context, target *Target, tool string, arguments jsontext.Value) (Answer, error) {
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, s.Longest())
	defer cancel()
	v := s.views.acquire(target)
	defer s.views.release(v)

	q := question{tool: tool, arguments: string(arguments)}
	answer, err := s.ask(ctx, v, asked, q)
	if errors.Is(err, errBadIndex) { // and so it is now being rebuilt
		answer, err = s.ask(ctx, v, asked, q)
	}
	switch {
	case err == nil:
		answer.Commit = v.head.Commit(target.Checkout())
		return answer, nil
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		const message = "the call waited too long behind this repository's other queries; try again"
		return Answer{}, refusal.New(refusal.Timeout, message).After(time.Second)
	case ctx.Err() != nil:
		return Answer{}, context.Cause(ctx)
	}
	const failed = "CodeGraph failed on this repository; try again, or have the operator look at regate's log"
	return Answer{}, explain(err, refusal.CodeGraphUnavailable, failed)
}

func (s *Service) ask(ctx context.Context, v *view, asked time.Time, q question) (answer Answer, err error) {
	if err := s.awaitIndex(ctx, v); err != nil {
		return answer, err
	}
	generation, fresh := v.mirror.Check(asked)
	if !fresh {
		if generation, err = s.refresh(ctx, v, asked); err != nil {
			return answer, err
		}
	}
	q.generation = generation
	return s.answer(ctx, v, q)
}

// refresh levels the copy and the index with the checkout. Once begun, it outlives its caller.
func (s *Service) refresh(ctx context.Context, v *view, asked time.Time) (uint64, error) {
	if err := v.turns.Acquire(ctx, workers); err != nil {
		return 0, err
	}
	return detached(ctx, s, v, func() (uint64, error) {
		defer v.turns.Release(workers)
		err := s.sync(v, asked)
		return v.generation, err
	})
}

// errNotRunning means that there is no process to sync. One that starts later catches up by itself.
var errNotRunning = errors.New("the view has no process")

func (s *Service) sync(v *view, asked time.Time) error {
	ctx, cancel := s.indexTime(v)
	defer cancel()
	generation, changed, err := v.mirror.Refresh(ctx, asked)
	v.generation = generation
	if err != nil || changed == nil {
		return err
	}
	job := s.job(v)
	job.MakeRoom = func(map[*view]*process, []*view) error { return errNotRunning }
	err = s.processes.Use(ctx, job, func(p *process) error { return p.Worker.sync(ctx, changed) })
	if err != nil && !errors.Is(err, errNotRunning) {
		s.logger.Warn().Err(err).Str("companyId", v.company).Msg("a sync failed, so CodeGraph restarts")
		s.stopProcess(v)
	}
	if !v.isReady() {
		return errBadIndex
	}
	return v.markReady()
}

// detach runs work that keeps its view on disk, and that Close waits for.
func (s *Service) detach(v *view, work func()) {
	s.views.retain(v)
	s.work.Go(func() {
		defer s.views.release(v)
		work()
	})
}

// detached returns the result of work, which goes on if ctx ends first.
func detached[T any](ctx context.Context, s *Service, v *view, work func() (T, error)) (none T, _ error) {
	var result T
	done := make(chan error, 1)
	s.detach(v, func() {
		var err error
		result, err = work()
		done <- err
	})
	select {
	case err := <-done:
		return result, err
	case <-ctx.Done():
		return none, context.Cause(ctx)
	}
}

func (s *Service) collect() {
	soonest := min(s.limits.ViewRetention.Duration(), s.limits.ProcessIdle.Duration())
	every := max(soonest/2, 100*time.Millisecond)
	for {
		select {
		case <-time.After(every):
			s.views.collect()
		case <-s.life.Done():
			return
		}
	}
}

// Close stops every build and process. Call it once no call is in flight.
func (s *Service) Close() {
	s.end(refusal.New(refusal.Unavailable, "regate is shutting down").After(time.Second))
	s.processes.Close(context.Cause(s.life))
	s.work.Wait()
	s.views.close()
}
