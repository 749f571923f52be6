// Package launch is the command's side of `regate run`. It fills the workspace, confines the command, carries its
// connections, and brings its work back. The service decides each of those.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/regate/regate/internal/call/runs"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/run/workspace"
	"github.com/regate/regate/internal/source/agent"
	"github.com/regate/regate/internal/source/sandbox"
	"github.com/regate/regate/internal/storage/datadir"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/internal/wire/refusal"
)

// Options are what the user asks for.
type Options struct {
	CompanyID, AgentID string
	Command            []string
	// Env names variables to pass, Read folders to show, and Forward ports of the host's loopback to reach.
	Env, Read []string
	Forward   []int
}

// Launcher runs one command.
type Launcher struct {
	Options
	Service  *client.Client
	Settings config.Config
	// Note tells the user something, and Returned what became of a run's work.
	Note     func(text string)
	Returned func(*workspace.Returned)

	workdir   string
	place     runs.Place
	workspace *workspace.Workspace
}

// Run returns the command's exit status.
func (l *Launcher) Run(ctx context.Context) (status int, err error) {
	if err := sandbox.CheckBox(ctx); err != nil {
		return 0, err
	}
	if _, err := exec.LookPath("git"); err != nil {
		return 0, errors.New("a run needs git on PATH")
	}
	request, err := l.request()
	if err != nil {
		return 0, err
	}
	if err := l.Service.Post(ctx, runs.Path+"/locate", request.Where, &l.place); err != nil {
		return 0, err
	}
	if request.Workspace, err = l.openWorkspace(); err != nil {
		return 0, err
	}
	defer l.workspace.Close()
	if err := l.finishEarlierRun(ctx); err != nil {
		return 0, err
	}
	var started runs.Started
	if err := l.Service.Post(ctx, runs.Path, request, &started); err != nil {
		return 0, err
	}
	return l.carryOut(ctx, request, &started)
}

func (l *Launcher) request() (request runs.Request, err error) {
	if l.workdir, err = os.Getwd(); err != nil {
		return request, err
	}
	if l.workdir, err = filepath.EvalSymlinks(l.workdir); err != nil {
		return request, err
	}
	request = runs.Request{Command: l.Command, Client: l.knownClient(), Forward: l.Forward}
	request.CompanyID, request.AgentID, request.Workdir = l.CompanyID, l.AgentID, l.workdir
	var problems [4]error
	request.Fingerprint, problems[0] = agent.Fingerprint(l.workdir)
	request.Read, problems[1] = l.readFolders()
	request.Programs, problems[2] = l.programs()
	problems[3] = cmp.Or(checkVariables(l.Env), checkPorts(l.Forward))
	return request, errors.Join(problems[:]...)
}

// openWorkspace returns the fingerprint of its folder.
func (l *Launcher) openWorkspace() (string, error) {
	folder, err := filepath.Abs(filepath.Join(
		l.Settings.DataDir, datadir.Workspace(l.place.CompanyID, l.place.AgentID, l.place.Checkout)))
	if err != nil {
		return "", err
	}
	if config.Holds(l.place.Checkout, folder) {
		return "", errors.New("the checkout holds regate's data folder; name another with --data")
	}
	l.workspace, err = workspace.Open(folder, l.place.Checkout)
	if errors.Is(err, workspace.ErrInUse) {
		return "", fmt.Errorf("the agent %s has a run in %s already; end that one, use another agent, "+
			"or start in a worktree inside the checkout: `git worktree add %s/NAME`",
			l.place.AgentID, l.place.Checkout, runs.Worktrees)
	} else if err != nil {
		return "", err
	}
	return agent.Fingerprint(folder)
}

func (l *Launcher) finishEarlierRun(ctx context.Context) error {
	earlier, err := l.workspace.Unfinished()
	if earlier == nil {
		return err
	}
	l.Note(fmt.Sprintf("the work of the run %s has not come back yet, so that comes first", earlier.ID))
	return l.finish(ctx, *earlier, runs.Summary{Reason: "its work came back at the next run's start"})
}

func route(runID, rest string) string { return client.Path(runs.Path+"/%s"+rest, runID) }

func (l *Launcher) carryOut(ctx context.Context, request runs.Request, started *runs.Started) (int, error) {
	branch := fmt.Sprintf("regate/%s-%s", workspace.BranchPart(l.place.AgentID), started.ID[len(started.ID)-8:])
	run := workspace.Run{ID: started.ID, Branch: branch}
	start, err := l.startFolder(started)
	if err != nil {
		l.end(ctx, run, runs.Summary{Reason: "its working folder is hidden"})
		return 0, err
	}
	filled, err := l.workspace.Fill(ctx, run, started.Workspace.Rules, started.Workspace.Place, start)
	if err != nil {
		l.end(ctx, run, runs.Summary{Reason: "its workspace could not be filled"})
		return 0, fmt.Errorf("the workspace cannot be filled: %w", err)
	}
	for _, note := range filled.Notes {
		l.Note(note)
	}
	var summary runs.Summary
	if err = l.recordHeld(ctx, filled); err == nil {
		summary, err = l.confine(ctx, request, started, filled.Mounts)
	}
	if err != nil {
		summary.Reason = "it did not start"
	} else if summary.Reason != "" {
		l.Note("the run was ended: " + summary.Reason)
	}
	err = errors.Join(err, l.finish(context.WithoutCancel(ctx), filled.Run, summary))
	return *cmp.Or(summary.Status, new(0)), err
}

// startFolder is the working folder's path in the checkout.
func (l *Launcher) startFolder(started *runs.Started) (string, error) {
	folder, err := filepath.Rel(l.place.Checkout, l.workdir)
	if err != nil || folder == "." {
		return folder, err
	}
	if by := started.Workspace.Matcher().HidesFolder(folder); by != nil {
		return "", fmt.Errorf("this folder, %s, is hidden from the agent %s by %s (scope %s); "+
			"start the run in one that it may read, such as %s",
			folder, l.place.AgentID, by.Rule, by.Scope, l.place.Checkout)
	}
	return folder, nil
}

func (l *Launcher) recordHeld(ctx context.Context, filled *workspace.Filled) error {
	held := runs.Held{Folders: filled.Dependencies, Commit: filled.Run.Head}
	for files := filled.Files; ; held.Folders = nil {
		count := min(len(files), runs.MostHeld)
		held.Files, files = files[:count], files[count:]
		if err := l.Service.Post(ctx, route(filled.Run.ID, "/files"), held, nil); err != nil || len(files) == 0 {
			return err
		}
	}
}

// finish brings a run's work back. If that fails, the work stays for the next run.
func (l *Launcher) finish(ctx context.Context, run workspace.Run, summary runs.Summary) error {
	returned, err := l.workspace.Return(ctx, run, l.judgeOf(run))
	if err != nil {
		return fmt.Errorf("the run's work has not come back: %w\nIt is safe in %s. "+
			"The agent's next run here brings it back, such as `regate run -- true`", err, l.workspace.Files())
	}
	l.Returned(returned)
	summary.Changed, summary.Deleted = len(returned.Changed), len(returned.Deleted)
	summary.HeldBack = map[string]string{}
	held := slices.Sorted(maps.Keys(returned.HeldBack))
	for _, name := range held[:min(len(held), runs.MostReturned)] {
		summary.HeldBack[name] = returned.HeldBack[name]
	}
	for _, branch := range returned.Branches {
		summary.Branches = append(summary.Branches, branch.Name)
	}
	l.end(ctx, run, summary)
	return nil
}

func (l *Launcher) end(ctx context.Context, run workspace.Run, summary runs.Summary) {
	if err := l.Service.Post(context.WithoutCancel(ctx), route(run.ID, "/end"), summary, nil); err != nil {
		l.Note(fmt.Sprintf("the run's end was not recorded: %v", err))
	}
}

func (l *Launcher) judgeOf(run workspace.Run) workspace.Judge {
	return func(ctx context.Context, paths []string, links map[string]string) (map[string]string, error) {
		refused := map[string]string{}
		for some := range slices.Chunk(paths, runs.MostReturned) {
			var judged runs.Judged
			err := l.Service.Post(ctx, route(run.ID, "/return"), runs.Work{Paths: some, Links: links}, &judged)
			if client.Refused(err, refusal.NotFound) {
				for _, name := range some {
					refused[name] = "the service no longer knows the run"
				}
			} else if err != nil {
				return nil, err
			}
			maps.Copy(refused, judged.Refused)
		}
		return refused, nil
	}
}
