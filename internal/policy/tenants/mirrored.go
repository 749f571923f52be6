package tenants

import (
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/wire/jsonrpc"
)

// MayMirror reports whether Mirrored could return anything for a name, whoever calls it.
func (t *Tenant) MayMirror(name string) bool {
	entry, tool := t.find(company.Tool, name, nil)
	return tool.Ambiguous || tool.ListedName != "" && t.mirroredBy(entry) != nil
}

// Mirrored returns the arguments that a tool's schema asks clients to repeat in HTTP headers, if the actor sees it.
func (t *Tenant) Mirrored(name string, standing *engine.Standing) []mcp.ParamHeaderBinding {
	entry, tool := t.find(company.Tool, name, standing)
	if !standing.Upstream.Has(tool.ListedName) {
		return nil
	}
	return t.mirroredBy(entry)
}

func (t *Tenant) mirroredBy(entry *company.Entry) []mcp.ParamHeaderBinding {
	type key struct{ *company.Entry }
	arguments, _ := engine.Memo(t, key{entry}, func() ([]mcp.ParamHeaderBinding, error) {
		schema := jsonrpc.Member(entry.Definition, "inputSchema")
		return mcp.ExtractParamHeaderBindings(&mcp.Tool{RawInputSchema: []byte(schema)}), nil
	})
	return arguments
}
