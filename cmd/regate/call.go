package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/client"
	"github.com/regate/regate/internal/identity"
	"github.com/regate/regate/internal/jsonrpc"
	"github.com/regate/regate/internal/strict"
	"github.com/regate/regate/policies"
	"github.com/regate/regate/server"
)

func (a *app) mcp() *cobra.Command {
	return command("mcp", "Speak MCP on stdin and stdout, as the agent whose token is in REGATE_TOKEN", "REGATE_TOKEN=regate_... regate mcp",
		func(ctx context.Context, _ []string) error {
			if strings.TrimSpace(os.Getenv(client.TokenVariable)) == "" {
				return fmt.Errorf("set %s to an agent's token; `regate agent add NAME` makes one", client.TokenVariable)
			}
			service, err := a.client()
			if err != nil {
				return err
			}
			relay := client.Relay{Client: service, Header: http.Header{server.StdioHeader: {"1"}}, Out: os.Stdout}
			if here, err := existingFolder("."); err == nil {
				root := checkout.Root(here)
				relay.Header.Set(server.WorkdirHeader, url.PathEscape(root))
				relay.Header.Set(server.WorktreeOfHeader, url.PathEscape(checkout.MainCheckout(root)))
			}
			return relay.Run(ctx, os.Stdin)
		})
}

func actorFlags(c *cobra.Command, actor *identity.Actor) *cobra.Command {
	c.Flags().StringVarP(&actor.AgentID, "agent", "a", "", "the agent's `id`")
	return settingFlags(c, actor)
}

func settingFlags(c *cobra.Command, actor *identity.Actor) *cobra.Command {
	c.Flags().StringVar(&actor.ProjectID, "project", "", "the `id` of the project that it works in")
	c.Flags().StringVar(&actor.RoutineID, "routine", "", "the `id` of the routine that it runs in")
	c.Flags().StringVar(&actor.IssueID, "issue", "", "the `id` of the issue that it works on")
	return c
}

func (a *app) call() *cobra.Command {
	var body struct {
		server.CallBody `json:",inline"`
		Parameters      jsontext.Value `json:"parameters"`
	}
	return actorFlags(a.inCompany("call TOOL [ARGUMENT...]", "Call a tool as an agent. Arguments are KEY=TEXT, KEY:=JSON, or one JSON object",
		"regate call --company acme --agent ada codegraph_search query=Parse limit=5\n"+`regate call codegraph_node '{"symbol": "Parse"}'`,
		func(ctx context.Context, s session, args []string) (err error) {
			body.CompanyID, body.Tool = s.company, args[0]
			if body.Parameters, err = parseArguments(args[0], args[1:]); err != nil {
				return err
			}
			var answer server.CallAnswer
			if err := s.Post(ctx, "/api/tool-gateway/tools/call", body, &answer); err != nil {
				return err
			}
			text, failed := resultText(answer.Result)
			if err := a.show(answer, func() { fmt.Println(plainLines(strings.TrimRight(text, "\n"))) }); err != nil || !failed {
				return err
			}
			return errShown
		}), &body.Actor)
}

// parseArguments keeps duplicates, for the service to refuse.
func parseArguments(tool string, words []string) (jsontext.Value, error) {
	if len(words) == 1 && strings.HasPrefix(strings.TrimSpace(words[0]), "{") {
		if !jsontext.Value(words[0]).IsValid(jsonrpc.Lenient) {
			return nil, errors.New("the arguments are not valid JSON; quote them for the shell, or use KEY=TEXT")
		}
		return jsontext.Value(words[0]), nil
	}
	var schema struct {
		Properties map[string]struct {
			Type string `json:"type"`
		} `json:"properties"`
	}
	_ = json.Unmarshal(policies.Tools[tool].InputSchema, &schema) // only CodeGraph's are known here
	members := make([]string, len(words))
	for i, word := range words {
		key, value, ok := strings.Cut(word, "=")
		key, isJSON := strings.CutSuffix(key, ":")
		valid := jsontext.Value(value).IsValid()
		if !ok || isJSON && !valid {
			return nil, fmt.Errorf("%s is neither KEY=TEXT nor KEY:=JSON", strict.Quote(word))
		}
		member, _ := jsontext.AppendQuote(nil, key)
		if kind := schema.Properties[key].Type; isJSON || valid && kind != "" && kind != "string" {
			member = append(append(member, ':'), value...)
		} else {
			member, _ = jsontext.AppendQuote(append(member, ':'), value)
		}
		members[i] = string(member)
	}
	return jsontext.Value("{" + strings.Join(members, ",") + "}"), nil
}

// resultText is a tool result for people.
func resultText(raw jsontext.Value) (text string, failed bool) {
	var result struct {
		Content []struct {
			Type string `json:"type"`
			Text string `json:"text"`
		} `json:"content"`
		Structured jsontext.Value `json:"structuredContent"`
		IsError    bool           `json:"isError"`
	}
	_ = json.Unmarshal(raw, &result, jsonrpc.Lenient) // --json shows whatever does not fit
	var parts []string
	for _, part := range result.Content {
		if part.Type != "text" {
			part.Text = "[" + part.Type + " content; see it with --json]"
		}
		parts = append(parts, part.Text)
	}
	if parts == nil {
		return string(result.Structured), result.IsError
	}
	return strings.Join(parts, "\n"), result.IsError
}
