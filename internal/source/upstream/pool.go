package upstream

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/source/supervisor"
	"github.com/regate/regate/internal/wire/jsonrpc"
)

var errSlowStart = errors.New("it did not answer the handshake within limits.startupTimeoutMs")

// Key is those who share one session of a connection: a run, an agent or, with neither, the connection's company.
type Key struct {
	Company, ConnectionID, AgentID, RunID string
	// Generation tells an agent from the earlier ones with its name.
	Generation int
}

// Own is the key of the connection itself.
func (k Key) Own() Key { return Key{Company: k.Company, ConnectionID: k.ConnectionID} }

// Target is a server that can be called.
type Target struct {
	Key
	// Common is the key of all who have the same credentials. If the server keeps no session, they use one.
	Common Key
	// CatalogOnly means a process that no call will use. It takes no caller's slot, and soon ends.
	CatalogOnly bool
	Stdio       bool
	// Fingerprint changes with whatever Resolve would return.
	Fingerprint string
	Resolve     func(context.Context) (Endpoint, error)

	// discovering means that the session is wanted for the catalog. That must not keep an idle process alive, take
	// the place of another, or cause the catalog to be read again.
	discovering bool
}

// Events are what a pool tells of its sessions. None may block.
type Events struct {
	// ListChanged is also told of each new session: the server may have changed since the last.
	ListChanged func(Key)
	// Failed gets the end of a process's stderr, which may hold host paths and secrets.
	Failed func(key Key, err error, stderr string)
}

// Pool keeps one session for each key.
type Pool struct {
	settings   config.Config
	events     Events
	supervisor *supervisor.Supervisor[Key, *member]
	histories  map[Key]*history // the supervisor's lock guards these
	// discoveries has a token for each process that is being asked for its catalog.
	discoveries *semaphore.Weighted
	// leaving counts the servers on HTTP that are being told that a session has ended.
	leaving sync.WaitGroup
}

// NewPool opens no session until a call needs one.
func NewPool(settings config.Config, events Events) *Pool {
	return &Pool{
		settings: settings, events: events, supervisor: supervisor.New[Key, *member](),
		histories: map[Key]*history{}, discoveries: semaphore.NewWeighted(mostCatalogProcesses),
	}
}

// Answer is a call's result.
type Answer struct {
	jsonrpc.Result
	// NewSession means that the server keeps a session, and that this is the caller's first result or error from it.
	NewSession bool
}

// Call sends a call in the target's session. Only a read is ever sent again.
func (p *Pool) Call(ctx context.Context, target Target, call Call) (answer Answer, err error) {
	if target, err = p.sharedIfStateless(ctx, target); err != nil {
		return answer, err
	}
	call.isPrivate = target.AgentID != ""
	err = p.use(ctx, target, func(m *member) (err error) {
		answer.Result, err = m.Call(ctx, call)
		if err == nil && call.Watch != nil {
			go p.keepWatched(target, m, call.Watch)
		}
		if isAnswer(err) && !m.stateless && call.Method == CallTool { // only a tool's result has room for a note
			_, known := m.callers.LoadOrStore(call.Caller, true)
			answer.NewSession = !known
		}
		return err
	})
	return answer, err
}

// sharedIfStateless spares each agent a handshake with a server that keeps no session. The common session tells.
func (p *Pool) sharedIfStateless(ctx context.Context, target Target) (Target, error) {
	if target.Stdio || target.Key == target.Common {
		return target, nil
	}
	if own, ok := p.supervisor.Find(target.Key); ok && target.fits(own) {
		return target, nil
	}
	common := target
	common.Key = target.Common
	err := p.use(ctx, common, func(m *member) error {
		if m.stateless {
			target = common
		}
		return nil
	})
	return target, err
}

// Start opens the target's session ahead of its first call.
func (p *Pool) Start(ctx context.Context, target Target) error {
	return p.use(ctx, target, func(*member) error { return nil })
}

// Discover asks a server what it offers.
func (p *Pool) Discover(ctx context.Context, target Target) (offer Offer, err error) {
	if target.Stdio {
		if p.discoveries.Acquire(ctx, 1) != nil {
			return offer, context.Cause(ctx)
		}
		defer p.discoveries.Release(1)
	}
	list := func(m *member) (err error) {
		offer, err = m.offer(ctx)
		return err
	}
	target.discovering = true
	err = p.use(ctx, target, list)
	if errors.Is(err, ErrNoSlot) {
		target.CatalogOnly = true
		err = p.use(ctx, target, list)
	}
	return offer, err
}

// Greet returns the instructions that a server on HTTP gives now, in a session that it then leaves.
func (p *Pool) Greet(ctx context.Context, target Target) (string, error) {
	endpoint, err := target.Resolve(ctx)
	if err != nil {
		return "", err
	}
	brief := NewSession(context.WithCancelCause(ctx))
	defer brief.Close()
	err = brief.Open(ctx, p.settings, endpoint)
	return brief.greeting.Instructions, err
}

// use works in the target's session. If the server has forgotten that, it uses a new one, unless a write has left.
func (p *Pool) use(ctx context.Context, target Target, work func(*member) error) error {
	job := supervisor.Job[Key, *member]{
		Key: target.Key, Fits: target.fits, Idle: p.settings.Limits.ProcessIdle.Duration(),
		Background: target.discovering,
		MakeRoom:   func(children map[Key]*child, _ []Key) error { return p.makeRoom(children, target) },
		New: func(life context.Context, stop context.CancelCauseFunc) *member {
			past := cmp.Or(p.histories[target.Key], &history{})
			past.starts++
			p.histories[target.Key] = past
			return &member{Session: NewSession(life, stop), pool: p, target: target, history: past}
		},
	}
	if target.CatalogOnly {
		job.Idle = min(job.Idle, catalogProcessTime)
	}
	attempt := func(c *child) error {
		err := work(c.Worker)
		if errors.Is(err, errSessionLost) {
			c.Stop(errSessionLost)
		}
		return err
	}
	err := p.supervisor.Use(ctx, job, attempt)
	if _, sent := errors.AsType[UnknownOutcomeError](err); errors.Is(err, errSessionLost) && !sent {
		return p.supervisor.Use(ctx, job, attempt)
	}
	return err
}

// fits reports whether a session will do for the target.
func (t Target) fits(m *member) bool {
	return m.target.Fingerprint == t.Fingerprint && !m.outdated.Load() && (t.CatalogOnly || !m.target.CatalogOnly)
}

// IsLive reports whether any process or session of the key's connection is there now.
func (p *Pool) IsLive(connection Key) (found bool) {
	p.supervisor.Inspect(func(children map[Key]*child, _ []Key) {
		for key, c := range children {
			found = found || key.Own() == connection.Own() && c.IsLive()
		}
	})
	return found
}

// Stop ends the sessions whose keys match, waits for their processes, and forgets their failures.
func (p *Pool) Stop(matches func(Key) bool) {
	p.supervisor.Stop(matches)
	p.supervisor.Update(func() {
		for key, past := range p.histories {
			if matches(key) {
				past.failures, past.lastError = nil, nil
			}
		}
	})
}

// Close ends every session.
func (p *Pool) Close() {
	p.supervisor.Close(supervisor.ErrStopped)
	p.leaving.Wait()
}

type child = supervisor.Child[*member]

// member is a session in the pool.
type member struct {
	*Session
	pool     *Pool
	target   Target
	history  *history
	callers  sync.Map // those who have had an answer from it
	outdated atomic.Bool
}

func (m *member) Start() error {
	p, key := m.pool, m.target.Key
	ctx, cancel := context.WithTimeoutCause(m.life, p.settings.Limits.StartupTimeout.Duration(), errSlowStart)
	defer cancel()
	endpoint, err := m.target.Resolve(ctx)
	if err != nil {
		return err
	}
	m.listChanged = func() { p.events.ListChanged(key) }
	if err := m.Open(ctx, p.settings, endpoint); err != nil {
		return err
	}
	p.supervisor.Update(func() { m.history.lastError = nil })
	if m.target.discovering {
		return nil
	}
	// The next catalog must not be read from a program that is older than this caller's.
	if own, ok := p.supervisor.Find(key.Own()); ok && own != m && own.target.CatalogOnly {
		own.outdated.Store(true)
	}
	m.listChanged()
	return nil
}

func (m *member) Close() {
	cause := context.Cause(m.life)
	failed := !errors.Is(cause, supervisor.ErrStopped) && !errors.Is(cause, errSessionLost)
	if failed {
		m.pool.supervisor.Update(func() { m.history.fail(cause) })
	}
	if m.target.Stdio {
		m.Session.Close()
	} else { // nothing has to wait for a server to hear of it
		m.pool.leaving.Go(m.Session.Close)
	}
	if failed {
		m.pool.events.Failed(m.target.Key, cause, m.Stderr())
	}
}
