package workspace

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/internal/source/sandbox"
)

const (
	mostCommits = 1000
	mostLines   = 32
	// The run's repository may be made so that git never ends.
	longestFetch = 2 * time.Minute
)

// Branch holds some of a run's commits, in the real repository.
type Branch struct {
	Name string
	// Start is the commit that it grows from. That is empty if the checkout had none.
	Start   string
	Commits int
	// IsAside means that the run did not end on it, so the checkout's files do not have its changes.
	IsAside bool
	// Uncommitted are the files whose changes from before the run are in one more commit, which comes first.
	Uncommitted []string
}

// line is the commits from the base to one of the run's branches.
type line struct {
	branch  string
	commits []commit
}

type commit struct {
	id, name, email, date, message string
	edits                          []edit
}

// edit sets one path, or deletes it if its kind is none.
type edit struct {
	path, blob, oldBlob string
	kind, oldKind       kind
}

const none kind = "000000"

// fetchCommits copies the run's objects into the base, which checks them. The run's own repository can name
// programs, so git enters it only in a sandbox.
func (r *returner) fetchCommits(ctx context.Context) error {
	if _, err := os.Lstat(r.path("files", ".git")); err != nil {
		return nil // the run has removed it
	}
	ctx, cancel := context.WithTimeout(ctx, longestFetch)
	defer cancel()
	var listed strings.Builder
	if err := r.confinedGit(ctx, "", &listed, "show-ref", "--head"); err != nil {
		return err
	}
	tips, branches := r.tipsIn(listed.String())
	if len(tips) == 0 {
		return nil
	} else if len(tips) > mostLines {
		return fmt.Errorf("it has more than %d branches", mostLines)
	}
	wanted := strings.Join(tips, "\n") + "\n^" + r.run.Base + "\n"
	pack := func(out io.Writer) error {
		return r.confinedGit(ctx, wanted, out, "pack-objects", "--revs", "--stdout")
	}
	if _, err := r.baseGit().pipe(ctx, pack, "index-pack", "--stdin", "--strict"); err != nil {
		return err
	}
	for i, tip := range tips {
		if r.isFetched(tip) {
			continue
		}
		commits, err := r.commitsUpTo(ctx, tip)
		if err != nil {
			return err
		}
		r.lines = append(r.lines, line{branches[i], commits})
	}
	return nil
}

func (r *returner) confinedGit(ctx context.Context, input string, out io.Writer, args ...string) error {
	program, err := exec.LookPath("git")
	if err != nil {
		return err
	}
	box := sandbox.Box{Command: append([]string{program}, args...), Dir: r.checkout, Env: withoutSettings}
	for _, name := range append(sandbox.SystemPaths(), sandbox.PathsOfProgram(program)...) {
		box.Mounts = append(box.Mounts, sandbox.Shown(name))
	}
	box.Mounts = append(box.Mounts, r.mounts(sandbox.ReadOnly)...)
	cmd, err := box.Cmd(ctx)
	if err != nil {
		return err
	}
	cmd.Stdin, cmd.Stdout = strings.NewReader(input), out
	return complete(cmd, args[0])
}

// tipsIn finds the commits that HEAD, a branch or the stash is at, and names a branch for each.
func (r *returner) tipsIn(refs string) (tips, branches []string) {
	for text := range strings.Lines(refs) {
		tip, ref, _ := strings.Cut(strings.TrimSpace(text), " ")
		isWork := ref == "HEAD" || ref == "refs/stash" || strings.HasPrefix(ref, "refs/heads/")
		if !isWork || !commitID.MatchString(tip) || tip == r.run.Base || slices.Contains(tips, tip) {
			continue
		}
		branch := r.run.Branch
		if ref != "HEAD" {
			branch += fmt.Sprintf("-%d-%s", len(tips)+1, BranchPart(path.Base(ref)))
		}
		tips, branches = append(tips, tip), append(branches, branch)
	}
	return tips, branches
}

var (
	commitID       = regexp.MustCompile(`^[0-9a-f]{40}$`)
	unsafeInBranch = regexp.MustCompile(`[^\w-]+`)
)

// BranchPart makes a text fit for a branch's name.
func BranchPart(text string) string {
	return fmt.Sprintf("%.40s", unsafeInBranch.ReplaceAllString(text, "-"))
}

func (r *returner) isFetched(id string) bool {
	return slices.ContainsFunc(r.lines, func(l line) bool {
		return slices.ContainsFunc(l.commits, func(c commit) bool { return c.id == id })
	})
}

// commitsUpTo follows first parents. Each commit's edits are from the one before, and the first one's from the base.
func (r *returner) commitsUpTo(ctx context.Context, tip string) (commits []commit, err error) {
	log, err := r.baseGit().run(ctx, nil, "log", "--first-parent", "--reverse", "-z", "--date=raw",
		fmt.Sprint("--max-count=", mostCommits+1), "--format="+commitFormat, tip, "^"+r.run.Base, "--")
	if err != nil {
		return nil, err
	}
	entries, previous := fields(log), r.run.Base
	if len(entries) > mostCommits {
		return nil, fmt.Errorf("a branch has more than %d", mostCommits)
	}
	for _, entry := range entries {
		c := commitFrom(entry)
		diff, err := r.baseGit().run(ctx, nil, "diff-tree", "-r", "-z", "--no-renames", previous, c.id)
		if err != nil {
			return nil, err
		}
		for pair := range slices.Chunk(fields(diff), 2) { // ":MODE MODE BLOB BLOB STATUS" and the path
			words := strings.Fields(pair[0])
			c.edits = append(c.edits, edit{
				path: pair[1], oldKind: kind(words[0][1:]), kind: kind(words[1]), oldBlob: words[2], blob: words[3],
			})
		}
		commits, previous = append(commits, c), c.id
	}
	return commits, nil
}

const commitFormat = "%H%n%an%n%ae%n%ad%n%B"

func commitFrom(entry string) commit {
	parts := append(strings.SplitN(entry, "\n", 5), make([]string, 4)...)
	return commit{id: parts[0], name: parts[1], email: parts[2], date: parts[3], message: parts[4]}
}

func (r *returner) committedPaths() map[string]bool {
	paths := map[string]bool{}
	for _, l := range r.lines {
		for _, c := range l.commits {
			for _, e := range c.edits {
				paths[e.path] = true
			}
		}
	}
	return paths
}
