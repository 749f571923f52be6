package checkout

import (
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/regate/regate/internal/policy/pathrules"
)

// Site is where a repository lies, which decides the rules that its files are judged by.
type Site struct {
	Folder  string
	Place   pathrules.Place
	Outside Outside
	// Main is the checkout in the same bound folder whose place a worktree takes, or "".
	Main string
}

// Outside is the other folders whose ignore rules apply to a repository's files.
type Outside struct {
	folders []outerFolder // nearest first
	// depth counts the folders that those rules can hide whole: the repository, and its parents below the binding.
	depth int
}

type outerFolder struct {
	folder string
	path   string // from it down to the repository
	// Any folder has a .gitignore, unless a worktree's own takes its place. Only a checkout or a binding has excludes.
	hasGitignore, hasExcludes bool
}

// Key is equal for sites that are judged alike.
func (s Site) Key() string {
	outer := slices.DeleteFunc(slices.Clone(s.Place.Anchors), func(anchor string) bool { return anchor == "" })
	key := fmt.Sprintf("%q %q", s.Folder, outer)
	if s.Outside.folders != nil { // else the repository is its own top, and the rest is implied
		key += fmt.Sprintf(" %q %q %#v", s.Place.Anchors, s.Place.Within, s.Outside)
	}
	return key
}

// Locate finds the site of one repository in a bound folder. The bindings are all of the company's.
//
// A submodule or nested clone is part of its parent. A linked worktree stands in its main checkout's place for
// allow lists and ignore rules, and denials hold at both places.
func Locate(bound, key string, bindings []string) Site {
	if !slices.Contains(bindings, bound) {
		bindings = append(slices.Clone(bindings), bound)
	}
	l := locator{bound: bound, bindings: bindings, mains: map[string][]mainCheckout{}}
	l.site.Folder = filepath.Join(bound, key)
	l.climb()
	l.anchor(l.site.Folder, "", nil)
	for _, paths := range []*[]string{&l.site.Place.Anchors, &l.site.Place.Within} {
		slices.Sort(*paths)
		*paths = slices.Compact(*paths)
	}
	return l.site
}

type locator struct {
	bound    string
	bindings []string
	mains    map[string][]mainCheckout
	site     Site
}

func (l *locator) mainsOf(folder string) []mainCheckout {
	mains, known := l.mains[folder]
	if !known && kindOf(filepath.Join(folder, ".git")).IsRegular() {
		mains = mainCheckouts(folder, l.bindings)
		l.mains[folder] = mains
	}
	return mains
}

// climb goes from the repository up to where allow lists start, and notes each folder on the way.
func (l *locator) climb() {
	folder, inner := l.site.Folder, ""
	var passed []string
	for {
		passed = append(passed, folder)
		if main := l.standIn(folder, inner); main != "" && !slices.Contains(passed, main) {
			if len(passed) == 1 {
				l.site.Main = main
			}
			folder = main
			continue
		}
		if folder == topOf(l.bound, folder) {
			break
		}
		if own, common := claimedGitDirs(folder); own != common { // no other checkout's top stands for this one's
			l.site.Place.Anchors = append(l.site.Place.Anchors, inner)
		}
		folder, inner = l.stepUp(folder, inner)
		l.site.Outside.depth++
	}
	l.site.Place.Within = append(l.site.Place.Within, inner)

	if folder != l.bound {
		// One of several checkouts owes nothing to a repository that the bound folder may lie in.
		l.note(outerFolder{folder: l.bound, path: path.Join(filepath.Base(folder), inner), hasExcludes: true})
		l.site.Outside.depth++
		return
	}
	for root := Root(folder); root != "" && folder != root; {
		folder, inner = l.stepUp(folder, inner)
		l.standIn(folder, inner)
	}
}

func (l *locator) stepUp(folder, inner string) (parent, fromParent string) {
	parent, fromParent = filepath.Dir(folder), path.Join(filepath.Base(folder), inner)
	hasExcludes := isRoot(parent) || parent == l.bound
	l.note(outerFolder{folder: parent, path: fromParent, hasGitignore: true, hasExcludes: hasExcludes})
	return parent, fromParent
}

func (l *locator) note(outer outerFolder) {
	if !slices.Contains(l.site.Outside.folders, outer) {
		l.site.Outside.folders = append(l.site.Outside.folders, outer)
	}
}

// standIn gives a worktree the excludes of its main checkouts, and returns the one whose place it takes, or "".
func (l *locator) standIn(folder, inner string) (standsFor string) {
	for _, main := range l.mainsOf(folder) {
		if !slices.ContainsFunc(l.bindings, func(binding string) bool { return holds(binding, main.folder) }) {
			continue
		}
		l.note(outerFolder{folder: main.folder, path: inner, hasExcludes: true})
		switch {
		case holds(folder, l.bound) || !holds(l.bound, main.folder): // the binding's own top comes first
		case !main.confirmed:
			fromTop := pathFrom(topOf(l.bound, main.folder), filepath.Join(main.folder, inner))
			l.site.Place.Within = append(l.site.Place.Within, fromTop)
		case standsFor == "":
			standsFor = main.folder
		}
	}
	return standsFor
}

// anchor adds a path as each binding sees it, and then as the main checkout of each worktree that it lies in has it.
func (l *locator) anchor(folder, inner string, passed []string) {
	whole := filepath.Join(folder, inner)
	for _, binding := range l.bindings {
		if holds(binding, whole) {
			fromTop := pathFrom(topOf(binding, whole), whole)
			l.site.Place.Anchors = append(l.site.Place.Anchors, pathFrom(binding, whole), fromTop)
		}
	}
	for ; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		if len(passed) == mostLinks || slices.Contains(passed, folder) {
			continue
		}
		for _, main := range l.mainsOf(folder) {
			l.anchor(main.folder, pathFrom(folder, whole), append(slices.Clip(passed), folder))
		}
	}
}

// Git makes a chain of links only for a worktree of a submodule in a worktree. A longer one would cost too much.
const mostLinks = 4

// topOf returns where allow lists start for a path in a binding: the binding, or one of the checkouts that it lists.
func topOf(binding, name string) string {
	first, _, _ := strings.Cut(pathFrom(binding, name), "/")
	if first != "" && !isOneRepository(binding) && isListed(binding, first) {
		return filepath.Join(binding, first)
	}
	return binding
}

func holds(folder, name string) bool {
	rest, ok := strings.CutPrefix(name, folder)
	return ok && (rest == "" || rest[0] == '/')
}

// pathFrom needs a folder that holds the name.
func pathFrom(folder, name string) string { return strings.TrimPrefix(name[len(folder):], "/") }
