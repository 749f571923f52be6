package workspace

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// uncommitted finds the files that a line's commits change, and that the run got in another state than the checkout's
// last commit has. The user's index is at that commit. The edits lead from there to what the run got.
func (r *returner) uncommitted(ctx context.Context, user git, l line) (edits []edit, err error) {
	listed, err := user.run(ctx, nil, "ls-files", "--stage", "-z")
	if err != nil {
		return nil, err
	}
	committed, seen := map[string]string{}, map[string]bool{}
	for _, entry := range fields(listed) { // "MODE BLOB STAGE", a tab and the path
		state, name, _ := strings.Cut(entry, "\t")
		committed[name] = strings.TrimSuffix(state, " 0")
	}
	for _, c := range l.commits {
		for _, e := range c.edits {
			if seen[e.path] {
				continue
			}
			seen[e.path] = true
			first, last := edit{path: e.path, kind: e.oldKind, blob: e.oldBlob}, committed[e.path]
			if last == string(first.kind)+" "+first.blob || last == "" && first.kind == none {
				continue
			}
			entry, err := r.indexEntry(ctx, user, first) // the user's filters may account for the difference
			if err != nil {
				return nil, err
			} else if entry != "" && entry != last {
				edits = append(edits, first)
			}
		}
	}
	return edits, nil
}

// usersCommit keeps such changes out of the agent's commits, which then show only what the agent did.
func usersCommit(ctx context.Context, user git, edits []edit) commit {
	c := commit{edits: edits, date: fmt.Sprint(time.Now().Unix(), " +0000")}
	c.name, c.email = user.author(ctx)
	c.message = "Uncommitted changes that a run built on\n\nThese were in the checkout before the run started.\n"
	return c
}
