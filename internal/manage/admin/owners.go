package admin

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/jsonrpc"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// TokenRequest asks for a lasting token. One for an agent may name its owner.
type TokenRequest struct {
	credentials.TokenRequest `json:",inline"`
	Owner                    string `json:"owner,omitempty"`
}

// IssueToken makes a lasting token. One for the name of a removed agent makes a new agent of it.
func (s *Agents) IssueToken(
	ctx context.Context, by *identity.Credential, request TokenRequest,
) (none credentials.Issued, err error) {
	if request.Role != identity.Agent {
		if request.Owner != "" {
			return none, refusal.New(refusal.InvalidRequest, "owner is only for the role agent")
		}
		return s.identities.IssueToken(by, request.TokenRequest)
	}
	companyID, err := by.Company(request.CompanyID)
	if err != nil {
		return none, err
	}
	t, err := s.registry.Current(ctx, companyID)
	if err != nil {
		return none, err
	}
	in := Request{By: by, Company: t}
	if err := checkNewAgent(in, request); err != nil {
		return none, err
	}
	issued, err := s.identities.IssueToken(by, request.TokenRequest)
	if err != nil {
		return none, err
	}
	_, err = s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		entry := t.Roster[request.AgentID]
		if entry.Removed = false; request.Owner != "" {
			entry.Owner = request.Owner
		}
		putRosterEntry(t, edit, request.AgentID, entry)
		return nil
	})
	return issued, err
}

func checkNewAgent(in Request, request TokenRequest) error {
	if err := checkOwner(request.Owner); err != nil || !in.Company.Roster[request.AgentID].Removed {
		return err
	}
	inherited, err := bundledGrants(in, request.AgentID)
	if err != nil || inherited == nil {
		return err
	}
	return refusal.New(refusal.Conflict, "the agent %s was removed, and the bundle would give a new one its %s; "+
		"take that out of the bundle, or accept it with `regate agent resume`",
		strict.Quote(request.AgentID), strings.Join(inherited, ", "))
}

func checkOwner(owner string) error {
	if problem := identity.NameProblem(owner); owner != "" && problem != "" {
		return refusal.New(refusal.InvalidRequest, "owner %s %s", strict.Quote(owner), problem)
	}
	return nil
}

func putRosterEntry(t *tenants.Tenant, edit *tenants.Edit, agentID string, entry company.RosterEntry) {
	old := t.Roster[agentID]
	if entry == old {
		return
	}
	edit.Put(company.RosterKind, t.Roster.With(agentID, entry))
	if old.Removed && !entry.Removed {
		edit.Record("agent.added", agentID, map[string]any{})
	}
	if old.Owner != entry.Owner {
		edit.Record("agent.owner_changed", agentID, map[string]any{"owner": entry.Owner, "was": old.Owner})
	}
}

// Ownership names the person who answers for an agent. The empty name is nobody.
type Ownership struct {
	Owner string `json:"owner"`
}

// SetOwner works apart from the documents, so also under a bundle.
func (s *Agents) SetOwner(ctx context.Context, in Request, agentID string, to Ownership) (Ownership, error) {
	if err := checkOwner(to.Owner); err != nil {
		return to, err
	}
	if err := s.checkAdmitted(ctx, in, agentID); err != nil {
		return to, err
	}
	_, err := s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		entry := t.Roster[agentID]
		entry.Owner = to.Owner
		putRosterEntry(t, edit, agentID, entry)
		return nil
	})
	return to, err
}

// CheckKnown keeps a typo from passing for an agent. One that calls through a bridge is only in the log.
func (s *Agents) CheckKnown(ctx context.Context, in Request, agentID string) error {
	known, err := s.IDs(ctx, in)
	if err := cmp.Or(err, identity.Actor{AgentID: agentID}.Check()); err != nil || slices.Contains(known, agentID) {
		return err
	}
	for _, err := range s.log.Scan(ctx, audit.Filter{CompanyID: in.Company.ID, AgentID: agentID}) {
		return err
	}
	return refusal.New(refusal.NotFound, "there is no agent %s%s",
		strict.Quote(agentID), strict.Suggest(agentID, known))
}

// checkAdmitted refuses a name that was only ever typed, because an owner would make an agent of it.
func (s *Agents) checkAdmitted(ctx context.Context, in Request, agentID string) error {
	known, err := s.roster(ctx, in.Company)
	err = cmp.Or(err, identity.Actor{AgentID: agentID}.Check())
	if err != nil || slices.Contains(known.admitted, agentID) {
		return err
	}
	if hasWorked, err := s.hasWorked(ctx, in.Company.ID, agentID); err != nil || hasWorked {
		return err
	}
	return refusal.New(refusal.NotFound, "there is no agent %s%s; `regate agent add` makes one",
		strict.Quote(agentID), strict.Suggest(agentID, known.admitted))
}

// hasWorked reports whether an agent's latest records show a token, a session, or a call not by the operator.
func (s *Agents) hasWorked(ctx context.Context, companyID, agentID string) (bool, error) {
	const latest = 20
	events, err := s.log.List(ctx, audit.Filter{CompanyID: companyID, AgentID: agentID}, latest)
	return slices.ContainsFunc(events, func(event audit.Element) bool {
		if audit.IsDecision(event.Action) {
			return string(jsonrpc.Member(event.Details, "credentialId")) != strconv.Quote(string(identity.Operator))
		}
		return event.Action == "token.created" || event.Action == "tool_gateway.session_created"
	}), err
}
