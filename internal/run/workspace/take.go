package workspace

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Take adds a run's commits to the current branch of the checkout at a folder, and returns how many were new.
// It is git's cherry-pick for changes that are in the files already: it writes no file and drops no commit, and what
// is staged stays so. commits is a branch or a range.
func Take(ctx context.Context, folder, commits string) (taken int, err error) {
	user := usersGit(folder)
	head, _ := user.run(ctx, nil, "rev-parse", "--quiet", "--verify", "HEAD^{commit}") // a new branch has none
	args := []string{"rev-list", "--reverse", "--first-parent", "--end-of-options", commits}
	if head != "" {
		args = append(args, "^"+head)
	}
	listed, listErr := user.run(ctx, nil, append(args, "--")...)
	empty, emptyErr := user.run(ctx, strings.NewReader(""), "mktree")
	if listErr != nil || emptyErr != nil {
		return 0, cmp.Or(listErr, emptyErr)
	}
	scratch, err := os.MkdirTemp("", "regate-take-")
	if err != nil {
		return 0, err
	}
	defer os.RemoveAll(scratch)
	p := picker{user.with("GIT_INDEX_FILE=" + filepath.Join(scratch, "index")), empty}
	tip := head
	for _, id := range strings.Fields(listed) {
		next, err := p.pick(ctx, tip, id)
		if err != nil {
			return 0, fmt.Errorf("%w; nothing has changed. To merge by hand: `git stash -u`, `git cherry-pick %s`, "+
				"`git stash pop`", err, commits)
		}
		if next != tip {
			tip, taken = next, taken+1
		}
	}
	if taken == 0 {
		return 0, nil
	}
	if _, err := user.run(ctx, nil, "read-tree", "-m", "-i", cmp.Or(head, empty), tip); err != nil {
		return 0, fmt.Errorf("a staged change is in the way, so nothing has changed; commit or unstage it (%w)", err)
	}
	_, _ = user.run(ctx, nil, "update-index", "-q", "--refresh") // this only spares git a later look at the files
	_, err = user.run(ctx, nil, "update-ref", "-m", "regate take "+commits, "HEAD", tip, head)
	return taken, err
}

// picker has an index of its own.
type picker struct {
	git
	emptyTree string
}

// pick returns the tip itself if that has the commit's changes already.
func (p picker) pick(ctx context.Context, tip, id string) (string, error) {
	entry, err := p.run(ctx, nil, "log", "-1", "--no-show-signature", "--date=raw", "--format=%P%n"+commitFormat, id)
	if err != nil {
		return "", err
	}
	parents, entry, _ := strings.Cut(entry, "\n")
	parent, _, _ := strings.Cut(parents, " ")
	if parent == tip {
		return id, nil
	}
	ours := cmp.Or(tip, p.emptyTree)
	_, readErr := p.run(ctx, nil, "read-tree", "--no-sparse-checkout", ours)
	_, mergeErr := p.run(ctx, nil, "read-tree", "-m", "-i", "--aggressive", cmp.Or(parent, p.emptyTree), ours, id)
	differing, diffErr := p.run(ctx, nil, "diff-index", "--cached", "--name-status", "-z", ours)
	if err := errors.Join(readErr, mergeErr, diffErr); err != nil || differing == "" {
		return tip, err
	}
	for pair := range slices.Chunk(fields(differing), 2) {
		if pair[0] == "U" {
			return "", fmt.Errorf("the current branch has changed %s too", pair[1])
		}
	}
	return commitOn(ctx, p.git, tip, commitFrom(entry), "")
}
