package upstream

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/config"
	"github.com/regate/regate/internal/jsonrpc"
)

// A process that fails this often within the window is not started again until the first failure has left it.
const (
	mostFailures  = 3
	failureWindow = time.Minute
)

// Why a session ended, or could not begin.
var (
	ErrStopped    = errors.New("its process was stopped")
	ErrSuppressed = errors.New("it keeps failing, so it is not restarted for now")
	ErrNoSlot     = errors.New("every runtime slot is busy")
	errSlowStart  = errors.New("it did not answer the handshake within limits.startupTimeoutMs")
)

// Key is one connection under one credential. No two companies share one.
type Key struct{ Company, ConnectionID, AgentID string }

// Target is a server that can be called.
type Target struct {
	Key
	Stdio bool
	// Fingerprint changes with whatever Resolve would return.
	Fingerprint string
	Resolve     func(context.Context) (Endpoint, error)
}

// Events are what a supervisor tells of its sessions. None may block.
type Events struct {
	// ListChanged is also told of each new session: the server may have changed since the last.
	ListChanged func(Key)
	// Failed gets the end of a process's stderr, which may hold host paths and secrets.
	Failed func(key Key, err error, stderr string)
}

// Supervisor keeps one session for each key, and for stdio servers bounds and watches their processes.
type Supervisor struct {
	client *http.Client
	limits config.Limits
	events Events

	life context.Context
	end  context.CancelCauseFunc
	work sync.WaitGroup

	mu    sync.Mutex
	slots map[Key]*slot
}

type slot struct {
	stdio     bool
	current   *lease // nil while stopped or failed
	failures  []time.Time
	lastError error
	starts    int
}

// lease is a session, and who is using it.
type lease struct {
	*session
	fingerprint string
	opened      chan struct{} // closed once err is set
	err         error
	gone        chan struct{}

	users         int
	started, used time.Time
	busySince     time.Time
	superseded    bool // it ends with its last call
}

// purpose is why a session is wanted. Reading the catalog must neither keep an idle process alive nor ask for another reading.
type purpose int

const (
	forCall purpose = iota
	forCatalog
)

// NewSupervisor opens no session until a call needs one.
func NewSupervisor(client *http.Client, limits config.Limits, events Events) *Supervisor {
	s := &Supervisor{client: client, limits: limits, events: events, slots: map[Key]*slot{}}
	s.life, s.end = context.WithCancelCause(context.Background())
	return s
}

// Call runs a tool. It is never sent twice, unless the server turned it away unread.
func (s *Supervisor) Call(ctx context.Context, target Target, call Call) (result jsonrpc.Result, err error) {
	err = s.with(ctx, target, forCall, func(l *lease) (err error) {
		result, err = l.call(ctx, call)
		return err
	})
	return result, err
}

// Discover asks a server for its tools and its instructions.
func (s *Supervisor) Discover(ctx context.Context, target Target) (tools []jsontext.Value, instructions string, err error) {
	err = s.with(ctx, target, forCatalog, func(l *lease) (err error) {
		instructions = l.greeting.Instructions
		tools, err = ListTools(ctx, l)
		return err
	})
	return tools, instructions, err
}

// Greet returns the instructions that a server on HTTP gives now, in a session that it then leaves.
func (s *Supervisor) Greet(ctx context.Context, target Target) (string, error) {
	endpoint, err := target.Resolve(ctx)
	if err != nil {
		return "", err
	}
	brief := newSession(s.life, func() {})
	err = brief.open(ctx, s.client, endpoint, s.limits.MaxUpstreamMessageBytes)
	brief.end(ErrStopped)
	brief.leave()
	return brief.greeting.Instructions, err
}

func (s *Supervisor) with(ctx context.Context, target Target, why purpose, use func(*lease) error) (err error) {
	for range 2 {
		var l *lease
		if l, err = s.acquire(target, why); err != nil {
			return err
		}
		select {
		case <-l.opened:
			if err = l.err; err == nil {
				err = use(l)
			}
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
		if errors.Is(err, ErrClosed) && errors.Is(context.Cause(l.life), ErrStopped) {
			err = ErrStopped
		}
		s.release(l, why)
		if !errors.Is(err, errSessionLost) {
			break
		}
		l.end(err)
	}
	return err
}

func (s *Supervisor) acquire(target Target, why purpose) (*lease, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := context.Cause(s.life); err != nil {
		return nil, err
	}
	place := s.slots[target.Key]
	if place == nil {
		place = &slot{}
		s.slots[target.Key] = place
	}
	if !place.isLive() || place.current.fingerprint != target.Fingerprint {
		if err := s.start(place, target, why); err != nil {
			return nil, err
		}
	}
	l := place.current
	l.users++
	if l.users == 1 {
		l.busySince = time.Now()
	}
	return l, nil
}

// start gives a slot a new session. It needs the lock.
func (s *Supervisor) start(place *slot, target Target, why purpose) error {
	victim, _, err := s.findRoom(target)
	if err != nil {
		return err
	}
	if victim != nil {
		victim.end(ErrStopped)
	}
	if previous := place.current; previous != nil {
		previous.superseded = true
		if previous.users == 0 {
			previous.end(ErrStopped)
		}
	}
	l := &lease{
		session:     newSession(s.life, func() { s.events.ListChanged(target.Key) }),
		fingerprint: target.Fingerprint,
		opened:      make(chan struct{}), gone: make(chan struct{}),
		started: time.Now(), used: time.Now(),
	}
	place.stdio, place.current = target.Stdio, l
	place.starts++
	s.work.Go(func() { s.run(place, l, target, why) })
	return nil
}

func (s *Supervisor) release(l *lease, why purpose) {
	s.mu.Lock()
	defer s.mu.Unlock()
	l.users--
	l.busySince = time.Now()
	if why == forCall {
		l.used = l.busySince
	}
	if l.superseded && l.users == 0 {
		l.end(ErrStopped)
	}
}

// Obstacle says why a call could not be given a process now, and for how long.
func (s *Supervisor) Obstacle(target Target) (wait time.Duration, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, wait, err = s.findRoom(target)
	return wait, err
}

// findRoom returns the idle process that must end before the target's can start, if one must.
func (s *Supervisor) findRoom(target Target) (victim *lease, wait time.Duration, err error) {
	place := s.slots[target.Key]
	if !target.Stdio || place.isLive() {
		return nil, 0, nil
	}
	if wait := place.suppressedFor(); wait > 0 {
		return nil, wait, ErrSuppressed
	}
	var all, own []*lease
	for key, other := range s.slots {
		if !other.stdio || !other.isLive() {
			continue
		}
		all = append(all, other.current)
		if key.Company == target.Company {
			own = append(own, other.current)
		}
	}
	var candidates []*lease
	switch {
	case len(own) >= s.limits.MaxCompanyRuntimeSlots:
		candidates = own
	case len(all) >= s.limits.MaxRuntimeSlots:
		candidates = all
	default:
		return nil, 0, nil
	}
	idle := slices.DeleteFunc(candidates, func(l *lease) bool { return l.users > 0 })
	if len(idle) == 0 {
		return nil, time.Second, ErrNoSlot
	}
	return slices.MinFunc(idle, func(a, b *lease) int { return a.used.Compare(b.used) }), 0, nil
}

// IsLive reports whether a key has a process or a session now.
func (s *Supervisor) IsLive(key Key) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.slots[key].isLive()
}

func (p *slot) isLive() bool { return p != nil && p.current != nil && p.current.life.Err() == nil }

func (p *slot) suppressedFor() time.Duration {
	if p == nil || !p.stdio || len(p.failures) < mostFailures {
		return 0
	}
	return failureWindow - time.Since(p.failures[len(p.failures)-mostFailures])
}

func (s *Supervisor) run(place *slot, l *lease, target Target, why purpose) {
	defer close(l.gone)
	ctx, cancel := context.WithTimeoutCause(l.life, s.limits.StartupTimeout.Duration(), errSlowStart)
	endpoint, err := target.Resolve(ctx)
	if err == nil {
		err = l.open(ctx, s.client, endpoint, s.limits.MaxUpstreamMessageBytes)
	}
	cancel()
	if err != nil {
		l.end(err)
		l.err = context.Cause(l.life)
		s.retire(place, l, target.Key)
	}
	close(l.opened)
	if err == nil {
		if why == forCall {
			l.listChanged()
		}
		s.watchIdle(l)
		s.retire(place, l, target.Key)
	}
	l.leave()
}

func (s *Supervisor) watchIdle(l *lease) {
	idle := s.limits.ProcessIdle.Duration()
	for l.life.Err() == nil {
		select {
		case <-l.life.Done():
		case <-time.After(idle / 4):
			s.mu.Lock()
			if l.users == 0 && time.Since(l.used) > idle {
				l.end(ErrStopped)
			}
			s.mu.Unlock()
		}
	}
}

func (s *Supervisor) retire(place *slot, l *lease, key Key) {
	cause := context.Cause(l.life)
	failed := !errors.Is(cause, ErrStopped) && !errors.Is(cause, errSessionLost)
	s.mu.Lock()
	if place.current == l {
		place.current, place.lastError = nil, nil
	}
	if failed {
		place.lastError = cause
		place.failures = append(place.failures, time.Now())
		place.failures = place.failures[max(0, len(place.failures)-mostFailures):]
	}
	s.mu.Unlock()
	if !failed {
		return
	}
	var stderr string
	if l.stdio != nil {
		l.stdio.Stop()
		stderr = l.stdio.Stderr()
	}
	s.events.Failed(key, cause, stderr)
}

// Stop ends the sessions whose keys match, and forgets their failures. It waits for their processes.
func (s *Supervisor) Stop(matches func(Key) bool) {
	var ending []*lease
	s.mu.Lock()
	for key, place := range s.slots {
		if !matches(key) {
			continue
		}
		place.failures, place.lastError = nil, nil
		if place.current == nil {
			continue
		}
		place.current.end(ErrStopped)
		if place.stdio {
			ending = append(ending, place.current)
		}
	}
	s.mu.Unlock()
	for _, l := range ending {
		<-l.gone
	}
}

// Close ends every session.
func (s *Supervisor) Close() {
	s.mu.Lock()
	s.end(ErrStopped)
	s.mu.Unlock()
	s.work.Wait()
}
