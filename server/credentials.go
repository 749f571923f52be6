package server

import (
	"cmp"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/server/console"
)

// credentialRoutes are those of tokens, sessions and links into the console.
func (s *server) credentialRoutes() []Route {
	const sessions = "/api/tool-gateway/sessions"
	return []Route{
		on(get, "/api/identity", identity.Anyone, answering(s.whoAmI)).
			named("getIdentity", "Show the caller"),
		on(post, "/api/console/links", administer, answering(s.consoleLink)).
			named("createConsoleLink", "Make a one-time link into the console"),
		on(get, "/api/tokens", administer, s.listCredentials(identity.Token), "companyId").
			named("listTokens", "List tokens"),
		on(post, "/api/tokens", administer, taking(s.issueToken)).
			named("issueToken", "Issue a token, which is shown once").needs("role").creating(),
		on(remove, "/api/tokens/:id", administer, answering(s.revokeToken), "companyId").
			named("revokeToken", "Revoke a token"),
		on(get, sessions, administer, s.listCredentials(identity.Session), "companyId").
			named("listSessions", "List sessions"),
		on(post, sessions, identity.StartRuns, taking(s.openSession)).
			named("openSession", "Open a session").creating(),
		on(post, sessions+"/:id/revoke", identity.StartRuns, taking(s.revokeSession), "companyId").
			named("revokeSession", "End a session"),
	}
}

// Identity is who a caller is, and where.
type Identity struct {
	identity.Credential `json:",inline"`
	PublicURL           string `json:"publicUrl,omitempty"`
}

func (s *server) whoAmI(r *request) (Identity, error) {
	return Identity{*r.caller, s.Config.PublicURL}, nil
}

func (s *server) consoleLink(r *request) (console.Link, error) {
	return s.console.NewLink(tokenOf(r.Request()))
}

func (s *server) listCredentials(kind identity.Kind) handler {
	return answering(func(r *request) ([]credentials.Issued, error) {
		company, err := r.named()
		if err != nil {
			return nil, err
		}
		found, err := s.Identities.List(r.ctx, company, kind)
		listed := make([]credentials.Issued, len(found))
		for i, credential := range found {
			listed[i] = credentials.Listed(credential)
		}
		return listed, err
	})
}

func (s *server) issueToken(r *request, body admin.TokenRequest) (credentials.Issued, error) {
	return s.Agents.IssueToken(r.ctx, r.caller, body)
}

func (s *server) revokeToken(r *request) (*identity.Credential, error) {
	return s.Approvals.RevokeToken(r.ctx, r.caller, r.QueryParam("companyId"), r.param("id"))
}

func (s *server) openSession(r *request, body credentials.SessionRequest) (credentials.Issued, error) {
	if err := s.guard.admit(r.caller, body.Actor); err != nil {
		return credentials.Issued{}, err
	}
	body.OwnsLabels = r.caller.Role != identity.Agent // or an agent could shed its labels by opening sessions
	return s.Identities.OpenSession(r.caller, body)
}

// inCompany is a body that may say which company its object is in.
type inCompany struct {
	CompanyID string `json:"companyId"`
}

func (s *server) revokeSession(r *request, body inCompany) (*identity.Credential, error) {
	company := cmp.Or(body.CompanyID, r.QueryParam("companyId"))
	return s.Identities.Revoke(r.ctx, r.caller, company, identity.Session, r.param("id"))
}
