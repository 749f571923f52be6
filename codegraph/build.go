package codegraph

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/source/sandbox"
	"github.com/regate/regate/internal/wire/refusal"
)

const (
	// One company builds one view at a time, so that another's build can always start.
	concurrentBuilds = 2
	// A failed build is reported for this long before a call starts another.
	buildRetryWait = 10 * time.Second
	// So much of a failed indexer's output goes into the log.
	keptLines = 8
)

// Progress is how far a build is.
type Progress struct {
	Phase   string `json:"phase"`
	Percent int    `json:"percent"` // of the phase
}

func (p Progress) String() string {
	if p.Percent == 0 {
		return p.Phase
	}
	return fmt.Sprintf("%s, %d%%", p.Phase, p.Percent)
}

type build struct {
	progress atomic.Pointer[Progress]
	done     chan struct{}
	// These are set before done is closed.
	err   error
	ended time.Time
}

func (b *build) finished() bool {
	select {
	case <-b.done:
		return true
	default:
		return false
	}
}

// wait returns how the build ended.
func (b *build) wait(ctx context.Context) error {
	select {
	case <-b.done:
		return b.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// builders hands out the right to build.
type builders struct {
	all       *semaphore.Weighted
	companies sync.Map
}

func (b *builders) enter(ctx context.Context, company string) (leave func(), err error) {
	entry, _ := b.companies.LoadOrStore(company, semaphore.NewWeighted(1))
	own, _ := entry.(*semaphore.Weighted)
	if err := own.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	if err := b.all.Acquire(ctx, 1); err != nil {
		own.Release(1)
		return nil, err
	}
	return func() { b.all.Release(1); own.Release(1) }, nil
}

// Index starts the target's build, unless its index is ready. wait returns how the build ended.
func (s *Service) Index(target *Target, rebuild bool) (wait func(context.Context) error) {
	for _, other := range s.views.list(target.company) {
		if folder, status := other.status(); folder == target.Checkout() && (rebuild || status.State == Failed) {
			other.forgetIndex()
		}
	}
	v := s.views.acquire(target)
	defer s.views.release(v)
	if b := s.buildOf(v); b != nil {
		return b.wait
	}
	return func(context.Context) error { return nil }
}

// forgetIndex makes the view's next use build it anew, unless that is under way.
func (v *view) forgetIndex() {
	v.mu.Lock()
	if v.build != nil && v.build.finished() {
		v.build = nil
	}
	building := v.build != nil
	v.mu.Unlock()
	if !building {
		_ = v.markUnusable() // the build tries again, and reports it
	}
}

var errStillIndexing = errors.New("the build goes on")

// awaitIndex waits briefly for a build, and then says how far it is.
func (s *Service) awaitIndex(ctx context.Context, v *view) error {
	b := s.buildOf(v)
	if b == nil {
		return nil
	}
	ctx, cancel := context.WithTimeoutCause(ctx, s.limits.IndexWait.Duration(), errStillIndexing)
	defer cancel()
	if err := b.wait(ctx); !errors.Is(err, errStillIndexing) {
		return err
	}
	const message = "the repository is being indexed (%s); ask again shortly"
	return refusal.New(refusal.Indexing, message, b.progress.Load()).After(2 * time.Second)
}

// buildOf returns the view's build, which it starts if need be, or nil if the index is ready.
func (s *Service) buildOf(v *view) *build {
	b, isNew := v.currentBuild()
	if isNew {
		s.detach(v, func() { s.runBuild(v, b) })
	}
	return b
}

func (v *view) currentBuild() (b *build, isNew bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch last := v.build; {
	case last != nil && !last.finished():
		return last, false
	case v.ready:
		return nil, false
	case last != nil && last.err != nil && time.Since(last.ended) < buildRetryWait:
		return last, false
	}
	v.marker = marker{Checkout: v.mirror.Source}
	v.build = &build{done: make(chan struct{})}
	v.build.progress.Store(&Progress{Phase: "waiting for another build"})
	return v.build, true
}

func (s *Service) runBuild(v *view, b *build) {
	defer close(b.done)
	started := time.Now()
	err := s.index(v, b)
	b.ended = time.Now()
	if err == nil {
		s.logger.Info().Str("companyId", v.company).Int("files", v.mirror.Stats().Files).
			Dur("durationMs", time.Since(started)).Msg("indexed")
		return
	}
	s.logger.Error().Err(err).AnErr("cause", errors.Unwrap(err)).
		Str("companyId", v.company).Str("checkout", v.mirror.Source).Msg("indexing failed")
	b.err = explain(err, refusal.IndexFailed,
		"CodeGraph could not index the repository; the operator's log has the cause")
	_ = v.markUnusable()
	_ = os.RemoveAll(v.folder) // half a view would only use up the quota
	v.mirror.Reset()
	v.bytes.Store(0)
}

// index builds a view's copy and its index. Only its first may start from another view's: a rebuild trusts nothing.
func (s *Service) index(v *view, b *build) error {
	life := s.lifeOf(v.company)
	leave, err := s.builders.enter(life, v.company)
	if err != nil {
		return context.Cause(life)
	}
	defer leave()
	ctx, cancel := s.indexTime(v)
	defer cancel()
	if err := v.turns.Acquire(ctx, workers); err != nil {
		return context.Cause(ctx)
	}
	defer v.turns.Release(workers)

	b.progress.Store(&Progress{Phase: "finding CodeGraph"})
	runtime, err := s.runtime(ctx)
	if err != nil {
		return err
	}
	_, err = os.Stat(v.folder)
	isFirst := errors.Is(err, os.ErrNotExist)
	if err := s.dropIndex(v); err != nil {
		return err
	}
	b.progress.Store(&Progress{Phase: "copying"})
	v.mirror.Reset()
	generation, _, err := v.mirror.Refresh(ctx, time.Now())
	if err != nil {
		return err
	}
	if !isFirst || !s.seed(ctx, v, b) {
		if err := s.indexAll(ctx, runtime, v, b); err != nil {
			return err
		}
	}
	if err := v.markReady(); err != nil {
		return err
	}
	v.generation = generation
	return s.views.reserve(v, v.bytes.Load())
}

func (s *Service) dropIndex(v *view) error {
	s.stopProcess(v)
	v.generation = 0
	return errors.Join(v.markUnusable(), os.RemoveAll(v.indexFolder()), os.MkdirAll(v.filesFolder(), 0o700))
}

func (s *Service) indexAll(ctx context.Context, runtime Runtime, v *view, b *build) error {
	if err := s.dropIndex(v); err != nil { // a seed may have failed halfway
		return err
	}
	spec, err := s.spec(runtime, v, "init", "--yes", "--verbose")
	if err != nil {
		return err
	}
	return runIndexer(ctx, spec, b)
}

func (s *Service) indexTime(v *view) (context.Context, context.CancelFunc) {
	tooSlow := refusal.New(refusal.IndexFailed,
		"indexing ran past limits.indexTimeoutMs (%d); narrow the binding, or have the operator raise the limit",
		s.limits.IndexTimeout)
	return context.WithTimeoutCause(s.lifeOf(v.company), s.limits.IndexTimeout.Duration(), tooSlow)
}

var progressLine = regexp.MustCompile(`^\[[\d.]+s\] (?:Phase: (\w+)|\s+\d+/\d+ \((\d+)%\))`)

func runIndexer(ctx context.Context, spec sandbox.Spec, b *build) error {
	b.progress.Store(&Progress{Phase: "starting"})
	indexer, err := sandbox.Start(spec)
	if err != nil {
		return err
	}
	defer indexer.Stop()
	defer context.AfterFunc(ctx, indexer.Stop)()

	var lastLines []string
	lines := bufio.NewScanner(indexer.Stdout)
	for lines.Scan() {
		lastLines = append(lastLines, lines.Text())
		lastLines = lastLines[max(0, len(lastLines)-keptLines):]
		if match := progressLine.FindStringSubmatch(lines.Text()); match != nil {
			percent, _ := strconv.Atoi(match[2])
			b.progress.Store(&Progress{Phase: cmp.Or(match[1], b.progress.Load().Phase), Percent: percent})
		}
	}
	_, _ = io.Copy(io.Discard, indexer.Stdout)
	if err := indexer.Wait(); err != nil {
		return cmp.Or(context.Cause(ctx), fmt.Errorf("codegraph init: %w: %q %s", err, lastLines, indexer.Stderr()))
	}
	return nil
}

// explain keeps a refusal, and hides any other cause from the caller: it may hold host paths.
func explain(err error, code refusal.Code, message string) error {
	if known, ok := errors.AsType[*refusal.Error](err); ok {
		return known
	}
	if errors.Is(err, checkout.ErrMoved) {
		const moved = "the bound folder is gone, unreadable or now leads somewhere else; restore it"
		return refusal.New(refusal.PathInvalid, moved).Because(err)
	}
	return refusal.New(code, "%s", message).Because(err)
}
