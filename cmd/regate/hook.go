package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/manage/hooks"
	"github.com/regate/regate/internal/source/agent"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/server"
)

const hookCommand = "hook"

const (
	// The hook ends this long before the client's limit, and stops waiting for an approval as long before that.
	hookMargin = 5 * time.Second
	// No person is waited for after a call.
	finishTime = 10 * time.Second
)

func (a *app) hook() *cobra.Command {
	var limit time.Duration
	c := a.command(hookCommand+" CLIENT",
		"Decide a call of a client's own tool, as the agent whose token is in REGATE_TOKEN",
		"regate hook install claude\nregate hook claude < event.json",
		func(ctx context.Context, args []string) error {
			caller, err := hooks.Named(args[0])
			if err != nil {
				return err
			}
			return a.runHook(ctx, caller, cmp.Or(limit, caller.TimeLimit))
		})
	c.Flags().DurationVar(&limit, "time-limit", 0,
		"how long the client waits for the hook (default: 10m, and 1m for gemini)")
	c.AddCommand(a.hookInstall())
	return c
}

// runHook ends before the client's time limit whatever it waits for, because the client would then run the call.
func (a *app) runHook(ctx context.Context, caller hooks.Client, limit time.Duration) error {
	margin := min(hookMargin, limit/4)
	ctx, cancel := context.WithTimeout(ctx, limit-margin)
	defer cancel()
	waitUntil, done := time.Now().Add(limit-2*margin), make(chan error, 1)
	go func() { done <- a.answerHook(ctx, caller, waitUntil) }()
	select {
	case err := <-done:
		if err != nil {
			return err
		}
		_, err = fmt.Println("{}") // no objection; "allow" would skip the client's own question to its user
		return err
	case <-ctx.Done():
		return fmt.Errorf("the hook got no decision in time, so the call is denied (%w)", context.Cause(ctx))
	}
}

func (a *app) answerHook(ctx context.Context, caller hooks.Client, waitUntil time.Time) error {
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		return err
	}
	event, err := caller.Parse(input)
	if err != nil || event.IsRegates() {
		return err
	}
	service, err := a.agentsClient()
	if err != nil {
		return err
	}
	if event.IsBefore() {
		return admitCall(ctx, service, event, time.Until(waitUntil))
	}
	ctx, cancel := context.WithTimeout(ctx, finishTime)
	defer cancel()
	outcome := server.HookOutcome{ClientCallID: event.CallID(), Failed: event.Failed()}
	if err := service.Post(ctx, server.HookFinishPath, outcome, nil); err != nil {
		return fmt.Errorf("the call has run, but its outcome was not recorded: %w", err)
	}
	return nil
}

func admitCall(ctx context.Context, service *client.Client, event *hooks.Event, wait time.Duration) error {
	call, err := event.Call()
	if err != nil {
		return err
	}
	fingerprint, err := agent.Fingerprint(event.Workdir)
	if err != nil {
		return err
	}
	return server.AdmitHooked(ctx, service, server.HookCall{
		Tool: call.Tool, ClientCallID: event.CallID(), Workdir: event.Workdir, Fingerprint: fingerprint,
		WaitMs: wait.Milliseconds(),
	}, call.Arguments)
}

func (a *app) hookInstall() *cobra.Command {
	var setup hooks.Setup
	c := a.command("install CLIENT", "Add the hook to the settings of claude, codex or gemini, and keep the rest",
		"regate hook install claude\nsudo REGATE_URL=http://127.0.0.1:7465 regate hook install codex --managed",
		func(_ context.Context, args []string) error {
			caller, err := hooks.Named(args[0])
			if err != nil {
				return err
			}
			if setup.TimeLimit < 10*time.Second || setup.TimeLimit > time.Hour {
				return fmt.Errorf("--time-limit is %v; use one from 10s to 1h", setup.TimeLimit)
			}
			setup.TimeLimit = setup.TimeLimit.Truncate(time.Second)
			if err := a.locateService(&setup); err != nil {
				return err
			}
			files, err := caller.Install(setup)
			if err != nil {
				return err
			}
			return a.show(map[string]any{"files": files}, func() {
				say("The hook is in %s.", strings.Join(files, " and "))
				say("Start %s in a bound folder, with an agent's token in %s.", caller.Name, client.TokenVariable)
			})
		})
	c.Flags().BoolVar(&setup.Managed, "managed", false, "change the settings that hold for every user of this host")
	c.Flags().StringVar(&setup.Folder, "folder", "", "the `folder` of the settings, in place of the usual one")
	c.Flags().DurationVar(&setup.TimeLimit, "time-limit", 10*time.Minute,
		"how long the client waits for the hook, and so for an approval")
	return c
}

// locateService has the hook find the service as this command would, wherever the client is started.
func (a *app) locateService(setup *hooks.Setup) (err error) {
	if setup.Program, err = os.Executable(); err != nil {
		return err
	}
	if strings.Contains(setup.Program, "/go-build") {
		return errors.New("this program is a temporary build of `go run`; run `go install ./cmd/regate`, and use that")
	}
	if url := strings.TrimSpace(os.Getenv(client.URLVariable)); url != "" {
		setup.Environment = []string{client.URLVariable + "=" + url}
		return nil
	}
	if setup.Managed && a.dataDir == "" {
		return fmt.Errorf("each user has another data folder; set %s to the service's address", client.URLVariable)
	}
	folder, err := filepath.Abs(a.config.DataDir)
	setup.Flags = []string{"--data", folder}
	return err
}
