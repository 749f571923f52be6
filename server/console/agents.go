package console

import (
	"cmp"
	"slices"

	agentlabels "github.com/regate/regate/internal/call/labels"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/policy/company"
)

var agentsActions = actions{
	"offboard": change(administer, confirming((*visit).offboard), "The person is off-boarded."),
}

var agentActions = actions{
	"owner": change(administer, func(v *visit) error {
		return discard(v.Agents.SetOwner(v.ctx, v.in, v.Get("id"), admin.Ownership{Owner: v.Get("owner")}))
	}, "The owner is saved."),
	"clear":  change(administer, clearLabel, "The label is cleared."),
	"remove": change(administer, confirming((*visit).removeAgent), "The agent is removed."),
}

func clearLabel(v *visit) error {
	if v.Get("label") == "" {
		return invalid("name the label")
	}
	answer, err := v.Labels.Clear(v.ctx, v.in, v.Get("id"), admin.ClearRequest{Label: v.Get("label")})
	if len(answer.Cleared) == 0 {
		v.say(warn, "The agent no longer had that label.")
	}
	return err
}

type agentRow struct {
	company.RosterEntry
	ID        string
	Suspended bool
	Labels    agentlabels.Set
}

func (v *visit) agentRow(id string, held agentlabels.Set) agentRow {
	t := v.in.Company
	isAnothers := func(label agentlabels.Held) bool { return label.AgentID != id }
	return agentRow{t.Roster[id], id, t.Suspended[id], slices.DeleteFunc(slices.Clone(held), isAnothers)}
}

func showAgents(v *visit) (any, error) {
	ids, err := v.agents()
	held, heldErr := v.Labels.List(v.ctx, v.in, "")
	withOwner := func(id string) string { return id + "\n" + v.in.Company.Roster[id].Owner }
	data := struct {
		Page   paged[string]
		Rows   []agentRow
		Ending *ending
	}{Page: pageOf(v, "page", matching(slices.Clone(ids), v.Get("agents"), withOwner), 25)}
	for _, id := range data.Page.Items {
		data.Rows = append(data.Rows, v.agentRow(id, held))
	}
	if v.Get("person") != "" {
		data.Ending = v.foresee((*visit).offboard)
	}
	return data, cmp.Or(err, heldErr)
}

func showAgent(v *visit) (any, error) {
	if v.Get("id") == "" {
		return nil, invalid("name an agent; Agents lists them")
	}
	if err := v.Agents.CheckKnown(v.ctx, v.in, v.Get("id")); err != nil {
		return nil, err
	}
	held, err := v.Labels.List(v.ctx, v.in, v.Get("id"))
	data := struct {
		agentRow
		Held   paged[agentlabels.Held]
		Ending *ending
	}{agentRow: v.agentRow(v.Get("id"), held), Held: pageOf(v, "page", held, 50)}
	if v.Get("removing") != "" {
		data.Ending = v.foresee((*visit).removeAgent)
	}
	return data, err
}

// Owners offers the people who own an agent already.
func (v *visit) Owners() (options []option) {
	var owners []string
	for _, entry := range v.in.Company.Roster {
		if entry.Owner != "" {
			owners = append(owners, entry.Owner)
		}
	}
	slices.Sort(owners)
	for _, owner := range atMost(mostSuggestions, slices.Compact(owners)) {
		options = append(options, option{Value: owner})
	}
	return options
}
