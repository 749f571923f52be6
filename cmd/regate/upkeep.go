package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/audit"
	"github.com/regate/regate/internal/backup"
	"github.com/regate/regate/internal/config"
	"github.com/regate/regate/internal/datadir"
	"github.com/regate/regate/internal/durable"
	"github.com/regate/regate/internal/secrets"
	"github.com/regate/regate/internal/store"
	"github.com/regate/regate/server"
)

const retentionEvery = 10 * time.Minute

// upkeep is the commands that work on the stored data itself.
func (a *app) upkeep() []*cobra.Command { return []*cobra.Command{a.backup(), a.restore()} }

func (a *app) backup() *cobra.Command {
	return command("backup FILE", "Write the whole database to a new file, also while it serves. The secret key is not in it", "regate backup regate.backup --data /srv/regate",
		a.withConfig(func(ctx context.Context, settings config.Config, args []string) error {
			if _, err := os.Lstat(args[0]); err == nil {
				return fmt.Errorf("%s exists, and is never overwritten; name a new file", args[0])
			}
			return reading(ctx, settings, func(db *store.DB) error {
				stop := meanwhile("Backing up")
				summary, err := backup.Write(ctx, db, args[0], version())
				if stop(); err != nil {
					return fmt.Errorf("%s was not written: %w", args[0], err)
				}
				return a.show(summary, func() {
					say("Wrote %d rows to %s.", summary.Total(), args[0])
					say("The secret key is not in it, and no service starts on it without that key: keep secret.key or %s elsewhere.", secrets.KeyVariable)
				})
			})
		}))
}

func (a *app) restore() *cobra.Command {
	return command("restore FILE", "Fill an empty database from a backup of either kind",
		"regate restore regate.backup --data /srv/regate\nREGATE_DATABASE=postgres://regate@db.example.com/regate regate restore regate.backup",
		a.withConfig(func(ctx context.Context, settings config.Config, args []string) error {
			if err := backup.Check(ctx, args[0]); err != nil {
				return err
			}
			return writing(ctx, settings, func(db *store.DB) error {
				key, keyErr := datadir.Folder(settings.DataDir).SecretKey(db)
				if keyErr != nil && !errors.Is(keyErr, datadir.ErrNoKey) {
					return keyErr
				}
				stop := meanwhile("Restoring")
				summary, err := backup.Restore(ctx, db, args[0], func(restored store.Reader) (err error) {
					if keyErr == nil {
						_, err = secrets.Read(ctx, restored, key)
					}
					return err
				})
				if stop(); err != nil {
					return err
				}
				if keyErr != nil {
					fmt.Fprintf(os.Stderr, "note: the service will need the key that the backup was made under, as %s or, for SQLite, as secret.key in the data folder\n", secrets.KeyVariable)
				}
				return a.show(summary, func() { say("Restored %d rows, as they stood at %s.", summary.Total(), cell(summary.CreatedAt)) })
			})
		}))
}

// keepLog starts the log's checkpoints and retention. stopped is closed after ctx ends.
func keepLog(ctx context.Context, options *server.Options) (stopped <-chan struct{}, err error) {
	settings, log := options.Config.Audit, options.Admin.Log
	signer, err := audit.EnsureSigner(ctx, options.Admin.DB, options.Admin.Approvals.Vault)
	if err != nil {
		return nil, err
	}
	for key, folder := range map[string]string{"checkpointDir": settings.CheckpointDir, "archiveDir": settings.ArchiveDir} {
		if folder == "" {
			continue
		} else if err := durable.MakeFolder(folder); err != nil {
			return nil, fmt.Errorf("audit.%s: %w; name a folder that regate may write", key, err)
		}
	}
	var jobs sync.WaitGroup
	if settings.CheckpointDir != "" {
		checkpoints := &audit.Checkpointer{Log: log, Signer: signer, Folder: settings.CheckpointDir}
		jobs.Go(func() {
			repeat(ctx, time.Duration(settings.CheckpointEvery), checkpoints.Run, options.Logger, "no checkpoint was written")
		})
	}
	if settings.RetentionDays > 0 {
		retention := audit.Retention{Log: log, Signer: signer, Folder: settings.ArchiveDir, Days: settings.RetentionDays}
		jobs.Go(func() {
			repeat(ctx, retentionEvery, retention.Run, options.Logger, "old audit records were not archived")
		})
	}
	done := make(chan struct{})
	go func() {
		jobs.Wait()
		close(done)
	}()
	return done, nil
}

func repeat(ctx context.Context, pause time.Duration, job func(context.Context) error, logger zerolog.Logger, failure string) {
	for ctx.Err() == nil {
		if err := job(ctx); err != nil && ctx.Err() == nil {
			logger.Error().Err(err).Msg(failure)
		}
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
	}
}
