package credentials

import (
	"cmp"
	"context"
	"slices"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/storage/store"
)

// SignedOn returns the agents whose newest credential is a JWT, each with its groups.
func (s *Service) SignedOn(ctx context.Context, company string) (map[string]identity.Groups, error) {
	type row struct{ agentID, names string }
	rows, err := store.Query[row]{
		SQL:     "SELECT agent_id, names FROM agent_groups WHERE company = $1",
		Columns: func(r *row) []any { return []any{&r.agentID, &r.names} },
	}.All(ctx, s.db, company)
	agents := map[string]identity.Groups{}
	for _, r := range rows {
		agents[r.agentID] = identity.Groups(r.names)
	}
	return agents, err
}

// EverNamed returns each group that any JWT of a company's agents has named.
func (s *Service) EverNamed(ctx context.Context, company string) (identity.Groups, error) {
	accepted, err := s.List(ctx, company, identity.JWT)
	var names []string
	for _, credential := range accepted {
		if credential.Role == identity.Agent {
			names = append(names, credential.Groups.Names()...)
		}
	}
	return identity.GroupsOf(names...), err
}

// AsLastSeen gives an actor the groups of its newest credential. It is only for explanations:
// a real call uses the groups of the credential that it came with.
func (s *Service) AsLastSeen(ctx context.Context, actor identity.Actor) (identity.Actor, error) {
	const query = "SELECT names FROM agent_groups WHERE company = $1 AND agent_id = $2"
	names, _, err := store.Column[string](query).First(ctx, s.db, actor.CompanyID, actor.AgentID)
	actor.Groups = identity.Groups(names)
	return actor, err
}

// noteGroups follows an agent's newest token or JWT.
func noteGroups(c *identity.Credential, tx *store.Tx) error {
	switch {
	case c.Role != identity.Agent || c.Kind == identity.Session:
		return nil
	case c.Kind == identity.Token:
		return forgetGroups(tx, c.CompanyID, c.AgentID)
	}
	const upsert = "INSERT INTO agent_groups (company, agent_id, names) VALUES ($1, $2, $3) " +
		"ON CONFLICT (company, agent_id) DO UPDATE SET names = $3"
	return tx.Exec(upsert, c.CompanyID, c.AgentID, string(c.Groups))
}

// Projects returns, for each agent, the projects that its lasting tokens name, in order.
// "" stands for a token that names none, and for a JWT, which never does.
func (s *Service) Projects(ctx context.Context, company string) (map[string][]string, error) {
	tokens, tokensErr := s.List(ctx, company, identity.Token)
	signedOn, signedOnErr := s.SignedOn(ctx, company)
	if err := cmp.Or(tokensErr, signedOnErr); err != nil {
		return nil, err
	}
	projects := map[string][]string{}
	for agent := range signedOn {
		projects[agent] = []string{""}
	}
	for _, token := range tokens {
		if token.Role == identity.Agent && !slices.Contains(projects[token.AgentID], token.ProjectID) {
			projects[token.AgentID] = append(projects[token.AgentID], token.ProjectID)
			slices.Sort(projects[token.AgentID])
		}
	}
	return projects, nil
}
