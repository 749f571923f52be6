package checkout

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"

	"github.com/regate/regate/internal/pathrules"
)

// List returns the files that a mirror with these rules would consider, in order.
func List(ctx context.Context, source string, rules *pathrules.Matcher) (files []string, err error) {
	root, err := os.OpenRoot(source + "/.")
	if err != nil {
		return nil, errors.Join(ErrMoved, err)
	}
	defer root.Close()
	m := &Mirror{Options: Options{Source: source, Rules: rules}, root: newFolder(nil, "")}
	if err := m.enter(root); err != nil {
		return nil, err
	}
	m.walk(ctx, m.root, root, &files)
	return files, ctx.Err()
}

// walk skips what it cannot read, as a mirror does.
func (m *Mirror) walk(ctx context.Context, f *folder, source *os.Root, files *[]string) {
	ignore, err := readNamed(source, ignoreName, largestIgnoreFile)
	if err != nil || ctx.Err() != nil {
		return
	}
	f.rules = parseIgnore(ignore)
	entries, _ := fs.ReadDir(source.FS(), ".")
	for _, entry := range entries {
		switch name := entry.Name(); {
		case !m.admits(f, name, entry.IsDir()):
		case entry.Type().IsRegular():
			*files = append(*files, path.Join(f.path, name))
		case entry.IsDir():
			m.walkInto(ctx, f, source, name, files)
		}
	}
}

func (m *Mirror) walkInto(ctx context.Context, f *folder, source *os.Root, name string, files *[]string) {
	info, err := source.Lstat(name)
	if err != nil {
		return
	}
	inner, err := openFolder(source, name, info)
	if err != nil {
		return
	}
	defer inner.Close()
	if gitFile, err := readNamed(inner, ".git", longestPointer); err == nil && !pointsToWorktree(gitFile) {
		m.walk(ctx, &folder{parent: f, path: path.Join(f.path, name)}, inner, files)
	}
}
