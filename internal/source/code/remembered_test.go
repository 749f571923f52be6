package code_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"pgregory.net/rapid"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/code"
	h "github.com/regate/regate/test/harness"
)

func TestRememberedAndFreshVerdictsAreEqualAsTheClockMoves(t *testing.T) {
	// These rules read the clock and the arguments.
	sources, err := bundles.ReadSources([]string{h.Root("examples", "rules")}, 1<<20)
	h.Check(t, err)
	release, err := sources.Release(t.Context(), h.Patience)
	h.Check(t, err)
	host, err := tenants.NewHost(config.Config{AutoIndex: true, DataDir: h.Dir(t)}, true)
	h.Check(t, err)
	folders, reasons := h.TreeFolders(t), map[string]bool{}

	h.Property(t, 10, func(t *rapid.T) {
		written, _ := h.RandomDocument(t, folders)
		document, err := company.ParseGovernance(h.Encode(written))
		h.Check(t, err)
		tenant := host.Tenant("acme", company.Stored{Governance: document}, release)
		now := time.Date(2030, 12, 16, 0, 0, 0, 0, time.UTC)
		// Few actors and tools, so that most calls meet what an earlier one left.
		agents := []string{h.Pick(t, "agent", h.Agents), "stranger"}
		tools := []string{h.Pick(t, "tool", h.ToolNames), "codegraph_search"}
		for range 10 {
			now = now.Add(time.Duration(rapid.IntRange(1, 13).Draw(t, "hours")) * time.Hour)
			tool := h.Pick(t, "tool", tools)
			agent := h.Pick(t, "agent", agents)
			project := h.Pick(t, "project", h.Projects[1:])
			symbol := h.Pick(t, "symbol", []string{"Parse", "payroll", ""})
			facts, _, err := code.Gather(tenant, tenants.Question{
				Actor: identity.Actor{CompanyID: "acme", AgentID: agent, ProjectID: project},
				Tool:  tool, Now: now, Arguments: engine.ParseArguments(h.Encode(h.Questions(symbol)[tool])),
			})
			remembered := tenant.Judge(facts, err)
			fresh, err := tenant.FreshVerdict(facts.Input)
			h.Check(t, err)
			h.Equal(t, "the verdict", shown(remembered), shown(fresh))
			reasons[fresh.ReasonCode] = true
		}
	})
	expected := []string{"allowed", "outside_working_hours", "denied_term", "invalid_arguments", "tool_not_allowed"}
	for _, reason := range expected {
		h.Equal(t, "some call is "+reason, reasons[reason], true)
	}
}

func TestRememberedAndFreshVerdictsAreEqualWhicheverPoliciesMatch(t *testing.T) {
	policy, err := engine.Compile(t.Context(), nil, h.Patience)
	h.Check(t, err)
	host, err := tenants.NewHost(config.Config{AutoIndex: true, DataDir: h.Dir(t)}, true)
	h.Check(t, err)
	document, err := company.ParseGovernance(h.Encode(h.Document(h.Project(t, "acme"))))
	h.Check(t, err)
	symbols, reasons := []string{"Parse", "payroll", "pay", ""}, map[string]bool{}

	h.Property(t, 12, func(t *rapid.T) {
		policies := h.Object{}
		for i := range 4 {
			policyType := h.Pick(t, "type", []string{"block", "require_approval", "rate_limit"})
			written := h.Object{"policyType": policyType, "conditions": h.Pick(t, "if", []h.Object{
				{"arguments": h.Object{"fieldEquals": h.Object{"query": h.Pick(t, "symbol", symbols)}}},
				{"arguments": h.Object{"fieldMatches": h.Object{"query": "^pay"}}},
				{"arguments": h.Object{"fieldMatches": h.Object{"query": "^$|roll"}, "fieldAbsent": []string{"kind"}}},
				{},
				{"timeWindow": h.Object{"startHourUtc": 6 * i, "endHourUtc": 6*i + 5}},
			})}
			policies[fmt.Sprint("policy-", i)] = written
			if written["policyType"] == "rate_limit" {
				written["config"] = h.Object{"limit": 1 + i, "windowSeconds": 60, "keyBy": []string{"agent"}}
			}
		}
		stored := company.Stored{Governance: document, Toolset: withAServer(t, policies)}
		tenant := host.Tenant("acme", stored, &tenants.Release{Program: policy})
		for range 20 {
			facts, _, err := code.Gather(tenant, tenants.Question{
				Actor: identity.Actor{CompanyID: "acme", AgentID: h.Pick(t, "agent", []string{"ada", "bob"})},
				Tool:  h.Pick(t, "tool", []string{"codegraph_search", "crm__find"}),
				Now:   time.Date(2030, 12, 16, rapid.IntRange(0, 23).Draw(t, "hour"), 0, 0, 0, time.UTC),
				Arguments: engine.ParseArguments(h.Encode(h.Pick(t, "arguments", []h.Object{
					{"query": h.Pick(t, "symbol", symbols)},
					{"query": []string{h.Pick(t, "symbol", symbols)}},
					{"query": "Parse", "QUERY": "pay"},
					{},
				}))),
			})
			if slots := tenant.Judge(facts, err).Slots; len(slots) > 0 && h.Chance(t, "a full window", 2) {
				facts.Input.Exhausted = map[string]int64{slots[0].PolicyID: 7}
			}
			fresh, freshErr := tenant.FreshVerdict(facts.Input)
			h.Check(t, freshErr)
			h.Equal(t, "the verdict", shown(tenant.Judge(facts, err)), shown(fresh))
			reasons[facts.Input.Tool.Name+" is "+fresh.ReasonCode] = true
		}
	})
	expected := []string{"allowed", "deny_policy_block", "approval_required", "rate_limited", "invalid_arguments"}
	for _, reason := range expected {
		for _, tool := range []string{"codegraph_search", "find"} {
			h.Equal(t, "some call of "+tool+" is "+reason, reasons[tool+" is "+reason], true)
		}
	}
}

func TestAnOrdinaryCallsVerdictIsNotGivenToOneThatAPolicyBlocks(t *testing.T) {
	policy, err := engine.Compile(t.Context(), nil, h.Patience)
	h.Check(t, err)
	host, err := tenants.NewHost(config.Config{DataDir: h.Dir(t)}, true)
	h.Check(t, err)
	for _, c := range []struct{ condition, blocked h.Object }{
		{h.Object{"fieldEquals": h.Object{"query": "pay"}}, h.Object{"query": "pay"}},
		{h.Object{"fieldMatches": h.Object{"query": "^pay"}}, h.Object{"query": "payroll"}},
		{h.Object{"fieldMatches": h.Object{"query": "^pay"}}, h.Object{"query": []string{"payroll"}}},
		{h.Object{"fieldMatches": h.Object{"query": "^7$"}}, h.Object{"query": 7}},
		{h.Object{"fieldMatches": h.Object{"query": "^4242$"}}, h.Object{"query": json.Number("4242.0")}},
		{h.Object{"fieldMatches": h.Object{"query": "^4242$"}}, h.Object{"query": []any{json.Number("42420e-1")}}},
		{h.Object{"fieldMatches": h.Object{"query": "^0.1$"}}, h.Object{"query": json.Number("10E-2")}},
		{
			h.Object{"fieldMatches": h.Object{"query": "^9007199254740993$"}},
			h.Object{"query": json.Number("9.007199254740993e15")},
		},
		{h.Object{"fieldExists": []string{"force"}}, h.Object{"force": false}},
	} {
		policies := h.Object{"only": h.Object{"policyType": "block", "conditions": h.Object{"arguments": c.condition}}}
		stored := company.Stored{Toolset: withAServer(t, policies)}
		tenant := host.Tenant("acme", stored, &tenants.Release{Program: policy})
		reasonFor := func(arguments h.Object) string {
			return tenant.Judge(tenant.Gather(tenants.Question{
				Actor:     identity.Actor{CompanyID: "acme", AgentID: "ada"},
				Tool:      "crm__find",
				Arguments: engine.ParseArguments(h.Encode(arguments)),
			})).ReasonCode
		}
		got := []string{
			reasonFor(h.Object{"query": "Parse"}),
			reasonFor(c.blocked),
			reasonFor(h.Object{"query": []string{"Parse"}}),
		}
		h.Equal(t, fmt.Sprint(c), got, []string{"allowed", "deny_policy_block", "allowed"})
	}
}

func TestADenialThatIsAddedInRegoAloneAppliesToEverySource(t *testing.T) {
	const added = `package regate.denials
		found contains {"reasonCode": "added", "scope": "call", "rule": "added", "message": "no"} if {
			input.arguments.query == "payroll"
		}`
	module := ast.MustParseModuleWithOpts(added, ast.ParserOptions{RegoVersion: ast.RegoV1})
	policy, err := engine.Compile(t.Context(), engine.Modules{"added.rego": module}, h.Patience)
	h.Check(t, err)
	host, err := tenants.NewHost(config.Config{AutoIndex: true, DataDir: h.Dir(t)}, true)
	h.Check(t, err)
	document, err := company.ParseGovernance(h.Encode(h.Document(h.Project(t, "acme"))))
	h.Check(t, err)
	stored := company.Stored{Governance: document, Toolset: withAServer(t, h.Object{})}
	tenant := host.Tenant("acme", stored, &tenants.Release{Program: policy})

	for _, tool := range []string{"codegraph_search", "crm__find"} {
		var reasons []string
		for _, query := range []string{"Parse", "payroll", "Parse"} {
			facts, _, err := code.Gather(tenant, tenants.Question{
				Actor: identity.Actor{CompanyID: "acme", AgentID: "ada"}, Tool: tool,
				Arguments: engine.ParseArguments(h.Encode(h.Object{"query": query})),
			})
			reasons = append(reasons, tenant.Judge(facts, err).ReasonCode)
		}
		h.Equal(t, tool, reasons, []string{"allowed", "added", "allowed"})
	}
}

func withAServer(t h.T, policies h.Object) company.Toolset {
	server := h.Object{"transport": "remote_http", "transportConfig": h.Object{"url": "https://example.com/mcp"}}
	everything := h.Object{"defaultAction": "allow", "bindings": []h.Object{{"targetType": "company"}}}
	tools, err := company.ParseTools(h.Encode(h.Object{
		"policies":    policies,
		"connections": h.Object{"crm": server},
		"profiles":    h.Object{"all": everything},
	}))
	h.Check(t, err)
	set, err := company.Toolset{}.With(tools, company.Derived("acme"))
	h.Check(t, err)
	find := &company.Entry{}
	find.ID, find.ToolName, find.ListedName = "find", "find", "crm__find"
	find.RiskLevel, find.Status = "read", company.Active
	for id, connection := range set.Connections {
		find.ConnectionID, connection.Enabled = id, true
	}
	set.Entries = map[string]*company.Entry{find.ID: find}
	return set
}

func shown(v engine.Verdict) []string {
	lists := string(h.Encode([]any{v.MatchedPolicyIDs, v.Needs}))
	arguments := string(v.Arguments.Canonical())
	return []string{string(v.Decision), v.ReasonCode, v.Message, arguments, string(v.Trace), lists}
}
