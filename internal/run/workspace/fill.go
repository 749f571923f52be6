package workspace

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/source/sandbox"
	"github.com/regate/regate/internal/storage/durable"
)

// Filled is a workspace that is ready for a run.
type Filled struct {
	Run Run
	// Files are the paths in the copy, in order.
	Files []string
	// Dependencies are the folders that it has of the checkout's own.
	Dependencies []string
	Mounts       []sandbox.Mount
	// Notes say what the user might miss in it.
	Notes []string
}

// Fill makes the copy equal to the files of the checkout that some rules admit. Until Return, the run is unfinished.
// start is the folder that the command starts in. The copy has it even if it gets none of its files.
func (w *Workspace) Fill(
	ctx context.Context, run Run, rules pathrules.Rules, place pathrules.Place, start string,
) (*Filled, error) {
	f := &filler{Workspace: w, rules: pathrules.Compile(rules, &place), folders: map[string]bool{".": true}}
	if err := f.takeOver(fmt.Sprint(rules.Key(), place)); err != nil {
		return nil, err
	}
	var origin origin
	var both errgroup.Group
	both.Go(func() (err error) {
		origin, err = readOrigin(ctx, w.checkout)
		return err
	})
	both.Go(func() error { return f.removeChanged(ctx) })
	if err := both.Wait(); err != nil {
		return nil, err
	}
	run.Head = origin.head
	var err error
	if run.Base, err = w.commitBase(ctx, origin, func(index indexer) error {
		f.index = index
		return f.copyAll(ctx, origin.tracked)
	}); err != nil {
		return nil, err
	}
	f.folders = map[string]bool{".": true} // those that lost their last file are gone
	if _, err := f.makeFolder(start); err != nil {
		return nil, err
	}
	filled := &Filled{Run: run, Files: f.held, Notes: f.notes, Mounts: w.mounts(sandbox.Writable)}
	filled.addDependencies(w.checkout, f.dependencies, f.rules)
	if err := w.startRepository(origin, run.Base, f.dependencies); err != nil {
		return nil, err
	}
	return filled, w.seal(run)
}

func (w *Workspace) mounts(kind sandbox.MountKind) []sandbox.Mount {
	return []sandbox.Mount{
		{From: w.Files(), To: w.checkout, Kind: kind},
		{From: w.path(baseRepository, "objects"), To: baseObjects},
	}
}

func (w *Workspace) seal(run Run) error {
	last, err := os.Lstat(w.path("files", ".git", "HEAD"))
	if err != nil {
		return err
	}
	w.manifest.Sealed = checkout.StampNow(last).Changed
	if err := w.save("manifest", w.manifest); err != nil {
		return err
	}
	return w.save("run", run)
}

type filler struct {
	*Workspace
	rules *pathrules.Matcher
	index indexer
	// intact has the files that the last run left as it found them, and folders those known to be no links.
	intact, folders map[string]bool

	held, dependencies, notes []string
}

// takeOver keeps what it can of the last run's copy. Under other rules, even its build's output may hold too much.
func (f *filler) takeOver(rules string) error {
	var last manifest
	stale := []string{"manifest", "files/.git"} // without a manifest, a fill that is cut off starts anew
	switch err := f.load("manifest", &last); {
	case err != nil || last.Rules != rules:
		stale, last.Files = append(stale, "files", baseRepository), nil
	case last.Boot != bootID():
		stale, last.Files = append(stale, baseRepository), nil
	}
	if last.Files == nil {
		last.Files = map[string]*copied{}
	}
	last.Rules, last.Boot, f.manifest = rules, bootID(), &last
	_ = os.Chmod(f.Files(), 0o700) // if the last run took that away
	for _, name := range stale {
		if err := durable.RemoveAll(f.path(name)); err != nil {
			return err
		}
	}
	return os.MkdirAll(f.Files(), 0o700)
}

// removeChanged leaves only the intact files, and those that git ignores, such as a build's cache.
func (f *filler) removeChanged(ctx context.Context) error {
	var changed []string
	f.intact = map[string]bool{}
	err := f.walkCopy(ctx, func(entry checkout.Entry) error {
		switch {
		case f.manifest.isIntact(entry):
			f.intact[entry.Path] = true
		case !entry.IsExcluded() && entry.Skipped != checkout.IsGits:
			changed = append(changed, entry.Path)
		}
		return nil
	})
	for _, name := range changed {
		err = errors.Join(err, f.remove(name))
	}
	return err
}

// remove takes the folders along that it leaves empty.
func (f *filler) remove(name string) error {
	_ = os.Chmod(f.path("files", path.Dir(name)), 0o755) // if the last run took that away
	if err := durable.RemoveAll(f.path("files", name)); err != nil {
		return err
	}
	for name = path.Dir(name); name != "." && os.Remove(f.path("files", name)) == nil; {
		name = path.Dir(name)
	}
	return nil
}

func (f *filler) copyAll(ctx context.Context, tracked map[string]bool) error {
	gone := maps.Clone(f.manifest.Files)
	tree := checkout.Tree{Folder: f.checkout, Rules: f.rules, Tracked: tracked}
	err := tree.Walk(ctx, func(entry checkout.Entry) error {
		switch {
		case entry.IsExcluded() && entry.Info.IsDir() && slices.Contains(dependencyFolders, entry.Info.Name()):
			f.dependencies = append(f.dependencies, entry.Path)
		case entry.Skipped == checkout.MayNotBeRead:
			f.noteUnreadable(entry.Path)
		case entry.Skipped == "":
			if isHeld, err := f.copyFile(entry); err != nil || !isHeld {
				return err
			}
			f.held = append(f.held, entry.Path)
			delete(gone, entry.Path)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for name := range gone {
		delete(f.manifest.Files, name)
		f.index.remove(name)
		if f.intact[name] && f.liesInFolders(name) {
			err = errors.Join(err, f.remove(name))
		}
	}
	return err
}

// liesInFolders is false once a link or a file has taken the place of a folder above a path.
func (f *filler) liesInFolders(name string) bool {
	folder := f.path("files", path.Dir(name))
	target, err := filepath.EvalSymlinks(folder + "/.")
	return err == nil && target == folder
}

func (f *filler) noteUnreadable(name string) {
	f.notes = append(f.notes, fmt.Sprintf("%s is not in the workspace, because you may not read it", name))
}

// copyFile reports whether the copy now holds the file.
func (f *filler) copyFile(entry checkout.Entry) (bool, error) {
	known, source := f.manifest.Files[entry.Path], checkout.StampOf(entry.Info)
	isNewFolder, err := f.makeFolder(path.Dir(entry.Path))
	if err != nil {
		return false, err
	}
	if f.intact[entry.Path] {
		if source != (checkout.Stamp{}) && source == known.Source {
			return true, nil
		}
		if now, err := contentOf(entry); err == nil && now == known.Content {
			known.Source = source
			return true, nil
		}
	}
	file, err := entry.Open()
	if errors.Is(err, fs.ErrPermission) {
		f.noteUnreadable(entry.Path)
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("copy %s: %w", entry.Path, err)
	}
	defer file.Close()
	sum, kind := sha256.New(), kindOf(entry.Info.Mode())
	if !isNewFolder { // a file that was held back is a hard link to the one that is there
		if err := durable.RemoveAll(f.path("files", entry.Path)); err != nil {
			return false, err
		}
	}
	written, err := write(f.path("files", entry.Path), kind, io.TeeReader(file, sum))
	if err != nil {
		return false, err
	}
	now := content{kind, [sha256.Size]byte(sum.Sum(nil))}
	f.manifest.Files[entry.Path] = &copied{now, source, checkout.StampNow(written)}
	f.index.add(entry.Path)
	return true, nil
}

func write(target string, kind kind, content io.Reader) (_ fs.FileInfo, err error) {
	if kind == link {
		var text strings.Builder
		_, err = io.Copy(&text, content)
		err = errors.Join(err, os.Symlink(text.String(), target))
	} else {
		err = checkout.WriteCopy(target, content, kind.permissions())
	}
	if err != nil {
		return nil, err
	}
	return os.Lstat(target)
}

// reopen undoes what the last run did to a folder's permissions.
func reopen(folder string, info fs.FileInfo) error {
	if info.Mode()&0o700 == 0o700 {
		return nil
	}
	return os.Chmod(folder, 0o755)
}

// makeFolder removes whatever is in a folder's way, because the last run may have left a link there.
func (f *filler) makeFolder(name string) (isNew bool, err error) {
	if wasThere, known := f.folders[name]; known {
		return !wasThere, nil
	}
	if _, err := f.makeFolder(path.Dir(name)); err != nil {
		return false, err
	}
	target := f.path("files", name)
	info, err := os.Lstat(target)
	if f.folders[name] = err == nil && info.IsDir(); f.folders[name] {
		return false, reopen(target, info)
	}
	delete(f.intact, name)
	return true, errors.Join(durable.RemoveAll(target), os.Mkdir(target, 0o777))
}
