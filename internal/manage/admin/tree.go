package admin

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

const (
	// One view looks at so many entries below its folder, for all agents together.
	mostSurveyed = 10_000
	// It counts its entries' readers only if that takes no more judgements than these.
	mostCounted = 500
)

// Tree is one place in a bound folder, and the agents that the file rules are asked about.
type Tree struct {
	IsFolder bool
	// Entries have the folders first.
	Entries []fs.DirEntry
	// Off are the agents that can call nothing at all.
	Off []string

	tenant *tenants.Tenant
	place  string
	peers  []*peers
}

// peers have the same file rules, so that one of them is judged for all.
type peers struct {
	standing *engine.Standing
	names    []string
}

// Audience is the agents that have the same reach.
type Audience struct {
	files.Reach
	Agents []string
}

// Tree opens a path from a binding's top. An agent counts once for each project that its tokens name.
func (s *Previews) Tree(
	ctx context.Context, t *tenants.Tenant, binding tenants.Binding, name string, agents []string,
) (*Tree, error) {
	bound, _, err := t.Folder(binding.Path)
	if err != nil {
		return nil, err
	} else if bound == "" {
		return nil, refusal.New(refusal.PathInvalid, "the folder of the binding %s cannot be read; "+
			"`regate repo list` says why", strict.Quote(binding.ProjectKey))
	}
	tree := &Tree{tenant: t, place: filepath.Join(bound, name)}
	tree.Entries, tree.IsFolder, err = files.Entries(bound, name)
	if errors.Is(err, fs.ErrPermission) {
		return nil, refusal.New(refusal.PathInvalid, "regate may not read the folder %s", strict.Quote(name))
	} else if err != nil {
		return nil, refusal.New(refusal.NotFound, "the binding %s has no file or folder %s",
			strict.Quote(binding.ProjectKey), strict.Quote(name)).Because(err)
	}
	foldersFirst := map[bool]int{true: -1}
	slices.SortStableFunc(tree.Entries, func(a, b fs.DirEntry) int {
		return cmp.Compare(foldersFirst[a.IsDir()], foldersFirst[b.IsDir()])
	})
	actors, err := s.actorsOf(ctx, t, "", agents)
	if err != nil {
		return nil, err
	}
	return tree, tree.sortIntoPeers(actors)
}

func (tree *Tree) sortIntoPeers(actors []seat) error {
	standings := make([]*engine.Standing, len(actors))
	var work errgroup.Group
	work.SetLimit(runtime.GOMAXPROCS(0))
	for i, actor := range actors {
		work.Go(func() (err error) {
			standings[i], err = tree.tenant.Standing(actor.Actor)
			return err
		})
	}
	if err := work.Wait(); err != nil {
		return err
	}
	byRules := map[string]*peers{}
	for i, standing := range standings {
		name := actors[i].AgentID
		if actors[i].isOneOfSeveral {
			name += " in " + cmp.Or(actors[i].ProjectID, "no project")
		}
		if len(standing.Stops) > 0 {
			tree.Off = append(tree.Off, name)
			continue
		}
		key := fileRulesOf(standing)
		if byRules[key] == nil {
			byRules[key] = &peers{standing: standing}
			tree.peers = append(tree.peers, byRules[key])
		}
		byRules[key].names = append(byRules[key].names, name)
	}
	return nil
}

func fileRulesOf(standing *engine.Standing) string {
	type memoKey struct{}
	key, _ := engine.Memo(standing, memoKey{}, func() (string, error) {
		sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", standing.ProjectKey, standing.Path, standing.Files))
		return string(sum[:]), nil
	})
	return key
}

// Audiences says who can read and write the place itself.
func (tree *Tree) Audiences() (all []Audience, err error) {
	for _, p := range tree.peers {
		reach, err := files.ReachOf(tree.tenant, p.standing, tree.place, mostSurveyed/len(tree.peers))
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(all, func(a Audience) bool { return a.Reach == reach })
		if at < 0 {
			at, all = len(all), append(all, Audience{Reach: reach})
		}
		all[at].Agents = append(all[at].Agents, p.names...)
	}
	return all, nil
}

// CanCount reports whether so many entries can be counted while a person waits.
func (tree *Tree) CanCount(entries int) bool { return entries*len(tree.peers) <= mostCounted }

// Count says how many agents can read, and how many can write, at least a part of one of the entries.
func (tree *Tree) Count(entry string) (readers, writers int, err error) {
	for _, p := range tree.peers {
		reach, err := files.ReachOf(tree.tenant, p.standing, filepath.Join(tree.place, entry), 0)
		if err != nil {
			return 0, 0, err
		}
		if reach.Read != files.Nothing {
			readers += len(p.names)
		}
		if reach.Write != files.Nothing {
			writers += len(p.names)
		}
	}
	return readers, writers, nil
}
