package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	h "github.com/regate/regate/test/harness"
)

var _ = add("runs", confinedRuns)

// Each target for a run's start and end allows this much more.
const runAllowance = 300 * time.Millisecond

func confinedRuns(r *run) {
	plain, secure := httptest.NewServer(zeros), httptest.NewTLSServer(zeros)
	r.Cleanup(plain.Close)
	r.Cleanup(secure.Close)
	for _, count := range []int{1000, 50_000} {
		s, repo := h.Start(r, h.Config{"allowedUpstreamNetworks": h.Loopback}), repositoryOf(r, count)
		s.Bind("acme", repo, h.Object{"policy": h.Object{"deniedPaths": []string{"billing/"}}})
		b := runBench{r, s, repo}
		b.startAndReturn(count)
		b.workInside(count, secure.URL, plain.URL)
	}
}

// repositoryOf has files of 1 to 7 KB, 25 to a folder, and a program in C.
func repositoryOf(r *run, count int) string {
	files := h.Files{"billing/rates.txt": "hidden", "Makefile": "all: a.o b.o c.o d.o\n"}
	for i := range count {
		line := fmt.Sprintf("int function_%d(int number) { return number * %d; }\n", i, i)
		files[fmt.Sprintf("src/part%d/unit%d/file%d.txt", i/500, i/25, i)] = strings.Repeat(line, 20+i%110)
	}
	for _, name := range []string{"a", "b", "c", "d"} {
		files[name+".c"] = "#include <stdio.h>\n#include <stdlib.h>\nint " + name + "(void) { return puts(\"\"); }\n"
	}
	files[".gitignore"] = "*.o\n"
	repo := h.Write(r, filepath.Join(h.Dir(r), "repo"), files)
	h.Git(r, repo, "init")
	h.Git(r, repo, "add", "--all")
	h.Git(r, repo, "commit", "--quiet", "--message", "Start")
	h.Git(r, repo, "gc", "--quiet")
	time.Sleep(2 * time.Second) // git and regate alike read a newer file again
	h.Git(r, repo, "status")
	return repo
}

type runBench struct {
	r       *run
	service *h.Service
	repo    string
}

// shell reads commands, in a run or outside.
type shell struct {
	commands io.WriteCloser
	answers  io.Reader
	wait     func() error
}

// open returns once the shell answers.
func (b runBench) open(command h.Command) shell {
	command.Dir = b.repo
	cmd := command.Cmd(b.r)
	commands, err := cmd.StdinPipe()
	h.Check(b.r, err)
	answers, err := cmd.StdoutPipe()
	h.Check(b.r, err)
	h.Check(b.r, cmd.Start())
	s := shell{commands, answers, cmd.Wait}
	b.ask(s, "echo ready", "ready")
	return s
}

func (b runBench) runAs(agent string) h.Command {
	return b.service.Agent("acme", agent).Command("run", "--data", b.service.DataDir, "sh")
}

func (b runBench) ask(s shell, command, want string) {
	_, err := fmt.Fprintln(s.commands, command)
	h.Check(b.r, err)
	answer, _ := bufio.NewReader(s.answers).ReadString('\n') // the comparison shows a failure
	h.Equal(b.r, "the answer to "+command, answer, want+"\n")
}

func (b runBench) close(s shell) {
	h.Check(b.r, s.commands.Close())
	h.Check(b.r, s.wait())
}

// settled keeps one side from paying for the other's writes.
func settled(work func()) time.Duration {
	syscall.Sync()
	return timed(work)
}

func (b runBench) startAndReturn(count int) {
	starting := func(agentOf func(round int) string) step {
		return func(round int) time.Duration {
			var s shell
			took := settled(func() { s = b.open(b.runAs(agentOf(round))) })
			b.ask(s, "git ls-files src | wc -l", fmt.Sprint(count))
			b.close(s)
			return took
		}
	}
	b.close(b.open(b.runAs("ada")))
	returning := func(round int) time.Duration {
		s := b.open(b.runAs("ada"))
		b.ask(s, fmt.Sprintf("echo %d >changed.txt; echo done", round), "done")
		took := settled(func() { b.close(s) })
		h.Equal(b.r, "the changed file", h.Read(b.r, b.repo, "changed.txt"), fmt.Sprintln(round))
		return took
	}
	worktree := func(int) time.Duration {
		folder := filepath.Join(h.Dir(b.r), "tree")
		return settled(func() { h.Git(b.r, b.repo, "worktree", "add", "--quiet", "--detach", folder) })
	}
	status := func(int) time.Duration { return settled(func() { h.Git(b.r, b.repo, "status") }) }
	first, later := func(round int) string { return fmt.Sprint("new-", round) }, func(int) string { return "ada" }
	times := interleave(5, starting(first), starting(later), worktree, returning, status)
	within := func(what string, got time.Duration, factor float64, against string, baseline time.Duration) {
		allowed := time.Duration(factor*float64(baseline)) + runAllowance
		against = fmt.Sprintf("%g times %s (%v), and %v", factor, against, baseline, runAllowance)
		atMost(fmt.Sprintf("%s, %d files", what, count), got, against, allowed, 1)
	}
	within("a first run starts", times[0], 1.5, "git worktree add", times[2])
	within("a later run starts", times[1], 0.75, "git worktree add", times[2])
	within("one changed file comes back", times[3], 3, "git status", times[4])
	h.Check(b.r, os.Remove(filepath.Join(b.repo, "changed.txt")))
}

func (b runBench) workInside(count int, sites ...string) {
	inside, outside := b.open(b.runAs("ada")), b.open(h.Command{Path: "sh"})
	defer b.close(inside)
	defer b.close(outside)
	for _, work := range []struct{ name, command, want string }{
		{"grep -r", "grep -rl 'function_70(' src | wc -l", "1"},
		{"a build", "make --always-make --silent && ls *.o | wc -l", "4"},
	} {
		doing := func(s shell) step {
			return func(int) time.Duration { return timed(func() { b.ask(s, work.command, work.want) }) }
		}
		times := interleave(21, doing(inside), doing(outside))
		atMost(fmt.Sprintf("%s in a run, %d files", work.name, count), times[0], "outside", times[1], 1.1)
	}
	if count > 1000 {
		return
	}
	b.ask(inside, "unset no_proxy NO_PROXY; echo done", "done")
	for _, site := range sites {
		scheme, _, _ := strings.Cut(site, ":")
		for _, size := range downloadSizes {
			times := interleave(21, curlIn(b.r, inside.commands, inside.answers, site, size),
				curlIn(b.r, outside.commands, outside.answers, site, size))
			what := fmt.Sprintf("curl fetches %d MiB by %s through a run's proxy", size>>20, scheme)
			atMost(what, times[0], "outside", times[1], 1.3)
		}
	}
}
