// Package identity says who is calling: actors, their credentials and their roles. It stores nothing.
package identity

import (
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Role is what a credential is for.
type Role string

// The roles. Each but the operator belongs to one company.
const (
	Operator Role = "operator"
	Admin    Role = "admin"
	Approver Role = "approver"
	Auditor  Role = "auditor"
	Agent    Role = "agent"
	Bridge   Role = "bridge"
)

// Permission is the set of roles that may do something.
type Permission []Role

// The permissions that routes ask for.
var (
	Operate    = Permission{Operator}
	Administer = Permission{Operator, Admin, Bridge}
	Inspect    = Permission{Operator, Admin, Bridge, Auditor}
	Approve    = Permission{Operator, Admin, Bridge, Approver}
	CallTools  = Permission{Operator, Bridge, Agent}
	SpeakMCP   = Permission{Bridge, Agent}
	StartRuns  = Permission{Operator, Admin, Bridge, Agent}
	Anyone     = Permission{Operator, Admin, Bridge, Auditor, Approver, Agent}
)

// Names lists the roles.
func (p Permission) Names() []string {
	names := make([]string, len(p))
	for i, role := range p {
		names[i] = string(role)
	}
	return names
}

// Actor is whom a call is made for.
type Actor struct {
	CompanyID string `json:"companyId,omitempty"`
	AgentID   string `json:"agentId,omitempty"`
	ProjectID string `json:"projectId,omitempty"`
	RunID     string `json:"runId,omitempty"`
	RoutineID string `json:"routineId,omitempty"`
	IssueID   string `json:"issueId,omitempty"`
	// An agent's Groups come only from a JWT, and the policy adds those that list it. A person's token may have some.
	Groups Groups `json:"groups,omitzero"`
}

// Kind tells a lasting token from a session, and both from the provider's JWT.
type Kind string

// The kinds of credential.
const (
	Token   Kind = "token"
	Session Kind = "session"
	JWT     Kind = "jwt"
)

// Credential is what a token or a session's token stands for.
type Credential struct {
	ID        string `json:"id"`
	Kind      Kind   `json:"kind"`
	Name      string `json:"name,omitempty"`
	Role      Role   `json:"role"`
	Actor     `json:",inline"`
	IssuedBy  string    `json:"issuedBy,omitempty"`
	CreatedAt time.Time `json:"createdAt,omitzero"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	RevokedAt time.Time `json:"revokedAt,omitzero"`
	// Parent is the agent's token that opened this session, and ends it when revoked.
	Parent string `json:"parentId,omitempty"`
	// OwnsLabels marks a session whose calls label only itself. Any other credential's label its agent.
	OwnsLabels bool `json:"ownsLabels,omitzero"`
	// Run is set for the session of a confined run, whose RunID is also its ID.
	Run *Run `json:"run,omitzero"`
	// Subject is who holds a JWT, or the agent's session that one opened, as the provider knows them.
	Subject string `json:"subject,omitempty"`

	// Epoch is the company's when this was read. If that has moved on, it may be revoked.
	Epoch int64  `json:"-"`
	Hash  string `json:"-"`
	// SignedAt is when the provider issued a JWT.
	SignedAt time.Time `json:"-"`
}

// Author names the holder in documents' history and in the log.
func (c *Credential) Author() string {
	if c.ID == string(Operator) {
		return c.ID
	}
	return string(c.Role) + " " + c.Name + " (" + c.ID + ")"
}

// Require refuses a role that lacks a permission.
func (c *Credential) Require(permission Permission) error {
	if slices.Contains(permission, c.Role) {
		return nil
	}
	roles := strings.Join(permission.Names(), ", ")
	return refusal.New(refusal.Forbidden, "this token's role is %s; this needs one of: %s", c.Role, roles)
}

// Sees reports whether a company's objects exist, as far as this caller knows.
func (c *Credential) Sees(company string) bool { return c.Role == Operator || c.CompanyID == company }

// Company returns the company that a request is about: the one it names, or else the caller's own.
func (c *Credential) Company(named string) (string, error) {
	switch {
	case named == "" && c.Role == Operator:
		const message = "companyId is required with the operator's token; name the company"
		return "", refusal.New(refusal.InvalidRequest, message)
	case named == "":
		return c.CompanyID, nil
	case !c.Sees(named):
		return "", NoSuchCompany(named)
	}
	return named, CheckCompanyID(named)
}

// ActAs returns the actor of a call. An agent is always itself, whatever it
// claims; a bridge or the operator must name one.
func (c *Credential) ActAs(claimed Actor) (Actor, error) {
	if c.Role == Agent {
		return c.Actor, nil
	}
	if claimed.Groups != "" {
		return Actor{}, ErrClaimedGroups
	}
	var err error
	if claimed.CompanyID, err = c.Company(claimed.CompanyID); err != nil {
		return Actor{}, err
	}
	if claimed.AgentID == "" {
		const message = "agentId is required: this token's role is %s, so name the agent to call as, " +
			"or use that agent's token"
		return Actor{}, refusal.New(refusal.InvalidRequest, message, c.Role)
	}
	return claimed, claimed.Check()
}

// NoSuchCompany is also the answer for another tenant's company.
func NoSuchCompany(id string) error {
	const message = "there is no company %s; check the id, and that the token is that company's"
	return refusal.New(refusal.NotFound, message, strict.Quote(id))
}

// LastsUntil is when the holder's authority ends, or zero. A JWT's expiry ends only a sign-in, which is renewed.
func (c *Credential) LastsUntil() time.Time {
	if c.Kind == JWT {
		return time.Time{}
	}
	return c.ExpiresAt
}

// WasRevoked is in the refusal of a revoked credential, and tells it from one that expired.
const WasRevoked = "was revoked"

// Usable refuses a credential that has expired, or that was revoked before it was read.
func (c *Credential) Usable() error {
	switch {
	case !c.RevokedAt.IsZero():
		const message = "this %s %s at %s; ask an admin for a new one"
		return refusal.New(refusal.Unauthenticated, message, c.Kind, WasRevoked, c.RevokedAt.Format(time.RFC3339))
	case !c.ExpiresAt.IsZero() && !time.Now().Before(c.ExpiresAt):
		return Expired(c.Kind, c.ExpiresAt)
	}
	return nil
}

// Expired is the refusal of a credential whose time is up.
func Expired(kind Kind, at time.Time) error {
	if kind == JWT {
		const message = "this JWT expired at %s; sign in again"
		return refusal.New(refusal.Unauthenticated, message, at.UTC().Format(time.RFC3339))
	}
	advice := map[Kind]string{Token: "ask an admin for a new one", Session: "start a new one"}[kind]
	return refusal.New(refusal.Unauthenticated, "this %s expired at %s; %s", kind, at.Format(time.RFC3339), advice)
}
