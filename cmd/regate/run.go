package main

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/run/launch"
	"github.com/regate/regate/internal/run/workspace"
)

// exitStatus ends regate with a command's status.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprint("exit status ", int(s)) }

const shownPaths = 20

func (a *app) runCommand() *cobra.Command {
	var options launch.Options
	c := a.inCompany("run COMMAND...", "Run an agent, or any command, on a copy of the files that it may read",
		"regate run claude\nregate run --agent ada --env NPM_TOKEN --forward 5432 -- make test",
		func(ctx context.Context, s session, args []string) error {
			options.CompanyID, options.Command = s.company, args
			launcher := launch.Launcher{
				Options: options, Service: s.Client, Settings: a.config, Note: note, Returned: noteReturned,
			}
			status, err := launcher.Run(ctx)
			if err == nil && status != 0 {
				return exitStatus(status)
			}
			return err
		})
	flags := c.Flags()
	flags.SetInterspersed(false) // all that follows the command's name is its own
	flags.StringVarP(&options.AgentID, "agent", "a", "",
		"the agent's `id` (default: the token's own, or the one that `regate up` made for this folder)")
	flags.StringArrayVarP(&options.Env, "env", "e", nil, "pass the variable with this `name`")
	flags.StringArrayVar(&options.Read, "read", nil, "let it read this `path` of the host's")
	flags.IntSliceVar(&options.Forward, "forward", nil, "let it reach this `port` of the host's loopback")
	return c
}

// note leaves the standard output to the command.
func note(text string) { fmt.Fprintln(os.Stderr, "regate:", plain(text)) }

func noteReturned(work *workspace.Returned) {
	if len(work.Changed) > 0 {
		note("changed in the checkout: " + review.Abridge(work.Changed, shownPaths))
	}
	if len(work.Deleted) > 0 {
		note("deleted from the checkout: " + review.Abridge(work.Deleted, shownPaths))
	}
	for _, branch := range work.Branches {
		noteBranch(branch)
	}
	held := slices.Sorted(maps.Keys(work.HeldBack))
	for _, name := range held[:min(len(held), shownPaths)] {
		note(fmt.Sprintf("held back %s: %s", name, work.HeldBack[name]))
	}
	if len(held) > shownPaths {
		note(fmt.Sprintf("held back %d more", len(held)-shownPaths))
	}
	if _, err := os.Stat(work.HeldIn); err == nil {
		note("what was held back is in " + work.HeldIn)
	}
	if len(work.Patches) > 0 {
		note("the commits are whole in " + strings.Join(work.Patches, " and "))
	}
	if len(work.Ignored) > 0 {
		note("ignored by git, and so left in the workspace for the next run: " + review.Abridge(work.Ignored, 5))
	}
}

// noteBranch advises only what is safe whenever it is typed, because HEAD may have moved by then.
func noteBranch(branch workspace.Branch) {
	commits := branch.Name
	if branch.Start != "" {
		commits = fmt.Sprintf("%.12s..%s", branch.Start, branch.Name)
	}
	advice := fmt.Sprintf("`regate take %s` adds them to yours", commits)
	if branch.IsAside {
		advice = fmt.Sprintf("their changes are not in the checkout, and `git cherry-pick %s` brings them", commits)
	}
	note(fmt.Sprintf("commits on the branch %s: %d; %s", branch.Name, branch.Commits, advice))
	if len(branch.Uncommitted) > 0 {
		note("one more commit comes first there, with your uncommitted changes to " +
			review.Abridge(branch.Uncommitted, shownPaths))
	}
}
