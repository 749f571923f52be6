package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/internal/wire/jsonrpc"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
	"github.com/regate/regate/policies"
	"github.com/regate/regate/server"
)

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

// noteUnknownAgent only warns, because a script may call as an agent that nothing names.
func (s session) noteUnknownAgent(ctx context.Context, agentID string) {
	if agentID == "" {
		return
	}
	err := s.Get(ctx, s.path("/agents/%s/known", agentID), nil) // the command itself reports any other failure
	if unknown, ok := errors.AsType[*client.Refusal](err); ok && unknown.Code == refusal.NotFound {
		fmt.Fprintln(os.Stderr, plain("note: "+unknown.Message+". No other agent's restrictions hold for this name."))
	}
}

func (a *app) call() *cobra.Command {
	var body struct {
		server.CallBody `json:",inline"`
		Parameters      jsontext.Value `json:"parameters"`
	}
	return actorFlags(a.inCompany("call TOOL [ARGUMENT...]",
		"Call a tool as an agent. Arguments are KEY=TEXT, KEY:=JSON, or one JSON object",
		"regate call --company acme --agent ada codegraph_search query=Parse limit=5\n"+
			`regate call codegraph_node '{"symbol": "Parse"}'`,
		func(ctx context.Context, s session, args []string) (err error) {
			body.CompanyID, body.Tool = s.company, args[0]
			if body.Parameters, err = parseArguments(args[0], args[1:]); err != nil {
				return err
			}
			s.noteUnknownAgent(ctx, body.AgentID)
			var answer server.CallAnswer
			if err := s.Post(ctx, "/api/tool-gateway/tools/call", body, &answer); err != nil {
				return err
			}
			text, failed := resultText(answer.Result)
			err = a.show(answer, func() { fmt.Println(plainLines(strings.TrimRight(text, "\n"))) })
			return cmp.Or(err, failIf(failed))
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
		kind := schema.Properties[key].Type
		wantsJSON := kind != "" && kind != "string"
		if isJSON || wantsJSON && valid {
			members[i] = quoted(key) + ":" + value
		} else {
			members[i] = quoted(key) + ":" + quoted(value)
		}
	}
	return jsontext.Value("{" + strings.Join(members, ",") + "}"), nil
}

func quoted(text string) string {
	encoded, _ := jsontext.AppendQuote(nil, text) // it replaces what is not UTF-8
	return string(encoded)
}

// content is one part of a result. A resource's has no type, and has either a text or a blob.
type content struct {
	Type string `json:"type"`
	Text string `json:"text"`
	Blob string `json:"blob"`
}

func (c content) String() string {
	if c.Type == "text" || c.Type == "" && c.Blob == "" {
		return c.Text
	}
	return "[" + cmp.Or(c.Type, "binary") + " content; see it with --json]"
}

// resultText is the result of a tool, a prompt or a resource, for people.
func resultText(raw jsontext.Value) (text string, failed bool) {
	var result struct {
		Content  []content `json:"content"`
		Contents []content `json:"contents"`
		Messages []struct {
			Role    string  `json:"role"`
			Content content `json:"content"`
		} `json:"messages"`
		Structured jsontext.Value `json:"structuredContent"`
		IsError    bool           `json:"isError"`
	}
	_ = json.Unmarshal(raw, &result, jsonrpc.Lenient) // --json shows whatever does not fit
	var parts []string
	for _, part := range slices.Concat(result.Content, result.Contents) {
		parts = append(parts, part.String())
	}
	for _, message := range result.Messages {
		parts = append(parts, message.Role+": "+message.Content.String())
	}
	if parts == nil {
		return string(result.Structured), result.IsError
	}
	return strings.Join(parts, "\n"), result.IsError
}
