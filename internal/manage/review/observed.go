package review

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/call/redact"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/audit"
)

const (
	// Past so many rules, or so many agents or tools of one rule, the rest are counted together as Others.
	mostTallied = 1000
	// Others is that name.
	Others = "…"

	longestExample = 300
)

// Observed sums up what the rules that decide nothing would have done.
type Observed struct {
	// Decisions counts all that were read, and FirstAt is when the oldest of them was made.
	Decisions int             `json:"decisions"`
	FirstAt   time.Time       `json:"firstAt,omitzero"`
	Rules     []*ObservedRule `json:"rules"`
}

// ObservedRule is an observing policy, or one reasonCode of the custom set warn.
type ObservedRule struct {
	PolicyID string `json:"policyId,omitempty"`
	Name     string `json:"name"`
	// State is a policy's now: observing, enforcing, disabled or removed.
	State string `json:"state,omitempty"`
	// Effect is as in engine.Observation, and empty for a rule that would have done nothing.
	Effect  string    `json:"effect,omitempty"`
	Calls   int       `json:"calls"`
	FirstAt time.Time `json:"firstAt,omitzero"`
	LastAt  time.Time `json:"lastAt,omitzero"`
	// Agents and Tools have the most calls first, and Examples the latest.
	Agents   []Share   `json:"agents"`
	Tools    []Share   `json:"tools"`
	Examples []Example `json:"examples"`

	agents, tools tally
}

// Share is one agent's, or one tool's, part of the calls.
type Share struct {
	Name  string `json:"name"`
	Calls int    `json:"calls"`
}

// Example is one call that a rule would have changed.
type Example struct {
	DecisionID string    `json:"decisionId"`
	At         time.Time `json:"at"`
	AgentID    string    `json:"agentId"`
	Tool       string    `json:"tool"`
	// Arguments is the start of the recorded ones' JSON.
	Arguments string `json:"arguments"`
	Message   string `json:"message"`
}

type tally map[string]int

func (t tally) add(name string) {
	if t[name] == 0 && len(t) >= mostTallied {
		name = Others
	}
	t[name]++
}

func (t tally) shares() (shares []Share) {
	for name, calls := range company.InOrder(t) {
		shares = append(shares, Share{name, calls})
	}
	slices.SortStableFunc(shares, func(a, b Share) int { return cmp.Compare(b.Calls, a.Calls) })
	return shares
}

type observedEvent struct {
	audit.Heading `json:",inline"`
	Details       struct {
		Observed  []engine.Observation `json:"observed"`
		Arguments jsontext.Value       `json:"arguments"`
	} `json:"details"`
}

type ruleKey struct{ policyID, name, effect string }

type observedRules map[ruleKey]*ObservedRule

// SumObserved reads the decisions that the filter picks once, in constant memory.
// A policy that observes now is listed even if it would have done nothing.
func SumObserved(ctx context.Context, log *audit.Log, set *company.Toolset, filter audit.Filter) (*Observed, error) {
	sum, rules := &Observed{}, observedRules{}
	for _, policy := range set.Policies {
		if *policy.Enabled && policy.Observes() {
			rules.of(engine.Observation{PolicyID: policy.ID})
		}
	}
	filter.DecisionsOnly = true
	for item, err := range log.Forward(ctx, filter, false) {
		if err != nil {
			return nil, err
		}
		if sum.Decisions++; sum.Decisions > 1 && !bytes.Contains(item.Body, []byte(`"observed":[`)) {
			continue
		}
		var event observedEvent
		if err := json.Unmarshal(item.Body, &event); err != nil {
			return nil, err
		}
		if sum.FirstAt.IsZero() {
			sum.FirstAt = event.CreatedAt
		}
		for _, seen := range event.Details.Observed {
			rules.of(seen).count(seen, &event)
		}
	}
	for _, rule := range rules {
		rule.complete(set.Policies[rule.PolicyID])
	}
	sum.Rules = slices.SortedFunc(maps.Values(rules), func(a, b *ObservedRule) int {
		return cmp.Or(cmp.Compare(b.Calls, a.Calls), cmp.Compare(a.Name, b.Name), cmp.Compare(a.PolicyID, b.PolicyID))
	})
	return sum, nil
}

func (rules observedRules) of(seen engine.Observation) *ObservedRule {
	key := ruleKey{policyID: seen.PolicyID}
	if seen.PolicyID == "" {
		key.name, key.effect = seen.Name, seen.Effect
		if rules[key] == nil && len(rules) >= mostTallied {
			key.name = Others
		}
	}
	if rules[key] == nil {
		rules[key] = &ObservedRule{PolicyID: seen.PolicyID, Name: key.name, agents: tally{}, tools: tally{}}
	}
	return rules[key]
}

func (r *ObservedRule) count(seen engine.Observation, event *observedEvent) {
	if r.Calls > 0 && r.Examples[0].DecisionID == event.ID { // a call may have several warnings of one kind
		return
	}
	if r.PolicyID != "" {
		r.Name = seen.Name
	}
	if r.Calls++; r.Calls == 1 {
		r.FirstAt = event.CreatedAt
	}
	r.Effect, r.LastAt = seen.Effect, event.CreatedAt
	r.agents.add(event.AgentID)
	r.tools.add(event.Tool)
	r.Examples = slices.Insert(r.Examples[:min(len(r.Examples), examplesShown-1)], 0, Example{
		DecisionID: event.ID, At: event.CreatedAt, AgentID: event.AgentID, Tool: event.Tool,
		Arguments: redact.Cut(string(event.Details.Arguments), longestExample), Message: seen.Message,
	})
}

// complete takes the rule's policy, if the company still has it.
func (r *ObservedRule) complete(policy *company.Policy) {
	r.Agents, r.Tools = r.agents.shares(), r.tools.shares()
	switch {
	case r.PolicyID == "":
	case policy == nil:
		r.State = "removed"
	case !*policy.Enabled:
		r.Name, r.State = policy.Name, "disabled"
	case policy.Observes():
		r.Name, r.State = policy.Name, "observing"
	default:
		r.Name, r.State = policy.Name, "enforcing"
	}
}
