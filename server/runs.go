package server

import (
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/call/runs"
	"github.com/regate/regate/internal/policy/files"
)

// runRoutes are those of `regate run`. A run's connections and its client's tools take the hook's routes.
func (s *server) runRoutes() []Route {
	const run = runs.Path + "/:id"
	launchers := identity.StartRuns
	return []Route{
		on(post, runs.Path+"/locate", launchers, taking(s.locateRun)).
			named("locateRun", "Find the agent and the checkout of a run").needs("workdir", "fingerprint"),
		on(post, runs.Path, launchers, taking(s.startRun)).
			named("startRun", "Admit a run, and open its session").
			needs("workdir", "fingerprint", "command").creating(),
		on(post, run+"/files", launchers, taking(s.holdFiles)).
			named("recordRunFiles", "Record which files a run's workspace holds").needs("files"),
		on(post, run+"/watch", launchers, taking(s.watchRun)).
			named("watchRun", "Wait until a run must end"),
		on(post, run+"/return", launchers, taking(s.returnWork)).
			named("returnRunWork", "Decide which of a run's changes reach the checkout").needs("path"),
		on(post, run+"/end", launchers, taking(s.endRun)).
			named("endRun", "End a run's session, and record how it went"),
	}
}

func (s *server) locateRun(r *request, where runs.Where) (runs.Place, error) {
	return s.Runs.Locate(r.ctx, r.caller, where)
}

func (s *server) startRun(r *request, body runs.Request) (*runs.Started, error) {
	if len(body.Command) == 0 {
		return nil, invalid("command is empty; name the program to run")
	}
	started, decision, err := s.Runs.Start(r.ctx, r.caller, body)
	return started, s.refusedRun(r, decision, err)
}

func (s *server) holdFiles(r *request, held runs.Held) (struct{}, error) {
	decision, err := s.Runs.Hold(r.ctx, r.caller, r.param("id"), held)
	return struct{}{}, s.refusedRun(r, decision, err)
}

func (s *server) watchRun(r *request, copied files.Workspace) (runs.Watched, error) {
	return s.Runs.Watch(r.ctx, r.caller, r.param("id"), copied)
}

func (s *server) returnWork(r *request, work runs.Work) (runs.Judged, error) {
	judged, decision, err := s.Runs.Return(r.ctx, r.caller, r.param("id"), work)
	return judged, s.refusedRun(r, decision, err)
}

func (s *server) endRun(r *request, summary runs.Summary) (struct{}, error) {
	return struct{}{}, s.Runs.End(r.ctx, r.caller, r.param("id"), summary)
}

func (s *server) refusedRun(r *request, decision *gateway.Decision, err error) error {
	if err == nil || decision == nil {
		return err
	}
	return callError{s.withLink(r, decision, err), decision}
}
