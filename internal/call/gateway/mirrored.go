package gateway

import (
	"context"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/regate/regate/internal/auth/identity"
)

// Mirrored returns the arguments that a call must repeat in HTTP headers. A tool that the actor does not see has
// none, so that its schema stays hidden. So has every tool after a failure, which the call itself will report.
func (g *Gateway) Mirrored(
	ctx context.Context, caller *identity.Credential, claimed identity.Actor, tool string,
) []mcp.ParamHeaderBinding {
	actor, err := caller.ActAs(claimed)
	if err != nil {
		return nil
	}
	tenant, err := g.Tenants.Recall(ctx, actor.CompanyID)
	if err != nil {
		return nil
	}
	if !tenant.MayMirror(tool) { // as for most tools, which so cost no query
		return nil
	}
	tenant, scope, _ := g.standing(ctx, caller, claimed)
	if scope == nil {
		return nil
	}
	return tenant.Mirrored(tool, scope)
}
