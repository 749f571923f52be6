package server

import (
	"errors"

	"github.com/regate/regate/internal/call/labels"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/storage/audit"
)

// labelRoutes are those of agents' labels, and of the rules that only observe.
func (s *server) labelRoutes() []Route {
	filters := []string{"rule", "agentId", "runId", "tool", "since", "until"}
	return []Route{
		on(get, companyPath+"/labels", inspect, answering(s.listLabels), "agentId").
			named("listLabels", "List the labels that agents hold").under("labels"),
		on(post, companyPath+"/agents/:agentId/clear", administer, taking(s.clearLabels)).
			named("clearLabels", "Lift an agent's labels"),
		on(get, tools+"/observations", inspect, answering(s.observed), filters...).
			named("sumObservations", "Sum up what the observing rules would have done"),
	}
}

func (s *server) listLabels(r *request) (labels.Set, error) {
	return s.Labels.List(r.ctx, r.in, r.QueryParam("agentId"))
}

func (s *server) clearLabels(r *request, body admin.ClearRequest) (admin.Cleared, error) {
	return s.Labels.Clear(r.ctx, r.in, r.param("agentId"), body)
}

func (s *server) observed(r *request) (*review.Observed, error) {
	since, sinceErr := r.time("since")
	until, untilErr := r.time("until")
	if err := errors.Join(sinceErr, untilErr); err != nil {
		return nil, err
	}
	filter := audit.Filter{
		AgentID: r.QueryParam("agentId"), RunID: r.QueryParam("runId"), Tool: r.QueryParam("tool"),
		Since: since, Until: until,
	}
	return s.Records.Observed(r.ctx, r.in, filter, r.QueryParam("rule"))
}
