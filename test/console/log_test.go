package console_test

import (
	"encoding/csv"
	"fmt"
	"html"
	"regexp"
	"strings"
	"testing"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

func TestAnExportKeepsFormulasAsText(t *testing.T) {
	s := stage.Start(t)
	formulas, agent := []string{"=1+1", "+1", "-1", "@SUM(A1)", "\t=1", " =1", "\r=1"}, s.Agent("acme", "=HYPERLINK(1)")
	for _, tool := range formulas {
		agent.Call(tool, nil).Refused(403, "tool_not_allowed")
	}
	v := stage.SignIn(t, s.Client)
	exported := v.Open(auditPage + ".csv?action=tool_gateway.call_denied").Body
	rows, err := csv.NewReader(strings.NewReader(exported)).ReadAll()
	h.Check(t, err)
	h.Equal(t, "the rows", len(rows), 1+len(formulas))
	for i, row := range rows[1:] {
		formula := formulas[len(formulas)-1-i]
		h.Equal(t, "the agent and the tool", []string{row[3], row[5]}, []string{"'=HYPERLINK(1)", "'" + formula})
	}
	chain := v.Open(auditPage + ".jsonl").Body
	h.Equal(t, "the chain", chain, s.Get("/api/tool-gateway/audit/export?companyId=acme").Body)
}

func TestTheOverviewCountsEachCallOnceAndPagesMissNoEvent(t *testing.T) {
	s := stage.Start(t)
	stage.Tracker(t, s.Client, "list", "read")
	ada, v := s.Agent("acme", "ada"), stage.SignIn(t, s.Client)
	for round := 1; round <= 2; round++ {
		for range 20 {
			ada.Ask("list", nil)
			ada.Call("nothing", nil)
		}
		h.Eventually(t, "the calls are counted", func() bool {
			page := v.Open("/console/acme/overview").Body
			calls := fmt.Sprintf("<dt>Calls</dt><dd>%d<", 40*round)
			denied := fmt.Sprintf("<dt>Denied</dt><dd>%d<", 20*round)
			return strings.Contains(page, calls) && strings.Contains(page, denied)
		})
	}
	charts := v.Open("/console/acme/overview").Body
	h.Contains(t, charts, `<rect class="good"`, `<rect class="bad"`, `<rect class="accent"`)

	var paged, listed []string
	older, event := regexp.MustCompile(`href="([^"]*)">Older events`), regexp.MustCompile(`event\?id=([\w-]+)`)
	for next := []string{"", auditPage + "?agent=ada&since=2020-01-01T00:00"}; next != nil; {
		page := v.Open(html.UnescapeString(next[1])).Body
		for _, found := range event.FindAllStringSubmatch(page, -1) {
			paged = append(paged, found[1])
		}
		next = older.FindStringSubmatch(page)
	}
	for _, one := range s.Audit("acme", "agentId", "ada") {
		listed = append(listed, one.Str("id"))
	}
	h.Equal(t, "the events", paged, listed)
	h.Contains(t, v.Open(auditPage+"?until=2020-01-01T00:00").Body, "No event matches")
	h.Contains(t, v.Open(auditPage+"?since=yesterday").Body, "use a time such as", `value="yesterday"`)
}

func TestADecisionWithoutACallIsADenialOnNoScreen(t *testing.T) {
	s := stage.Start(t)
	s.CLI("tools", "example", "--company", "acme").OK()
	v := stage.SignIn(t, s.Client)
	h.Eventually(t, "the read is counted", func() bool {
		return strings.Contains(v.Open("/console/acme/overview").Body, "<dt>Calls</dt><dd>1<")
	})
	overview := v.Open("/console/acme/overview").Body
	h.Contains(t, overview, "<dt>Denied</dt><dd>0<", "No denial in this period", "audit?action=tool_gateway.decision")
	h.Lacks(t, v.Open(auditPage).Body, `class="badge bad"`)
	decisions := v.Open(auditPage + "?action=tool_gateway.decision").Body
	h.Contains(t, decisions, ">decided only<", "create_item", "denied: deny_default")
}
