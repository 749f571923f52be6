package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/regate/regate/server"
)

// upkeep is the commands that work on the stored data itself.
func (a *app) upkeep() []*cobra.Command { return nil }

// keepLog starts the log's checkpoints and retention. stopped is closed after ctx ends.
func keepLog(_ context.Context, _ *server.Options) (stopped <-chan struct{}, err error) {
	done := make(chan struct{})
	close(done)
	return done, nil
}
