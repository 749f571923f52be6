package signon

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Every record of an agent's calls lists its groups.
const mostGroups = 200

// Of several roles, the first here counts. A token that an MCP client holds must not carry its owner's other rights.
var precedence = map[use][]identity.Role{
	asBearer: {
		identity.Agent, identity.Operator, identity.Bridge, identity.Admin, identity.Approver, identity.Auditor,
	},
	inConsole: {
		identity.Operator, identity.Bridge, identity.Admin, identity.Approver, identity.Auditor, identity.Agent,
	},
}

// read maps a verified token's claims.
func (s *Service) read(ctx context.Context, token *oidc.IDToken, as use) (holder identity.Credential, err error) {
	var all claims
	if err := token.Claims(&all); err != nil {
		return holder, err
	}
	if all["cnf"] != nil {
		const message = "this JWT is bound to a key by its claim \"cnf\", which regate cannot check; " +
			"ask for a plain Bearer token"
		return holder, refusal.New(refusal.Unauthenticated, message)
	}
	if token.Subject == "" {
		return holder, refusal.New(refusal.Forbidden, "the JWT has no claim \"sub\"; have the provider add it")
	}
	named := s.settings.Claims
	name, _ := all.name("name", named.Name) // without one, the subject will do
	holder = identity.Credential{IssuedBy: s.settings.Issuer, Subject: token.Subject, Name: cmp.Or(name, token.Subject)}
	if holder.Role, err = s.role(all, as); err != nil || holder.Role == identity.Operator {
		return holder, err
	}
	if holder.CompanyID, err = s.company(ctx, all); err != nil {
		return holder, err
	}
	if holder.Role != identity.Agent {
		if groups, err := all.groups(named.Groups); err == nil { // a person's groups only grant, so none is safe
			holder.Groups = groups
		}
		return holder, nil
	}
	if holder.AgentID, err = all.name("agent", named.Agent); err != nil || named.Groups == "" {
		return holder, err
	}
	holder.Groups, err = all.groups(named.Groups)
	return holder, err
}

// groups does not take a missing claim for an empty one: that would lift the groups' denials.
func (c claims) groups(claim string) (identity.Groups, error) {
	if c.find(claim) == nil {
		// Entra ID sends one of these where the groups are too many.
		if c.find("_claim_names."+claim) != nil || c["hasgroups"] != nil {
			return "", refuse("groups", claim, "was left out because the groups are too many, "+
				"and regate does not fetch them; in Entra ID, send only the groups assigned to the application")
		}
		return "", refuse("groups", claim, "is missing; have the provider add it to access tokens. "+
			"Keycloak and Entra ID leave it out for someone in no group, "+
			"so put every agent in at least one, such as a default group")
	}
	names, err := c.texts("groups", claim)
	if len(names) > mostGroups {
		err = refuse("groups", claim, "has %d groups; have the provider send at most %d", len(names), mostGroups)
	}
	return identity.GroupsOf(names...), err
}

func (s *Service) role(all claims, as use) (identity.Role, error) {
	values, err := all.texts("role", s.settings.Claims.Role)
	if err != nil {
		return "", err
	}
	for _, role := range precedence[as] {
		if slices.ContainsFunc(values, func(value string) bool { return s.settings.Roles[value] == role }) {
			return role, nil
		}
	}
	const message = "is %s, which has no role here; the operator can give it one in oidc.roles"
	return "", refuse("role", s.settings.Claims.Role, message, strict.Quote(strings.Join(values, ", ")))
}

func (s *Service) company(ctx context.Context, all claims) (string, error) {
	if s.settings.Company != "" {
		return s.settings.Company, nil
	}
	id, err := all.name("company", s.settings.Claims.Company)
	if err != nil {
		return "", err
	}
	exists, err := s.hasCompany(ctx, id)
	if err != nil {
		return id, err
	}
	if !exists {
		const message = "is %s, which is no company here; " +
			"the operator makes one by writing its governance or issuing it a token"
		return id, refuse("company", s.settings.Claims.Company, message, strict.Quote(id))
	}
	return id, nil
}

// refuse is not Unauthenticated, because signing in again would not help.
func refuse(fact, claim, format string, args ...any) error {
	args = append([]any{claim, fact}, args...)
	return refusal.New(refusal.Forbidden, "the JWT's claim %q (oidc.claims.%s) "+format, args...)
}

type claims map[string]any

// find takes a name as it is, since many are URLs, and else as a path such as realm_access.roles.
func (c claims) find(claim string) any {
	if value, ok := c[claim]; ok {
		return value
	}
	outer, rest, _ := strings.Cut(claim, ".")
	if inner, ok := c[outer].(map[string]any); ok {
		return claims(inner).find(rest)
	}
	return nil
}

// texts reads a claim that is a text, or a list of them.
func (c claims) texts(fact, claim string) (texts []string, err error) {
	value := c.find(claim)
	if value == nil {
		return nil, refuse(fact, claim, "is missing; have the provider add it")
	}
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	for _, item := range list {
		text, ok := item.(string)
		if !ok {
			return nil, refuse(fact, claim, "must be a text, or a list of texts")
		}
		texts = append(texts, text)
	}
	return texts, nil
}

func (c claims) name(fact, claim string) (string, error) {
	texts, err := c.texts(fact, claim)
	switch {
	case err != nil:
		return "", err
	case len(texts) != 1:
		return "", refuse(fact, claim, "has %d values; it must have one", len(texts))
	case identity.NameProblem(texts[0]) != "":
		return "", refuse(fact, claim, "is %s, which %s", strict.Quote(texts[0]), identity.NameProblem(texts[0]))
	}
	return texts[0], nil
}
