package server

import (
	"context"
	"errors"

	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/manage/review"
)

// usageRoutes are about what agents have used: of their tools, and of the rate limits.
func (s *server) usageRoutes() []Route {
	const suggestion = tools + "/profiles/suggestion"
	return []Route{
		on(get, suggestion, inspect, answering(s.suggestProfile), "agentId", "since", "until").
			named("suggestProfile", "Suggest the narrowest profile for an agent's calls"),
		on(post, suggestion, administer, withBody(s.applySuggestion)).
			named("applySuggestion", "Narrow an agent to the tools that it used").needs("agentId"),
		on(get, tools+"/rate-limits", inspect, answering(s.rateLimits), "agentId").
			named("listRateLimits", "Show what is left of each rate limit").under("rateLimits"),
	}
}

func (s *server) suggestProfile(r *request) (*review.Suggestion, error) {
	since, sinceErr := r.time("since")
	until, untilErr := r.time("until")
	if err := errors.Join(sinceErr, untilErr); err != nil {
		return nil, err
	}
	request := admin.UsageRequest{AgentID: r.QueryParam("agentId"), Since: since, Until: until}
	usage, err := s.Previews.Usage(r.ctx, r.in, request)
	if err != nil {
		return nil, err
	}
	return review.Suggest(r.ctx, r.in.Company, usage)
}

func (s *server) applySuggestion(
	ctx context.Context, in admin.Request, request admin.UsageRequest,
) (*review.Suggestion, error) {
	usage, err := s.Previews.Usage(ctx, in, request)
	if err != nil {
		return nil, err
	}
	return s.Rules.Narrow(ctx, in, usage)
}

func (s *server) rateLimits(r *request) ([]admin.RateLimit, error) {
	return s.Records.RateLimits(r.ctx, r.in, r.QueryParam("agentId"))
}
