package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/regate/regate/internal/storage/durable"
)

// landCommits makes each commit again on top of the checkout's history, without the paths that are held back.
// A line that does not come back whole is also kept as a patch.
func (r *returner) landCommits(ctx context.Context) error {
	for _, l := range r.lines {
		isWhole, err := r.landLine(ctx, l)
		if err != nil {
			r.HeldBack[l.branch] = fmt.Sprintf("that branch cannot be made (%v)", err)
		}
		if err != nil || !isWhole {
			if err := r.keepPatch(ctx, l); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *returner) landLine(ctx context.Context, l line) (isWhole bool, err error) {
	user := usersGit(r.checkout).with("GIT_INDEX_FILE=" + r.path("index"))
	defer os.Remove(r.path("index"))
	prefix, err := user.run(ctx, nil, "rev-parse", "--show-prefix")
	if err != nil {
		return false, err
	}
	if _, err := user.run(ctx, nil, "read-tree", "--no-sparse-checkout", cmp.Or(r.run.Head, "--empty")); err != nil {
		return false, err
	}
	uncommitted, err := r.uncommitted(ctx, user, l)
	if err != nil {
		return false, err
	}
	b := &grower{returner: r, user: user, prefix: prefix, tip: r.run.Head, isWhole: true}
	branch := Branch{Name: l.branch, Start: r.run.Head, IsAside: l.branch != r.run.Branch}
	for _, e := range uncommitted {
		branch.Uncommitted = append(branch.Uncommitted, e.path)
	}
	if uncommitted != nil {
		if _, err := b.add(ctx, usersCommit(ctx, user, uncommitted)); err != nil {
			return false, err
		}
	}
	for _, c := range l.commits {
		if isMade, err := b.add(ctx, c); err != nil {
			return false, err
		} else if isMade {
			branch.Commits++
		}
	}
	if branch.Commits == 0 {
		return b.isWhole, nil
	}
	if _, err := user.run(ctx, nil, "update-ref", "refs/heads/"+l.branch, b.tip); err != nil {
		return false, err
	}
	r.Branches = append(r.Branches, branch)
	return b.isWhole, nil
}

// grower makes one branch's commits in the real repository.
type grower struct {
	*returner
	user        git
	prefix, tip string
	isWhole     bool
}

// add makes no commit if all of its edits stay out.
func (b *grower) add(ctx context.Context, c commit) (isMade bool, err error) {
	var entries strings.Builder
	for _, e := range c.edits {
		entry, err := b.indexEntry(ctx, b.user, e)
		if err != nil {
			return false, err
		} else if entry == "" {
			b.isWhole = false
			continue
		}
		entries.WriteString(entry + "\t" + b.prefix + e.path + "\x00")
	}
	if entries.Len() == 0 && len(c.edits) > 0 {
		return false, nil
	}
	b.tip, err = commitOn(ctx, b.user, b.tip, c, entries.String())
	return true, err
}

// indexEntry stores an edit's content in the real repository. It returns "" for an edit that stays out.
func (r *returner) indexEntry(ctx context.Context, user git, e edit) (string, error) {
	if r.HeldBack[e.path] != "" || r.isInSubmodule(e.path) {
		return "", nil
	}
	filters := "--path=" + e.path
	switch e.kind {
	case none:
		return "0 " + strings.Repeat("0", max(len(r.run.Head), len(e.blob))), nil
	case plain, executable:
	case link:
		target, err := r.baseGit().run(ctx, nil, "cat-file", "blob", e.blob)
		if problem := r.linkProblem(e.path, target); err != nil || problem != "" {
			return "", err
		}
		filters = "--no-filters"
	default: // a submodule, whose commit is not there
		return "", nil
	}
	blob, err := user.pipe(ctx, r.baseOutput(ctx, "cat-file", "blob", e.blob), "hash-object", "-w", "--stdin", filters)
	return string(e.kind) + " " + blob, err
}

func (r *returner) baseOutput(ctx context.Context, args ...string) func(io.Writer) error {
	return func(out io.Writer) error {
		cmd := r.baseGit().cmd(ctx, args...)
		cmd.Stdout = out
		return complete(cmd, args[0])
	}
}

// isInSubmodule is true of a file that the workspace's repository has, and the checkout's cannot.
func (r *returner) isInSubmodule(name string) bool {
	for folder := path.Dir(name); folder != "."; folder = path.Dir(folder) {
		if _, err := os.Lstat(filepath.Join(r.checkout, folder, ".git")); err == nil {
			return true
		}
	}
	return false
}

func commitOn(ctx context.Context, user git, parent string, c commit, entries string) (string, error) {
	_, indexErr := user.run(ctx, strings.NewReader(entries), "update-index", "-z", "--index-info")
	tree, treeErr := user.run(ctx, nil, "write-tree")
	if err := errors.Join(indexErr, treeErr); err != nil {
		return "", err
	}
	args := []string{"commit-tree", tree}
	if parent != "" {
		args = append(args, "-p", parent)
	}
	return user.with(signature(c.name, c.email, "@"+c.date)...).run(ctx, strings.NewReader(c.message), args...)
}

func (r *returner) keepPatch(ctx context.Context, l line) error {
	if err := os.MkdirAll(r.HeldIn, 0o700); err != nil {
		return err
	}
	r.Patches = append(r.Patches, filepath.Join(r.HeldIn, path.Base(l.branch)+".patch"))
	tip := l.commits[len(l.commits)-1].id
	return durable.Write(r.Patches[len(r.Patches)-1], r.baseOutput(ctx,
		"log", "--first-parent", "--reverse", "--patch", "--binary", "--format=email", tip, "^"+r.run.Base, "--"))
}
