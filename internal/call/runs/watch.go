package runs

import (
	"context"
	"time"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
)

const (
	lookEvery = 250 * time.Millisecond
	// LongestWatch is less than the time after which a proxy closes a silent request.
	LongestWatch = 10 * time.Second
)

// Watched says why a run must end. It is empty if the run may go on.
type Watched struct {
	Reason string `json:"reason,omitempty"`
}

// Watch returns once a run must end, or after some seconds. copied is what its workspace was filled by.
// A launcher that hangs up has died, so its run's session ends.
func (s Service) Watch(
	ctx context.Context, caller *identity.Credential, id string, copied files.Workspace,
) (Watched, error) {
	session, _, err := s.launched(ctx, caller, id)
	if err != nil {
		return Watched{}, err
	}
	var judged *tenants.Tenant
	for end := time.Now().Add(LongestWatch); time.Now().Before(end); {
		reason, err := s.reasonToEnd(context.WithoutCancel(ctx), session, copied, &judged)
		if reason != "" || err != nil {
			return Watched{reason}, err
		}
		select {
		case <-time.After(lookEvery):
		case <-s.Gateway.Draining.Done():
			return Watched{}, refusal.New(refusal.Unavailable, "regate is shutting down")
		case <-ctx.Done():
			return Watched{}, s.closeSession(context.WithoutCancel(ctx), session)
		}
	}
	return Watched{}, nil
}

// reasonToEnd judges the company only if it is not the one that was judged last.
func (s Service) reasonToEnd(
	ctx context.Context, session *identity.Credential, copied files.Workspace, judged **tenants.Tenant,
) (string, error) {
	if _, err := s.Gateway.Identities.Confirm(ctx, session); refusal.Is(err, refusal.Unauthenticated) {
		return "its session has ended", nil
	} else if err != nil {
		return "", err
	}
	tenant, err := s.Gateway.Tenants.Current(ctx, session.CompanyID)
	if err != nil || *judged != nil && tenant.IsSameAs(*judged) {
		return "", err
	}
	*judged = tenant
	facts, err := tenant.Gather(tenants.Question{Actor: session.Actor, Tool: company.AgentRun})
	if err != nil {
		return "", err
	} else if !facts.Tool.Granted {
		return tenant.Judge(facts, nil).Message, nil
	}
	now, err := files.WorkspaceAt(tenant, facts.Standing, session.Run.Checkout)
	switch {
	case err != nil:
		return "", err
	case now == nil:
		return "its checkout is no longer bound", nil
	case len(now.Matcher().LoosenedIn(copied.Matcher())) > 0:
		return "the agent's file rules now hide more", nil
	}
	return "", nil
}

func (s Service) closeSession(ctx context.Context, session *identity.Credential) error {
	_, err := s.Gateway.Identities.Revoke(ctx, session, session.CompanyID, identity.Session, session.ID)
	return err
}
