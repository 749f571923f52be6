package admin

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/call/labels"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// RemoveAgent ends all that an agent has. The restrictions on its name stay.
func (s *Endings) RemoveAgent(ctx context.Context, in Request, agentID string, c Confirmation) (Ending, error) {
	if err := s.agents.CheckKnown(ctx, in, agentID); err != nil {
		return Ending{}, err
	}
	leavers := credentials.Leavers{CompanyID: in.Company.ID, AgentIDs: []string{agentID}}
	return s.carryOut(ctx, in, c, func(t *tenants.Tenant, edit *tenants.Edit, ending *Ending) error {
		return s.leave(ctx, in.at(t), edit, ending, leavers)
	})
}

// Offboarding names a person by a token's name, or by a JWT's subject or name.
type Offboarding struct {
	Person       string `json:"person"`
	Confirmation `json:",inline"`
}

// Offboard ends a person's credentials, those that came from them, their votes and their agents.
func (s *Endings) Offboard(ctx context.Context, in Request, request Offboarding) (Ending, error) {
	person, err := s.agents.identities.Identify(ctx, in.Company.ID, request.Person)
	if err != nil {
		return Ending{}, err
	}
	if len(person) == 0 {
		return Ending{}, refusal.New(refusal.InvalidRequest, "person is required: a token's name, or a JWT's sub")
	}
	return s.carryOut(ctx, in, request.Confirmation, func(t *tenants.Tenant, edit *tenants.Edit, e *Ending) error {
		now := in.at(t)
		agentIDs, err := s.agents.IDs(ctx, now)
		if err != nil {
			return err
		}
		// An agent without an owner is the person's if it has their name, as one that signs on as them does.
		agentIDs = slices.DeleteFunc(agentIDs, func(id string) bool {
			return t.Roster[id].Removed || !identity.PersonNamed(cmp.Or(t.Roster[id].Owner, id)).Is(person)
		})
		leavers := credentials.Leavers{CompanyID: t.ID, Person: person, AgentIDs: agentIDs}
		if err := s.leave(ctx, now, edit, e, leavers); err != nil {
			return err
		}
		if len(e.Ends) == 0 {
			return refusal.New(refusal.NotFound, "%s has no token, sign-on or agent in this company; "+
				"the lists of tokens and agents show the names", strict.Quote(request.Person))
		}
		noteWorkOf(t, e, person)
		edit.Record("person.offboarded", "", map[string]any{"person": request.Person, "ended": e.Ends})
		return s.noteLackingApprovers(ctx, t, e, leavers)
	})
}

// noteLackingApprovers lists the policies that will lack people who can approve.
func (s *Endings) noteLackingApprovers(ctx context.Context, t *tenants.Tenant, e *Ending, l credentials.Leavers) error {
	people, peopleErr := s.agents.identities.Approvers(ctx, t.ID)
	ending, endingErr := l.Credentials(ctx, s.db)
	if err := cmp.Or(peopleErr, endingErr); err != nil {
		return err
	}
	departed := departedWith(l, ending)
	leaves := func(c *identity.Credential) bool { return slices.Contains(departed.CredentialIDs, c.ID) }
	// A failure only costs the warnings, and must not keep anyone's access from ending.
	old, _ := review.LackingApprovers(t, people)
	now, _ := review.LackingApprovers(t, slices.DeleteFunc(people, leaves))
	for _, warning := range newWarnings(old, now) {
		e.keep("policy", warning.Name, "afterwards "+warning.Message)
	}
	return nil
}

// noteWorkOf lists what others rely on, and so stays, though the person gave it.
func noteWorkOf(t *tenants.Tenant, e *Ending, person identity.Person) {
	for _, secret := range company.Oldest(t.Toolset.Secrets) {
		author := strings.TrimPrefix(secret.Description, "given by ")
		if secret.LoginOf != "" && secret.AgentID == "" && identity.PersonOfAuthor(author).Is(person) {
			e.keep("login", secret.Name, "they gave it for the whole company; if it is their account, log in again")
		}
	}
	for _, rule := range company.Oldest(t.Toolset.TrustRules) {
		if *rule.Enabled && identity.PersonOfAuthor(rule.Config.TrustRule.CreatedBy).Is(person) {
			e.keep("trust rule", rule.Name, "they made it; it stays for the agents that stay")
		}
	}
}

// leave is what a removal and an off-boarding have in common.
func (s *Endings) leave(ctx context.Context, in Request, edit *tenants.Edit, e *Ending, l credentials.Leavers) error {
	t, roster := in.Company, in.Company.Roster
	for _, agentID := range l.AgentIDs {
		e.end("agent", agentID, "its name is off until `regate agent add`")
		roster = roster.With(agentID, company.RosterEntry{
			Removed: true, Generation: roster[agentID].Generation + 1, RemovalID: audit.NewID(),
		})
		if err := cmp.Or(s.dropOwnThings(t, edit, e, agentID), s.noteRestrictions(ctx, t, e, agentID)); err != nil {
			return err
		}
	}
	ending, credentialsErr := l.Credentials(ctx, s.db)
	open, openErr := approvals.AllOpen(ctx, s.db, t.ID)
	if err := cmp.Or(credentialsErr, openErr); err != nil {
		return err
	}
	e.endCredentials(ending)
	for _, r := range open {
		if slices.Contains(l.AgentIDs, r.AgentID) {
			e.end("action request", r.ID, r.Status+", for "+r.Tool)
		} else if r.HasVoteOf(departedWith(l, ending)) {
			e.end("vote", r.ID, "for "+r.AgentID+" to call "+r.Tool)
		}
	}
	edit.Also(func(tx *store.Tx) error { return s.closeRequests(tx, in, l) })
	edit.Also(l.Revoke)
	if len(l.AgentIDs) == 0 {
		return nil
	}
	edit.Put(company.RosterKind, roster)
	if err := dropGrants(in, edit, e, l.AgentIDs); err != nil {
		return err
	}
	for _, agentID := range l.AgentIDs {
		details := map[string]any{"version": t.Version + 1}
		if l.Person == nil { // an off-boarding has a record of its own
			details["ended"] = e.Ends
		}
		edit.Record("agent.removed", agentID, details)
	}
	return nil
}

// dropOwnThings ends what servers gave an agent. Its homes go once the removal is stored.
func (s *Endings) dropOwnThings(t *tenants.Tenant, edit *tenants.Edit, e *Ending, agentID string) error {
	upstreams := s.connections.upstreams
	for _, secret := range company.Oldest(t.Toolset.Secrets) {
		if secret.LoginOf != "" && secret.AgentID == agentID {
			e.end("login", secret.Name, "")
			s.connections.dropSecret(edit, secret, false)
		}
	}
	edit.Also(func(tx *store.Tx) error {
		return cmp.Or(upstreams.ForgetPendingLogins(tx, t, agentID), s.links.Forget(tx, t.ID, agentID),
			approvals.Disown(tx, t.ID, agentID))
	})
	homes, err := upstreams.CountHomes(t, agentID)
	e.endCount("server homes", agentID, homes)
	e.endCount(workspacesKind, agentID, len(s.leftovers.Workspaces(t.ID, agentID)))
	return err
}

// noteRestrictions lists those that are outside the documents.
func (s *Endings) noteRestrictions(ctx context.Context, t *tenants.Tenant, e *Ending, agentID string) error {
	if t.Suspended[agentID] {
		e.keep("suspension", agentID, "until `regate agent resume`")
	}
	held, err := labels.Of(ctx, s.db, nil, labels.Holder{CompanyID: t.ID, AgentID: agentID})
	for _, label := range held.Facts(time.Now()) {
		e.keep("label", label.Name, "on "+agentID+", until `regate agent clear`")
	}
	return err
}

func departedWith(l credentials.Leavers, ending []*identity.Credential) approvals.Departed {
	departed := approvals.Departed{Person: l.Person}
	for _, c := range ending {
		departed.CredentialIDs = append(departed.CredentialIDs, c.ID)
	}
	return departed
}

// closeRequests rejects the agents' open requests, and takes out of the others the votes of all that is about to end.
func (s *Endings) closeRequests(tx *store.Tx, in Request, l credentials.Leavers) error {
	ending, credentialsErr := l.Credentials(context.Background(), tx)
	open, openErr := approvals.AllOpen(context.Background(), tx, l.CompanyID)
	if err := cmp.Or(credentialsErr, openErr); err != nil {
		return err
	}
	for _, r := range open {
		if !slices.Contains(l.AgentIDs, r.AgentID) {
			continue
		}
		err := setStatus(r, approvals.Rejected, in.By, "the agent was removed")
		if err := cmp.Or(err, s.requests.Save(tx, *r)); err != nil {
			return err
		}
	}
	return withdrawVotes(tx, s.requests, in.Company, departedWith(l, ending))
}
