package checkout

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
)

// ignores are what one folder hides of all that is below it, for git or for CodeGraph.
type ignores struct {
	gitignore ignoreRules
	excludes  []excludeList
	// problem says which of the folder's files cannot be understood. Then everything is hidden.
	problem string
	// unhonoured are the keys of its codegraph.json that have no effect here.
	unhonoured []string
}

// excludeList is one that no other file can undo.
type excludeList struct {
	source string
	rules  ignoreRules
}

var (
	errUnreadable   = errors.New("regate's user cannot read")
	errTooManyFiles = errors.New("names too many other files")
)

func newIgnores(gitignore []byte) (i ignores) {
	if len(gitignore) > largestIgnoreFile {
		i.fail(ignoreName, errTooLarge)
		return i
	}
	return ignores{gitignore: parseIgnore(gitignore)}
}

// fail keeps the first problem. It leaves out an error's path, which is the host's.
func (i *ignores) fail(source string, err error) {
	if _, isPathError := errors.AsType[*fs.PathError](err); isPathError {
		err = errUnreadable
	}
	i.problem = cmp.Or(i.problem, fmt.Sprintf("a %s that %v", source, err))
}

// addExcludes adds what holds at the top of a checkout or a binding.
func (i *ignores) addExcludes(r readings, folder string) {
	i.gitignore.inAnyCase()
	i.addSettings(r, folder)
	if gitignore := filepath.Join(folder, ignoreName); kindOf(gitignore) == fs.ModeSymlink {
		i.addList(r, ignoreName, gitignore) // CodeGraph follows this link, though git does not
	}
	i.addGitExcludes(r, folder)
}

func (i *ignores) addGitExcludes(r readings, folder string) {
	_, _ = r.read(filepath.Join(folder, ".git")) // only so that a change to it is noticed
	if !isRoot(folder) {
		return
	}
	own, common := claimedGitDirs(folder)
	i.addList(r, ".git/info/exclude", filepath.Join(common, "info", "exclude"))
	if own != common { // CodeGraph looks for a worktree's here
		i.addList(r, ".git/info/exclude", filepath.Join(own, "info", "exclude"))
	}
	files, err := excludesFiles(r, folder, own, common)
	if err != nil {
		i.fail(".git/config", err)
	}
	for _, file := range files {
		i.addList(r, "core.excludesFile", file)
	}
}

func (i *ignores) addList(r readings, source, file string) {
	text, err := r.read(file)
	if err != nil {
		i.fail(source, err)
		return
	}
	i.excludes = append(i.excludes, excludeList{source, parseIgnore(text).inAnyCase()})
}

// notes are for a status. The folder's path is from the repository's top.
func (i *ignores) notes(folder string) (notes []string) {
	if i.problem != "" {
		notes = append(notes, fmt.Sprintf("%s/ is left out, because it has %s", cmp.Or(folder, "."), i.problem))
	}
	if i.unhonoured != nil {
		notes = append(notes, fmt.Sprintf("regate does not honour %s in %s; it takes only exclude from that file",
			strings.Join(i.unhonoured, ", "), path.Join(folder, settingsName)))
	}
	return notes
}

// ignoreVerdict applies the rules of the folders above an entry, nearest first.
type ignoreVerdict struct {
	isFolder bool
	// by names what hides the entry, or is "".
	by string
	// The nearest .gitignore with a rule that matches an entry overrides the others.
	gitignoreMatched bool
}

// apply takes the entry's path from the folder that the rules belong to.
func (v *ignoreVerdict) apply(i *ignores, name string) {
	v.by = cmp.Or(v.by, i.problem)
	if v.by != "" {
		return
	}
	if !v.gitignoreMatched {
		var ignored bool
		if ignored, v.gitignoreMatched = i.gitignore.judge(name, v.isFolder); ignored {
			v.by = "a " + ignoreName
			return
		}
	}
	for _, list := range i.excludes {
		if ignored, _ := list.rules.judge(name, v.isFolder); ignored {
			v.by = list.source
			return
		}
	}
}
