package admin

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/regate/regate/internal/call/rates"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
)

// A limit shows so many of its counters, the fullest first.
const mostCounters = 200

// RateLimit is a policy that limits a rate, with what is left of it.
type RateLimit struct {
	PolicyID      string   `json:"policyId"`
	Name          string   `json:"name"`
	Limit         int64    `json:"limit"`
	WindowSeconds int      `json:"windowSeconds"`
	KeyBy         []string `json:"keyBy"`
	// Observes means that a full window refuses nothing.
	Observes bool `json:"observes,omitzero"`
	// Counters are those with a call in the window. Any other has the whole limit left.
	Counters []RateCounter `json:"counters"`
	LeftOut  int           `json:"leftOut,omitzero"`
}

// RateCounter is what is left for one combination of a limit's keyBy.
type RateCounter struct {
	// For has a name for each of keyBy but the company.
	For  map[string]string `json:"for"`
	Used int64             `json:"used"`
	Left int64             `json:"left"`
	// RetryAfterSeconds is how long a full window stays full.
	RetryAfterSeconds int64 `json:"retryAfterSeconds,omitzero"`

	key string
}

// RateLimits lists the enabled rate limits. Given an agent, it leaves out the counters that are other agents' alone.
func (s *Records) RateLimits(ctx context.Context, in Request, agentID string) (limits []RateLimit, err error) {
	set, windows := in.Company.Tools(), map[int]map[string][]rates.Counter{}
	for _, policy := range set.AllPolicies() {
		if policy.PolicyType != company.RateLimit || !*policy.Enabled {
			continue
		}
		terms := policy.Config
		if windows[terms.WindowSeconds] == nil {
			windows[terms.WindowSeconds], err = rates.InWindow(ctx, s.db, in.Company.ID, terms.WindowSeconds)
			if err != nil {
				return nil, err
			}
		}
		limit := RateLimit{
			PolicyID: policy.ID, Name: policy.Name, Limit: int64(*terms.Limit), WindowSeconds: terms.WindowSeconds,
			KeyBy: slices.Compact(slices.Sorted(slices.Values(terms.KeyBy))), Observes: policy.Observes(),
		}
		limit.addCounters(set, windows[terms.WindowSeconds][cmp.Or(terms.Counter, policy.ID)], agentID)
		if err := s.addWaits(ctx, in.Company.ID, limit); err != nil {
			return nil, err
		}
		limits = append(limits, limit)
	}
	return limits, nil
}

func (l *RateLimit) addCounters(set *company.Toolset, all []rates.Counter, agentID string) {
	for _, counter := range all {
		whose, isPerAgent := counter.Shares["agent"]
		isAnothers := agentID != "" && isPerAgent && whose != agentID
		if isAnothers || counter.Observes != l.Observes ||
			!slices.Equal(slices.Sorted(maps.Keys(counter.Shares)), l.KeyBy) {
			continue
		}
		l.Counters = append(l.Counters, RateCounter{
			For: nameShares(set, counter.Shares), Used: counter.Calls, Left: max(l.Limit-counter.Calls, 0),
			key: counter.Key,
		})
	}
	slices.SortFunc(l.Counters, func(a, b RateCounter) int {
		return cmp.Or(cmp.Compare(b.Used, a.Used), cmp.Compare(a.key, b.key))
	})
	shown := min(len(l.Counters), mostCounters)
	l.Counters, l.LeftOut = l.Counters[:shown], len(l.Counters)-shown
}

func nameShares(set *company.Toolset, shares map[string]string) map[string]string {
	names := maps.Clone(shares)
	delete(names, "company")
	if application := set.Applications[shares["application"]]; application != nil {
		names["application"] = application.Name
	}
	if connection := set.Connections[shares["connection"]]; connection != nil {
		names["connection"] = connection.Key
	}
	if entry := set.Entry(shares["tool"]); entry != nil {
		names["tool"] = entry.ListedName
	}
	return names
}

// addWaits asks of each full window what a call would.
func (s *Records) addWaits(ctx context.Context, companyID string, limit RateLimit) error {
	for i, counter := range limit.Counters {
		if counter.Left > 0 {
			break
		}
		slot := engine.RateSlot{
			PolicyID: limit.PolicyID, Counter: counter.key,
			Limit: limit.Limit, WindowSeconds: int64(limit.WindowSeconds),
		}
		full, err := rates.Full(ctx, s.db, nil, companyID, []engine.RateSlot{slot})
		if err != nil {
			return err
		}
		limit.Counters[i].RetryAfterSeconds = full[limit.PolicyID]
	}
	return nil
}
