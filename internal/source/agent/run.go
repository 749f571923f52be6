package agent

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/regate/regate/codegraph/checkout"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/tenants"
)

// gatherStart finds the checkout that a run would copy, and which of the folders that it asks for it cannot have.
func (s Source) gatherStart(t *tenants.Tenant, facts *tenants.Facts, arguments map[string]any) error {
	facts.Input.Run = &engine.Run{}
	for _, folder := range textsIn(arguments["read"]) {
		if isNeutral, err := s.Files.IsNeutral(context.Background(), tenants.Resolve(folder)); err != nil {
			return err
		} else if !isNeutral {
			facts.Input.Run.Guarded = append(facts.Input.Run.Guarded, folder)
		}
	}
	folder, isNamed := arguments["checkout"].(string)
	if !isNamed { // a question about the tool as such
		return nil
	}
	workspace, err := files.WorkspaceAt(t, facts.Standing, tenants.Resolve(folder))
	if facts.Input.Unbound = workspace == nil; workspace == nil {
		return err
	}
	files.Hold(t, facts, workspace.Checkout)
	return nil
}

// gatherInRun is for every other call of a run.
func (s Source) gatherInRun(t *tenants.Tenant, q tenants.Question, facts *tenants.Facts, all []files.Mention) error {
	facts.Input.Run = &engine.Run{Client: q.Run.Client, RemoteHosts: q.Run.RemoteHosts}
	_, isBound := files.BindingOf(t, facts.Standing, q.Run.Checkout)
	facts.Input.Unbound = !isBound
	if err := s.Files.TouchInWorkspace(t, facts, q.Run.Checkout, q.Workdir, all); err != nil {
		return err
	}
	if facts.Entry.ToolName != company.AgentReturn {
		return nil
	}
	for i := range facts.Input.Files {
		facts.Input.Files[i].Found = cmp.Or(facts.Input.Files[i].Found, engine.FoundFile)
	}
	obeyed := checkout.ObeyedByGit(q.Run.Checkout)
	facts.Input.Run.ObeyedByGit = slices.DeleteFunc(obeyed, func(name string) bool {
		first, _, _ := strings.Cut(name, "/")
		return first == ".git" // the policy knows that by its name
	})
	return nil
}
