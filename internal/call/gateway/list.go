package gateway

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/wire/refusal"
)

// standing is nil while nothing is allowed.
func (g *Gateway) standing(
	ctx context.Context, caller *identity.Credential, claimed identity.Actor,
) (*tenants.Tenant, *engine.Standing, error) {
	tenant, actor, err := g.current(ctx, caller, claimed)
	if err != nil || tenant.Release.Awaited {
		return nil, nil, err
	}
	scope, err := tenant.Standing(actor)
	return tenant, scope, err
}

// List returns the reviewed definition of each entry of a kind that the policy lets an actor see. No server is asked.
func (g *Gateway) List(
	ctx context.Context, caller *identity.Credential, claimed identity.Actor, kind company.Kind,
) ([]jsontext.Value, error) {
	tenant, standing, err := g.standing(ctx, caller, claimed)
	if standing == nil {
		return nil, err
	}
	entries := tenant.Given(standing, kind)
	if kind != company.Tool {
		actor, _ := caller.ActAs(claimed) // it has just worked
		use := Request{Caller: caller, Arguments: jsontext.Value("{}")}
		if tenant.UsesLabels() {
			if err := use.readLabels(ctx, g.DB, nil, actor); err != nil {
				return nil, err
			}
		}
		isWithheld := func(entry *company.Entry) bool { return g.withholds(ctx, tenant, actor, entry, use) }
		entries = slices.DeleteFunc(entries, isWithheld)
	}
	return tenant.Definitions(entries), nil
}

// withholds reports whether a block or a file rule refuses every use of a prompt, a resource or a template.
func (g *Gateway) withholds(
	ctx context.Context, t *tenants.Tenant, actor identity.Actor, entry *company.Entry, use Request,
) bool {
	if len(t.Tools().Policies) == 0 && !files.IsURI(entry.ToolName) {
		return false
	}
	use.Tool = entry.ListedName
	if entry.Kind == company.Resource { // it takes no arguments, so this is the very question of a read
		reason := refusal.Code(g.decide(ctx, t, actor, &use).ReasonCode)
		return reason == refusal.PathDenied || reason == refusal.DenyPolicyBlock
	}
	facts, _ := t.Gather(use.question(actor)) // a use of it will be told of the failure
	return facts.Tool != nil && facts.Tool.IsBlocked()
}

// Instructions joins the reviewed instructions of each server that an actor has a tool of.
func (g *Gateway) Instructions(
	ctx context.Context, caller *identity.Credential, claimed identity.Actor,
) (string, error) {
	tenant, scope, err := g.standing(ctx, caller, claimed)
	if scope == nil {
		return "", err
	}
	var parts []string
	told, set := map[string]bool{}, tenant.Tools()
	for _, name := range scope.Upstream.Tools {
		id := tenant.Listed(name).ConnectionID
		if text := set.Catalogs[id].Instructions; !told[id] && text != "" {
			key := set.Connections[id].Key
			parts = append(parts, fmt.Sprintf("For the tools whose names start with %s__:\n\n%s", key, text))
		}
		told[id] = true
	}
	return strings.Join(parts, "\n\n"), nil
}
