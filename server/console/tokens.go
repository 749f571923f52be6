package console

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/mcpjson"
)

var tokenActions = actions{
	"issue": change(administer, issueToken, ""),
	"revoke": change(administer, func(v *visit) error {
		return discard(v.Approvals.RevokeToken(v.ctx, v.Caller, v.Company, v.Get("id")))
	}, "The token is revoked."),
}

// newToken is shown once.
type newToken struct {
	Name   string
	Role   identity.Role
	Secret string
}

func issueToken(v *visit) error {
	form := &formReader{visit: v}
	request := credentials.TokenRequest{
		CompanyID: v.Company,
		Name:      v.Get("name"),
		Role:      identity.Role(v.Get("role")),
		AgentID:   v.Get("agent"),
		ProjectID: v.Get("project"),
		Groups:    form.list("groups"),
		ExpiresAt: form.time("until"),
	}
	if form.err != nil {
		return form.err
	}
	owned := admin.TokenRequest{TokenRequest: request, Owner: v.Get("owner")}
	issued, err := v.Agents.IssueToken(v.ctx, v.Caller, owned)
	if err != nil {
		return err
	}
	return v.carry(newToken{issued.Name, issued.Role, issued.Secret})
}

// client is what one MCP client needs, and where that goes.
type client struct{ Name, File, Text string }

// tokenVariable is also where a client's hook looks.
const tokenVariable = "REGATE_TOKEN"

// clients name the token by a variable, because people commit these files.
func clients(url string) []client {
	in := func(format mcpjson.Format, reference string) string {
		entry := format.Entry("regate", url, fmt.Sprintf(reference, tokenVariable))
		encoded, _ := json.Marshal(entry, jsontext.WithIndent("  ")) // plain data always encodes
		return string(encoded)
	}
	const codex = "[mcp_servers.regate]\nurl = %q\nbearer_token_env_var = %q"
	return []client{
		{"Claude Code", ".mcp.json", in(mcpjson.Claude, "${%s}")},
		{"Cursor", "~/.cursor/mcp.json", in(mcpjson.Claude, "${env:%s}")},
		{"VS Code", ".vscode/mcp.json", in(mcpjson.VSCode, "${env:%s}")},
		{"Codex", "~/.codex/config.toml", fmt.Sprintf(codex, url+"/mcp", tokenVariable)},
		{"Gemini CLI", "~/.gemini/settings.json", in(mcpjson.Gemini, "${%s}")},
		{"OpenCode", "opencode.json", in(mcpjson.OpenCode, "{env:%s}")},
	}
}

func showTokens(v *visit) (any, error) {
	tokens, err := v.Identities.List(v.ctx, v.Company, identity.Token)
	slices.Reverse(tokens)
	url := "http://" + v.r.Host
	if v.overTLS() {
		url = "https://" + v.r.Host
	}
	v.Result = carried[newToken](v)
	return struct {
		Tokens  paged[*identity.Credential]
		Clients []client
	}{pageOf(v, "page", tokens, 20), clients(cmp.Or(v.PublicURL, url))}, err
}
