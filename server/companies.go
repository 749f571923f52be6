package server

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/wire/openapi"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// companyRoutes are those of a company's governance, settings, repositories and agents.
func (s *server) companyRoutes() []Route {
	const governance, repositories = companyPath + "/governance", companyPath + "/repositories"
	index := on(post, repositories+"/index", administer, taking(s.index)).named("indexRepositories", "Index now")
	index.others = map[int]any{http.StatusAccepted: Repositories{}}
	return []Route{
		on(get, "/api/companies", identity.Anyone, answering(s.listCompanies)).
			named("listCompanies", "List the companies that the caller sees"),

		on(get, governance, inspect, answering(s.getGovernance)).
			named("getGovernance", "Read the governance document, with an ETag"),
		on(put, governance, administer, takingFile(company.ParseGovernance, s.putGovernance)).
			named("putGovernance", "Write the governance document").needs("enabled").heeds("If-Match"),
		on(remove, governance, administer, answering(s.deleteGovernance)).
			named("deleteGovernance", "Delete the governance document").heeds("If-Match").under("deleted"),
		on(get, governance+"/history", inspect, answering(s.history), "before", "limit").
			named("listGovernanceVersions", "List the document's versions, newest first"),
		on(post, governance+"/lint", inspect, withFile(company.ParseGovernance, s.Previews.Lint)).
			named("lintGovernance", "Find doubtful parts of a document"),
		on(post, governance+"/diff", inspect, withFile(company.ParseGovernance, s.Previews.Diff)).
			named("diffGovernance", "Show who would gain and lose by a document"),

		on(get, companyPath+"/settings", inspect, answering(getSettings), "layer").
			named("getSettings", "Read the settings that hold, or one layer").
			gives(openapi.AnyOf{engine.Settings{}, company.Settings{}}),
		on(put, companyPath+"/settings", administer, takingFile(parseSettings, s.putSettings), "force").
			named("putSettings", "Write the caller's layer of the settings"),

		on(get, repositories, inspect, answering(s.listRepositories)).
			named("listRepositories", "List checkouts, and the state of their indexes"),
		index,

		on(get, companyPath+"/groups/unmatched", inspect, onCompany(s.Agents.UnmatchedGroups)).
			named("listUnmatchedGroups", "List the groups that restrict, and that no JWT has matched"),
		on(get, companyPath+"/agents", inspect, onCompany(s.Agents.List)).
			named("listAgents", "List known agents"),
		on(get, companyPath+"/agents/:agentId/known", inspect, answering(s.checkAgent)).
			named("checkAgent", "Check that a name is a known agent's"),
		on(post, companyPath+"/agents/:agentId/suspend", administer, s.suspending(true)).
			named("suspendAgent", "Switch an agent off"),
		on(post, companyPath+"/agents/:agentId/resume", administer, s.suspending(false)).
			named("resumeAgent", "Switch an agent on again"),
		on(put, companyPath+"/agents/:agentId/owner", administer, taking(s.setOwner)).
			named("setAgentOwner", "Name the person who answers for an agent, or nobody").needs("owner"),
	}
}

func (s *server) listCompanies(r *request) ([]string, error) {
	return s.Companies.List(r.ctx, r.caller)
}

func (r *request) tagged(found admin.Tagged, err error) (*company.Governance, error) {
	if err != nil {
		return nil, err
	}
	r.Response().Header().Set("ETag", found.ETag)
	return found.Document, nil
}

func (s *server) getGovernance(r *request) (*company.Governance, error) {
	return r.tagged(s.Governance.Get(r.in))
}

func (s *server) putGovernance(r *request, document *company.Governance) (*company.Governance, error) {
	return r.tagged(s.Governance.Set(r.ctx, r.in, document, r.Request().Header.Get("If-Match")))
}

func (s *server) deleteGovernance(r *request) (bool, error) {
	return true, s.Governance.Delete(r.ctx, r.in, r.Request().Header.Get("If-Match"))
}

func (s *server) history(r *request) ([]admin.Version, error) {
	before, beforeErr := r.number("before", math.MaxInt64, math.MaxInt64)
	limit, limitErr := r.number("limit", 20, 100)
	if err := errors.Join(beforeErr, limitErr); err != nil {
		return nil, err
	}
	return s.Governance.History(r.ctx, r.in.Company.ID, before, int(limit))
}

func getSettings(r *request) (any, error) {
	switch layer := r.QueryParam("layer"); layer {
	case "":
		return r.in.Company.EffectiveSettings()
	case "operator":
		return r.in.Company.Settings.Operator, nil
	case "company":
		return r.in.Company.Settings.Company, nil
	default:
		return nil, invalid("layer is %s; use operator or company", strict.Quote(layer))
	}
}

func (s *server) putSettings(r *request, layer company.Settings) (engine.Settings, error) {
	force := r.QueryParam("force")
	if force != "" && force != "true" && force != "false" {
		return engine.Settings{}, invalid("force must be true or false")
	}
	return s.Governance.SetSettings(r.ctx, r.in, layer, force == "true")
}

func parseSettings(data []byte) (layer company.Settings, err error) {
	if err := strict.File(data, &layer); err != nil {
		return layer, refusal.New(refusal.InvalidDocument, "%v", err)
	}
	return layer, nil
}

// Repositories is the answer of both repository routes.
type Repositories struct {
	Repositories []admin.Repository `json:"repositories"`
}

func (s *server) listRepositories(r *request) (Repositories, error) {
	found, err := s.Repositories.List(r.in.Company)
	return Repositories{found}, err
}

func (s *server) index(r *request, body admin.IndexRequest) (Repositories, error) {
	// A build can take far longer than a shutdown should.
	ctx, cancel := context.WithCancelCause(r.ctx)
	defer cancel(nil)
	interrupt := func() { cancel(refusal.New(refusal.Unavailable, "regate is shutting down")) }
	defer context.AfterFunc(s.Draining, interrupt)()

	found, err := s.Repositories.Index(ctx, r.in, body)
	if slices.ContainsFunc(found, func(one admin.Repository) bool { return one.State == codegraph.Indexing }) {
		r.status = http.StatusAccepted
	}
	return Repositories{found}, err
}

func (s *server) checkAgent(r *request) (struct{}, error) {
	return struct{}{}, s.Agents.CheckName(r.ctx, r.in.Company, r.param("agentId"))
}

func (s *server) suspending(suspended bool) handler {
	return answering(func(r *request) (admin.Suspension, error) {
		return s.Agents.Suspend(r.ctx, r.in, r.param("agentId"), suspended)
	})
}

func (s *server) setOwner(r *request, body admin.Ownership) (admin.Ownership, error) {
	return s.Agents.SetOwner(r.ctx, r.in, r.param("agentId"), body)
}
