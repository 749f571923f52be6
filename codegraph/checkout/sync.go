package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

// CodeGraph could not open a longer path inside the view.
const longestPath = 3000

// syncFolder makes the copy of one folder equal to its source. It reads only
// through open folders, so a path that is swapped meanwhile cannot mislead it.
func (m *Mirror) syncFolder(ctx context.Context, f *folder, source *os.Root) error {
	names, relist := f.dirty, f.relist
	if relist {
		var err error
		if names, err = m.list(f, source); err != nil {
			return err
		}
	}
	f.dirty, f.relist = nil, false
	for name, hadEvent := range names {
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err := m.syncEntry(ctx, f, source, name, hadEvent, relist); err != nil {
			return err
		}
	}
	return nil
}

// list returns every name in a folder's source, in its copy or in our memory of it.
func (m *Mirror) list(f *folder, source *os.Root) (map[string]bool, error) {
	itself, err := source.Open(".")
	if err != nil {
		return nil, err
	}
	defer itself.Close()
	m.watch(f, itself) // before reading, so that no change falls between the two
	present, err := itself.Readdirnames(-1)
	if err != nil {
		return nil, err
	}
	if err := m.readIgnores(f, source); err != nil {
		return nil, err
	}

	names := map[string]bool{}
	for _, name := range present {
		names[name] = false
	}
	for name := range f.files {
		names[name] = false
	}
	for name := range f.folders {
		names[name] = false
	}
	leftovers, _ := os.ReadDir(filepath.Join(m.Copy, f.path))
	for _, entry := range leftovers {
		names[entry.Name()] = false
	}
	maps.Copy(names, f.dirty)
	if f.parent == nil {
		delete(names, ".codegraph") // the copy's own index
	}
	return names, nil
}

// readIgnores learns what a folder hides of all that is below it.
func (m *Mirror) readIgnores(f *folder, source *os.Root) error {
	gitignore, err := readNamed(source, ignoreName, largestIgnoreFile+1)
	if err != nil {
		return err
	}
	_, gitErr := source.Lstat(".git")
	f.ignores = newIgnores(gitignore)
	if f.parent == nil || gitErr == nil {
		top := filepath.Join(cmp.Or(m.Original, m.Source), f.path)
		if m.asGit {
			f.ignores.addGitExcludes(m.readings, top)
		} else {
			f.ignores.addExcludes(m.readings, top)
		}
	}
	return nil
}

func (m *Mirror) watch(f *folder, open *os.File) {
	if m.watcher == nil {
		return
	}
	watch, err := m.watcher.add(open)
	if err != nil {
		m.stopWatching()
		return
	}
	if watch != f.watch {
		m.unwatch(f)
	}
	f.watch, m.watched[watch] = watch, f
}

// A folder that was moved keeps its watch, which its new place may hold by now.
func (m *Mirror) unwatch(f *folder) {
	if m.watcher != nil && m.watched[f.watch] == f {
		m.watcher.remove(f.watch)
		delete(m.watched, f.watch)
	}
}

func (m *Mirror) syncEntry(ctx context.Context, f *folder, source *os.Root, name string, hadEvent, relist bool) error {
	info, err := source.Lstat(name)
	switch {
	case err != nil:
	case !info.IsDir() && !info.Mode().IsRegular(),
		len(f.path)+len(name) > longestPath,
		!m.admits(f, name, info.IsDir()):
		return m.remove(f, name)
	case info.IsDir():
		err = m.syncSubfolder(ctx, f, source, name, info, relist || hadEvent)
	default:
		err = m.syncFile(f, source, name, info, hadEvent)
	}
	_, inCopy := errors.AsType[copyError](err)
	if err == nil || inCopy || ctx.Err() != nil || isExhaustion(err) {
		return err
	}
	// The entry changed under us, and has a new event queued; or we may not read it.
	if err := m.remove(f, name); err != nil {
		return err
	}
	if errors.Is(err, fs.ErrPermission) {
		m.remember(f, name, file{state: unreadable})
	}
	return nil
}

// These say nothing of the entry, so skipping it would give a wrong answer.
func isExhaustion(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) ||
		errors.Is(err, syscall.ENOMEM) || errors.Is(err, syscall.EIO)
}

func (m *Mirror) syncSubfolder(
	ctx context.Context, f *folder, source *os.Root, name string, info fs.FileInfo, relist bool,
) error {
	inner, err := openFolder(source, name, info)
	if err != nil {
		return err
	}
	defer inner.Close()
	gitFile, err := readNamed(inner, ".git", longestPointer)
	if err != nil {
		return err
	}
	child := f.folders[name]
	if child == nil {
		child = newFolder(f, path.Join(f.path, name))
		if _, wasFile := f.files[name]; wasFile || kindOf(filepath.Join(m.Copy, child.path)).IsRegular() {
			if err := m.remove(f, name); err != nil {
				return err
			}
		}
	}
	if pointsToWorktree(gitFile) {
		return m.remove(f, name)
	}
	f.folders[name] = child
	child.relist = child.relist || relist || !os.SameFile(child.info, info)
	child.info = info
	return m.syncFolder(ctx, child, inner)
}

func (m *Mirror) syncFile(f *folder, source *os.Root, name string, info fs.FileInfo, hadEvent bool) error {
	now := file{size: info.Size(), stamp: StampOf(info)}
	if !hadEvent && now.stamp != (Stamp{}) && f.files[name] == now {
		return nil
	}
	var content []byte
	if now.size <= m.MaxFileBytes {
		var err error
		if content, err = readFile(source, name, info, m.MaxFileBytes+1); err != nil {
			return err
		}
		if name == ignoreName {
			content = negationsOf(content)
		}
		now.size = int64(len(content))
	}
	target := filepath.Join(m.Copy, f.path, name)
	before, _ := os.Lstat(target)
	if now.size > m.MaxFileBytes || f.folders[name] != nil || before != nil && before.IsDir() {
		if err := m.remove(f, name); err != nil {
			return err
		}
		before = nil
	}
	if now.size > m.MaxFileBytes {
		m.remember(f, name, file{state: oversized})
		return nil
	}
	if before == nil || before.Size() != now.size || !bytes.Equal(content, readRegular(target, now.size)) {
		m.changed = append(m.changed, path.Join(f.path, name))
		if err := m.write(target, content, before, now.size-f.files[name].size); err != nil {
			return copyError{err}
		}
	}
	m.remember(f, name, now)
	return nil
}

func (m *Mirror) write(target string, content []byte, before fs.FileInfo, growth int64) error {
	if err := m.Reserve(m.stats.Bytes + growth); err != nil {
		return err
	}
	if err := WriteCopy(target, bytes.NewReader(content), 0o600); err != nil || before == nil {
		return err
	}
	// CodeGraph skips a file whose size and millisecond are unchanged.
	later := time.Now()
	if soonest := before.ModTime().Add(2 * time.Millisecond); soonest.After(later) {
		later = soonest
	}
	return os.Chtimes(target, later, later)
}

// remove takes a name out of the copy, and out of our memory.
func (m *Mirror) remove(f *folder, name string) error {
	m.forget(f, name)
	target := filepath.Join(m.Copy, f.path, name)
	if kindOf(target) == fs.ModeIrregular {
		return nil
	}
	_ = filepath.WalkDir(target, func(gone string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			m.changed = append(m.changed, strings.TrimPrefix(gone, m.Copy+"/"))
		}
		return nil
	})
	if err := os.RemoveAll(target); err != nil {
		return copyError{err}
	}
	return nil
}

func (m *Mirror) forget(f *folder, name string) {
	if known, ok := f.files[name]; ok {
		m.stats.count(known, -1)
		delete(f.files, name)
	}
	if child := f.folders[name]; child != nil {
		m.unwatch(child)
		for inner := range child.files {
			m.forget(child, inner)
		}
		for inner := range child.folders {
			m.forget(child, inner)
		}
		delete(f.folders, name)
	}
}

func (m *Mirror) remember(f *folder, name string, now file) {
	m.forget(f, name)
	f.files[name] = now
	m.stats.count(now, +1)
}

func (s *Stats) count(f file, sign int) {
	switch f.state {
	case copied:
		s.Files += sign
		s.Bytes += int64(sign) * f.size
	case oversized:
		s.Oversized += sign
	case unreadable:
		s.Unreadable += sign
	}
}

// copyError is a failure on our side, which must fail the refresh.
type copyError struct{ error }

func (e copyError) Unwrap() error { return e.error }
