// Package files finds where the paths in a call lead, and what the actor's file rules make of each place.
// It supplies facts, and decides nothing.
package files

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/policy/tenants"
)

const mostTouched = 1000

// The values of engine.File.Outside.
const (
	dataFolder   = "data_folder"
	otherCompany = "other_company"
)

// Finder knows the places that no company's rules can open.
type Finder struct {
	// DataDir has its links resolved.
	DataDir string
	Binders func(context.Context) (tenants.Binders, error)
}

// Touch adds to a call's facts the files that some paths lead to. A path that leads to no binding adds nothing.
func (f Finder) Touch(t *tenants.Tenant, facts *tenants.Facts, from Viewpoint, mentions []Mention) error {
	j, seen := &judge{Finder: f, tenant: t, standing: facts.Standing, from: from}, map[Mention]bool{}
	for _, mention := range mentions {
		for _, place := range from.placesOf(mention, t.BoundFolders()) {
			at := Mention{Path: place, Access: mention.Access}
			if seen[at] {
				continue
			}
			seen[at] = true
			touched, err := j.touch(place, mention)
			if err != nil {
				return err
			}
			facts.Input.Files = append(facts.Input.Files, touched...)
		}
		if len(facts.Input.Files) > mostTouched {
			break
		}
	}
	refuseTooMany(facts)
	return nil
}

func refuseTooMany(facts *tenants.Facts) {
	if len(facts.Input.Files) > mostTouched {
		problem := fmt.Sprintf("the arguments name more than %d files; name fewer in one call", mostTouched)
		facts.Input.Files, facts.Input.ReachProblem = nil, cmp.Or(facts.Input.ReachProblem, problem)
	}
}

func noBinders(context.Context) (tenants.Binders, error) { return nil, nil }

// Rejudge adds to a call's facts what other rules make of the files that it once touched.
func Rejudge(t *tenants.Tenant, facts *tenants.Facts, before *tenants.Tenant, touched []engine.File) error {
	j := &judge{Finder: Finder{Binders: noBinders}, tenant: t, standing: facts.Standing}
	facts.Input.Files = nil
	for _, file := range touched {
		again := []engine.File{file}
		for _, binding := range before.Bindings() {
			if binding.ProjectKey != file.Binding {
				continue
			}
			var err error
			place := filepath.Join(before.Pin(binding.Path).Resolved, file.Path)
			if again, err = j.touchAgain(place, file); err != nil {
				return err
			}
		}
		facts.Input.Files = append(facts.Input.Files, again...)
	}
	return nil
}

func (j *judge) touchAgain(place string, file engine.File) ([]engine.File, error) {
	if !file.AnyFile {
		return j.touch(place, Mention{Path: file.Path, Access: file.Access})
	}
	binding, isBound := BindingOf(j.tenant, j.standing, place)
	if !isBound || binding.Remote == "" {
		return nil, nil
	}
	return j.inRemote(binding, remoteCall{anyFile: true})
}

// judge looks at the places of one call.
type judge struct {
	Finder
	tenant   *tenants.Tenant
	standing *engine.Standing
	from     Viewpoint
	// instead, if set, takes the place of the actor's rules.
	instead *pathrules.Rules
	// looked counts the entries of folders that the call has had checked.
	looked int
}

// touch takes an absolute path without links.
func (j *judge) touch(place string, mention Mention) ([]engine.File, error) {
	if binding, isBound := BindingOf(j.tenant, j.standing, place); isBound {
		file, err := j.inBinding(binding, place, mention.Access)
		return []engine.File{file}, err
	}
	if j.from.Home != "" && config.Holds(j.from.Home, place) {
		return nil, nil
	}
	if touched, err := j.inStrayWorktree(place, mention); touched != nil || err != nil {
		return touched, err
	}
	// Many a text that is no path looks like "/" or "/home", so a guess counts only where the program can read.
	reachesBelow := mention.Access != company.ListFolder && (!mention.IsGuess || j.from.reaches(place))
	outside, err := j.outside(place, reachesBelow)
	if outside != "" {
		given := fmt.Sprintf("%.200s", mention.Path)
		return []engine.File{{Path: given, Access: mention.Access, Outside: outside}}, nil
	}
	if err != nil || !reachesBelow {
		return nil, err
	}
	var touched []engine.File
	for _, binding := range j.tenant.Bindings() {
		if folder := j.folderOf(binding); config.Holds(place, folder) {
			file, err := j.inBinding(binding, folder, mention.Access)
			if err != nil {
				return nil, err
			}
			touched = append(touched, file)
		}
	}
	return touched, nil
}

// inStrayWorktree judges a place in a worktree outside the bindings as the same place in its main checkout.
func (j *judge) inStrayWorktree(place string, mention Mention) ([]engine.File, error) {
	root := checkout.Root(place)
	main := checkout.MainCheckout(root)
	if main == "" || checkout.MainCheckout(main) != "" {
		return nil, nil
	}
	touched, err := j.touch(main+place[len(root):], mention)
	for i := range touched {
		touched[i].Found = whatIsAt(place)
		// Only the main checkout's folder has been looked into.
		touched[i].Unchecked = touched[i].Found == engine.FoundFolder && mention.Access != company.ListFolder
	}
	return touched, err
}

func (j *judge) outside(place string, reachesBelow bool) (string, error) {
	if config.Holds(j.DataDir, place) || reachesBelow && config.Holds(place, j.DataDir) {
		return dataFolder, nil
	}
	binders, err := j.Binders(context.Background())
	if binders.OthersAbove(place, j.tenant.ID) || reachesBelow && binders.OthersBelow(place, j.tenant.ID) {
		return otherCompany, nil
	}
	return "", err
}

func (j *judge) folderOf(binding tenants.Binding) string { return j.tenant.Pin(binding.Path).Resolved }

func (j *judge) inBinding(binding tenants.Binding, place string, access company.FileAccess) (engine.File, error) {
	path, _ := filepath.Rel(j.folderOf(binding), place) // both are absolute
	file := engine.File{Binding: binding.ProjectKey, Path: path, Access: access}
	rules, err := j.rulesAt(binding, place)
	if err != nil {
		return file, err
	}
	file.Found = whatIsAt(place)
	name, isFolder := rules.nameOf(place), file.Found == engine.FoundFolder
	switch {
	case rules.hasOwn && isInHistory(path):
		file.ReachesHistory = true
	case isFolder:
		file.HiddenBy = rules.read.HidesFolder(name)
	default:
		file.HiddenBy = rules.read.Hides(name)
	}
	if file.HiddenBy != nil || file.ReachesHistory {
		return file, nil
	}
	if access == company.WriteFiles {
		file.UnwritableBy = rules.hindersWriting(name)
	}
	if isFolder && access != company.ListFolder && file.UnwritableBy == nil {
		err = walk{j, binding, access, map[string]bool{}}.survey(&file, rules, place)
		return file, err
	}
	return file, nil
}
