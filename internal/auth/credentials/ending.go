package credentials

import (
	"context"
	"slices"
	"time"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
)

// Leavers are a person, some agents, or both.
type Leavers struct {
	CompanyID string
	Person    identity.Person
	AgentIDs  []string
}

// withIssuers returns all that could still work, and all that could have issued those, oldest first.
// An operator's JWT is stored under the instance.
func withIssuers(ctx context.Context, from store.Reader, company string) ([]*identity.Credential, error) {
	const where = "company IN ($1, $2) AND (kind <> 'session' OR revoked_at = 0 AND expires_at > $3) ORDER BY id"
	return find(ctx, from, where, company, audit.Instance, time.Now().UnixMilli())
}

// Identify returns the person with a name, by all the names that their JWTs give them.
func (s *Service) Identify(ctx context.Context, company, name string) (identity.Person, error) {
	all, err := withIssuers(ctx, s.db, company)
	named, names := identity.PersonNamed(name), []string{name}
	for _, c := range all {
		if c.Kind == identity.JWT && c.Person().Is(named) {
			names = append(names, c.Subject, c.Name)
		}
	}
	return identity.PersonNamed(names...), err
}

// Credentials lists those that end with the leavers: their own, and whatever was issued with one of the person's,
// through any number of steps. The person has seen each token that they issued, and may have used it.
func (l Leavers) Credentials(ctx context.Context, from store.Reader) ([]*identity.Credential, error) {
	all, err := withIssuers(ctx, from, l.CompanyID)
	if err != nil {
		return nil, err
	}
	ends, issued := map[string]bool{}, map[string][]*identity.Credential{}
	for _, c := range all {
		issued[c.IssuerID()] = append(issued[c.IssuerID()], c)
	}
	for next := slices.DeleteFunc(slices.Clone(all), l.isAnothers); len(next) > 0; next = next[1:] {
		if c := next[0]; !ends[c.ID] {
			ends[c.ID], next = true, append(next, issued[c.ID]...)
		}
	}
	return slices.DeleteFunc(all, func(c *identity.Credential) bool {
		mayWork := c.Kind == identity.JWT || c.Usable() == nil // its holder may have signed in again
		return !ends[c.ID] || c.CompanyID != l.CompanyID || !mayWork
	}), nil
}

func (l Leavers) isAnothers(c *identity.Credential) bool {
	switch {
	case c.Role != identity.Agent:
		return !c.Person().Is(l.Person)
	case slices.Contains(l.AgentIDs, c.AgentID):
		return false
	case c.Name == c.AgentID: // that names the agent, which may have another owner
		return !identity.PersonNamed(c.Subject).Is(l.Person)
	}
	return !c.Person().Is(l.Person)
}

// Revoke ends the leavers' credentials as they are in the transaction, so that none is issued in between.
func (l Leavers) Revoke(tx *store.Tx) error {
	ending, err := l.Credentials(context.Background(), tx)
	if err != nil {
		return err
	}
	now := time.Now().UnixMilli()
	for _, c := range ending {
		if err := tx.Exec("UPDATE credentials SET revoked_at = $2 WHERE id = $1", c.ID, now); err != nil {
			return err
		}
	}
	for _, agentID := range l.AgentIDs {
		if err := forgetGroups(tx, l.CompanyID, agentID); err != nil {
			return err
		}
	}
	return NoteRevocation(tx, l.CompanyID)
}

// NoteRevocation makes every replica read a company's credentials again before their next call.
func NoteRevocation(tx *store.Tx, company string) error {
	return tx.Exec("UPDATE companies SET epoch = epoch + 1 WHERE id = $1", company)
}

func forgetGroups(tx *store.Tx, company, agentID string) error {
	return tx.Exec("DELETE FROM agent_groups WHERE company = $1 AND agent_id = $2", company, agentID)
}
