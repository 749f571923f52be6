package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/run/workspace"
)

func (a *app) take() *cobra.Command {
	return bareCommand("take COMMITS", "Add a run's commits to the current branch, and leave the files as they are",
		"regate take 3f2a9c1e7b04..regate/ada-2bcefdfb",
		func(ctx context.Context, args []string) error {
			taken, err := workspace.Take(ctx, ".", args[0])
			if err != nil {
				return err
			}
			forPeople := func() { say("Commits added to the current branch: %d.", taken) }
			return a.show(map[string]int{"taken": taken}, forPeople)
		})
}
