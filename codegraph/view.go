package codegraph

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/semaphore"

	"github.com/regate/regate/codegraph/checkout"
)

// marker is view.json. It exists only while the index beside it is whole.
type marker struct {
	Checkout   string         `json:"checkout"`
	CodeGraph  string         `json:"codegraph"`
	IndexedAt  time.Time      `json:"indexedAt"`
	Copy       checkout.Stats `json:"copy"`
	IndexBytes int64          `json:"indexBytes"`
}

// view is a copy of the files that one scope may read, and its index.
type view struct {
	company, folder string

	// A query takes a worker, and one turn. A change to the copy or the index takes all the turns.
	workers, turns *semaphore.Weighted
	// generation is the copy's that the index is level with, or 0. The turns guard it.
	generation uint64
	head       checkout.Head
	bytes      atomic.Int64
	crashes    atomic.Int32

	// The store's lock guards these.
	users    int
	lastUsed time.Time
	mirror   *checkout.Mirror // nil while nobody has asked for a long time
	site     checkout.Site    // set with the mirror

	mu     sync.Mutex
	marker marker
	ready  bool
	build  *build // the one under way, or the last if it failed
}

func (v *view) filesFolder() string { return filepath.Join(v.folder, "files") }

func (v *view) indexFolder() string { return filepath.Join(v.filesFolder(), ".codegraph") }

func (v *view) scratchFolder() string { return filepath.Join(v.folder, "tmp") }

func (v *view) markerFile() string { return filepath.Join(v.folder, "view.json") }

// openView takes over what an earlier run left in a folder.
func openView(company, folder string) *view {
	v := &view{company: company, folder: folder}
	v.workers, v.turns = semaphore.NewWeighted(workers), semaphore.NewWeighted(workers)
	if info, err := os.Stat(folder); err == nil {
		v.lastUsed = info.ModTime()
	}
	if data, err := os.ReadFile(v.markerFile()); err == nil && json.Unmarshal(data, &v.marker) == nil {
		v.ready = v.marker.CodeGraph == Version
		v.bytes.Store(v.marker.Copy.Bytes + v.marker.IndexBytes)
	}
	return v
}

// markReady records that the index is whole, and what the view now weighs.
func (v *view) markReady() error {
	var indexBytes int64
	entries, _ := os.ReadDir(v.indexFolder())
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			indexBytes += info.Size()
		}
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.marker = marker{
		Checkout:   v.mirror.Source,
		CodeGraph:  Version,
		IndexedAt:  time.Now().UTC(),
		Copy:       v.mirror.Stats(),
		IndexBytes: indexBytes,
	}
	v.bytes.Store(v.marker.Copy.Bytes + indexBytes)
	data, err := json.Marshal(v.marker, jsontext.AllowInvalidUTF8(true))
	if err != nil {
		return err
	}
	if err := os.WriteFile(v.markerFile()+".new", data, 0o600); err != nil {
		return err
	}
	v.ready = true
	return os.Rename(v.markerFile()+".new", v.markerFile())
}

// markUnusable makes the next call rebuild the index, across a restart too.
func (v *view) markUnusable() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.ready = false
	if err := os.Remove(v.markerFile()); !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return nil
}

func (v *view) indexBytes() int64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.marker.IndexBytes
}

func (v *view) isReady() bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.ready
}
