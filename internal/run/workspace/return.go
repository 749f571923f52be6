package workspace

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	securejoin "github.com/cyphar/filepath-securejoin"
)

// Judge returns why each of some paths may not be written, and nothing for those that may.
// links has the checkout's links that lead to one of them, each with its target.
type Judge func(ctx context.Context, paths []string, links map[string]string) (refused map[string]string, err error)

// Returned is what became of a run's work.
type Returned struct {
	// Changed are the paths that were written in the checkout.
	Changed, Deleted []string
	Branches         []Branch
	// HeldBack says why each other path did not come back. Those files are in HeldIn.
	HeldBack map[string]string
	HeldIn   string
	// Patches have the commits of each branch that did not come back whole.
	Patches []string
	// Ignored stay in the workspace, because git ignores them.
	Ignored []string
}

// Return brings a run's work back, as far as judge allows. After a failure it can be tried again, and nothing is lost.
func (w *Workspace) Return(ctx context.Context, run Run, judge Judge) (*Returned, error) {
	if w.manifest == nil {
		w.manifest = new(manifest)
		if err := w.load("manifest", w.manifest); err != nil {
			return nil, err
		}
	}
	r := &returner{Workspace: w, run: run, landed: map[string]bool{}}
	r.HeldIn = w.path("held", run.ID)
	fetched := make(chan error, 1)
	go func() { fetched <- r.fetchCommits(ctx) }()
	var err error
	r.changes, err = w.changes(ctx)
	if fetchErr := <-fetched; err != nil {
		return nil, err
	} else if fetchErr != nil {
		r.lines, r.skipped[".git"] = nil, fmt.Sprintf("its commits cannot be read (%v)", fetchErr)
	}
	r.HeldBack, r.Ignored = maps.Clone(r.skipped), r.ignored
	if err := r.judge(ctx, judge); err != nil {
		return nil, err
	}
	if err := r.holdWholeMoves(ctx); err != nil {
		return nil, err
	}
	if err := r.landCommits(ctx); err != nil { // first, so that the user's own .gitattributes hold
		return nil, err
	}
	if err := r.landFiles(ctx); err != nil {
		return nil, err
	}
	r.sortOut()
	return &r.Returned, r.finish()
}

type returner struct {
	*Workspace
	*changes
	Returned
	run   Run
	lines []line
	// moves are looked for only once something is held back.
	moves      []move
	knowsMoves bool
	// landed has the paths that are now in the checkout as the run left them.
	landed map[string]bool
}

// sortOut tells the deletions from the writes.
func (r *returner) sortOut() {
	for _, name := range slices.Sorted(maps.Keys(r.now)) {
		switch isDeleted := r.isDeleted(name); {
		case r.landed[name] && isDeleted:
			r.Deleted = append(r.Deleted, name)
		case r.landed[name]:
			r.Changed = append(r.Changed, name)
		case isDeleted:
			r.HeldBack[name] = "not deleted, because " + r.HeldBack[name]
		}
	}
}

// judge holds back what could not be written soundly, and asks about the rest.
func (r *returner) judge(ctx context.Context, judge Judge) error {
	written := r.committedPaths()
	for name := range r.now {
		written[name] = true
	}
	for name := range written {
		if problem := r.problemOf(name); problem != "" {
			r.HeldBack[name] = problem
			delete(written, name)
		}
	}
	if len(written) == 0 {
		return nil
	}
	refused, err := judge(ctx, slices.Sorted(maps.Keys(written)), r.linksTo(withFolders(maps.Keys(written))))
	maps.Copy(r.HeldBack, refused)
	return err
}

func (r *returner) problemOf(name string) string {
	switch {
	case r.manifest.Boot != bootID():
		return "the host restarted during the run, so the workspace may have lost some of it"
	case !filepath.IsLocal(name) || path.Clean(name) != name || !utf8.ValidString(name),
		strings.ContainsFunc(name, unicode.IsControl):
		return "its name is not plain text"
	case r.now[name].Kind == link:
		target, _ := os.Readlink(r.path("files", name)) // then it leads to no file
		return r.linkProblem(name, target)
	}
	return ""
}

// linkProblem lets a link come back only if it leads straight to a file that the run has.
func (r *returner) linkProblem(name, target string) string {
	if path.Clean(target) != target || path.IsAbs(target) || !r.files[path.Join(path.Dir(name), target)] {
		return "it is a link that does not lead straight to a file in the workspace"
	}
	return ""
}

// linksTo finds the other names under which a program on the host could meet some paths.
func (r *returner) linksTo(paths map[string]bool) map[string]string {
	links := map[string]string{}
	for name, known := range r.manifest.Files {
		if known.Content.Kind != link {
			continue
		}
		place := filepath.Join(r.checkout, name)
		target, err := securejoin.SecureJoin("/", place)
		if inner, isInside := strings.CutPrefix(target, r.checkout+"/"); err == nil && isInside && paths[inner] {
			links[name] = inner
		}
	}
	return links
}

// finish sets aside what is held back, which needs no room on the disk. Until the run counts as finished the copy
// stays whole, or a second try would take what has moved for deleted.
func (r *returner) finish() error {
	for name := range r.HeldBack {
		if r.now[name].Kind != "" {
			if err := r.keep(name, os.Link); err != nil {
				return err
			}
		}
	}
	err := os.Remove(r.path("run"))
	for name := range r.skipped {
		if info, _ := os.Lstat(r.path("files", name)); info != nil && info.IsDir() {
			_ = os.Chmod(r.path("files", name), 0o700) // a folder that may not be written cannot move
		}
		err = cmp.Or(err, r.keep(name, os.Rename))
	}
	return err
}

func (r *returner) keep(name string, how func(from, to string) error) error {
	kept := filepath.Join(r.HeldIn, "files", name)
	if name == ".git" { // so that no git on the host takes it for a repository
		kept = filepath.Join(r.HeldIn, "repository")
	}
	if err := os.MkdirAll(filepath.Dir(kept), 0o700); err != nil {
		return err
	}
	if err := how(r.path("files", name), kept); err != nil && !os.IsExist(err) {
		return err
	}
	return nil
}
