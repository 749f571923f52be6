package console

import (
	"cmp"
	"time"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/manage/admin"
	"github.com/regate/regate/internal/storage/audit"
)

type timeRange struct {
	Key, Label string
	period     time.Duration
	count      int
	layout     string
}

// The timeRange without a key is the default.
var timeRanges = []timeRange{
	{Key: "2h", Label: "2 hours", period: 5 * time.Minute, count: 24, layout: "15:04"},
	{Key: "", Label: "24 hours", period: time.Hour, count: 24, layout: "15:04"},
	{Key: "7d", Label: "7 days", period: 6 * time.Hour, count: 28, layout: "2 Jan 15:04"},
}

const shownDenials, shownAlerts = 6, 8

type overview struct {
	Spans          []timeRange
	Since          string
	Total          audit.Tally
	Counting       bool
	Calls, Latency chart
	Attention      []alert
	Denials        []event
}

// alert is something that needs a person, and the screen that has the fix.
type alert struct{ Severity, Message, Screen, Action string }

func showOverview(v *visit) (any, error) {
	chosen := timeRanges[1]
	for _, one := range timeRanges {
		if one.Key == v.Get("span") {
			chosen = one
		}
	}
	periods, complete, trendErr := v.trends.Read(v.Company, chosen.period, chosen.count)
	since := periods[0].Start
	denied := audit.Filter{CompanyID: v.Company, Action: audit.CallDenied, Since: since, WithoutRepeats: true}
	denials, err := v.Log.List(v.ctx, denied, shownDenials)
	attention, attentionErr := v.alerts()
	data := overview{
		Spans:     timeRanges,
		Since:     since.Format(minuteLayout),
		Counting:  !complete,
		Calls:     callChart(periods, chosen.layout),
		Latency:   latencyChart(periods, chosen.layout),
		Attention: attention,
		Denials:   eventsOf(denials),
	}
	for _, period := range periods {
		data.Total.Add(period)
	}
	return data, cmp.Or(err, trendErr, attentionErr)
}

func (v *visit) alerts() (all []alert, err error) {
	health, err := v.Runtime.Health(v.ctx, v.in)
	if err != nil {
		return nil, err
	}
	if pending := health.Metrics["pendingApprovals"]; pending > 0 && v.May("approve") {
		message := "Calls waiting for approval: " + count(pending)
		all = append(all, alert{admin.Warning, message, "approvals", "Review"})
	}
	for _, one := range atMost(shownAlerts, health.Alerts) {
		screen := "runtime"
		if one.Severity != admin.Critical {
			screen = "connections"
		}
		all = append(all, alert{one.Severity, one.Message, screen, "Open " + screen})
	}
	if failure := v.Bundles.Status(v.ctx).LastError; failure != nil && v.May("operate") {
		message := "The latest policy bundle was not activated: " + *failure
		all = append(all, alert{admin.Critical, message, "bundle", "Open bundle"})
	}
	repositories, err := v.Repositories.List(v.in.Company)
	for _, r := range repositories {
		if !r.IndexPermitted || r.State == codegraph.Failed {
			message := "The repository " + r.ProjectKey + " cannot answer (" + words(r.State) + ")"
			all = append(all, alert{admin.Warning, message, "repositories", "Open repositories"})
		}
	}
	if v.in.Company.Document == nil && health.Metrics["activeConnections"] == 0 {
		const unbound = "No repository is bound yet, so agents have no code to ask about"
		all = append(all,
			alert{admin.Notice, unbound, "repositories", "Bind a repository"},
			alert{admin.Notice, "No MCP server is connected yet", "examples", "Try the example"})
	}
	return all, err
}
