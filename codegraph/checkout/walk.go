package checkout

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/regate/regate/internal/policy/pathrules"
)

// Entry is a file that a copy would hold, or a file or folder that it would pass over.
type Entry struct {
	Path string
	Info fs.FileInfo
	// Skipped says why a copy passes over it, and follows "it".
	Skipped string
	// Ignored means that it was passed over without a look, so it is no file of the repository.
	Ignored bool

	in *os.Root
}

// Open gives a file's content, or a link's text. It works only while the entry is being visited.
func (e Entry) Open() (io.ReadCloser, error) {
	if e.Info.Mode().Type() == fs.ModeSymlink {
		target, err := e.in.Readlink(e.Info.Name())
		return io.NopCloser(strings.NewReader(target)), err
	}
	return openFile(e.in, e.Info.Name(), e.Info)
}

// IsExcluded reports whether an ignore rule is why it is passed over.
func (e Entry) IsExcluded() bool { return strings.HasPrefix(e.Skipped, excludedBy) }

// Some of the values of Entry.Skipped.
const (
	MayNotBeRead = "may not be read by regate's user"
	IsGits       = "is git's or CodeGraph's own"
	excludedBy   = "is excluded by "
)

// Walk visits what a mirror with these rules would meet, in order, and copies nothing.
func (s Site) Walk(ctx context.Context, rules *pathrules.Matcher, visit func(Entry)) error {
	w := walker{Mirror: &Mirror{Options: Options{Source: s.Folder, Outside: s.Outside, Rules: rules}}}
	w.visit = func(entry Entry) error {
		if entry.Skipped == "" {
			if file, err := entry.Open(); err != nil {
				entry.Skipped = MayNotBeRead
			} else {
				_ = file.Close()
			}
		}
		visit(entry)
		return nil
	}
	return w.start(ctx)
}

// Tree is a checkout as git sees it, for a copy that someone works in. Unlike a view, it has links, and files of
// any size.
type Tree struct {
	Folder string
	Rules  *pathrules.Matcher
	// Tracked has the files that no ignore rule covers, and the folders above them.
	Tracked map[string]bool
	// Copy, if set, is read in the folder's place.
	Copy string
}

// Walk visits the tree in order, until visit fails.
func (t Tree) Walk(ctx context.Context, visit func(Entry) error) error {
	options := Options{Source: cmp.Or(t.Copy, t.Folder), Original: t.Folder, Rules: t.Rules}
	if !isRoot(t.Folder) {
		options.Outside = Locate(t.Folder, "", nil).Outside
	}
	return walker{&Mirror{Options: options, asGit: true}, t.Tracked, visit}.start(ctx)
}

type walker struct {
	*Mirror
	tracked map[string]bool
	visit   func(Entry) error
}

func (w walker) start(ctx context.Context) error {
	root, err := os.OpenRoot(w.Source + "/.")
	if err != nil {
		return errors.Join(ErrMoved, err)
	}
	defer root.Close()
	w.root = newFolder(nil, "")
	if err := w.enter(root); err != nil {
		return err
	}
	entries, err := w.read(w.root, root)
	if err != nil {
		return err
	}
	return w.walk(ctx, w.root, root, entries, "")
}

func (w walker) read(f *folder, source *os.Root) ([]fs.DirEntry, error) {
	if err := w.readIgnores(f, source); err != nil {
		return nil, err
	}
	return fs.ReadDir(source.FS(), ".")
}

// walk takes what ignores the whole folder, which is then entered only for its tracked files.
func (w walker) walk(ctx context.Context, f *folder, source *os.Root, entries []fs.DirEntry, ignoredBy string) error {
	for _, listed := range entries {
		entry := Entry{Path: path.Join(f.path, listed.Name()), in: source}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		var err error
		if entry.Info, err = listed.Info(); err != nil || !w.Rules.Admits(entry.Path, listed.IsDir()) {
			continue
		}
		isTracked, by := w.tracked[entry.Path], ignoredBy
		if by == "" && (!isTracked || listed.IsDir()) {
			by = w.ignoredBy(f, listed.Name(), listed.IsDir())
		}
		entry.Skipped = w.passesOver(f, listed)
		if entry.Skipped == "" && by != "" && !isTracked {
			entry.Skipped = excludedBy + by
		}
		if entry.Skipped == "" && listed.IsDir() {
			if entry.Skipped, err = w.walkInto(ctx, f, entry, by); err != nil {
				return err
			} else if entry.Skipped == "" {
				continue
			}
		}
		entry.Ignored = entry.Skipped != ""
		if err := w.visit(entry); err != nil {
			return err
		}
	}
	return nil
}

func (w walker) passesOver(f *folder, entry fs.DirEntry) string {
	switch kind := entry.Type(); {
	case neverCopied(entry.Name()) && (!w.asGit || !strings.EqualFold(entry.Name(), settingsName)):
		return IsGits
	case !kind.IsDir() && !kind.IsRegular() && (!w.asGit || kind != fs.ModeSymlink):
		return "is a symlink or a special file"
	case len(f.path)+len(entry.Name()) > longestPath:
		return "has too long a path"
	}
	return ""
}

// walkInto returns why the folder is passed over, or "".
func (w walker) walkInto(ctx context.Context, parent *folder, entry Entry, ignoredBy string) (string, error) {
	inner, err := openFolder(entry.in, entry.Info.Name(), entry.Info)
	if err != nil {
		return unlessExhausted(err)
	}
	defer inner.Close()
	gitFile, err := readNamed(inner, ".git", longestPointer)
	if err != nil {
		return unlessExhausted(err)
	}
	if pointsToWorktree(gitFile) {
		return "is a worktree, which answers only when the argument repository names it", nil
	}
	f := &folder{parent: parent, path: entry.Path}
	entries, err := w.read(f, inner)
	if err != nil {
		return unlessExhausted(err)
	}
	return "", w.walk(ctx, f, inner, entries, ignoredBy)
}

func unlessExhausted(err error) (skipped string, _ error) {
	if isExhaustion(err) {
		return "", err
	}
	return MayNotBeRead, nil
}
