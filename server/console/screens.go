package console

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"

	"github.com/regate/regate/internal/auth/identity"
)

// screen is one page of a company. Its forms post to it, so that a refused one comes back as it was typed.
type screen struct {
	Name, Title string
	// Section is its heading in the menu. A screen with a Parent has no entry there.
	Section, Parent string

	who     identity.Permission
	show    func(*visit) (any, error)
	actions actions
}

// written is the data of a screen that has written its own answer.
type written struct{}

var inspect, approve, administer = identity.Inspect, identity.Approve, identity.Administer

func (c *Console) allScreens() []*screen {
	return slices.Concat(
		section("Watch", []*screen{
			{Name: "overview", Title: "Overview", show: showOverview},
			{Name: "approvals", Title: "Approvals", who: approve, show: showApprovals, actions: approvalActions},
			{Name: "runs", Title: "Runs", show: showRuns},
			{Name: "run", Title: "Run", Parent: "runs", show: showRun},
			{Name: "audit", Title: "Audit", show: showAudit},
			{Name: "event", Title: "Event", Parent: "audit", show: showEvent},
			{Name: "audit.csv", Title: "Export", Parent: "audit", show: exportCSV},
			{Name: "audit.jsonl", Title: "Export", Parent: "audit", show: exportChain},
		}),
		section("Govern", []*screen{
			{Name: "access", Title: "Access", show: showAccess, actions: accessActions},
			{Name: "files", Title: "Files", show: showFiles},
			{Name: "governance", Title: "Governance", show: showGovernance, actions: governanceActions},
			{Name: "repositories", Title: "Repositories", show: showRepositories, actions: repositoryActions},
			{Name: "profiles", Title: "Profiles", show: showProfiles, actions: newProfileActions},
			{Name: "profile", Title: "Profile", Parent: "profiles", show: showProfile, actions: profileActions},
			{
				Name: "suggestion", Title: "Suggested profile", Parent: "profiles",
				show: showSuggestion, actions: suggestionActions,
			},
			{Name: "policies", Title: "Policies", show: showPolicies, actions: policyActions},
			{Name: "observed", Title: "Observed", Parent: "policies", show: showObserved, actions: observedActions},
		}),
		section("Connect", []*screen{
			{Name: "connections", Title: "Connections", show: showConnections, actions: connectionActions},
			{Name: "catalog", Title: "Catalog", Parent: "connections", show: showCatalog, actions: c.catalogActions()},
			{
				Name: "import", Title: "Add servers", Parent: "connections", who: administer,
				show: showImport, actions: importActions,
			},
			{Name: "applications", Title: "Applications", show: showApplications, actions: applicationActions},
			{Name: "examples", Title: "Examples", show: showExample, actions: exampleActions},
		}),
		section("Operate", []*screen{
			{Name: "runtime", Title: "Runtime", show: showRuntime, actions: runtimeActions},
			{Name: "agents", Title: "Agents", show: showAgents, actions: agentsActions},
			{Name: "agent", Title: "Agent", Parent: "agents", show: showAgent, actions: agentActions},
			{Name: "tokens", Title: "Tokens", who: administer, show: showTokens, actions: tokenActions},
			{Name: "bundle", Title: "Bundle", who: identity.Operate, show: showBundle},
		}),
	)
}

// section puts screens under a heading of the menu. One that names no permission is for all who may inspect.
func section(heading string, screens []*screen) []*screen {
	for _, s := range screens {
		s.Section = heading
		if s.who == nil {
			s.who = inspect
		}
	}
	return screens
}

// Screens names every page of a company, for whatever must cover them all.
func Screens() (names []string) {
	for _, s := range new(Console).allScreens() {
		names = append(names, s.Name)
	}
	return names
}

func (s *screen) serve(v *visit) (err error) {
	if err := v.resume(); err != nil {
		return err
	}
	if v.Company, err = v.Caller.Company(v.r.PathValue("company")); err != nil {
		v.Company = v.Caller.CompanyID
		return err
	}
	if err := v.Caller.Require(s.who); err != nil {
		return err
	}
	v.screen = s
	if v.r.Method != http.MethodPost {
		v.takeOutcome()
	} else if finished, err := s.act(v); finished || err != nil {
		return err
	}
	if err := v.openCompany(); err != nil {
		return err
	}
	v.Versions.Base = cmp.Or(v.Versions.Base, strconv.FormatInt(v.in.Company.Version, 10))
	if v.Data, err = s.show(v); err != nil || v.Data == (written{}) {
		return err
	}
	if v.May("approve") {
		v.Pending, _ = v.Approvals.CountPending(v.ctx, v.Company) // the page can do without its badge
	}
	v.render(s.Name, s.Title)
	return nil
}

func (v *visit) openCompany() (err error) {
	v.in, err = v.Companies.Open(v.ctx, v.Caller, v.Company)
	return err
}

// Menu lists the screens that the visitor's role may use.
func (v *visit) Menu() []*screen {
	return slices.DeleteFunc(slices.Clone(v.screens), func(s *screen) bool {
		return s.Parent != "" || v.Company == "" || !slices.Contains(s.who, v.Caller.Role)
	})
}

// Current names the menu's entry for this page.
func (v *visit) Current() string {
	if v.screen == nil {
		return ""
	}
	return cmp.Or(v.screen.Parent, v.screen.Name)
}

var permissions = map[string]identity.Permission{
	"operate": identity.Operate, "administer": administer, "inspect": inspect, "approve": approve,
}

// May reports whether the visitor has a permission, so that a page offers only what would work.
func (v *visit) May(permission string) bool {
	return slices.Contains(permissions[permission], v.Caller.Role)
}
