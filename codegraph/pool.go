package codegraph

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"
)

// Why a process was stopped. The queries that it was running are tried again.
var (
	errEvicted = errors.New("the process made room for another")
	errRunaway = errors.New("a query ran past its time limit")
	errCrashed = errors.New("the process ended")
)

// slot is one place in the pool, from a process's start to its end.
type slot struct {
	view *view
	life context.Context
	stop context.CancelCauseFunc

	started chan struct{} // closed once server or err is set
	server  *server
	err     error
	gone    chan struct{}

	users    int
	lastUsed time.Time
	draining bool // it takes no new query, and stops after its last
}

// pool bounds the processes. When it is full, the company that holds the most gives one up.
type pool struct {
	size  int
	idle  time.Duration
	life  context.Context
	start func(context.Context, *view) (*server, error)

	mu      sync.Mutex
	slots   map[*view]*slot
	waiting []*view
	changed chan struct{}
}

// acquire returns the view's slot once its server is up. The caller must release it.
func (p *pool) acquire(ctx context.Context, v *view) (*slot, error) {
	s, err := p.reserve(ctx, v)
	if err != nil {
		return nil, err
	}
	return p.await(ctx, s)
}

// running is acquire for a process that exists already. It returns nil if none does.
func (p *pool) running(ctx context.Context, v *view) *slot {
	p.mu.Lock()
	s := p.slots[v]
	if s != nil {
		s.users++
	}
	p.mu.Unlock()
	if s == nil {
		return nil
	}
	up, err := p.await(ctx, s)
	if err != nil {
		s.stop(err)
	}
	return up
}

func (p *pool) await(ctx context.Context, s *slot) (*slot, error) {
	var err error
	select {
	case <-s.started:
		err = s.err
	case <-ctx.Done():
		err = context.Cause(ctx)
	}
	if err != nil {
		p.release(s)
		return nil, err
	}
	return s, nil
}

func (p *pool) reserve(ctx context.Context, v *view) (*slot, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = append(p.waiting, v)
	defer func() {
		at := slices.Index(p.waiting, v)
		p.waiting = slices.Delete(p.waiting, at, at+1)
		p.announce()
	}()
	for {
		if err := context.Cause(p.life); err != nil {
			return nil, err
		}
		s := p.slots[v]
		if s == nil && p.nextInLine() == v {
			s = p.makeRoom(v)
		}
		if s != nil && !s.draining && s.life.Err() == nil {
			s.users++
			return s, nil
		}
		if p.changed == nil {
			p.changed = make(chan struct{})
		}
		changed := p.changed
		p.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
		}
		p.mu.Lock()
		if ctx.Err() != nil {
			return nil, context.Cause(ctx)
		}
	}
}

func (p *pool) announce() {
	if p.changed != nil {
		close(p.changed)
		p.changed = nil
	}
}

func (p *pool) held(company string) (count int) {
	for v := range p.slots {
		if v.company == company {
			count++
		}
	}
	return count
}

// nextInLine is the first waiter of the company that holds the fewest processes.
func (p *pool) nextInLine() (next *view) {
	for _, v := range p.waiting {
		if p.slots[v] == nil && (next == nil || p.held(v.company) < p.held(next.company)) {
			next = v
		}
	}
	return next
}

// makeRoom starts v's process if there is room, and otherwise begins to free some.
func (p *pool) makeRoom(v *view) *slot {
	if len(p.slots) < p.size {
		s := &slot{view: v, started: make(chan struct{}), gone: make(chan struct{}), lastUsed: time.Now()}
		s.life, s.stop = context.WithCancelCause(p.life)
		p.slots[v] = s
		go p.run(s)
		return s
	}
	slots := slices.Collect(maps.Values(p.slots))
	victim := slices.MinFunc(slots, p.evictionOrder)
	switch {
	case slices.ContainsFunc(slots, func(s *slot) bool { return s.life.Err() != nil }): // room is on its way
	case victim.users == 0 || p.held(victim.view.company) > p.held(v.company)+1:
		victim.stop(errEvicted)
	case !slices.ContainsFunc(slots, func(s *slot) bool { return s.draining }):
		victim.draining = true
	}
	return nil
}

// evictionOrder puts the idle first, then the company that holds the most, then the longest unused.
func (p *pool) evictionOrder(a, b *slot) int {
	return cmp.Or(
		cmp.Compare(min(a.users, 1), min(b.users, 1)),
		cmp.Compare(p.held(b.view.company), p.held(a.view.company)),
		a.lastUsed.Compare(b.lastUsed),
	)
}

func (p *pool) run(s *slot) {
	s.server, s.err = p.start(s.life, s.view)
	if s.err != nil {
		s.stop(s.err)
		s.err = context.Cause(s.life)
	}
	close(s.started)
	if s.err == nil {
		p.supervise(s)
		s.server.Stop()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.slots, s.view)
	close(s.gone)
	p.announce()
}

func (p *pool) supervise(s *slot) {
	checks := time.NewTicker(max(p.idle/4, time.Millisecond))
	defer checks.Stop()
	for {
		select {
		case <-s.life.Done():
			return
		case <-s.server.Closed():
			s.stop(errCrashed)
		case <-checks.C:
			p.mu.Lock()
			if s.users == 0 && time.Since(s.lastUsed) > p.idle {
				s.stop(errEvicted)
			}
			p.mu.Unlock()
		}
	}
}

func (p *pool) release(s *slot) {
	p.mu.Lock()
	defer p.mu.Unlock()
	s.users--
	s.lastUsed = time.Now()
	if s.draining && s.users == 0 {
		s.stop(errEvicted)
	}
	p.announce()
}

// stopWhere stops the processes of the views that match, waits for them, and counts them.
func (p *pool) stopWhere(matches func(*view) bool) int {
	p.mu.Lock()
	slots := slices.DeleteFunc(slices.Collect(maps.Values(p.slots)), func(s *slot) bool { return !matches(s.view) })
	p.mu.Unlock()
	for _, s := range slots {
		s.stop(errEvicted)
	}
	for _, s := range slots {
		<-s.gone
	}
	return len(slots)
}

func (p *pool) stopView(v *view) { p.stopWhere(func(other *view) bool { return other == v }) }

// Load is how full the pool and the cache are.
type Load struct{ Processes, Waiting, CachedBytes int }

// Load returns it as it is now.
func (s *Service) Load() Load {
	cached := int(s.answers.cache.WeightedSize())
	s.pool.mu.Lock()
	defer s.pool.mu.Unlock()
	return Load{Processes: len(s.pool.slots), Waiting: len(s.pool.waiting), CachedBytes: cached}
}
