package admin

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// AskedFile is a path as an auditor typed it, and the folder in which they did, if that is known.
type AskedFile struct{ Path, Workdir string }

// boundPath is a path from a binding's top. Without a key, it stands for that path in every binding.
type boundPath struct{ projectKey, path string }

// meanings lists what the path could name in the log.
func (a AskedFile) meanings(t *tenants.Tenant) (all []boundPath, err error) {
	isInBinding := func(folder string) bool { return config.Holds(folder, tenants.Resolve(a.Workdir)) }
	first, _, _ := strings.Cut(a.Path, "/")
	isFromHere := first == "." && slices.ContainsFunc(t.BoundFolders(), isInBinding)
	if filepath.IsLocal(a.Path) && !isFromHere {
		all = []boundPath{{path: a.Path}}
	}
	if filepath.IsAbs(a.Path) {
		all = inBindings(t, filepath.Clean(a.Path))
	} else if filepath.IsAbs(a.Workdir) {
		all = append(all, inBindings(t, filepath.Join(a.Workdir, a.Path))...)
	}
	if all == nil {
		return nil, refusal.New(refusal.InvalidRequest, "%s is in no folder that is bound to the company %s; "+
			"give a path in one, or from a binding's top without a leading /", strict.Quote(a.Path), t.ID)
	}
	return all, nil
}

// inBindings follows links too, since a run records a link's name, and a tool where it leads.
func inBindings(t *tenants.Tenant, name string) (all []boundPath) {
	target := tenants.Resolve(name)
	places := []string{filepath.Join(tenants.Resolve(filepath.Dir(name)), filepath.Base(name)), target}
	if root := checkout.Root(target); root != "" && checkout.MainCheckout(root) != "" {
		isBound := func(folder string) bool { return config.Holds(folder, root) }
		if !slices.ContainsFunc(t.BoundFolders(), isBound) { // then it was judged, and recorded, as its main checkout
			places = append(places, checkout.MainCheckout(root)+target[len(root):])
		}
	}
	for _, binding := range t.Bindings() {
		for _, place := range places {
			switch top := t.Pin(binding.Path).Resolved; {
			case config.Holds(top, place):
				all = append(all, boundPath{binding.ProjectKey, path.Join(".", place[len(top):])})
			case config.Holds(place, top):
				all = append(all, boundPath{binding.ProjectKey, "."})
			}
		}
	}
	return all
}
