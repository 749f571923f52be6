package server

import (
	"bufio"
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/storage/audit"
)

const (
	defaultPage = 100
	// LargestPage is the most events that one request can list.
	LargestPage = 1000
)

func (s *server) auditRoutes() []Route {
	const log = "/api/tool-gateway/audit"
	filters := []string{"companyId", "agentId", "runId", "tool", "since", "until"}
	listQuery := append([]string{"action", "before", "after", "limit"}, filters...)
	export := writing(media("application/jsonl"), s.exportAudit)
	return []Route{
		on(get, log, inspect, answering(s.listAudit), listQuery...).
			named("listEvents", "List audit events, newest first"),
		on(get, log+"/reads", inspect, answering(s.reads), append([]string{"file", "workdir"}, filters...)...).
			named("listReads", "List the files that were served"),
		on(get, log+"/export", inspect, export, "companyId", "cursor", "limit").
			named("exportEvents", "Export the chain as JSON Lines"),
		on(get, log+"/checkpoint", inspect, answering(s.checkpoint), "companyId").
			named("getCheckpoint", "Sign the chain's head"),
		on(get, log+"/public-key", inspect, answering(s.auditKey)).
			named("getAuditKey", "Show the key that checks checkpoints"),
		on(get, log+"/verify", inspect, answering(s.verifyAudit), "companyId").
			named("verifyChains", "Verify the chain"),
		on(get, log+"/:id/why", inspect, answering(s.why)).
			named("explainEvent", "Show an event's rules and their authors"),
		on(get, tools+"/runs/:runId/decisions", inspect, answering(s.runDecisions), "before", "limit").
			named("listRunDecisions", "List a run's decisions, oldest first").
			gives(fields{"runId": "", "decisions": []audit.Element{}, "hasEarlier": false}),
	}
}

// chain is the company whose log is asked for. The operator may name the instance's too.
func (r *request) chain() (string, error) {
	if r.caller.Role == identity.Operator && r.QueryParam("companyId") == audit.Instance {
		return audit.Instance, nil
	}
	return r.named()
}

// chains is chain, but empty for all of them where the operator names none.
func (r *request) chains() (string, error) {
	if r.caller.Role == identity.Operator && r.QueryParam("companyId") == "" {
		return "", nil
	}
	return r.chain()
}

func (r *request) filter() (audit.Filter, error) {
	company, companyErr := r.chain()
	since, sinceErr := r.time("since")
	until, untilErr := r.time("until")
	return audit.Filter{
		CompanyID: company,
		AgentID:   r.QueryParam("agentId"),
		RunID:     r.QueryParam("runId"),
		Tool:      r.QueryParam("tool"),
		Action:    r.QueryParam("action"),
		Since:     since,
		Until:     until,
		Before:    r.QueryParam("before"),
		After:     r.QueryParam("after"),
	}, errors.Join(companyErr, sinceErr, untilErr)
}

func (s *server) listAudit(r *request) ([]audit.Element, error) {
	filter, filterErr := r.filter()
	limit, limitErr := r.number("limit", defaultPage, LargestPage)
	if err := errors.Join(filterErr, limitErr); err != nil {
		return nil, err
	}
	return s.Log.List(r.ctx, filter, int(limit))
}

func (s *server) reads(r *request) ([]*admin.Read, error) {
	filter, err := r.filter()
	if err != nil {
		return nil, err
	}
	file := admin.AskedFile{Path: r.QueryParam("file"), Workdir: r.QueryParam("workdir")}
	return s.Records.ReadsOf(r.ctx, filter, file)
}

func (s *server) exportAudit(r *request) error {
	company, companyErr := r.chain()
	limit, limitErr := r.number("limit", math.MaxInt64, math.MaxInt32)
	if err := errors.Join(companyErr, limitErr); err != nil {
		return err
	}
	r.Response().Header().Set(echo.HeaderContentType, "application/jsonl")
	out := bufio.NewWriterSize(r.Response(), 64<<10)
	if err := s.Log.ExportAfter(r.ctx, company, r.QueryParam("cursor"), limit, out); err != nil {
		return err
	}
	return out.Flush()
}

func (s *server) verifyAudit(r *request) ([]audit.Report, error) {
	company, err := r.chains()
	if err != nil {
		return nil, err
	}
	return s.Records.Verify(r.ctx, company)
}

func (s *server) checkpoint(r *request) (none audit.Checkpoint, err error) {
	company, companyErr := r.chains()
	signer, signerErr := audit.LoadSigner(r.ctx, s.Vault)
	if err := errors.Join(companyErr, signerErr); err != nil {
		return none, err
	}
	checkpoint, err := s.Log.Checkpoint(r.ctx, signer, company)
	if company != "" && len(checkpoint.Heads) == 0 {
		return none, cmp.Or(err, identity.NoSuchCompany(company))
	}
	return checkpoint, err
}

// AuditKey checks the signatures of checkpoints.
type AuditKey struct {
	PublicKey string `json:"publicKey"`
}

func (s *server) auditKey(r *request) (AuditKey, error) {
	signer, err := audit.LoadSigner(r.ctx, s.Vault)
	if err != nil {
		return AuditKey{}, err
	}
	return AuditKey{signer.Public().PEM()}, nil
}

func (s *server) why(r *request) (*admin.Why, error) {
	return s.Records.Why(r.ctx, r.caller, r.param("id"))
}

// runDecisions is a run's timeline, oldest first. A longer one is paged backwards with before.
func (s *server) runDecisions(r *request) (any, error) {
	limit, err := r.number("limit", LargestPage, LargestPage)
	if err != nil {
		return nil, err
	}
	filter := audit.Filter{
		CompanyID: r.in.Company.ID, RunID: r.param("runId"), Before: r.QueryParam("before"), DecisionsOnly: true,
	}
	events, err := s.Log.List(r.ctx, filter, int(limit)+1)
	more := len(events) > int(limit)
	events = events[:min(len(events), int(limit))]
	slices.Reverse(events)
	return map[string]any{"runId": filter.RunID, "decisions": events, "hasEarlier": more}, err
}
