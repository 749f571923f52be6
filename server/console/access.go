package console

import (
	"cmp"
	"slices"

	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
)

const matrixAgents, matrixTools = 10, 14

var accessActions = actions{
	"suspend": change(administer, func(v *visit) error { return v.suspend(true) },
		"The agent is suspended. Its next call is denied."),
	"resume": change(administer, func(v *visit) error { return v.suspend(false) }, "The agent is no longer suspended."),
}

func (v *visit) suspend(suspended bool) error {
	actor, err := v.actor()
	if err != nil {
		return err
	}
	return discard(v.Agents.Suspend(v.ctx, v.in, actor.AgentID, suspended))
}

type access struct {
	Agents  paged[string]
	Tools   paged[*company.Entry]
	Servers []server
	Rows    []admin.MatrixRow
	// Explained is the chosen cell.
	Explained *explanation
	ProjectID string
	// Rechecked is set where a recorded call is explained instead.
	Rechecked *admin.Recheck
	// Choices are its decisions in each checkout, where the bound folder holds several.
	Choices   []admin.Choice
	Suspended bool
}

// server heads the columns of its tools.
type server struct {
	Key     string
	Columns int
}

func showAccess(v *visit) (any, error) {
	tenant := v.in.Company
	agents, err := v.agents()
	if err != nil {
		return nil, err
	}
	tools := matching(tenant.Tools().Listed(), v.Get("tools"), func(e *company.Entry) string { return e.ListedName })
	slices.SortFunc(tools, func(a, b *company.Entry) int { return cmp.Compare(columnOrder(a), columnOrder(b)) })
	data := access{
		Agents:    pageOf(v, "row", matching(slices.Clone(agents), v.Get("agents"), itself), matrixAgents),
		Tools:     pageOf(v, "column", tools, matrixTools),
		Suspended: tenant.Suspended[v.Get("agent")],
	}
	var names []string
	for _, tool := range data.Tools.Items {
		key := cmp.Or(tenant.Tools().Connections[tool.ConnectionID], &company.Connection{Key: tool.ConnectionID}).Key
		if len(data.Servers) == 0 || data.Servers[len(data.Servers)-1].Key != key {
			data.Servers = append(data.Servers, server{Key: key})
		}
		data.Servers[len(data.Servers)-1].Columns++
		names = append(names, tool.ListedName)
	}
	if err := data.fill(v, names); err != nil {
		v.fail(err)
		data.Rows = nil
	}
	return data, nil
}

// fill decides each cell of the matrix, and explains the chosen one.
func (data *access) fill(v *visit, tools []string) (err error) {
	if data.Rows, err = v.Previews.Matrix(v.ctx, v.in.Company, v.Get("project"), data.Agents.Items, tools); err != nil {
		return err
	}
	if v.Get("agent") == "" {
		return nil
	}
	return data.explainCell(v)
}

// explainCell explains the checkout that gave the cell its colour.
func (data *access) explainCell(v *visit) error {
	if id := v.Get("event"); id != "" {
		return data.explainAgain(v, id)
	}
	actor, err := v.actor()
	if err != nil {
		return err
	}
	choices, err := v.Previews.Choices(v.ctx, v.in.Company, actor, v.Get("tool"))
	if err != nil {
		return err
	}
	if data.ProjectID = actor.ProjectID; len(choices) > 1 {
		data.Choices = choices
	}
	workdir := admin.Widest(choices).Workdir
	request := gateway.Request{Caller: v.Caller, Claimed: actor, Tool: v.Get("tool"), Workdir: workdir}
	data.Explained, err = explanationOf(v.Gateway.Explain(v.ctx, request, gateway.Detail{}))
	return err
}

// explainAgain explains a recorded call, with its arguments, in the place of the cell.
func (data *access) explainAgain(v *visit, decisionID string) (err error) {
	if data.Rechecked, err = v.Previews.Recheck(v.ctx, v.in.Company, decisionID); err != nil {
		return err
	}
	data.ProjectID = data.Rechecked.Actor.ProjectID
	data.Explained, err = explanationOf(data.Rechecked.Explanation, nil)
	return err
}

// columnOrder puts CodeGraph's tools first, and a client's own last.
func columnOrder(e *company.Entry) string {
	switch e.ConnectionID {
	case company.CodeGraph:
		return " " + e.ListedName
	case company.Agent:
		return "~" + e.ListedName
	}
	return e.ListedName
}
