package workspace

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/policy/pathrules"
)

const (
	baseRepository = "base.git"
	// baseObjects is where a run finds the objects of its first commit.
	baseObjects = "/run/regate/objects"
	// Both repositories store a file as it lies on disk. The user's filters apply when a commit comes back.
	asOnDisk = "* -text -filter -ident -working-tree-encoding\n"
	// The base is made anew after the host restarts, so it need be neither small nor durable.
	baseConfig = "[core]\nrepositoryformatversion = 0\ncompression = 0\nfsync = none\nprotectNTFS = false\n"
)

// origin is what a workspace takes over from the real repository, if there is one.
type origin struct {
	head, branch, name, email string
	tracked                   map[string]bool
}

func readOrigin(ctx context.Context, folder string) (o origin, err error) {
	user := usersGit(folder)
	ask := func(args ...string) string {
		if answer, err := user.run(ctx, nil, args...); err == nil {
			return answer
		}
		return ""
	}
	o.name, o.email = user.author(ctx)
	o.branch = cmp.Or(ask("symbolic-ref", "--quiet", "HEAD"), "refs/heads/main")
	o.head = ask("rev-parse", "--quiet", "--verify", "HEAD^{commit}")
	o.tracked = withFolders(slices.Values(fields(ask("ls-files", "-z", "--recurse-submodules"))))
	return o, context.Cause(ctx)
}

func (g git) author(ctx context.Context) (name, email string) {
	name, _ = g.run(ctx, nil, "config", "user.name") // it fails if there is none
	email, _ = g.run(ctx, nil, "config", "user.email")
	return cmp.Or(name, "regate"), cmp.Or(email, "regate@localhost")
}

// indexer tells git of each file as it is copied, so that the two work side by side.
type indexer struct {
	added   *bufio.Writer
	removed *strings.Builder
}

func (i indexer) add(name string) { _, _ = i.added.WriteString(name + "\x00") } // Flush reports a failure

func (i indexer) remove(name string) { i.removed.WriteString(name + "\x00") }

// commitBase returns a commit, without a parent, of the copy as fill leaves it.
func (w *Workspace) commitBase(ctx context.Context, o origin, fill func(indexer) error) (string, error) {
	err := writeFiles(w.path(baseRepository), map[string]string{
		"config": baseConfig, "info/attributes": asOnDisk, "HEAD": "ref: refs/heads/main\n",
		"refs/.keep": "", "objects/pack/.keep": "",
	})
	if err != nil {
		return "", err
	}
	base, removed := w.baseGit(), new(strings.Builder)
	if _, err := base.pipe(ctx, func(paths io.Writer) error {
		index := indexer{bufio.NewWriter(paths), removed}
		return cmp.Or(fill(index), index.added.Flush())
	}, "update-index", "--add", "--replace", "-z", "--stdin"); err != nil {
		return "", err
	}
	if removed.Len() > 0 {
		_, err := base.run(ctx, strings.NewReader(removed.String()), "update-index", "--force-remove", "-z", "--stdin")
		if err != nil {
			return "", err
		}
	}
	tree, err := base.run(ctx, nil, "write-tree", "--missing-ok")
	if err != nil {
		return "", err
	}
	message := "The files that this agent may read\n\nregate made this commit for one run. The history is not here.\n"
	return base.with(signature(o.name, o.email, "")...).run(ctx, strings.NewReader(message), "commit-tree", tree)
}

func signature(name, email, date string) (env []string) {
	for _, role := range []string{"GIT_AUTHOR", "GIT_COMMITTER"} {
		env = append(env, role+"_NAME="+cmp.Or(name, "regate"), role+"_EMAIL="+email, role+"_DATE="+date)
	}
	return env
}

// startRepository gives the run a repository of its own, which borrows the base's objects.
func (w *Workspace) startRepository(o origin, base string, dependencies []string) error {
	index, err := os.ReadFile(w.path(baseRepository, "index"))
	if err != nil {
		return err
	}
	var excludes strings.Builder
	for _, folder := range dependencies {
		excludes.WriteString("/" + pathrules.Literal(folder) + "/\n")
	}
	const config = "[core]\nrepositoryformatversion = 0\n[user]\nname = %s\nemail = %s\n"
	return errors.Join(writeFiles(w.path("files", ".git"), map[string]string{
		"config": fmt.Sprintf(config, strconv.Quote(o.name), strconv.Quote(o.email)), "index": string(index),
		"info/attributes": asOnDisk, "info/exclude": excludes.String(), "objects/info/alternates": baseObjects + "\n",
		o.branch: base + "\n",
	}), writeFiles(w.path("files", ".git"), map[string]string{"HEAD": "ref: " + o.branch + "\n"}))
}

func writeFiles(folder string, files map[string]string) (err error) {
	for name, text := range files {
		err = cmp.Or(err, checkout.WriteCopy(folder+"/"+name, strings.NewReader(text), 0o666))
	}
	return err
}
