package bundles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"

	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
)

// The sources that are not a path or a URL.
const (
	builtInSource = "built-in"
	pushedSource  = "api"
)

// Status is which bundle serves, and why a later one does not.
type Status struct {
	Summary   `json:",inline"`
	Source    string  `json:"source"`
	LastError *string `json:"lastError"`
}

// Keeper activates bundles, and keeps every one that it has activated.
type Keeper struct {
	settings config.Bundle
	limits   config.Limits
	db       *store.DB
	log      *audit.Log
	tenants  *tenants.Registry
	logger   zerolog.Logger

	// offering is held while a bundle is checked, and switching while one takes the active one's place.
	offering, switching sync.Mutex
	active              atomic.Pointer[Status]
	// A source that works again clears its own error, but not a refused push's.
	pushError, pollError atomic.Pointer[string]

	trials trials
}

// NewKeeper starts with the last bundle that was activated, so it needs no source.
func NewKeeper(
	ctx context.Context, settings config.Config, db *store.DB, log *audit.Log,
	registry *tenants.Registry, logger zerolog.Logger,
) (*Keeper, error) {
	k := &Keeper{
		settings: settings.Bundle,
		limits:   settings.Limits,
		db:       db,
		log:      log,
		tenants:  registry,
		logger:   logger,
	}
	if _, err := k.keys(false); err != nil {
		return nil, fmt.Errorf("bundle.publicKey: %w", errors.Unwrap(err))
	}
	status, release, err := k.latest(ctx)
	if err != nil {
		return nil, err
	}
	release.Awaited = status.Revision == 0 && k.settings.URL+k.settings.Path != ""
	registry.Start(release, k.follow)
	k.active.Store(status)
	return k, nil
}

func (k *Keeper) latest(ctx context.Context) (*Status, *tenants.Release, error) {
	body, found, err := store.Column[[]byte]("SELECT body FROM bundles ORDER BY revision DESC LIMIT 1").First(ctx, k.db)
	if err != nil {
		return nil, nil, err
	}
	status := &Status{Source: builtInSource}
	if found {
		if err := json.Unmarshal(body, status); err != nil {
			return nil, nil, err
		}
	}
	release, err := k.Release(ctx, status.Revision)
	if err != nil {
		return nil, nil, fmt.Errorf("load the stored bundle %d: %w", status.Revision, err)
	}
	return status, release, nil
}

func (k *Keeper) follow(ctx context.Context, revision int64) error {
	if k.active.Load().Revision >= revision {
		return nil
	}
	k.switching.Lock()
	defer k.switching.Unlock()
	if k.active.Load().Revision >= revision {
		return nil
	}
	status, release, err := k.latest(context.WithoutCancel(ctx)) // others wait for it too
	if err != nil {
		return err
	}
	k.tenants.Serve(release)
	k.active.Store(status)
	k.pushError.Store(nil)
	return nil
}

// CatchUp serves whatever another replica has activated.
func (k *Keeper) CatchUp(ctx context.Context) error {
	revision, err := store.LatestRevision(ctx, k.db)
	if err != nil {
		return err
	}
	return k.follow(ctx, revision)
}

// Status does not wait for a bundle that is still being checked.
func (k *Keeper) Status(ctx context.Context) Status {
	_ = k.CatchUp(ctx) // without the database, what serves here is still the answer
	status := *k.active.Load()
	status.LastError = cmp.Or(k.pushError.Load(), k.pollError.Load())
	return status
}

// Find describes a bundle that was once active. Revision 0 has none.
func Find(ctx context.Context, db store.Reader, revision int64) (*Summary, error) {
	body, found, err := store.Column[[]byte]("SELECT body FROM bundles WHERE revision = $1").First(ctx, db, revision)
	if !found {
		return nil, err
	}
	var summary Summary
	return &summary, json.Unmarshal(body, &summary)
}

// Archive returns an activated bundle as it came.
func (k *Keeper) Archive(ctx context.Context, revision int64) ([]byte, error) {
	const query = "SELECT archive FROM bundles WHERE revision = $1"
	archive, found, err := store.Column[[]byte](query).First(ctx, k.db, revision)
	if err != nil || found {
		return archive, err
	}
	return nil, refusal.New(refusal.NotFound, "no bundle is active; publish one with `regate bundle push`")
}

// Release compiles a revision that was once active. Its signature was checked then.
func (k *Keeper) Release(ctx context.Context, revision int64) (*tenants.Release, error) {
	content := &Content{}
	if revision > 0 {
		archive, err := k.Archive(ctx, revision)
		if err != nil {
			return nil, err
		}
		if content, err = Open(archive, nil, largestStored); err != nil {
			return nil, err
		}
	}
	return content.Release(ctx, k.limits.PolicyTimeout.Duration())
}

// A limit that is lowered later must not lock out what was stored.
const largestStored = 1 << 42

// Preview compiles a bundle without activating it. Unless it is trusted, it must be signed; Try takes any.
func (k *Keeper) Preview(ctx context.Context, archive []byte, trusted bool) (*tenants.Release, error) {
	var keys Keys
	if !trusted {
		var err error
		if keys, err = k.keys(true); err != nil {
			return nil, err
		}
	}
	content, err := Open(archive, keys, k.limits.MaxBundleBytes)
	if err != nil {
		return nil, err
	}
	return content.Release(ctx, k.limits.PolicyTimeout.Duration())
}

// keys reads the file each time, so that a rotation needs no restart. A bundle from the operator's own source needs
// a signature only if a key is configured. For any other, a key is required.
func (k *Keeper) keys(required bool) (Keys, error) {
	if k.settings.PublicKey == "" && required {
		return nil, invalid("no signature can be checked, because bundle.publicKey is not configured; " +
			"set it to the file that `regate bundle keygen` made")
	}
	if k.settings.PublicKey == "" {
		return nil, nil
	}
	keys, err := ReadKeys(k.settings.PublicKey)
	if err != nil {
		const message = "bundle.publicKey cannot be read, so no signature can be checked"
		return nil, refusal.New(refusal.InvalidBundle, message).Because(err)
	}
	return keys, nil
}

// Push activates a bundle that the operator sent.
func (k *Keeper) Push(ctx context.Context, archive []byte) (Status, error) {
	err := k.offer(ctx, archive, pushedSource)
	k.report(&k.pushError, pushedSource, err)
	return k.Status(ctx), err
}

// offer activates a bundle if it is valid, and newer than the one that serves.
func (k *Keeper) offer(ctx context.Context, archive []byte, source string) error {
	k.offering.Lock()
	defer k.offering.Unlock()
	keys, err := k.keys(source == pushedSource)
	if err != nil {
		return err
	}
	content, err := Open(archive, keys, k.limits.MaxBundleBytes)
	if err != nil {
		return err
	}
	if isNew, err := k.isNew(ctx, content); !isNew {
		return err
	}
	release, err := content.Release(ctx, k.limits.PolicyTimeout.Duration())
	if err != nil {
		return err
	}
	status := &Status{Summary: content.Summary, Source: source}
	status.ActivatedAt = time.Now().UTC()
	activate := func(tx *store.Tx) ([]audit.Event, error) {
		return k.activate(tx, status, release, archive)
	}
	k.switching.Lock()
	err = k.log.Change(audit.Instance, activate)
	k.switching.Unlock()
	if errors.Is(err, audit.ErrStale) {
		_, err = k.isNew(ctx, content)
		return err
	}
	if err != nil {
		return err
	}
	k.pushError.Store(nil)
	k.logger.Info().Int64("revision", status.Revision).Str("source", source).Str("digest", status.Digest).
		Msg("bundle activated")
	return nil
}

// isNew is false without an error for the bundle that already serves.
func (k *Keeper) isNew(ctx context.Context, content *Content) (bool, error) {
	if err := k.CatchUp(ctx); err != nil {
		return false, err
	}
	active := k.active.Load()
	if content.Revision > active.Revision {
		return true, nil
	}
	if content.Revision == active.Revision && content.Digest == active.Digest {
		return false, nil
	}
	return false, refusal.New(refusal.Conflict, "bundle revision %d is not newer than the active revision %d; "+
		"to go back, sign the older content under revision %d",
		content.Revision, active.Revision, active.Revision+1)
}

func (k *Keeper) activate(
	tx *store.Tx, status *Status, release *tenants.Release, archive []byte,
) ([]audit.Event, error) {
	latest, err := store.LatestRevision(context.Background(), tx)
	if err != nil {
		return nil, err
	}
	if latest >= status.Revision { // another replica was quicker
		return nil, audit.ErrStale
	}
	body, err := json.Marshal(status)
	if err != nil {
		return nil, err
	}
	const insert = "INSERT INTO bundles (revision, body, archive) VALUES ($1, $2, $3)"
	if err := tx.Exec(insert, status.Revision, string(body), archive); err != nil {
		return nil, err
	}
	if err := k.tenants.Activate(tx, release, fmt.Sprintf("bundle %d", status.Revision)); err != nil {
		return nil, err
	}
	tx.OnCommit(func() { k.active.Store(status) })
	return []audit.Event{audit.NewEvent(audit.Instance, "bundle.activated", status.Summary)}, nil
}

// report shows an error in the status, and logs it once however often it recurs.
func (k *Keeper) report(last *atomic.Pointer[string], source string, err error) {
	if err == nil {
		last.Store(nil)
		return
	}
	message := err.Error()
	if before := last.Swap(&message); before != nil && *before == message {
		return
	}
	k.logger.Error().Err(err).AnErr("cause", errors.Unwrap(err)).Str("source", source).
		Msg("bundle refused; the last good policy still serves")
	// Any other error is of the source, and may name a path.
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		// Later fails only once the log is closed.
		_ = k.log.Later(audit.NewEvent(audit.Instance, "bundle.refused", refused))
	}
}
