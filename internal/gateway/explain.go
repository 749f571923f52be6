package gateway

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/audit"
	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/internal/pathrules"
	"github.com/regate/regate/internal/refusal"
	"github.com/regate/regate/internal/strict"
	"github.com/regate/regate/internal/tenants"
)

// Explanation is a decision that was not recorded, with how it came about.
type Explanation struct {
	Decision `json:",inline"`
	Trace    jsontext.Value `json:"trace"`
	Groups   []string       `json:"groups"`
	// Upstream are the other servers' tools that the agent can see, unless one tool was asked about.
	Upstream []string         `json:"upstreamTools,omitzero"`
	Files    *pathrules.Rules `json:"files,omitzero"`
	File     *FileVerdict     `json:"file,omitzero"`
	OPATrace []string         `json:"opaTrace,omitempty"`
}

// FileVerdict says whether an agent can see one file.
type FileVerdict struct {
	Path     string           `json:"path"`
	Visible  bool             `json:"visible"`
	HiddenBy *pathrules.Hider `json:"hiddenBy,omitzero"`
	Message  string           `json:"message"`
}

// Detail is what an explanation may add.
type Detail struct {
	File     string `json:"file,omitempty"`
	OPATrace bool   `json:"opaTrace,omitzero"`
}

// Explain decides as Call would, and records nothing.
func (g *Gateway) Explain(ctx context.Context, request Request, detail Detail) (*Explanation, error) {
	tenant, actor, err := g.current(ctx, request.Caller, request.Claimed)
	if err == nil {
		actor, err = g.Identities.AsLastSeen(ctx, actor)
	}
	if err != nil {
		return nil, err
	}
	d, err := g.decideWithinLimits(ctx, tenant, actor, &request)
	if err != nil {
		return nil, err
	}
	e := &Explanation{Decision: *d, Trace: d.trace()}
	if scope := d.facts.Scope; scope != nil {
		e.Groups = scope.Groups
		if request.Tool == "" {
			e.Upstream = append([]string{}, scope.Upstream.Tools...)
		}
		if d.Access != nil {
			e.Files = &scope.Files
		}
	}
	if detail.OPATrace {
		_, e.OPATrace, _ = tenant.FreshVerdict(d.facts.Input) // the decision already reports a failure
	}
	if detail.File != "" {
		e.File, err = judgeFile(ctx, d, detail.File)
	}
	return e, err
}

// decideWithinLimits finds the full windows that a commit would, and takes no slot.
func (g *Gateway) decideWithinLimits(ctx context.Context, tenant *tenants.Tenant, actor identity.Actor, request *Request) (*Decision, error) {
	for {
		d := g.decide(ctx, tenant, actor, request)
		if err := request.checkWindows(ctx, g.DB, d); !errors.Is(err, audit.ErrStale) {
			return d, err
		}
	}
}

func (g *Gateway) current(ctx context.Context, caller *identity.Credential, claimed identity.Actor) (*tenants.Tenant, identity.Actor, error) {
	actor, err := caller.ActAs(claimed)
	if err != nil {
		return nil, actor, err
	}
	tenant, err := g.Tenants.Current(ctx, actor.CompanyID)
	return tenant, actor, err
}

func judgeFile(ctx context.Context, d *Decision, file string) (*FileVerdict, error) {
	if !filepath.IsLocal(file) {
		return nil, refusal.New(refusal.InvalidRequest, "file is %s; give a path inside the repository, without a leading / or a ..", strict.Quote(file))
	}
	verdict, target := &FileVerdict{Path: path.Clean(file)}, d.facts.Target
	if target == nil {
		verdict.Message = "no repository answers this agent: " + d.Message
		return verdict, nil
	}
	if hider := target.Matcher().Hides(verdict.Path); hider != nil {
		verdict.HiddenBy, verdict.Message = hider, fmt.Sprintf("hidden by %q in %s (scope %s)", hider.Pattern, hider.Rule, hider.Scope)
		if hider.Pattern == "" {
			verdict.Message = fmt.Sprintf("hidden, because it matches nothing in %s (scope %s)", hider.Rule, hider.Scope)
		}
		return verdict, nil
	}
	onlyThis := pathrules.Compile(pathrules.Rules{Allow: []pathrules.List{{Patterns: []string{pathrules.Literal(verdict.Path)}}}}, nil)
	found, err := checkout.List(ctx, target.Checkout(), onlyThis)
	verdict.Visible, verdict.Message = len(found) > 0, "visible"
	if !verdict.Visible {
		verdict.Message = "no scope hides it, but it is not in the view: it does not exist, a .gitignore excludes it, or it is a symlink"
	}
	return verdict, err
}
