package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/source/fixtures"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// ExampleID names the bundled example, and its profile.
const ExampleID = "safe-read-only-todo-kv"

const (
	exampleTitle      = "Safe read-only Todo / KV fixture"
	exampleConnection = "todo-kv"
	exampleAgent      = "example-agent"

	exampleDescription = "A to-do list and key-value store that regate serves itself, " +
		"with a profile that shows only its read tools."
)

// Examples installs and tries the bundled example.
type Examples struct {
	companies   *Companies
	connections *Connections
	rules       *Rules
	gateway     *gateway.Gateway
	log         *audit.Log
}

// Example is a bundled set-up, and what a company has of it.
type Example struct {
	ID          string               `json:"id"`
	Title       string               `json:"title"`
	Description string               `json:"description"`
	Installed   bool                 `json:"installed"`
	Application *company.Application `json:"application,omitzero"`
	Connection  *Connection          `json:"connection,omitzero"`
	Profile     *company.Profile     `json:"profile,omitzero"`
}

// List has the one example that there is.
func (s *Examples) List(set *company.Toolset) []Example {
	hasTitle := func(a *company.Application) bool { return a.Name == exampleTitle }
	example := Example{
		ID:          ExampleID,
		Title:       exampleTitle,
		Description: exampleDescription,
		Application: company.Find(set.Applications, hasTitle),
		Profile:     company.Find(set.Profiles, func(p *company.Profile) bool { return p.ProfileKey == ExampleID }),
	}
	if example.Application != nil {
		isExample := func(c *company.Connection) bool {
			runsFixture := c.TransportConfig.TemplateID == fixtures.TodoKV
			return c.ApplicationID == example.Application.ID && runsFixture && c.Status != company.Archived
		}
		if c := company.Find(set.Connections, isExample); c != nil {
			example.Connection = &s.connections.describe(set, c)[0]
		}
	}
	example.Installed = example.Connection != nil && example.Profile != nil
	return []Example{example}
}

func (s *Examples) get(in Request, id string) (Example, error) {
	if id != ExampleID {
		return Example{}, refusal.New(refusal.NotFound,
			"there is no example %s (did you mean %q?)", strict.Quote(id), ExampleID)
	}
	return s.List(in.Company.Tools())[0], nil
}

// Install adds whichever of the example's parts the company lacks.
func (s *Examples) Install(ctx context.Context, in Request, id string) (Example, error) {
	example, err := s.get(in, id)
	if err != nil || example.Installed {
		return example, err
	}
	if example.Application == nil {
		patch := PatchOf(company.ApplicationSpec{Name: exampleTitle})
		if example.Application, err = s.connections.SaveApplication(ctx, in, "", patch); err != nil {
			return example, err
		}
	}
	if example.Connection == nil {
		example.Connection = &Connection{}
		*example.Connection, err = s.connections.Save(ctx, in, "", PatchOf(company.ConnectionSpec{
			Name: exampleConnection, ApplicationID: example.Application.ID, Enabled: true,
			Transport: company.LocalStdio, TransportConfig: company.TransportConfig{TemplateID: fixtures.TodoKV},
		}))
		if err != nil {
			return example, err
		}
	}
	catalog, err := s.connections.RefreshCatalog(ctx, in, example.Connection.ID)
	if err != nil {
		return example, err
	}
	profile := company.ProfileSpec{
		ProfileKey: ExampleID,
		Name:       exampleTitle,
		Bindings:   []company.ProfileBinding{exampleBinding(in.Company.Tools())},
	}
	for _, entry := range catalog.Entries {
		if entry.RiskLevel == company.Read {
			include := company.ProfileEntry{SelectorType: "catalog_entry", SelectorValue: entry.ID}
			profile.Entries = append(profile.Entries, include)
		}
	}
	profileID := cmp.Or(example.Profile, &company.Profile{}).ID
	if _, err := s.rules.SaveProfile(ctx, in, profileID, PatchOf(profile)); err != nil {
		return example, err
	}
	if in, err = s.companies.Open(ctx, in.By, in.Company.ID); err != nil {
		return example, err
	}
	return s.get(in, id)
}

// exampleBinding binds the example to an agent of its own. As a first company-wide profile, it would cut every
// narrower one down to its tools. Beside another, it only adds to that, while the agent's own would yield nothing.
func exampleBinding(set *company.Toolset) company.ProfileBinding {
	isCompanyWide := func(b company.ProfileBinding) bool { return b.TargetType == "company" }
	for _, profile := range set.Profiles {
		if profile.ProfileKey != ExampleID && slices.ContainsFunc(profile.Bindings, isCompanyWide) {
			return company.ProfileBinding{TargetType: "company"}
		}
	}
	return company.ProfileBinding{TargetType: "agent", TargetID: exampleAgent}
}

// SmokeRequest may name the agent that the checks call as.
type SmokeRequest struct {
	AgentID string `json:"agentId"`
}

// Smoke is the outcome of the example's checks.
type Smoke struct {
	OK     bool         `json:"ok"`
	Checks []SmokeCheck `json:"checks"`
}

// SmokeCheck is one of them.
type SmokeCheck struct {
	Name       string          `json:"name"`
	OK         bool            `json:"ok"`
	Decision   engine.Decision `json:"decision,omitempty"`
	ReasonCode string          `json:"reasonCode,omitempty"`
	Message    string          `json:"message,omitempty"`
}

// Smoke makes a real read, has a write decided, and finds both in the log.
func (s *Examples) Smoke(ctx context.Context, in Request, id string, as SmokeRequest) (Smoke, error) {
	example, err := s.get(in, id)
	if err != nil {
		return Smoke{}, err
	} else if !example.Installed {
		return Smoke{}, refusal.New(refusal.Conflict, "the example is not installed; install it first")
	}
	actor := identity.Actor{CompanyID: in.Company.ID, AgentID: cmp.Or(as.AgentID, exampleAgent)}
	request := func(tool, arguments string) gateway.Request {
		return gateway.Request{
			Door: "smoke", Caller: in.By, Claimed: actor,
			Tool: company.ListedName(example.Connection.Key, tool), Arguments: jsontext.Value(arguments),
		}
	}
	read, _, readErr := s.gateway.Call(ctx, request("list_items", "{}"))
	write, err := s.gateway.Decide(ctx, request("create_item", `{"title":"smoke"}`))
	if read == nil || err != nil {
		return Smoke{}, cmp.Or(err, readErr)
	}
	_, readFound := s.log.Find(ctx, read.ID)
	_, writeFound := s.log.Find(ctx, write.ID)
	checks := []SmokeCheck{
		{"allow_read_tool", readErr == nil, read.Decision, read.ReasonCode, read.Message},
		{"deny_write_tool", write.ReasonCode == "deny_default", write.Decision, write.ReasonCode, write.Message},
		{Name: "audit_written", OK: readFound == nil && writeFound == nil},
	}
	if readErr != nil {
		checks[0].Message = refusal.From(readErr).Message
	}
	return Smoke{!slices.ContainsFunc(checks, func(check SmokeCheck) bool { return !check.OK }), checks}, nil
}
