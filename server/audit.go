package server

import (
	"bufio"
	"errors"

	"github.com/labstack/echo/v4"

	"github.com/regate/regate/internal/audit"
	"github.com/regate/regate/internal/identity"
)

const (
	defaultPage = 100
	// LargestPage is the most events that one request can list.
	LargestPage = 1000
)

func (s *server) auditRoutes() []Route {
	filters := []string{"companyId", "agentId", "runId", "tool", "since", "until"}
	return []Route{
		on(get, "/api/tool-gateway/audit", inspect, s.listAudit, append([]string{"action", "before", "after", "limit"}, filters...)...),
		on(get, "/api/tool-gateway/audit/reads", inspect, s.reads, filters...),
		on(get, "/api/tool-gateway/audit/export", inspect, s.exportAudit, "companyId"),
		on(get, "/api/tool-gateway/audit/verify", inspect, s.verifyAudit, "companyId"),
		on(get, "/api/tool-gateway/audit/:id/why", inspect, s.why),
	}
}

// chain is the company whose log is asked for. The operator may name the instance's too.
func (r *request) chain() (string, error) {
	if r.caller.Role == identity.Operator && r.QueryParam("companyId") == audit.Instance {
		return audit.Instance, nil
	}
	return r.named()
}

func (r *request) filter() (audit.Filter, error) {
	company, companyErr := r.chain()
	since, sinceErr := r.time("since")
	until, untilErr := r.time("until")
	return audit.Filter{
		CompanyID: company, AgentID: r.QueryParam("agentId"), RunID: r.QueryParam("runId"), Tool: r.QueryParam("tool"),
		Action: r.QueryParam("action"), Since: since, Until: until, Before: r.QueryParam("before"), After: r.QueryParam("after"),
	}, errors.Join(companyErr, sinceErr, untilErr)
}

func (s *server) listAudit(r *request) (any, error) {
	filter, filterErr := r.filter()
	limit, limitErr := r.number("limit", defaultPage, LargestPage)
	if err := errors.Join(filterErr, limitErr); err != nil {
		return nil, err
	}
	return s.Admin.Log.List(r.ctx, filter, int(limit))
}

func (s *server) reads(r *request) (any, error) {
	filter, err := r.filter()
	if err != nil {
		return nil, err
	}
	return s.Admin.Reads(r.ctx, filter)
}

func (s *server) exportAudit(r *request) (any, error) {
	company, err := r.chain()
	if err != nil {
		return nil, err
	}
	r.Response().Header().Set(echo.HeaderContentType, "application/jsonl")
	out := bufio.NewWriterSize(r.Response(), 64<<10)
	if err := s.Admin.Log.Export(r.ctx, company, out); err != nil {
		return nil, err
	}
	return written{}, out.Flush()
}

func (s *server) verifyAudit(r *request) (any, error) {
	company, err := r.chain()
	if err != nil && (r.caller.Role != identity.Operator || r.QueryParam("companyId") != "") {
		return nil, err
	}
	_ = s.Admin.Log.Flush() // a log that cannot be written can still be checked
	return audit.Verify(r.ctx, s.Admin.DB, company)
}

func (s *server) why(r *request) (any, error) { return s.Admin.Why(r.ctx, r.caller, r.param("id")) }
