package credentials

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

const (
	defaultSessionSeconds = 3600
	longestSessionSeconds = 30 * 24 * 3600
	mostGroups            = 200
)

// TokenRequest asks for a lasting token.
type TokenRequest struct {
	Name      string        `json:"name,omitempty"`
	Role      identity.Role `json:"role"`
	CompanyID string        `json:"companyId,omitempty"`
	AgentID   string        `json:"agentId,omitempty"`
	ProjectID string        `json:"projectId,omitempty"`
	// Groups are a person's, for the policies that name their approvers.
	Groups    []string  `json:"groups,omitempty"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
}

// SessionRequest asks for an agent's token that lasts for one run.
type SessionRequest struct {
	identity.Actor `json:",inline"`
	TTLSeconds     *int `json:"ttlSeconds,omitzero"`
	// OwnsLabels and Run are as in the credential. No caller can ask for them.
	OwnsLabels bool          `json:"-"`
	Run        *identity.Run `json:"-"`
}

// Issued is a new credential, with the token that is never shown again.
type Issued struct {
	identity.Credential `json:",inline"`
	SessionID           string `json:"sessionId,omitempty"`
	Secret              string `json:"token,omitempty"`
}

// IssueToken makes a lasting token. It expires no later than the token that issues it.
func (s *Service) IssueToken(by *identity.Credential, request TokenRequest) (Issued, error) {
	company, err := by.Company(request.CompanyID)
	if err != nil {
		return Issued{}, err
	}
	token := identity.Credential{
		Kind: identity.Token, Role: request.Role, Name: cmp.Or(request.Name, request.AgentID, string(request.Role)),
		Actor: identity.Actor{CompanyID: company, AgentID: request.AgentID, ProjectID: request.ProjectID},
	}
	token.Groups, token.ExpiresAt = identity.GroupsOf(request.Groups...), request.ExpiresAt.UTC()
	if err := cmp.Or(checkToken(token), checkTerms(request)); err != nil {
		return Issued{}, err
	}
	if end := by.LastsUntil(); !end.IsZero() && (token.ExpiresAt.IsZero() || token.ExpiresAt.After(end)) {
		token.ExpiresAt = end
	}
	return s.issue(by, token)
}

// checkToken refuses a token whose role, agent and name do not fit together.
func checkToken(token identity.Credential) error {
	switch problem := identity.NameProblem(token.Name); {
	case token.Role == identity.Operator || !slices.Contains(identity.Anyone, token.Role):
		return invalid("role is %s; use admin, approver, auditor, agent or bridge", strict.Quote(string(token.Role)))
	case token.Role == identity.Agent && token.AgentID == "":
		return invalid("agentId is required for the role agent")
	case token.Role != identity.Agent && token.AgentID+token.ProjectID != "":
		const message = "agentId and projectId are only for the role agent; they would not limit the role %s"
		return invalid(message, token.Role)
	case problem != "" && token.Name != token.AgentID:
		return invalid("name %s %s", strict.Quote(token.Name), problem)
	}
	return nil
}

func checkTerms(request TokenRequest) error {
	if end := request.ExpiresAt; !end.IsZero() && !end.After(time.Now()) {
		return invalid("expiresAt is %s, which is past", end.Format(time.RFC3339))
	}
	switch {
	case len(request.Groups) > mostGroups:
		return invalid("groups has %d names; a token can have %d", len(request.Groups), mostGroups)
	case len(request.Groups) > 0 && !slices.Contains(identity.Approve, request.Role):
		return invalid("groups are for a role that approves; an agent's come from the governance document")
	}
	for _, group := range request.Groups {
		if problem := identity.NameProblem(group); problem != "" {
			return invalid("the group %s %s", strict.Quote(group), problem)
		}
	}
	return nil
}

func invalid(format string, args ...any) error {
	return refusal.New(refusal.InvalidRequest, format, args...)
}

// OpenSession makes a session. An agent can open one only as itself: a
// project or routine of its own choosing could lead to another repository.
func (s *Service) OpenSession(by *identity.Credential, request SessionRequest) (Issued, error) {
	seconds := *cmp.Or(request.TTLSeconds, new(defaultSessionSeconds))
	if seconds < 1 || seconds > longestSessionSeconds {
		return Issued{}, invalid("ttlSeconds is %d; use 1 to %d", seconds, longestSessionSeconds)
	}
	if _, err := by.Company(request.CompanyID); err != nil {
		return Issued{}, err
	}
	if request.Groups != "" {
		return Issued{}, identity.ErrClaimedGroups
	}
	actor, err := by.ActAs(request.Actor)
	if err != nil {
		return Issued{}, err
	}
	session := identity.Credential{Kind: identity.Session, Role: identity.Agent, Name: actor.AgentID, Actor: actor}
	session.RunID, session.OwnsLabels = cmp.Or(request.RunID, audit.NewID()), request.OwnsLabels
	if request.Run != nil {
		session.ID, session.Run = session.RunID, request.Run
	}
	session.ExpiresAt = time.Now().UTC().Add(time.Duration(seconds) * time.Second)
	if !by.ExpiresAt.IsZero() && by.ExpiresAt.Before(session.ExpiresAt) {
		session.ExpiresAt = by.ExpiresAt
	}
	if by.Role == identity.Agent {
		if by.Kind == identity.Session {
			const message = "a session cannot open another; use the agent's lasting token"
			return Issued{}, refusal.New(refusal.Forbidden, message)
		}
		otherAgent := cmp.Or(request.AgentID, by.AgentID) != by.AgentID
		otherProject := cmp.Or(request.ProjectID, by.ProjectID) != by.ProjectID
		if otherAgent || otherProject || request.RoutineID+request.IssueID != "" {
			const message = "an agent cannot choose its agentId, projectId, routineId or issueId; " +
				"leave them out, or have an admin open the session"
			return Issued{}, refusal.New(refusal.Forbidden, message)
		}
		session.Parent, session.Subject = by.ID, by.Subject
	}
	return s.issue(by, session)
}

// Listed is the credential as the API shows it, without its token.
func Listed(c *identity.Credential) Issued {
	if c.Kind == identity.Session {
		return Issued{Credential: *c, SessionID: c.ID}
	}
	return Issued{Credential: *c}
}

func (s *Service) issue(by *identity.Credential, c identity.Credential) (Issued, error) {
	if err := c.Check(); err != nil {
		return Issued{}, err
	}
	c.ID, c.IssuedBy, c.CreatedAt = cmp.Or(c.ID, audit.NewID()), by.Author(), time.Now().UTC()
	issued := Listed(&c)
	issued.Secret = NewSecret()
	return issued, s.log.Change(c.CompanyID, func(tx *store.Tx) ([]audit.Event, error) {
		// Otherwise a token could outlive its revocation through what it issued meanwhile.
		if err := s.CheckInCommit(tx, by); err != nil {
			return nil, err
		}
		if err := errors.Join(insert(&c, tx, c.CompanyID, hash(issued.Secret)), noteGroups(&c, tx)); err != nil {
			return nil, err
		}
		return eventOf(&c, "created", by), nil
	})
}

func insert(c *identity.Credential, tx *store.Tx, company, hashed string) error {
	body, err := json.Marshal(c)
	if err != nil {
		return err
	}
	const statement = "INSERT INTO credentials (id, company, kind, hash, parent, body, expires_at) " +
		"VALUES ($1, $2, $3, $4, $5, $6, $7)"
	return tx.Exec(statement,
		c.ID, company, string(c.Kind), hashed, c.Parent, string(body), max(0, c.ExpiresAt.UnixMilli()))
}

// Revoke ends a credential, and the sessions that it opened as an agent.
// A company, if one is named, must be the credential's.
func (s *Service) Revoke(
	ctx context.Context, by *identity.Credential, company string, kind identity.Kind, id string,
) (*identity.Credential, error) {
	c, err := s.Revocable(ctx, by, company, kind, id)
	if err != nil {
		return nil, err
	}
	return c, s.RevokeWith(by, c, func(*store.Tx) error { return nil })
}

// Revocable finds a credential that by may end.
func (s *Service) Revocable(
	ctx context.Context, by *identity.Credential, company string, kind identity.Kind, id string,
) (*identity.Credential, error) {
	if strings.HasPrefix(id, TokenPrefix) {
		return nil, invalid("that is the %s itself; name it by its id, which its list shows", kind)
	}
	c, err := s.Find(ctx, id)
	if err != nil {
		return nil, err
	}
	if c == nil || c.Kind != kind || cmp.Or(company, c.CompanyID) != c.CompanyID || !mayRevoke(by, c) {
		return nil, refusal.New(refusal.NotFound, "there is no %s %s", kind, strict.Quote(id))
	}
	return c, nil
}

// RevokeWith ends a Revocable credential and, in the same transaction, what rested on it.
func (s *Service) RevokeWith(by, c *identity.Credential, also func(*store.Tx) error) error {
	if !c.RevokedAt.IsZero() {
		return nil
	}
	c.RevokedAt = time.Now().UTC()
	return s.log.Change(c.CompanyID, func(tx *store.Tx) ([]audit.Event, error) {
		const revoke = "UPDATE credentials SET revoked_at = $2 " +
			"WHERE revoked_at = 0 AND (id = $1 OR parent <> '' AND parent = $1)"
		if err := tx.Exec(revoke, c.ID, c.RevokedAt.UnixMilli()); err != nil {
			return nil, err
		}
		if err := cmp.Or(NoteRevocation(tx, c.CompanyID), also(tx)); err != nil {
			return nil, err
		}
		return eventOf(c, "revoked", by), nil
	})
}

// mayRevoke holds an agent to its own sessions.
func mayRevoke(c *identity.Credential, other *identity.Credential) bool {
	return c.Sees(other.CompanyID) && (c.Role != identity.Agent || c.ID == other.ID || c.ID == other.Parent)
}

func eventOf(c *identity.Credential, verb string, by *identity.Credential) []audit.Event {
	action := "token." + verb
	if c.Kind == identity.Session {
		action = "tool_gateway.session_" + verb
	}
	event := audit.NewEvent(c.CompanyID, action, map[string]any{"by": by.Author(), string(c.Kind): c})
	event.AgentID, event.RunID = c.AgentID, c.RunID
	return []audit.Event{event}
}

// Find returns a credential of whichever company, or nil.
func (s *Service) Find(ctx context.Context, id string) (*identity.Credential, error) {
	found, err := find(ctx, s.db, "id = $1", id)
	if len(found) == 0 {
		return nil, err
	}
	return found[0], nil
}

// List returns a company's credentials of one kind that still work, oldest first.
func (s *Service) List(ctx context.Context, company string, kind identity.Kind) ([]*identity.Credential, error) {
	const usable = "company = $1 AND kind = $2 AND revoked_at = 0 AND (expires_at = 0 OR expires_at > $3) ORDER BY id"
	return find(ctx, s.db, usable, company, string(kind), time.Now().UnixMilli())
}
