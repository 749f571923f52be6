package workspace

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// git runs that program in a repository whose configuration no agent has written.
type git struct {
	dir string
	env []string
}

// usersGit has the user's own settings, but no variable that would lead it to another repository.
func usersGit(checkout string) git {
	env := slices.DeleteFunc(os.Environ(), func(variable string) bool {
		return strings.HasPrefix(variable, "GIT_") && !strings.HasPrefix(variable, "GIT_CONFIG")
	})
	return git{checkout, env}
}

var withoutSettings = []string{"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1"}

// Without this, glibc gives git's memory back to the kernel after each object, which is a quarter of git's time.
const keepMemory = "MALLOC_TOP_PAD_=16777216"

func (w *Workspace) baseGit() git {
	return git{w.Files(), []string{"PATH=" + os.Getenv("PATH"), keepMemory}}.with(withoutSettings...).
		with("GIT_DIR="+w.path(baseRepository), "GIT_WORK_TREE="+w.Files())
}

func (g git) with(env ...string) git { return git{g.dir, slices.Concat(g.env, env)} }

func (g git) cmd(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "git", args...)
	cmd.Dir, cmd.Env = g.dir, g.env
	return cmd
}

// run returns the output without its last line's end.
func (g git) run(ctx context.Context, input io.Reader, args ...string) (string, error) {
	var output strings.Builder
	cmd := g.cmd(ctx, args...)
	cmd.Stdin, cmd.Stdout = input, &output
	err := complete(cmd, args[0])
	return strings.TrimSuffix(output.String(), "\n"), err
}

// complete runs a command of git's, and explains a failure in git's words.
func complete(cmd *exec.Cmd, name string) error {
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("git %s: %.500s", name, cmp.Or(strings.TrimSpace(complaints.String()), err.Error()))
	}
	return nil
}

// pipe gives what one command writes to another, and returns the second one's output.
func (g git) pipe(ctx context.Context, write func(io.Writer) error, args ...string) (string, error) {
	reader, writer, err := os.Pipe()
	if err != nil {
		return "", err
	}
	written := make(chan error, 1)
	go func() {
		defer writer.Close()
		written <- write(writer)
	}()
	output, err := g.run(ctx, reader, args...)
	_ = reader.Close()
	if writeErr := <-written; !errors.Is(writeErr, syscall.EPIPE) { // which only says that the second one failed
		err = cmp.Or(writeErr, err)
	}
	return output, err
}

// fields splits the output of git's option -z.
func fields(output string) []string {
	return strings.FieldsFunc(output, func(r rune) bool { return r == 0 })
}
