package server

import (
	"cmp"

	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/openapi"
	"github.com/regate/regate/internal/wire/strict"
)

// ruleRoutes are those of profiles, policies and the tools document.
func (s *server) ruleRoutes() []Route {
	const profile, entry = "/api/tool-profiles/:id", "/api/tool-profile-entries/:id"
	const effective = tools + "/profiles/effective/agents/:agentId"
	profilesOf := func(set *company.Toolset) []*company.Profile { return company.Oldest(set.Profiles) }
	return append(s.usageRoutes(),
		on(get, tools+"/profiles", inspect, showing(profilesOf)).
			named("listProfiles", "List profiles").under("profiles"),
		on(post, tools+"/profiles", administer, onObjectWithBody(s.Rules.SaveProfile)).
			named("createProfile", "Add a profile").takes(company.ProfileSpec{}).creating(),
		on(patch, profile, administer, onObjectWithBody(s.Rules.SaveProfile)).
			named("changeProfile", "Change a profile").takes(company.ProfileSpec{}),
		on(remove, profile, administer, onObject(s.Rules.DeleteProfile)).
			named("deleteProfile", "Delete a profile"),
		on(post, profile+"/entries", administer, onObjectWithBody(s.Rules.AddEntry)).
			named("addProfileEntry", "Add an entry to a profile").needs("selectorType").creating(),
		on(patch, entry, administer, onObjectWithBody(s.Rules.ChangeEntry)).
			named("changeProfileEntry", "Change a profile's entry").takes(company.ProfileEntry{}),
		on(remove, entry, administer, onObject(s.Rules.DeleteEntry)).
			named("deleteProfileEntry", "Delete a profile's entry"),
		on(post, tools+"/profiles/:id/bind", administer, s.binding(true)).
			named("bindProfile", "Bind a profile to a target").needs("targetType"),
		on(post, tools+"/profiles/:id/unbind", administer, s.binding(false)).
			named("unbindProfile", "Unbind a profile").needs("targetType"),
		on(get, effective, inspect, answering(s.effective), "projectId", "routineId", "issueId").
			named("getEffectiveProfile", "Show what an agent's profiles come to"),

		on(get, tools+"/policies", inspect, showing((*company.Toolset).AllPolicies)).
			named("listPolicies", "List policies and trust rules").under("policies"),
		on(post, tools+"/policies", administer, onObjectWithBody(s.Rules.SavePolicy)).
			named("createPolicy", "Add a policy").takes(company.PolicySpec{}).needs("policyType").creating(),
		on(patch, tools+"/policies/:id", administer, onObjectWithBody(s.Rules.SavePolicy)).
			named("changePolicy", "Change a policy").takes(company.PolicySpec{}),
		on(remove, tools+"/policies/:id", administer, onObject(s.Rules.DeletePolicy)).
			named("deletePolicy", "Delete a policy"),
		on(get, tools+"/lint", inspect, onCompany(s.Previews.LintTools)).
			named("lintTools", "Find rules that match no tool, and agents that are left none").under("warnings"),
		on(post, tools+"/policy/test", inspect, answering(s.dryRun)).
			named("testPolicy", "Explain a decision, in the older gateway's shape").
			takes(dryRunShape).needs("actor", "request").under("decision"),

		on(get, tools+"/document", inspect, answering(s.exportTools), "catalog").
			named("getToolsDocument", "Read the whole set-up as code"),
		on(put, tools+"/document", administer, withFile(company.ParseTools, s.Connections.ApplyTools)).
			named("applyToolsDocument", "Apply the whole set-up"),
		on(post, tools+"/document/diff", inspect, withFile(company.ParseTools, s.Previews.DiffTools)).
			named("diffToolsDocument", "Show who would gain and lose by a set-up"),
	)
}

func (s *server) exportTools(r *request) (*company.Tools, error) {
	switch r.QueryParam("catalog") {
	case "true":
		return s.Connections.ExportPinned(r.ctx, r.in)
	case "false", "":
		return s.Connections.Export(r.ctx, r.in)
	}
	return nil, invalid("catalog must be true or false")
}

func (s *server) binding(bound bool) handler {
	return taking(func(r *request, body company.ProfileBinding) (admin.WarnedProfile, error) {
		profile, err := s.Rules.Bind(r.ctx, r.in, r.param("id"), body, bound)
		if err != nil {
			return admin.WarnedProfile{}, err
		}
		return s.Previews.WithWarnings(r.ctx, profile), nil
	})
}

func (s *server) effective(r *request) (admin.Effective, error) {
	actor, err := r.caller.ActAs(identity.Actor{
		CompanyID: r.in.Company.ID,
		AgentID:   r.param("agentId"),
		ProjectID: r.QueryParam("projectId"),
		RoutineID: r.QueryParam("routineId"),
		IssueID:   r.QueryParam("issueId"),
	})
	if err != nil {
		return admin.Effective{}, err
	}
	return s.Previews.Effective(r.ctx, r.in.Company, actor)
}

// dryRunBody is the dry run's, but for "request".
type dryRunBody struct {
	CompanyID string `json:"companyId"`
	Actor     struct {
		ActorType string `json:"actorType"`
		ActorID   string `json:"actorId"`
		AgentID   string `json:"agentId"`
	} `json:"actor"`
	RunContext identity.Actor `json:"runContext"`
}

var dryRunShape = openapi.With{Base: dryRunBody{}, More: fields{
	"request": fields{"toolName": "", "approvedActionRequestId": "", "arguments": anyObject},
}}

// dryRun is the explain route in the older gateway's shape.
func (s *server) dryRun(r *request) (*gateway.Explanation, error) {
	var body dryRunBody
	var call struct {
		ToolName   string `json:"toolName"`
		ApprovalID string `json:"approvedActionRequestId"`
	}
	asked, err := r.bodyExcept("request", &body)
	if err != nil {
		return nil, err
	}
	arguments, err := strict.JSONExcept(asked, "arguments", &call)
	switch {
	case err != nil:
		return nil, invalid("request: %v", err)
	case call.ToolName == "":
		return nil, invalid("request.toolName is required")
	case cmp.Or(body.CompanyID, r.in.Company.ID) != r.in.Company.ID:
		const message = "companyId is %s, but the path names %s"
		return nil, invalid(message, strict.Quote(body.CompanyID), strict.Quote(r.in.Company.ID))
	}
	actor := body.RunContext
	actor.CompanyID, actor.AgentID = r.in.Company.ID, cmp.Or(body.Actor.AgentID, body.Actor.ActorID)
	request := gateway.Request{
		Caller: r.caller, Claimed: actor, Tool: call.ToolName, Arguments: orNone(arguments),
		ApprovalID: call.ApprovalID,
	}
	return s.Gateway.Explain(r.ctx, request, gateway.Detail{})
}
