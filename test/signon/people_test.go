package signon_test

import (
	"testing"
	"time"

	h "github.com/regate/regate/test/harness"
	"github.com/regate/regate/test/signon/provider"
)

func TestAPersonWhoSignsOnIsInTheirGroupsCountsOnceAndCanBeOffboarded(t *testing.T) {
	t.Parallel()
	p := provider.New(t).Start()
	s := acme(t, p)
	s.CLI("rule", "add", "require_approval", "two", "--approvers", "on-call", "--quorum", "2").OK()
	held := s.As(p.JWT("ada")).Call("tracker__close", nil).Refused(409, "approval_required")
	approve := "/api/tool-gateway/action-requests/" + held.Str("actionRequestId") + "/approve"
	onCall := h.Object{"groups": []string{"/on-call"}}
	grace := s.As(p.JWT("grace", onCall))
	s.As(p.JWT("grace")).Post(approve, nil).Refused(403, "forbidden", "on-call")
	h.Equal(t, "after one", grace.Post(approve, nil).OK().Str("status"), "pending")
	issued := grace.Post("/api/tokens",
		h.Object{"role": "approver", "name": "Grace@acme.example", "groups": []string{"on-call"}})
	renamed := p.JWT("grace", onCall, h.Object{"email": "g@acme.example"})
	for _, again := range []string{issued.OK().Str("token"), renamed} {
		s.As(again).Post(approve, nil).Refused(409, "conflict", "approved already")
	}

	herAgent := s.As(p.JWT("grace", h.Object{"roles": "agents", "groups": []string{"web"}}))
	herAgent.Call("tracker__list", nil).Refused(409, "approval_required")
	s.CLI("offboard", "grace@acme.example", "--yes").OK()
	herAgent.Call("tracker__list", nil).Refused(401, "unauthenticated", "revoked")
	for range 2 {
		for _, ended := range []string{grace.Token, issued.Str("token"), renamed} {
			s.As(ended).Get(identityRoute).Refused(401, "unauthenticated", "revoked")
		}
		s.Restart()
	}

	// Whether she signs in again is up to the provider. Her agent stays removed.
	later := h.Object{"iat": time.Now().Unix() + 1}
	h.Eventually(t, "a later JWT works", func() bool {
		return s.As(p.JWT("grace", onCall, later)).Get(identityRoute).Status == 200
	})
	asAgent := p.JWT("grace", later, h.Object{"roles": "agents", "groups": []string{"web"}})
	s.As(asAgent).Call("tracker__list", nil).Refused(403, "agent_disabled", "was removed")
}

func TestARemovedAgentsLoginDoesNotGoToTheNextWithItsName(t *testing.T) {
	t.Parallel()
	i := newRegistrar(t)
	s, _ := i.connect()
	ada := s.Agent("acme", "ada")
	i.logIn(s, "grace", "--agent", "ada").OK()
	h.Equal(t, "ada's account", ada.Ask(whoami, nil), "grace")
	h.Contains(t, s.CLI("agent", "remove", "ada", "--yes").OK().Stdout, "crm.login.ada")
	h.Equal(t, "logins left", len(loginNames(s)), 0)
	s.Agent("acme", "ada").Call(whoami, nil).Refused(403, "missing_secret")
}
