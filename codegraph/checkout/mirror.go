package checkout

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/regate/regate/internal/policy/pathrules"
)

// ErrMoved means that the source's path no longer leads straight to a folder.
var ErrMoved = errors.New("the folder is gone, or its path now leads through a symlink")

// Generations are unique across mirrors, so one never names two states.
var generations atomic.Uint64

// Options say what a mirror copies, and where to.
type Options struct {
	Source string // with no symlink in it
	// Original is set if Source is itself a copy of a checkout. That one's excludes hold, and never the copy's own.
	Original     string
	Outside      Outside
	Copy         string
	Rules        *pathrules.Matcher
	MaxFileBytes int64
	// Reserve is told the size that the copy is about to grow to, and may refuse.
	Reserve func(bytes int64) error
}

// Stats describe a copy.
type Stats struct {
	Files      int   `json:"files"`
	Bytes      int64 `json:"bytes"`
	Oversized  int   `json:"oversizedFiles"`
	Unreadable int   `json:"unreadableFiles"`
}

// Mirror keeps a copy of the regular files that a scope may read.
type Mirror struct {
	Options
	// asGit leaves out what only CodeGraph skips.
	asGit bool

	mu         sync.Mutex
	root       *folder
	rootInfo   fs.FileInfo
	readings   readings
	outer      outerIgnores
	watcher    *watcher // nil means that every check is a scan
	watched    map[int]*folder
	scannedAt  time.Time
	generation uint64
	changed    []string
	stats      Stats
	published  atomic.Pointer[Stats]
}

// folder is what we know of one admitted folder, and what we must look at again.
type folder struct {
	parent  *folder
	path    string
	info    fs.FileInfo
	watch   int
	ignores ignores
	files   map[string]file
	folders map[string]*folder

	relist bool            // everything here and below
	dirty  map[string]bool // these names; true where the name itself had an event
}

type fileState int

const (
	copied fileState = iota
	oversized
	unreadable
)

type file struct {
	state fileState
	size  int64
	stamp Stamp
}

// NewMirror copies nothing until Refresh. It takes over what an earlier mirror left in Copy.
func NewMirror(options Options) *Mirror {
	m := &Mirror{Options: options}
	m.Reset()
	return m
}

// Reset forgets what is in the copy, so that the next Refresh compares every file.
func (m *Mirror) Reset() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopWatching()
	m.watcher, _ = newWatcher()
	m.root, m.watched = newFolder(nil, ""), map[int]*folder{}
	m.generation, m.stats = generations.Add(1), Stats{}
	m.published.Store(&Stats{})
}

func newFolder(parent *folder, name string) *folder {
	return &folder{parent: parent, path: name, relist: true, files: map[string]file{}, folders: map[string]*folder{}}
}

// Check returns the copy's generation, and whether it has every save made before a time.
func (m *Mirror) Check(before time.Time) (generation uint64, fresh bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.generation, !m.stale(before)
}

func (m *Mirror) stale(before time.Time) bool {
	// A watch hears nothing when a folder above it is moved or replaced.
	info, err := os.Lstat(m.Source)
	if err != nil || !os.SameFile(info, m.rootInfo) || m.readings.changed() {
		m.root.relist = true
	}
	if m.mayHaveMissed(before) {
		m.root.relist = true
	}
	return m.root.relist || m.root.dirty != nil
}

// mayHaveMissed notes the queued events, and reports whether a save before a time could be missing from them.
func (m *Mirror) mayHaveMissed(before time.Time) bool {
	if m.watcher == nil {
		return !m.scannedAt.After(before)
	}
	return m.watcher.drain(m.note)
}

// note marks what an event names. A build that writes ignored files costs nothing more.
func (m *Mirror) note(watch int, name string, isFolder bool) {
	f := m.watched[watch]
	switch {
	case f == nil:
		return
	case name == "" || name == ignoreName || name == ".git": // it may have become a checkout, or ceased to be one
		f.relist = true
	case m.admits(f, name, isFolder):
		f.mark(name)
		f.dirty[name] = true
	default:
		return
	}
	for ; f.parent != nil; f = f.parent {
		f.parent.mark(path.Base(f.path))
	}
}

// mark has a name looked at again.
func (f *folder) mark(name string) {
	if f.dirty == nil {
		f.dirty = map[string]bool{}
	}
	if _, marked := f.dirty[name]; !marked {
		f.dirty[name] = false
	}
}

// Refresh brings the copy up to date, and returns the paths that changed in it.
func (m *Mirror) Refresh(ctx context.Context, before time.Time) (generation uint64, changed []string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stale(before) {
		started := time.Now()
		if err = m.refresh(ctx); err != nil {
			m.root.relist = true
			return 0, nil, err
		}
		m.scannedAt = started
	}
	changed, m.changed = m.changed, nil
	if changed != nil {
		m.generation = generations.Add(1)
	}
	m.published.Store(new(m.stats))
	return m.generation, changed, nil
}

func (m *Mirror) refresh(ctx context.Context) error {
	source, err := os.OpenRoot(m.Source + "/.")
	if err != nil {
		return errors.Join(ErrMoved, err)
	}
	defer source.Close()
	if err := m.enter(source); err != nil {
		return err
	}
	return m.syncFolder(ctx, m.root, source)
}

// enter checks that the open folder is where Source says, and reads the rules above it.
func (m *Mirror) enter(source *os.Root) error {
	itself, err := source.Open(".")
	if err != nil {
		return err
	}
	defer itself.Close()
	if place, err := realPath(itself); err != nil || place != m.Source {
		return errors.Join(ErrMoved, err)
	}
	if m.rootInfo, err = itself.Stat(); err != nil {
		return err
	}
	if m.root.relist {
		m.readings = readings{}
		m.outer = m.Outside.read(m.readings)
	}
	return nil
}

// admits judges a name in an admitted folder.
func (m *Mirror) admits(f *folder, name string, isFolder bool) bool {
	if neverCopied(name) || !m.Rules.Admits(path.Join(f.path, name), isFolder) {
		return false
	}
	return m.ignoredBy(f, name, isFolder) == ""
}

// ignoredBy names what ignores a name in an admitted folder, or is "".
func (m *Mirror) ignoredBy(f *folder, name string, isFolder bool) string {
	if m.outer.hiddenBy != "" {
		return m.outer.hiddenBy
	}
	full, verdict := path.Join(f.path, name), ignoreVerdict{isFolder: isFolder}
	for ; f != nil; f = f.parent {
		verdict.apply(&f.ignores, strings.TrimPrefix(full[len(f.path):], "/"))
	}
	for _, layer := range m.outer.layers {
		verdict.apply(&layer.ignores, path.Join(layer.path, full))
	}
	if verdict.by != "" || verdict.gitignoreMatched {
		return verdict.by
	}
	if ignored, _ := ignoredByDefault.judge(full, isFolder); ignored {
		return "CodeGraph's list of dependency and build folders"
	}
	return ""
}

// Notes say which settings of the copied checkouts have no effect, and which checkouts are left out for theirs.
func (m *Mirror) Notes() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Sorted(slices.Values(m.root.notes()))
}

func (f *folder) notes() (notes []string) {
	notes = f.ignores.notes(f.path)
	for _, child := range f.folders {
		notes = append(notes, child.notes()...)
	}
	return notes
}

// Among returns those of the paths that are files in the copy.
func (m *Mirror) Among(paths []string) []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.DeleteFunc(paths, func(name string) bool { return !m.root.holds(name) })
}

func (f *folder) holds(name string) bool {
	if first, rest, nested := strings.Cut(name, "/"); nested {
		return f.folders[first] != nil && f.folders[first].holds(rest)
	}
	known, ok := f.files[name]
	return ok && known.state == copied
}

// Stats describes the copy as of the last Refresh, without waiting for one in progress.
func (m *Mirror) Stats() Stats { return *m.published.Load() }

// Close stops watching. The copy stays.
func (m *Mirror) Close() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopWatching()
}

func (m *Mirror) stopWatching() {
	if m.watcher != nil {
		m.watcher.close()
		m.watcher = nil
	}
}

// WatchGap says why calls will have to scan the tree on this host, or "".
func WatchGap() string {
	probe, err := newWatcher()
	if err != nil {
		return "files cannot be watched here (" + err.Error() + "), so every call scans its repository; " +
			"on Linux, raise fs.inotify.max_user_instances"
	}
	probe.close()
	return ""
}
