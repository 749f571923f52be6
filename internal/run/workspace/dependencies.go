package workspace

import (
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/source/sandbox"
)

// Of what git ignores, a run has only the folders with these names.
var dependencyFolders = []string{"node_modules", ".venv", "vendor"}

// Each mask is a mount, and bubblewrap's time grows with the square of their number.
const mostMasks = 500

// addDependencies shows the checkout's own folders, with a mask over each thing in them that the rules hide.
func (f *Filled) addDependencies(checkout string, folders []string, rules *pathrules.Matcher) {
	room := mostMasks
	for _, name := range folders {
		masks := masksIn(checkout, name, rules)
		if len(masks) > room {
			const note = "%s is not in the workspace, because more than %d files of the dependency folders are hidden"
			f.Notes = append(f.Notes, fmt.Sprintf(note, name, mostMasks))
			continue
		}
		room, f.Dependencies = room-len(masks), append(f.Dependencies, name)
		folder := filepath.Join(checkout, name)
		f.Mounts = append(append(f.Mounts, sandbox.Mount{From: folder, To: folder, Kind: sandbox.Discarding}), masks...)
	}
}

func masksIn(checkout, folder string, rules *pathrules.Matcher) (masks []sandbox.Mount) {
	_ = filepath.WalkDir(filepath.Join(checkout, folder), func(place string, entry fs.DirEntry, err error) error {
		if entry == nil || entry.Type() == fs.ModeSymlink { // a link leads only to what the run has anyway
			return nil
		}
		name := place[len(checkout)+1:]
		isShown := rules.Admits(name, entry.IsDir()) || isPublicAuthorities(name, rules)
		if err == nil && isShown && entry.Name() != ".git" && (entry.IsDir() || entry.Type().IsRegular()) {
			return nil
		}
		masks = append(masks, sandbox.Mount{From: place, To: place, Kind: sandbox.Masked})
		if entry.IsDir() {
			return fs.SkipDir
		}
		return nil
	})
	return masks
}

// Python checks every certificate against this file, which only looks like a secret.
func isPublicAuthorities(name string, rules *pathrules.Matcher) bool {
	return strings.HasSuffix(name, "/certifi/cacert.pem") && rules.Admits(path.Dir(name), true) &&
		rules.Hides(name).IsBuiltIn()
}
