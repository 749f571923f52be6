package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/announce"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/call/runs"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/source/agent"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/internal/wire/openapi"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
	"github.com/regate/regate/server/console"
)

// The routes that a client's hook calls before and after each of the client's own tools.
const (
	HookAdmitPath  = "/api/hook/admit"
	HookFinishPath = "/api/hook/finish"
)

const (
	longestClientCallID = 200
	longestHookWait     = time.Hour
)

func (s *server) hookRoutes() []Route {
	agents := identity.Permission{identity.Agent}
	return []Route{
		on(post, HookAdmitPath, agents, answering(s.admitHooked)).
			named("admitClientCall", "Admit a call that the client itself will run").
			takes(openapi.With{Base: HookCall{}, More: fields{"arguments": anyObject}}).
			needs("tool", "clientCallId").committing(),
		on(post, HookFinishPath, agents, taking(s.finishHooked)).
			named("finishClientCall", "Record how such a call ended").needs("clientCallId"),
	}
}

// HookCall is the admit route's body, but for "arguments".
type HookCall struct {
	Tool         string `json:"tool"`
	ClientCallID string `json:"clientCallId"`
	Workdir      string `json:"workdir"`
	// Fingerprint is that of Workdir, as the hook sees it. A run's session needs neither.
	Fingerprint string `json:"fingerprint"`
	// WaitMs is how long the call may be held for an approval.
	WaitMs int64 `json:"waitMs,omitzero"`
}

// HookOutcome is the finish route's body.
type HookOutcome struct {
	ClientCallID string `json:"clientCallId"`
	Failed       bool   `json:"failed,omitzero"`
}

// HookAnswer names the call's decision. The finish route names none if no such call awaits its outcome.
type HookAnswer struct {
	DecisionID string `json:"decisionId,omitempty"`
}

func (s *server) admitHooked(r *request) (HookAnswer, error) {
	var body HookCall
	arguments, err := r.bodyExcept("arguments", &body)
	if err != nil {
		return HookAnswer{}, err
	}
	if err := body.check(r.caller); err != nil {
		return HookAnswer{}, err
	}
	door := "hook"
	if body.Tool == company.AgentConnect {
		door = runs.Door
	}
	call, err := r.toGateway(door, CallBody{Tool: body.Tool}, orNone(arguments))
	if err != nil {
		return HookAnswer{}, err
	}
	wait := time.Duration(min(max(body.WaitMs, 0), longestHookWait.Milliseconds())) * time.Millisecond
	call.Workdir, call.Waits = body.Workdir, true
	call.ClientCall = &gateway.ClientCall{ID: body.ClientCallID, Wait: wait}
	decision, err := s.Gateway.AdmitForClient(r.ctx, call)
	if err != nil {
		return HookAnswer{}, callError{s.withLink(r, decision, err), decision}
	}
	return HookAnswer{decision.ID}, nil
}

// AdmitHooked asks the admit route.
func AdmitHooked(ctx context.Context, service *client.Client, call HookCall, arguments map[string]any) error {
	body := struct {
		HookCall  `json:",inline"`
		Arguments map[string]any `json:"arguments"`
	}{call, arguments}
	var answer HookAnswer
	if err := service.Post(ctx, HookAdmitPath, body, &answer); err != nil {
		return err
	}
	if answer.DecisionID == "" {
		return fmt.Errorf("%s answered without a decision; is it a regate?", service.URL)
	}
	return nil
}

func (body HookCall) check(caller *identity.Credential) error {
	if !slices.Contains(company.HookTools, body.Tool) {
		return invalid("tool is %s; use one of %s", strict.Quote(body.Tool), strings.Join(company.HookTools, ", "))
	}
	if err := checkClientCallID(body.ClientCallID); err != nil || caller.Run != nil {
		return err
	}
	// On another disk no path would lead into a binding, so every one would pass.
	if own, err := agent.Fingerprint(body.Workdir); err != nil || own != body.Fingerprint {
		return invalid("the service does not see the folder %s that the client works in; "+
			"a hook needs the service on the same host, with the same files", strict.Quote(body.Workdir))
	}
	return nil
}

func checkClientCallID(id string) error {
	if id == "" || len(id) > longestClientCallID {
		return invalid("clientCallId must have from 1 to %d bytes", longestClientCallID)
	}
	return nil
}

// withLink adds to a held call's refusal where a person can approve it.
func (s *server) withLink(r *request, decision *gateway.Decision, err error) error {
	denial, isDenial := errors.AsType[gateway.Denial](err)
	if !isDenial || denial.Refusal.Code != refusal.ApprovalRequired || decision.ActionRequestID == "" {
		return err
	}
	base := cmp.Or(s.Config.PublicURL, r.Scheme()+"://"+r.Request().Host)
	link := fmt.Sprintf("%s%s%s/%s",
		base, console.Prefix, url.PathEscape(decision.CompanyID()), announce.RequestPage(decision.ActionRequestID))
	denial.Refusal = refusal.New(refusal.ApprovalRequired,
		"%s; repeat the same call once it is approved at %s", denial.Refusal.Message, link)
	return denial
}

func (s *server) finishHooked(r *request, body HookOutcome) (HookAnswer, error) {
	if err := cmp.Or(checkClientCallID(body.ClientCallID), s.guard.admit(r.caller, identity.Actor{})); err != nil {
		return HookAnswer{}, err
	}
	id, err := s.Gateway.FinishForClient(r.ctx, r.caller, body.ClientCallID, body.Failed)
	return HookAnswer{id}, err
}
