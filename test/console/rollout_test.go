package console_test

import (
	"testing"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

func TestAPolicyIsObservedAndThenEnforcedFromItsReport(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b, ada := s.browser, s.Agent("acme", "ada")
	stage.Tracker(t, s.Client, "look", "read")
	b.follow("Policies")
	b.click("More selectors,")
	b.fill("Name", "no-looking", "Tools", "look", "Mode", "Only observe")
	h.Contains(t, b.follow("Save policy"), "It only observes")
	ada.Ask("look", h.Object{"query": "first"})
	ada.Ask("look", h.Object{"query": "second"})
	h.Contains(t, b.follow("Report of observed"), "no-looking observing", "ada (2)", "tracker__look (2)", "second")
	h.Contains(t, b.follow("Week"), "ada (2)")
	h.Contains(t, b.follow("Enforce"), "is enforced from the next call", "no-looking enforcing")
	h.Equal(t, "the next call", ada.Call("look", nil).Status, 403)
}

func TestASuggestedProfileKeepsOnlyWhatThePageShowed(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b, ada := s.browser, s.Agent("acme", "ada")
	s.Connection("acme", "crm", h.NewUpstream(t, h.ToolOf("look", "read"), h.ToolOf("export", "read")).URL)
	s.Profile("acme", "all", "company", "")
	ada.Ask("look", nil)
	b.follow("Profiles")
	b.follow("Suggest a profile")
	b.fill("Agent", "ada")
	b.arrive(b.clicking("Suggest"))
	h.Contains(t, b.text("#used"), "crm__look")
	h.Contains(t, b.text("#narrowed .removed"), "crm__export")
	ada.Ask("export", nil)
	h.Contains(t, b.follow("Apply the profile"), "now limits ada", "used-by-ada")
	h.Equal(t, "ada's tools", ada.Tools(), []string{"crm__look"})
}

func TestAClientsFileBecomesAConnectionWhoseResourcesAndPromptsAreReviewed(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	b, crm := s.browser, h.NewUpstream(t, h.ToolOf("look", "read"))
	capabilities := h.Object{"tools": h.Object{}, "resources": h.Object{}, "prompts": h.Object{}}
	crm.InterceptWith(h.Answering(map[string]h.Object{
		"initialize":               {"protocolVersion": "2025-11-25", "capabilities": capabilities},
		"resources/list":           {"resources": []h.Object{{"uri": "crm://customers", "name": "customers"}}},
		"resources/templates/list": {"resourceTemplates": []h.Object{}},
		"prompts/list":             {"prompts": []h.Object{{"name": "greet"}}},
	}))
	b.open("/console/acme/import")
	b.fill("Command line", "{")
	h.Contains(t, b.follow("Review"), "“Command line or mcp.json”")
	b.fill("Command line", string(h.Encode(h.Object{"mcpServers": h.Object{
		"crm":   h.Object{"url": crm.URL, "headers": h.Object{"Authorization": "Bearer " + password}},
		"local": h.Object{"command": "node", "args": []string{"server.js"}},
	}})))
	h.Contains(t, b.follow("Review"), "crm/Authorization", "local left out", "only the operator names a command")
	b.look("light", phone)
	b.inspect("import-file-phone")
	b.look("light", desktop)
	h.Contains(t, b.follow("Add these"), "Added crm.")
	b.follow("crm")
	h.Contains(t, b.follow("Enable"), "Tools (1)", "Prompts (1)", "crm://customers")
	h.Equal(t, "the credential", crm.Got("tools/list")[0].Request.Header.Get("Authorization"), "Bearer "+password)
	b.inspect("catalog-kinds")

	s.Profile("acme", "all", "company", "")
	ada := s.Agent("acme", "ada")
	h.Contains(t, ada.MCP("prompts/list", nil).Str("result.prompts"), "greet")
	b.follow("Prompts")
	h.Lacks(t, b.text(".catalog"), "crm://customers", "look")
	b.click("Select")
	h.Contains(t, b.follow("Disable selected"), "are disabled")
	h.Equal(t, "the prompts", ada.MCP("prompts/list", nil).Str("result.prompts"), "[]")
}
