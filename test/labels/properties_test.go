package labels

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	h "github.com/regate/regate/test/harness"
)

var (
	someTools  = []string{"look", "fetch", "put"}
	someLabels = []string{"red", "blue"}
	someAgents = []string{"ada", "bob"}
	// From the mildest on.
	reasonCodes = []string{"allowed", "approval_required", "rate_limited", "deny_policy_block"}
)

func randomRule(t *rapid.T, types ...string) h.Object {
	policyType, selectors, conditions := h.Pick(t, "type", types), h.Object{}, h.Object{}
	rule := h.Object{"policyType": policyType, "selectors": selectors, "conditions": conditions}
	if !h.Chance(t, "any tool", 3) {
		selectors["toolName"] = h.Pick(t, "tool", someTools)
	}
	if h.Chance(t, "one target", 4) {
		conditions["arguments"] = h.Object{"fieldEquals": h.Object{"target": "prod"}}
	}
	if policyType != "allow" && policyType != "label" && !h.Chance(t, "whatever the labels", 3) {
		conditions["labels"] = []string{h.Pick(t, "holds", someLabels)}
	}
	switch policyType {
	case "label":
		rule["config"] = h.Object{"label": h.Pick(t, "label", someLabels)}
	case "rate_limit":
		rule["config"] = h.Object{
			"limit": rapid.IntRange(1, 3).Draw(t, "limit"), "windowSeconds": 3600,
			"keyBy": []string{h.Pick(t, "per", []string{"company", "agent", "tool"})},
		}
	}
	return rule
}

var allTypes = []string{"label", "block", "require_approval", "rate_limit", "allow"}

func randomRules(t *rapid.T) h.Object {
	rules := h.Object{"marks": randomRule(t, "label"), "guards": randomRule(t, "block", "require_approval")}
	for i := range rapid.IntRange(0, 2).Draw(t, "more rules") {
		rules[fmt.Sprint("rule-", i)] = randomRule(t, allTypes...)
	}
	return rules
}

func with(object h.Object, key string, value any) h.Object {
	object = maps.Clone(object)
	object[key] = value
	return object
}

// act is a call or, without a tool, an admin's clearing of the agent.
type act struct {
	agent, tool, target string
	inSession           bool
}

func randomHistory(t *rapid.T) (history []act) {
	for range 16 {
		one := act{agent: h.Pick(t, "agent", someAgents), inSession: h.Chance(t, "in a session", 4)}
		if !h.Chance(t, "cleared", 12) {
			one.tool, one.target = h.Pick(t, "called", someTools), h.Pick(t, "target", []string{"test", "prod"})
		}
		history = append(history, one)
	}
	return history
}

// stage makes a new company for each set of rules.
type stage struct {
	*h.Service
	server    *h.Upstream
	companies int
}

func newStage(t *testing.T) *stage {
	tools := []h.Object{h.ToolOf("look", "read"), h.ToolOf("fetch", "read"), h.ToolOf("put", "write")}
	return &stage{Service: start(t, nil), server: h.NewUpstream(t, append(tools, h.ToolOf("mark", "read"))...)}
}

func (s *stage) document(rules h.Object) h.Object {
	server := h.Object{"transport": "remote_http", "transportConfig": h.Object{"url": s.server.URL}, "enabled": true}
	all := h.Object{"defaultAction": "allow", "bindings": []h.Object{{"targetType": "company"}}}
	return h.Object{"connections": h.Object{"s": server}, "profiles": h.Object{"all": all}, "policies": rules}
}

// play returns the company, and the answer to each act.
func (s *stage) play(t *rapid.T, rules h.Object, history []act) (company string, answers []h.Response) {
	s.companies++
	company, operator := fmt.Sprint("company-", s.companies), s.In(t)
	operator.Put(h.Company(company, "/tools/document"), s.document(rules)).OK()
	tokens, sessions := map[string]h.Client{}, map[string]h.Client{}
	for _, agent := range someAgents {
		tokens[agent] = operator.Agent(company, agent)
		sessions[agent], _ = operator.Session(h.Object{"companyId": company, "agentId": agent})
	}
	for _, one := range history {
		switch as := tokens[one.agent]; {
		case one.tool == "":
			answers = append(answers, operator.Post(h.Company(company, "/agents/"+one.agent+"/clear"), nil).OK())
		case one.inSession:
			as = sessions[one.agent]
			fallthrough
		default:
			answers = append(answers, as.Call(one.tool, h.Object{"target": one.target}))
		}
	}
	return company, answers
}

func codesOf(answers []h.Response) (codes []string) {
	for _, answer := range answers {
		code := answer.Str("reasonCode")
		if answer.Status == 200 {
			code = "allowed"
		}
		codes = append(codes, code)
	}
	return codes
}

func TestALabelNeverAllowsWhatWasRefused(t *testing.T) {
	s, tightened := newStage(t), 0
	h.Property(t, 15, func(t *rapid.T) {
		marking := onTool("mark")
		marking["policyType"], marking["config"] = "label", h.Object{"label": h.Pick(t, "the new label", someLabels)}
		company, _ := s.play(t, with(randomRules(t), "marking", marking), randomHistory(t)[:4])
		operator := s.In(t)
		strictness := func() (all []int) {
			for _, tool := range someTools {
				for _, target := range []string{"test", "prod"} {
					code := operator.Post("/api/explain", h.Object{
						"companyId": company, "agentId": "ada", "tool": tool, "arguments": h.Object{"target": target},
					}).OK().Str("reasonCode")
					all = append(all, slices.Index(reasonCodes, code))
				}
			}
			return all
		}
		before := strictness()
		operator.Agent(company, "ada").Call("mark", nil)
		for i, after := range strictness() {
			if before[i] < 0 || after < before[i] {
				t.Fatalf("with one more label, call %d went from %d to %d of %v", i, before[i], after, reasonCodes)
			}
			tightened += min(after-before[i], 1)
		}
	})
	h.Equal(t, "some label has tightened a decision", tightened > 0, true)
}

func TestObservingChangesNothingAndReplayAgreesWithHavingHadTheRuleOn(t *testing.T) {
	s, changed := newStage(t), 0
	h.Property(t, 25, func(t *rapid.T) {
		rules, rule, history := randomRules(t), randomRule(t, allTypes...), randomHistory(t)
		withRule, operator := with(rules, "new", rule), s.In(t)
		plain, plainAnswers := s.play(t, rules, history)
		enforcing, enforcedAnswers := s.play(t, withRule, history)
		observing, observedAnswers := s.play(t, with(rules, "new", with(rule, "mode", "observe")), history)
		without, enforced := codesOf(plainAnswers), codesOf(enforcedAnswers)
		h.Equal(t, "the decisions while observing", codesOf(observedAnswers), without)

		added, removed, firstChange := map[string]int{}, map[string]int{}, ""
		for i, one := range slices.Backward(history) {
			if without[i] != enforced[i] {
				added[shift(one.agent, "s__"+one.tool, without[i], enforced[i])]++
				removed[shift(one.agent, "s__"+one.tool, enforced[i], without[i])]++
				firstChange = observedAnswers[i].Str("decisionId")
			}
		}
		changed += len(added)
		replay := func(company string, proposed h.Object) map[string]int {
			request := h.Object{"companyId": company, "tools": s.document(proposed)}
			return shiftsOf(operator.Post("/api/policy/replay", request))
		}
		h.Equal(t, "the replay of adding it", replay(plain, withRule), added)
		h.Equal(t, "the replay of enforcing it", replay(observing, withRule), added)
		h.Equal(t, "the replay of removing it", replay(enforcing, rules), removed)

		// After the first change the two histories part. A label changes only later calls.
		firstObserved := ""
		for _, event := range operator.Audit(observing) {
			if event.List("details.observed") != nil {
				firstObserved = event.Str("id")
			}
		}
		if rule["policyType"] != "label" {
			h.Equal(t, "the first call that it would have changed", firstObserved, firstChange)
		}
	})
	h.Equal(t, "some rule has changed a decision", changed > 0, true)
}
