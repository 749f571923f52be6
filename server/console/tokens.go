package console

import (
	"cmp"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/auth/credentials"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/manage/mcpjson"
)

var tokenActions = actions{
	"issue": change(administer, issueToken, ""),
	"revoke": change(administer, func(v *visit) error {
		return discard(v.Identities.Revoke(v.ctx, v.Caller, v.Company, identity.Token, v.Get("id")))
	}, "The token is revoked."),
}

// newToken is shown once.
type newToken struct {
	Name   string
	Role   identity.Role
	Secret string
}

func issueToken(v *visit) error {
	issued, err := v.Identities.IssueToken(v.Caller, credentials.TokenRequest{
		CompanyID: v.Company,
		Name:      v.Get("name"),
		Role:      identity.Role(v.Get("role")),
		AgentID:   v.Get("agent"),
		ProjectID: v.Get("project"),
	})
	if err != nil {
		return err
	}
	return v.carry(newToken{issued.Name, issued.Role, issued.Secret})
}

// client is what one MCP client needs, and where that goes.
type client struct{ Name, File, Text string }

func clients(url, token string) []client {
	in := func(format mcpjson.Format) string {
		entry := format.Entry("regate", url, token)
		if toml, isText := entry.(string); isText {
			return toml
		}
		encoded, _ := json.Marshal(entry, jsontext.WithIndent("  ")) // plain data always encodes
		return string(encoded)
	}
	return []client{
		{"Claude Code", ".mcp.json", in(mcpjson.Claude)},
		{"Cursor", "~/.cursor/mcp.json", in(mcpjson.Claude)},
		{"VS Code", ".vscode/mcp.json", in(mcpjson.VSCode)},
		{"Codex", "~/.codex/config.toml", in(mcpjson.Codex)},
		{"Gemini CLI", "~/.gemini/settings.json", in(mcpjson.Gemini)},
		{"OpenCode", "opencode.json", in(mcpjson.OpenCode)},
	}
}

func showTokens(v *visit) (any, error) {
	tokens, err := v.Identities.List(v.ctx, v.Company, identity.Token)
	slices.Reverse(tokens)
	url, token := "http://"+v.r.Host, "AGENT_TOKEN"
	if v.overTLS() {
		url = "https://" + v.r.Host
	}
	issued := carried[newToken](v)
	if v.Result = issued; issued != nil && issued.Role == identity.Agent {
		token = issued.Secret
	}
	return struct {
		Tokens  paged[*identity.Credential]
		Clients []client
	}{pageOf(v, "page", tokens, 20), clients(cmp.Or(v.PublicURL, url), token)}, err
}
