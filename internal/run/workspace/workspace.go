// Package workspace keeps the copy of a checkout that an agent's runs work in, and brings their work back.
//
// Its folder holds:
//
//	files      the copy, with a git repository that the agent controls
//	base.git   the repository of the copy's first commit, which the agent can only read
//	manifest   each file as it was copied
//	run        the run whose work has not come back yet, if there is one
//	home, tmp  the run's own; etc has its client's managed settings
//	carried    the user's settings for a client, as the home last got them
//	held/RUN   the work that was held back
package workspace

import (
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/regate/regate/internal/storage/datadir"
	"github.com/regate/regate/internal/storage/durable"
)

// ErrInUse means that another run has the workspace.
var ErrInUse = errors.New("another run has this workspace")

// Workspace is one agent's, for one checkout.
type Workspace struct {
	folder, checkout string
	lock             *flock.Flock
	// manifest is nil until it is needed.
	manifest *manifest
}

// Run is what it takes to bring a run's work back, also after a crash.
type Run struct {
	ID string
	// Branch is the one for its commits.
	Branch string
	// Base is the workspace's first commit, and Head what the checkout was at. That is empty if it has no commit.
	Base, Head string
}

// Open keeps other runs out until Close, or until the process ends.
func Open(folder, checkout string) (*Workspace, error) {
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, fmt.Errorf("the workspace cannot be made: %w", err)
	}
	folder, err := filepath.EvalSymlinks(folder)
	if err != nil {
		return nil, err
	}
	w := &Workspace{folder: folder, checkout: checkout, lock: flock.New(filepath.Join(folder, "lock"))}
	if isOurs, err := w.lock.TryLock(); err != nil {
		return nil, err
	} else if !isOurs {
		return nil, ErrInUse
	}
	return w, nil
}

// Close leaves the files, so that the next run copies only what has changed.
func (w *Workspace) Close() { _ = w.lock.Unlock() }

func (w *Workspace) path(names ...string) string {
	return filepath.Join(w.folder, filepath.Join(names...))
}

// Files is the copy's folder.
func (w *Workspace) Files() string { return w.path(datadir.WorkspaceFiles) }

// Home lasts from run to run.
func (w *Workspace) Home() (string, error) { return w.path("home"), os.MkdirAll(w.path("home"), 0o700) }

// Carried is the folder that remembers which of the user's settings the home has been given.
func (w *Workspace) Carried() string { return w.path("carried") }

// Scratch returns an empty folder, which lasts until it is asked for again.
func (w *Workspace) Scratch(name string) (string, error) {
	return w.path(name), errors.Join(durable.RemoveAll(w.path(name)), os.Mkdir(w.path(name), 0o700))
}

// Unfinished returns the run whose work has not come back, or nil.
func (w *Workspace) Unfinished() (*Run, error) {
	var run Run
	if err := w.load("run", &run); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &run, nil
}

func (w *Workspace) load(name string, value any) error {
	file, err := os.Open(w.path(name))
	if err != nil {
		return err
	}
	defer file.Close()
	if err := gob.NewDecoder(file).Decode(value); err != nil {
		return fmt.Errorf("%s is damaged (%w); save what you need from %s, and delete that folder",
			file.Name(), err, w.folder)
	}
	return nil
}

func (w *Workspace) save(name string, value any) error {
	return durable.Write(w.path(name), func(out io.Writer) error { return gob.NewEncoder(out).Encode(value) })
}
