package people

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	h "github.com/regate/regate/test/harness"
)

func TestNobodyReachesAQuorumAloneUnderAnySpellingOfTheirName(t *testing.T) {
	w := newWorld(t)
	w.CLI("rule", "add", "require_approval", "two", "--tool", "push", "--quorum", "2").OK()
	request := hold(w.ada, nil, "needs 2 people")
	var tokens []h.Client
	for _, name := range []string{
		"Renée Weiß", "Renée Weiß", "renée weiß", "RENÉE WEISS", "Renée  Weiß", "RenéeWeiß", "Rene\u0301e Weiß",
		"Ｒenée Weiß", "Renée\u3164Weiß", "Renée Weiß\ufe0f",
	} {
		tokens = append(tokens, w.approver(name))
	}
	tokens = append(tokens, token(w.Client, "admin", "renée weiß"))

	counted := 0
	for _, answer := range h.Together(len(tokens), func(i int) h.Response {
		answer, _ := tokens[i].Try(t.Context(), http.MethodPost, requests+request+"/approve", nil)
		return answer
	}) {
		if answer.Status == http.StatusOK {
			counted++
		} else {
			answer.Refused(409, "conflict", "approved already", "still needs a person")
		}
	}
	h.Equal(t, "the votes that counted", counted, 1)
	h.Equal(t, "the repeated call's request", hold(w.ada, nil), request)
	h.Contains(t, w.CLI("approval", "list").OK().Stdout, "1/2 for two")

	w.Restart()
	h.Contains(t, w.approver("kim").CLI("approval", "approve", request).OK().Stdout, "approved:", "approver kim")
	w.ada.Call("push", nil).OK()
	h.Equal(t, "replayed changes", w.Post("/api/policy/replay", nil).OK().Int("changed"), 0)
}

func TestEveryMatchingPolicyNeedsItsOwnGroups(t *testing.T) {
	w := newWorld(t)
	w.CLI("tools", "apply", h.File(t, "tools.json", h.Encode(withPolicies(w, h.Object{
		"main": h.Object{"policyType": "require_approval", "config": h.Object{"approvers": []string{"on-call", "sre"}}},
		"keys": h.Object{"policyType": "require_approval", "config": h.Object{"approvers": []string{"security"}}},
	})))).OK()
	request := hold(w.ada, nil)
	for _, outsider := range []h.Client{w.Client, token(w.Client, "admin", "root"), w.approver("sam", "staff")} {
		approve(outsider, request).Refused(403, "forbidden", "on-call or sre", "security")
	}
	h.Equal(t, "after one group", approve(w.approver("lin", "sre"), request).OK().Str("status"), "pending")
	approve(w.approver("kim", "on-call"), request).Refused(403, "forbidden", `a person of security (policy "keys")`)
	hold(w.ada, nil)
	h.Equal(t, "after both", approve(w.approver("eve", "security"), request).OK().Str("status"), "approved")
	w.ada.Call("push", nil).OK()
}

func withPolicies(w *world, policies h.Object) h.Object {
	document, _ := h.Parse([]byte(w.CLI("tools", "export", "--json").OK().Stdout)).Value.(h.Object)
	document["policies"] = policies
	return document
}

func TestNoTrustRuleAllowPolicyOrEarlierApprovalGetsRoundAGroup(t *testing.T) {
	w := newWorld(t)
	promoted, approved, written := h.Object{"n": 1}, h.Object{"n": 2}, h.Object{"branch": "main"}
	first, second := hold(w.ada, promoted), hold(w.ada, approved)
	approve(w.Client, first).OK()
	approve(w.Client, second).OK()
	w.ada.Call("push", promoted).OK()
	w.CLI("approval", "trust", first).OK()
	h.Contains(t, w.CLI("rule", "list").OK().Stdout, "catalogEntryId=git/push", "exactly the arguments of "+first)
	w.CLI("rule", "trust", "main", "--tool", "push", "--equals", "branch=main").OK()
	w.ada.Call("push", promoted).OK()
	w.ada.Call("push", written).OK()
	w.Policy("acme", "anything", "allow", nil)

	policy := w.require("on-call", h.Object{"approvers": []string{"oncall"}})
	hold(w.ada, promoted)
	hold(w.ada, written)
	retry := h.Object{"tool": "push", "parameters": approved, "approvedActionRequestId": second}
	w.ada.Post(h.CallRoute, retry).Refused(409, "approval_required", "a person of oncall")
	h.Equal(t, "the approved request", w.Get(requests+second).Str("status"), "pending")

	// A mistyped group is mended in the policy, and the request follows with the next call.
	mended := h.Object{"config": h.Object{"approvers": []string{"on-call"}}}
	w.Do(http.MethodPatch, h.Company("acme", "/tools/policies/"+policy), mended).OK()
	h.Equal(t, "the repeated call's request", hold(w.ada, approved), second)
	approve(w.approver("lin", "on-call"), second).OK()
	w.ada.Call("push", approved).OK()
	w.CLI("approval", "trust", second).Fails("no trust rule stands in")
}

func TestNeitherAnAgentNorItsOwnerNorTheCallerApproves(t *testing.T) {
	w := newWorld(t)
	w.CLI("agent", "owner", "ada", "Omar").OK()
	request := hold(w.ada, nil)
	omar := token(w.Client, "admin", "omar")
	approve(omar, request).Refused(403, "forbidden", "owner")
	approve(w.approver("ADA"), request).Refused(403, "forbidden", "their own")
	omar.CLI("agent", "owner", "ada", "kim").OK()
	approve(omar, request).Refused(403, "forbidden", "owner")
	approve(w.approver("kim"), request).Refused(403, "forbidden", "owner")
	approve(w.approver("lin"), request).OK()
	omar.CLI("approval", "trust", request).Fails("owner")

	held := token(w.Client, "bridge", "sam").Post(h.CallRoute, h.Object{"tool": "push", "agentId": "bob"})
	approve(w.approver("Sam"), held.Str("actionRequestId")).Refused(403, "forbidden", "their own")
	approve(w.approver("Bob"), held.Str("actionRequestId")).Refused(403, "forbidden", "its own call")
	w.CLI("call", "--agent", "adda", "look").OK()
	w.CLI("agent", "suspend", "adda").OK()
	h.Contains(t, w.CLI("profile", "bind", "all", "agent", "adda").OK().Stdout, `no known agent is called "adda"`)
	w.CLI("agent", "owner", "adda", "kim").Fails(`did you mean "ada"`)
	w.CLI("agent", "owner", "bob", "kim").OK()
}

func TestARuleThatMatchesNothingOrLacksApproversIsWarnedOf(t *testing.T) {
	w := newWorld(t)
	w.Bind("acme", h.Repo(t, h.Files{"billing/a.go": "package a\n"}))
	for _, name := range []string{"lin", "LIN", "kim"} {
		w.approver(name, "on-call")
	}
	token(w.Client, "bridge", "ci").Post(h.CallRoute, h.Object{"tool": "look", "agentId": "bob"}).OK()
	for i, c := range [][2]string{
		{"--agent ada,bob", `"ada,bob" is read as one name`},
		{"--agent adda", `no known agent is called "adda" (did you mean "ada"?)`},
		{"--path biling/", `"biling/" matches no file`},
		{"--approvers on-call,oncall", `is in the group "oncall" (did you mean "on-call"?)`},
		{"--approvers on-call --quorum 3", "it needs 3 people of on-call, and only 2 can approve"},
		{"--quorum 5", "it needs 5 people, and only 4 can approve"},
		{"--agent ada --agent bob --path billing/ --approvers on-call --quorum 2", ""},
	} {
		command := strings.Fields(fmt.Sprintf("rule add require_approval p%d %s", i, c[0]))
		printed := w.CLI(command...).OK().Stdout
		h.Contains(t, printed, c[1])
		h.Equal(t, c[0]+" has one warning", strings.Count(printed, "warning:") == 1, c[1] != "")
	}
	const lack = "it needs 2 people of on-call, and only 1 can approve"
	h.Contains(t, w.CLI("offboard", "lin", "--dry-run").OK().Stdout, "p6", "afterwards "+lack)
	w.CLI("offboard", "lin", "--yes").OK()
	h.Contains(t, w.CLI("tools", "lint").OK().Stdout, lack)
}

func TestTheGuidesRuleHoldsEveryPushButThoseToAWorkingBranch(t *testing.T) {
	w := newWorld(t)
	line := regexp.MustCompile(`regate (rule add require_approval protected .*)`).
		FindStringSubmatch(h.Read(t, h.Root("docs", "guides", "approvals.md")))[1]
	w.CLI(strings.Fields(strings.ReplaceAll(line, "'", ""))...).OK()
	w.Policy("acme", "anything", "allow", nil)
	hold(w.ada, nil, "on-call")
	for _, branch := range []any{
		"main", "refs/heads/main", "heads/main", "Main", " main", "HEAD", "", nil, "fix/a:main", "fix/../main",
		"fix/a\nmain", []string{"fix/a", "main"},
	} {
		hold(w.ada, h.Object{"branch": branch}, "on-call")
	}
	w.ada.Call("push", h.Object{"branch": "fix/main-menu"}).OK()
}

func TestARejectionsNoteReachesTheAgentAndTheNextApprover(t *testing.T) {
	w := newWorld(t, h.Config{"approvalWaitSeconds": 300})
	answers := h.Together(2, func(i int) (id string) {
		if i == 0 {
			return w.ada.CallMCP("push", nil).Text()
		}
		h.Eventually(t, "the call waits", func() bool {
			id = w.Get("/api/tool-gateway/action-requests?companyId=acme").Str("actionRequests.0.id")
			return id != ""
		})
		w.approver("lin").CLI("approval", "reject", id, "open a pull request").OK()
		return id
	})
	h.Contains(t, answers[0], "approval_rejected", "open a pull request")

	second := hold(w.ada, nil, "rejected the same call before", "open a pull request")
	h.Contains(t, w.CLI("approval", "show", second).OK().Stdout, "rejected (1 in all), last by approver lin")
	w.CLI("approval", "reject", second, "still no").OK()
	third := w.Get(requests + hold(w.ada, nil, "still no"))
	h.Equal(t, "the rejections", third.Int("rejectedBefore.count"), 2)
	h.Lacks(t, w.ada.Call("push", h.Object{"other": true}).Body, "rejected")
	h.Lacks(t, w.Agent("acme", "bob").Call("push", nil).Body, "rejected")
}

func TestPromotingARequestTwiceMakesOneTrustRule(t *testing.T) {
	w := newWorld(t)
	request := hold(w.ada, nil)
	approve(w.Client, request).OK()
	promote := h.Company("acme", "/tools/action-requests/"+request+"/trust-rule")
	ids := h.Together(8, func(int) string {
		answer, _ := w.Try(t.Context(), http.MethodPost, promote, h.Object{"approvalThreshold": 2})
		return answer.Str("id")
	})
	w.Post(promote, h.Object{"approvalThreshold": 50}).Refused(409, "conflict", "other terms")
	for _, id := range ids {
		h.Equal(t, "the rules", w.Get(h.Company("acme", "/tools/policies")).Each("policies", "id"), []string{id})
	}
}

func TestBadApproversAndTokensAreRefusedWithTheirCause(t *testing.T) {
	w := newWorld(t)
	for mention, config := range map[string]h.Object{
		"config.quorum":    {"quorum": 0},
		"is empty":         {"approvers": []string{}},
		"config.approvers": {"approvers": []string{"on-call "}},
	} {
		policy := h.Object{"name": "p", "policyType": "require_approval", "config": config}
		h.Contains(t, w.Post(h.Company("acme", "/tools/policies"), policy).Str("message"), mention)
	}
	w.CLI("rule", "add", "block", "p", "--approvers", "on-call").Fails("require_approval only")
	w.CLI("agent", "add", "bob", "--for", "soon").Fails("12h or 90d")
	for mention, request := range map[string]h.Object{
		"which is past":        {"role": "admin", "expiresAt": "2020-01-01T00:00:00Z"},
		"a role that approves": {"role": "agent", "agentId": "bob", "groups": []string{"on-call"}},
		"invisible":            {"role": "approver", "groups": []string{"on\ncall"}},
		"only for the role":    {"role": "approver", "owner": "lin"},
	} {
		request["companyId"] = "acme"
		w.Post("/api/tokens", request).Refused(400, "invalid_request", mention)
	}
}

func TestAnApprovalCountsOnlyWhileItsTokenWorks(t *testing.T) {
	w := newWorld(t)
	revoke := func(holder h.Client) { w.CLI("token", "revoke", holder.Get("/api/identity").Str("id")).OK() }
	alone, sam := hold(w.ada, h.Object{"n": 1}), w.approver("sam")
	approve(sam, alone).OK()
	revoke(sam)
	h.Equal(t, "the repeated call's request", hold(w.ada, h.Object{"n": 1}), alone)

	w.require("two", h.Object{"quorum": 2})
	request, lin := hold(w.ada, nil), w.approver("lin")
	approve(lin, request).OK()
	revoke(lin)
	h.Equal(t, "who is missing", w.Get(requests+request).Int("needs.0.missing"), 2)
	h.Equal(t, "after a revocation", approve(w.approver("kim"), request).OK().Str("status"), "pending")
	approve(token(token(w.Client, "admin", "omar"), "approver", "puppet"), request).OK()
	h.Contains(t, w.CLI("offboard", "omar", "--yes").OK().Stdout, request)
	h.Equal(t, "the request once a token's issuer has left", hold(w.ada, nil), request)

	brief := h.Parse([]byte(w.CLI("token", "add", "approver", "eve", "--for", "30m", "--json").OK().Stdout))
	approved := approve(w.As(brief.Str("token")), request).OK()
	h.Equal(t, "the request's expiry", approved.Str("expiresAt"), brief.Str("expiresAt"))
	w.CLI("approval", "extend", request).Fails("cannot outlast", "approver eve")
	w.ada.Call("push", nil).OK()
}
