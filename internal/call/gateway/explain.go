package gateway

import (
	"context"
	"errors"
	"path"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/labels"
	"github.com/regate/regate/internal/policy/pathrules"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Explanation is a decision that was not recorded, with how it came about.
type Explanation struct {
	Decision `json:",inline"`
	Trace    jsontext.Value `json:"trace"`
	Groups   []string       `json:"groups"`
	Labels   labels.Set     `json:"labels"`
	// Upstream are the other servers' tools that the agent can see, unless one tool was asked about.
	Upstream []string            `json:"upstreamTools,omitzero"`
	Files    *pathrules.Rules    `json:"files,omitzero"`
	File     *source.FileVerdict `json:"file,omitzero"`
	OPATrace []string            `json:"opaTrace,omitempty"`
}

// Detail is what an explanation may add.
type Detail struct {
	File     string `json:"file,omitempty"`
	OPATrace bool   `json:"opaTrace,omitzero"`
}

// Explain decides as Call would, and records nothing.
func (g *Gateway) Explain(ctx context.Context, request Request, detail Detail) (*Explanation, error) {
	tenant, actor, err := g.current(ctx, request.Caller, request.Claimed)
	if err != nil {
		return nil, err
	}
	if actor, err = g.Identities.AsLastSeen(ctx, actor); err != nil {
		return nil, err
	}
	if detail.File != "" && !filepath.IsLocal(detail.File) {
		return nil, refusal.New(refusal.InvalidRequest,
			"file is %s; give a path inside the repository, without a leading / or a ..", strict.Quote(detail.File))
	}
	request.file = path.Clean(detail.File)
	e, err := g.Preview(ctx, tenant, actor, request)
	if err != nil {
		return nil, err
	}
	if detail.OPATrace {
		e.OPATrace = tenant.OPATrace(e.facts.Input)
	}
	if detail.File != "" {
		e.File, err = e.judgeFile(ctx, request.file)
	}
	return e, err
}

// Preview decides an actor's call as Call would, and records nothing. The company may be a proposed one.
func (g *Gateway) Preview(
	ctx context.Context, tenant *tenants.Tenant, actor identity.Actor, request Request,
) (*Explanation, error) {
	if err := request.readLabels(ctx, g.DB, nil, actor); err != nil {
		return nil, err
	}
	d, err := g.decideWithinLimits(ctx, tenant, actor, &request)
	if err != nil {
		return nil, err
	}
	e := &Explanation{Decision: *d, Trace: d.verdict.Trace, Labels: request.labels.At(d.facts.Input.Now)}
	if scope := d.facts.Standing; scope != nil {
		e.Groups = scope.Groups
		if request.Tool == "" {
			e.Upstream = append([]string{}, scope.Upstream.Tools...)
		}
		if d.Access != nil {
			e.Files = &scope.Files
		}
	}
	return e, nil
}

func (d *Decision) judgeFile(ctx context.Context, file string) (*source.FileVerdict, error) {
	if judge, servesFiles := d.runner.(source.FileJudge); servesFiles {
		if verdict, err := judge.JudgeFile(ctx, file); verdict != nil || err != nil {
			return verdict, err
		}
	}
	return &source.FileVerdict{Path: file, Message: "no repository answers this agent: " + d.Message}, nil
}

// decideWithinLimits finds the full windows that a commit would, and takes no slot.
func (g *Gateway) decideWithinLimits(
	ctx context.Context, tenant *tenants.Tenant, actor identity.Actor, request *Request,
) (*Decision, error) {
	for {
		d := g.decide(ctx, tenant, actor, request)
		if err := request.checkWindows(ctx, g.DB, nil, d); !errors.Is(err, audit.ErrStale) {
			return d, err
		}
	}
}

func (g *Gateway) current(
	ctx context.Context, caller *identity.Credential, claimed identity.Actor,
) (*tenants.Tenant, identity.Actor, error) {
	actor, err := caller.ActAs(claimed)
	if err != nil {
		return nil, actor, err
	}
	tenant, err := g.Tenants.Current(ctx, actor.CompanyID)
	return tenant, actor, err
}
