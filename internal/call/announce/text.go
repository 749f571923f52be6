package announce

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/storage/audit"
)

const (
	longestName = 200
	mostListed  = 10
)

// Request is the event of a call that waits. It holds no argument, and no message that could quote one.
func Request(r *approvals.Request) Event {
	text := fmt.Sprintf("The agent %s of %s asks to call %s (%s).",
		inert(r.AgentID), inert(r.CompanyID), inert(r.Tool), r.RiskLevel)
	for _, need := range r.Needs {
		text += fmt.Sprintf(" The policy %s needs %d", inert(need.Policy), need.Quorum)
		if len(need.Approvers) > 0 {
			text += " of " + inertList(need.Approvers)
		}
		text += " to approve."
	}
	data := map[string]any{
		"actionRequestId": r.ID,
		"agentId":         r.AgentID,
		"runId":           r.RunID,
		"tool":            r.Tool,
		"riskLevel":       r.RiskLevel,
		"expiresAt":       r.ExpiresAt,
		"needs":           r.Needs,
	}
	if r.RejectedBefore != nil {
		text += " The same call was rejected before."
		data["rejectedBefore"] = r.RejectedBefore.Count
	}
	return Event{Type: audit.ApprovalRequested, CompanyID: r.CompanyID, Text: text, Page: RequestPage(r.ID), Data: data}
}

// RequestPage is where a company's console shows one action request.
func RequestPage(id string) string { return "approvals?id=" + id + "#request-" + id }

// Quarantine is the event of tools that await a review.
func Quarantine(companyID, connectionID, key string, tools []string) Event {
	return Event{
		Type: "tool_catalog.quarantined", CompanyID: companyID, Page: "catalog",
		Text: fmt.Sprintf("The connection %s of %s has tools in quarantine: %s.",
			inert(key), inert(companyID), inertList(tools)),
		Data: map[string]any{"connectionId": connectionID, "connection": key, "tools": tools},
	}
}

func inertList(names []string) string {
	var shown []string
	for _, name := range names[:min(len(names), mostListed)] {
		shown = append(shown, inert(name))
	}
	if len(names) > mostListed {
		shown = append(shown, fmt.Sprintf("and %d more", len(names)-mostListed))
	}
	return strings.Join(shown, ", ")
}

// inert shows a name so that no chat finds a mention, a link or markup in it. Chats escape in different ways, and
// some link a host's name even in a code span. So punctuation becomes a character that only looks like it.
func inert(name string) string {
	const toFullWidth = '！' - '!'
	lookalike := func(r rune) rune {
		switch {
		case r == '.':
			return '\u2024'
		case !unicode.IsPrint(r):
			return unicode.ReplacementChar
		case r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -_,'/", r):
			return r
		}
		return r + toFullWidth
	}
	return "`" + strings.Map(lookalike, fmt.Sprintf("%.*s", longestName, name)) + "`"
}
