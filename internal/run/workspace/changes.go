package workspace

import (
	"context"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/policy/pathrules"
)

// changes are what a run did to the copy's files.
type changes struct {
	// now has each path that differs from the manifest. A deleted one has the zero content.
	now map[string]content
	// ignored are new, and what git ignores. skipped says why something else is no file that could come back.
	ignored []string
	skipped map[string]string
	// files has every regular file in the copy.
	files map[string]bool
}

func (w *Workspace) changes(ctx context.Context) (*changes, error) {
	c := &changes{now: map[string]content{}, skipped: map[string]string{}, files: map[string]bool{}}
	gone := maps.Clone(w.manifest.Files)
	err := w.walkCopy(ctx, func(entry checkout.Entry) error {
		switch {
		case entry.IsExcluded():
			if isRunsOwn(entry, w.manifest.Sealed) {
				c.ignored = append(c.ignored, entry.Path)
			}
		case entry.Skipped == "":
			delete(gone, entry.Path)
			c.files[entry.Path] = entry.Info.Mode().IsRegular()
			return c.compare(w, entry)
		case entry.Skipped != checkout.IsGits:
			c.skipped[entry.Path] = "it " + entry.Skipped
		}
		return nil
	})
	for name := range gone {
		if !isAtOrBelow(name, c.skipped) { // nobody has looked there
			c.now[name] = content{}
		}
	}
	return c, err
}

func (c *changes) isDeleted(name string) bool {
	now, hasChanged := c.now[name]
	return hasChanged && now.Kind == ""
}

func (c *changes) writes() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.now)), c.isDeleted)
}

func (c *changes) deletions() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(c.now)), func(name string) bool { return !c.isDeleted(name) })
}

// isRunsOwn leaves out what an earlier run left, and the dependency folders, which are only mount points.
func isRunsOwn(entry checkout.Entry, sealed int64) bool {
	return checkout.StampNow(entry.Info).Changed >= sealed && !slices.Contains(dependencyFolders, entry.Info.Name())
}

func (c *changes) compare(w *Workspace, entry checkout.Entry) error {
	if w.manifest.isIntact(entry) {
		return nil
	}
	if mode := entry.Info.Mode(); mode.IsRegular() && mode&0o400 == 0 {
		_ = os.Chmod(w.path("files", entry.Path), mode|0o400) // reading reports a failure
	}
	now, err := contentOf(entry)
	if now != w.manifest.contentAt(entry.Path) {
		c.now[entry.Path] = now
	}
	return err
}

func isAtOrBelow[V any](name string, folders map[string]V) bool {
	for ; name != "."; name = path.Dir(name) {
		if _, found := folders[name]; found {
			return true
		}
	}
	return false
}

// walkCopy visits all of the copy, whatever the rules.
func (w *Workspace) walkCopy(ctx context.Context, visit func(checkout.Entry) error) error {
	tree := checkout.Tree{
		Folder: w.checkout, Copy: w.Files(), Rules: pathrules.Compile(pathrules.Rules{}, nil),
		Tracked: withFolders(maps.Keys(w.manifest.Files)),
	}
	_ = os.Chmod(w.Files(), 0o700) // if a run took that away
	return tree.Walk(ctx, visit)
}
