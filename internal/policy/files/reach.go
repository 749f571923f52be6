package files

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/policy/tenants"
)

// Extent is how much of a file or a folder an actor's rules open.
type Extent string

// Unchecked is for an open folder that holds too much to say whether all of it is.
const (
	Nothing   Extent = "nothing"
	Part      Extent = "part"
	Unchecked Extent = "unchecked"
	All       Extent = "all"
)

// Reach is what an actor's file rules make of one place. The secret patterns do not make a folder a Part.
type Reach struct {
	Read, Write Extent
	// These are the rules that keep it from All.
	HiddenBy, UnwritableBy pathrules.Hider
}

// ReachOf judges a place as a call's is judged, and looks at about so many entries below a folder.
func ReachOf(t *tenants.Tenant, standing *engine.Standing, place string, entries int) (Reach, error) {
	reach, place := Reach{Read: Nothing, Write: Nothing}, resolve(place)
	binding, isBound := BindingOf(t, standing, place)
	if !isBound {
		return reach, nil
	}
	j := &judge{Finder: Finder{Binders: noBinders}, tenant: t, standing: standing, looked: mostLooked - entries}
	file, err := j.inBinding(binding, place, company.ListFolder)
	if file.HiddenBy != nil {
		reach.HiddenBy = *file.HiddenBy
	}
	if err != nil || file.HiddenBy != nil || file.ReachesHistory {
		return reach, err
	}
	rules, err := j.rulesAt(binding, place)
	if err != nil {
		return reach, err
	}
	name, isFolder := rules.nameOf(place), file.Found == engine.FoundFolder
	below := engine.Obstacle{Unchecked: isFolder && rules.hasOwn}
	if below.Unchecked && entries > 0 {
		below, err = walk{j, binding, company.SearchNames, map[string]bool{}}.below(rules, place)
	}
	switch {
	case below.HoldsHiddenBy != nil:
		reach.Read, reach.HiddenBy = Part, *below.HoldsHiddenBy
	case below.Unchecked:
		reach.Read = Unchecked
	default:
		reach.Read = All
	}
	reach.Write = reach.Read
	if hider := rules.hindersWriting(name); hider != nil {
		reach.Write, reach.UnwritableBy = Nothing, *hider
		if isFolder && rules.write.HidesFolder(name) == nil {
			reach.Write = Part
		}
	}
	return reach, err
}

// Entries lists a place in a bound folder, without the history. It follows no link, and a file has no entries.
func Entries(bound, name string) (entries []fs.DirEntry, isFolder bool, err error) {
	place := filepath.Join(bound, name)
	if !filepath.IsLocal(name) || isInHistory(name) || resolve(place) != place || whatIsAt(place) == "" {
		return nil, false, fs.ErrNotExist
	} else if whatIsAt(place) != engine.FoundFolder {
		return nil, false, nil
	}
	entries, err = os.ReadDir(place)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return isHistory(entry.Name()) }), true, err
}
