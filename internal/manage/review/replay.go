package review

import (
	"cmp"
	"context"
	"maps"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/maypok86/otter/v2"
	"golang.org/x/sync/errgroup"

	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/refusal"
)

const (
	// CannotTell is the outcome where a rule needs an argument that the record does not hold.
	CannotTell = "cannot_tell"
	// FilesHidden is the outcome of a call that stays allowed, but would not see a file that it was served.
	FilesHidden = "files_hidden"

	mostGroups    = 10_000
	examplesShown = 3
	batchSize     = 64
	keptPairs     = 64
	keptReleases  = 4
)

// Replay decides recorded calls under today's rules and under a proposal, and reports where those differ.
// With no proposal it checks the records instead: each is decided with the data and the bundle of its day.
type Replay struct {
	Log     *audit.Log
	Tenants *tenants.Registry
	// Release compiles a revision that was once active.
	Release func(context.Context, int64) (*tenants.Release, error)

	Document *Proposal
	Tools    *company.Tools
	Bundle   *tenants.Release

	id       string
	pairs    *otter.Cache[moment, pair]
	releases *otter.Cache[int64, *tenants.Release]
	mu       sync.Mutex
	report   Report
	groups   map[Shift]*Group
}

// Report lists the decisions that would change.
type Report struct {
	Replayed   int      `json:"replayed"`
	Changed    int      `json:"changed"`
	CannotTell int      `json:"cannotTell"`
	Groups     []*Group `json:"groups"`
	// Observed are the calls that a proposed warn rule or observing policy would note. To is its effect.
	Observed []*Group `json:"observed,omitempty"`
}

// Shift is one way in which decisions change.
type Shift struct {
	CompanyID string `json:"companyId"`
	AgentID   string `json:"agentId"`
	Tool      string `json:"tool"`
	From      string `json:"from"`
	To        string `json:"to"`
	// ProjectKey is set where an allowed call would go to another binding.
	ProjectKey string `json:"projectKey,omitempty"`
	// Rule is set in Observed.
	Rule string `json:"rule,omitempty"`
}

// Group counts the decisions that shift alike.
type Group struct {
	Shift       `json:",inline"`
	Count       int       `json:"count"`
	LastAt      time.Time `json:"lastAt"`
	Message     string    `json:"message,omitempty"`
	DecisionIDs []string  `json:"decisionIds"`
}

type moment struct {
	company           string
	version, revision int64
}

// pair is a company as it is, and as it would be. Where the records are checked, only the second is set.
type pair struct{ today, proposed *tenants.Tenant }

// Run replays what the filter picks of each company, on every core and in constant memory.
// A company whose rules have labels or rate limits takes one core, because its calls go in the log's order.
func (r *Replay) Run(ctx context.Context, companies []string, filter audit.Filter) (*Report, error) {
	r.pairs = otter.Must(&otter.Options[moment, pair]{MaximumSize: keptPairs})
	r.releases = otter.Must(&otter.Options[int64, *tenants.Release]{MaximumSize: keptReleases})
	r.id, r.groups = audit.NewID(), map[Shift]*Group{}
	work, ctx := errgroup.WithContext(ctx)
	work.SetLimit(runtime.GOMAXPROCS(0))
	var batch []audit.Item
	flush := func() {
		items := batch
		batch = nil
		work.Go(func() (err error) {
			for _, item := range items {
				err = cmp.Or(err, r.replay(ctx, item))
			}
			return err
		})
	}
	filter.DecisionsOnly = true
	for _, companyID := range companies {
		filter, err := r.filterFor(ctx, companyID, filter)
		if err != nil {
			return nil, cmp.Or(work.Wait(), err)
		}
		if r.hasProposal() {
			company, err := r.pairs.Get(ctx, moment{company: filter.CompanyID}, otter.LoaderFunc[moment, pair](r.load))
			if err != nil {
				return nil, cmp.Or(work.Wait(), err)
			}
			if company.remembers() {
				work.Go(func() error { return r.inOrder(ctx, company, filter) })
				continue
			}
		}
		for item, err := range r.Log.Scan(ctx, filter) {
			if err != nil {
				return nil, cmp.Or(work.Wait(), err)
			}
			batch = append(batch, item)
			if len(batch) == batchSize {
				flush()
			}
		}
	}
	flush()
	if err := work.Wait(); err != nil {
		return nil, err
	}
	groups := slices.SortedFunc(maps.Values(r.groups), func(a, b *Group) int {
		return cmp.Or(
			cmp.Compare(a.CompanyID, b.CompanyID),
			cmp.Compare(a.AgentID, b.AgentID),
			cmp.Compare(a.Tool, b.Tool),
			cmp.Compare(a.From, b.From),
			cmp.Compare(a.To, b.To),
			cmp.Compare(a.Rule, b.Rule),
		)
	})
	for _, group := range groups {
		if group.Rule == "" {
			r.report.Groups = append(r.report.Groups, group)
		} else {
			r.report.Observed = append(r.report.Observed, group)
		}
	}
	return &r.report, nil
}

// filterFor leaves out the records from before a purge, which deleted the documents that decided them.
func (r *Replay) filterFor(ctx context.Context, companyID string, filter audit.Filter) (audit.Filter, error) {
	t, err := r.Tenants.Current(ctx, companyID)
	if err != nil {
		return filter, err
	}
	filter.CompanyID = companyID
	if purge, wasPurged := t.Written[company.PurgeKind]; wasPurged && filter.Since.UnixMilli() <= purge.CreatedAt {
		filter.Since = time.UnixMilli(purge.CreatedAt + 1)
	}
	return filter, nil
}

// Decision is an event of the log that records one.
type Decision struct {
	audit.Heading `json:",inline"`
	Record        gateway.Record `json:"details"`
}

func (r *Replay) replay(ctx context.Context, item audit.Item) error {
	var event Decision
	if err := json.Unmarshal(item.Body, &event); err != nil {
		return err
	}
	record := event.Record
	if record.ReasonCode == string(refusal.PolicyUnavailable) {
		return nil
	}
	at := moment{company: event.CompanyID}
	if !r.hasProposal() {
		at.version, at.revision = record.DataVersion, record.PolicyRevision
	}
	company, err := r.pairs.Get(ctx, at, otter.LoaderFunc[moment, pair](r.load))
	if err != nil {
		return err
	}
	call := recordedCall{Record: record, altered: alteredArguments(record), replayID: r.id}
	if r.hasProposal() {
		outcome, _ := OutcomeOf(item) // one that cannot be read names no file
		r.count(call.compare(company, outcome.FilesServed), event.Heading)
	} else {
		r.count(call.check(company.proposed), event.Heading)
	}
	return nil
}

func (r *Replay) hasProposal() bool { return r.Document != nil || r.Tools != nil || r.Bundle != nil }

func (r *Replay) load(ctx context.Context, at moment) (pair, error) {
	if !r.hasProposal() {
		past, err := r.loadPast(ctx, at)
		return pair{proposed: past}, err
	}
	today, err := r.Tenants.Current(ctx, at.company)
	if err != nil {
		return pair{}, err
	}
	proposed := today
	if r.Bundle != nil {
		proposed = today.Under(r.Bundle)
	}
	if r.Tools != nil {
		if proposed, err = proposed.WithTools(r.Tools); err != nil {
			return pair{}, err
		}
	}
	if r.Document != nil {
		own := proposed.Unbundled()
		stored := own.Stored
		maps.Copy(stored.Pins, r.Document.Pins)
		stored.Governance = r.Document.Document
		proposed = own.With(stored)
	}
	return pair{today, proposed}, nil
}

func (r *Replay) loadPast(ctx context.Context, at moment) (past *tenants.Tenant, err error) {
	release := r.Tenants.Release()
	if release.Revision != at.revision || release.Awaited {
		release, err = r.releases.Get(ctx, at.revision, otter.LoaderFunc[int64, *tenants.Release](r.Release))
		if err != nil {
			return nil, err
		}
	}
	stored, err := r.Tenants.StoredAt(ctx, at.company, at.version)
	return r.Tenants.Tenant(at.company, stored, release), err
}

// OutcomeOf is empty for a call whose outcome was not recorded.
func OutcomeOf(item audit.Item) (gateway.Outcome, error) {
	var event struct {
		Details gateway.Outcome `json:"details"`
	}
	if item.Outcome == nil {
		return event.Details, nil
	}
	err := json.Unmarshal(item.Outcome, &event)
	return event.Details, err
}

func (r *Replay) count(found effect, event audit.Heading) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.report.Replayed++
	for _, noted := range found.observed {
		r.addToGroup(Shift{From: found.From, To: noted.Effect, Rule: noted.Name}, event, noted.Message)
	}
	switch {
	case found.To == CannotTell:
		r.report.CannotTell++
	case found.From != found.To || found.ProjectKey != "":
		r.report.Changed++
	default:
		return
	}
	r.addToGroup(found.Shift, event, found.message)
}

func (r *Replay) addToGroup(shift Shift, event audit.Heading, message string) {
	shift.CompanyID, shift.AgentID, shift.Tool = event.CompanyID, event.AgentID, event.Tool
	if r.groups[shift] == nil && len(r.groups) >= mostGroups {
		shift.CompanyID, shift.AgentID, shift.Tool, shift.ProjectKey = "…", "…", "…", ""
		if shift.Rule != "" {
			shift.Rule = "…"
		}
	}
	group := r.groups[shift]
	if group == nil {
		group = &Group{Shift: shift}
		r.groups[shift] = group
	}
	group.Count++
	if event.CreatedAt.After(group.LastAt) {
		group.LastAt, group.Message = event.CreatedAt, message
	}
	if len(group.DecisionIDs) < examplesShown {
		group.DecisionIDs = append(group.DecisionIDs, event.ID)
	}
}
