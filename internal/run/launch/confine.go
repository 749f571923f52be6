package launch

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/regate/regate/internal/call/runs"
	"github.com/regate/regate/internal/source/sandbox"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/internal/wire/refusal"
)

const (
	// A run outlasts a restart of the service. Meanwhile its connections and its hook are refused.
	longestSilence = 30 * time.Second
	askAgainAfter  = 250 * time.Millisecond
)

// confine runs the command until it ends, or until the service ends it.
func (l *Launcher) confine(
	ctx context.Context, request runs.Request, started *runs.Started, mounts []sandbox.Mount,
) (summary runs.Summary, err error) {
	box, err := l.box(request, started, mounts)
	if err != nil {
		return summary, err
	}
	network, err := l.network(started)
	if err != nil {
		return summary, err
	}
	if len(box.Ports) == 1 && slices.ContainsFunc(started.AllowedHosts, isLoopback) {
		l.Note("allowedHosts names localhost, but a run has a loopback of its own; " +
			"to reach a port of the host's, add --forward PORT")
	}
	// From here on a signal is the command's, and regate stays to bring its work back.
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	if ctx.Err() != nil {
		return summary, context.Cause(ctx)
	}
	boxed, err := box.Start()
	if err != nil {
		return summary, err
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer end()
	network.serve(life, box.Ports, boxed.Listeners)
	exited, mustEnd := make(chan int, 1), make(chan string, 1)
	go func() { exited <- boxed.Wait() }()
	go func() { mustEnd <- l.watch(life, started) }()
	for {
		select {
		case received := <-signals:
			boxed.Signal(received.(syscall.Signal))
		case summary.Reason = <-mustEnd:
			boxed.Kill()
		case status := <-exited:
			summary.Status = &status
			network.tellRefusals(l.Note)
			return summary, nil
		}
	}
}

// watch returns why the run must end.
func (l *Launcher) watch(ctx context.Context, started *runs.Started) string {
	var failingSince time.Time
	for ctx.Err() == nil {
		reason, err := l.watchOnce(ctx, started)
		switch {
		case reason != "":
			return reason
		case err == nil:
			failingSince = time.Time{}
		case client.Refused(err, refusal.Unauthenticated) || client.Refused(err, refusal.NotFound):
			return err.Error()
		case failingSince.IsZero():
			failingSince = time.Now()
		case time.Since(failingSince) > longestSilence:
			return fmt.Sprintf("the service has not answered for %v (%v)", longestSilence, err)
		default:
			time.Sleep(askAgainAfter)
		}
	}
	return ""
}

func (l *Launcher) watchOnce(ctx context.Context, started *runs.Started) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, runs.LongestWatch+longestSilence)
	defer cancel()
	var watched runs.Watched
	err := l.Service.Post(ctx, route(started.ID, "/watch"), started.Workspace, &watched)
	return watched.Reason, err
}
