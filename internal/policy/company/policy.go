package company

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/policy/arguments"
	"github.com/regate/regate/internal/wire/strict"
)

// The types of policy.
const (
	Allow           = "allow"
	Block           = "block"
	RequireApproval = "require_approval"
	RateLimit       = "rate_limit"
	Trust           = "trust_rule"
	Label           = "label"
)

const (
	defaultPriority = 100
	largestQuorum   = 20
	yearSeconds     = 366 * 24 * 3600
)

// Policy says whether one call may run now.
type Policy struct {
	Meta       `json:",inline"`
	PolicySpec `json:",inline"`
	// Emergency marks a restriction that an admin added beside a bundle's policies. Later bundles leave it in place.
	Emergency bool `json:"emergency,omitzero"`
}

// PolicySpec is what an admin sets.
type PolicySpec struct {
	Name        string     `json:"name,omitempty"`
	Description string     `json:"description,omitempty"`
	PolicyType  string     `json:"policyType"`
	Priority    *int       `json:"priority,omitzero"`
	Enabled     *bool      `json:"enabled,omitzero"`
	Mode        string     `json:"mode,omitempty"`
	Selectors   Selectors  `json:"selectors,omitzero"`
	Conditions  Conditions `json:"conditions,omitzero"`
	Config      Config     `json:"config,omitzero"`
}

// Restricts reports whether the policy can only stop or hold a call, or a later one. The other types permit one.
func (p *PolicySpec) Restricts() bool {
	return slices.Contains([]string{Block, RequireApproval, RateLimit, Label}, p.PolicyType)
}

// Selectors pick calls. Each holds a name or, in the plural, a list; a call must match them all.
type Selectors map[string]jsontext.Value

// Dimensions are the selectors in the singular, the most selective first.
var Dimensions = []string{
	"catalogEntryId", "toolName", "issueId", "routineId", "agentId",
	"projectId", "group", "connectionId", "applicationId", "riskLevel",
}

// Conditions must all hold.
type Conditions struct {
	Arguments  ArgumentConditions `json:"arguments,omitzero"`
	TimeWindow TimeWindow         `json:"timeWindow,omitzero"`
	// Labels must all be held by the caller.
	Labels []string `json:"labels,omitzero"`
	// Paths and Hosts hold if the call touches any that matches one, as in deniedPaths and deniedHosts.
	Paths []string `json:"paths,omitzero"`
	Hosts []string `json:"hosts,omitzero"`
	// ExceptHosts holds unless the call is known to reach these alone, as in allowedHosts.
	ExceptHosts []string `json:"exceptHosts,omitzero"`
}

// ArgumentConditions name a field as a.b.0, or as the JSON Pointer /a/b/0.
type ArgumentConditions struct {
	FieldEquals     map[string]jsontext.Value   `json:"fieldEquals,omitzero"`
	FieldNotEquals  map[string]jsontext.Value   `json:"fieldNotEquals,omitzero"`
	FieldIn         map[string][]jsontext.Value `json:"fieldIn,omitzero"`
	FieldMatches    map[string]string           `json:"fieldMatches,omitzero"`
	FieldNotMatches map[string]string           `json:"fieldNotMatches,omitzero"`
	FieldExists     []string                    `json:"fieldExists,omitzero"`
	FieldAbsent     []string                    `json:"fieldAbsent,omitzero"`
}

// TimeWindow includes its starts, and not its ends. Sunday is day 0.
type TimeWindow struct {
	StartAt       time.Time `json:"startAt,omitzero"`
	EndAt         time.Time `json:"endAt,omitzero"`
	DaysOfWeekUTC []int     `json:"daysOfWeekUtc,omitzero"`
	StartHourUTC  *int      `json:"startHourUtc,omitzero"`
	EndHourUTC    *int      `json:"endHourUtc,omitzero"`
}

// Config is the part that depends on a policy's type.
type Config struct {
	Limit         *int     `json:"limit,omitzero"`
	WindowSeconds int      `json:"windowSeconds,omitzero"`
	KeyBy         []string `json:"keyBy,omitzero"`
	// Counter is a name under which several rate limits count together.
	Counter string `json:"counter,omitempty"`

	ExpiresInSeconds    int  `json:"expiresInSeconds,omitzero"`
	ApprovalWaitSeconds *int `json:"approvalWaitSeconds,omitzero"`
	// Quorum is how many people must approve. Each must be in one of the Approvers, if those name groups.
	Approvers []string `json:"approvers,omitzero"`
	Quorum    *int     `json:"quorum,omitzero"`

	// Label lasts for ExpiresInSeconds, or else until an admin clears it.
	Label string `json:"label,omitempty"`

	TrustRule *TrustRule `json:"trustRule,omitzero"`
}

// TrustRule lifts the need for approval, for the tool definitions that were reviewed.
type TrustRule struct {
	// ApprovalThreshold is how many calls it may approve. Zero is any number.
	ApprovalThreshold int       `json:"approvalThreshold,omitzero"`
	ExpiresAt         time.Time `json:"expiresAt,omitzero"`

	SourceActionRequestID string    `json:"sourceActionRequestId,omitempty"`
	ArgumentsHash         string    `json:"argumentsHash,omitempty"`
	MetaHash              string    `json:"metaHash,omitempty"`
	DefinitionHashes      []string  `json:"definitionHashes,omitzero"`
	CreatedBy             string    `json:"createdBy,omitempty"`
	RevokedAt             time.Time `json:"revokedAt,omitzero"`
	RevokedBy             string    `json:"revokedBy,omitempty"`
	RevocationReason      string    `json:"revocationReason,omitempty"`
}

// Select is the selectors for some values of each dimension.
func Select(byDimension map[string][]string) Selectors {
	selectors := Selectors{}
	for dimension, values := range byDimension {
		if len(values) == 1 {
			selectors[dimension], _ = json.Marshal(values[0]) // strings always encode
		} else {
			selectors[dimension+"s"], _ = json.Marshal(values)
		}
	}
	return selectors
}

// ByDimension joins each selector's singular and plural. The selectors must have been checked.
func (s Selectors) ByDimension() map[string][]string { return s.read(&Problems{}) }

func (s Selectors) read(found *Problems) map[string][]string {
	all := map[string][]string{}
	for key, raw := range InOrder(s) {
		dimension, values := strings.TrimSuffix(key, "s"), []string{""}
		var err error
		if raw.Kind() == '[' {
			err = json.Unmarshal(raw, &values)
		} else {
			err = json.Unmarshal(raw, &values[0])
		}
		switch {
		case !slices.Contains(Dimensions, dimension):
			found.Add("selectors", "unknown key %s%s", strict.Quote(key), strict.Suggest(key, Dimensions))
		case err != nil || len(values) == 0 || slices.Contains(values, ""):
			found.Add("selectors."+key, "must be a name, or a list of at least one; to match every call, remove it")
		default:
			all[dimension] = append(all[dimension], values...)
		}
	}
	return all
}

// Check fills in the defaults, and refuses whatever could make the policy mean less than it says.
func (p *PolicySpec) Check(found *Problems, known *Toolset) {
	p.Priority, p.Enabled = cmp.Or(p.Priority, new(defaultPriority)), cmp.Or(p.Enabled, new(true))
	found.Name("name", p.Name)
	found.OneOf("policyType", p.PolicyType, Allow, Block, RequireApproval, RateLimit, Label, Trust)
	p.checkMode(found)
	p.checkRestricting(found)
	for dimension, values := range InOrder(p.Selectors.read(found)) {
		for _, value := range values {
			known.checkSelected(found, "selectors."+dimension, dimension, value)
		}
	}
	p.Conditions.Arguments.check(found)
	p.Conditions.TimeWindow.check(found)
	p.Config.check(found, p.PolicyType)
}

// Fields lists the arguments that the conditions look at.
func (c ArgumentConditions) Fields() []string {
	return slices.Concat(slices.Collect(maps.Keys(c.FieldEquals)), slices.Collect(maps.Keys(c.FieldNotEquals)),
		slices.Collect(maps.Keys(c.FieldIn)), slices.Collect(maps.Keys(c.FieldMatches)),
		slices.Collect(maps.Keys(c.FieldNotMatches)), c.FieldExists, c.FieldAbsent)
}

func (c ArgumentConditions) check(found *Problems) {
	const field = "conditions.arguments"
	for _, name := range c.Fields() {
		if slices.Contains(arguments.Segments(name), "") {
			found.Add(field, "%s is not a field; write it as name, or as outer.inner", strict.Quote(name))
		}
	}
	checkPatterns := func(key string, patterns map[string]string) {
		for name, pattern := range InOrder(patterns) {
			if _, err := regexp.Compile(pattern); err != nil {
				found.Add(field+"."+key+"."+name, "is not an RE2 regular expression: %v", err)
			}
		}
	}
	checkPatterns("fieldMatches", c.FieldMatches)
	checkPatterns("fieldNotMatches", c.FieldNotMatches)
	for name, values := range InOrder(c.FieldIn) {
		if len(values) == 0 {
			found.Add(field+".fieldIn."+name, "is empty, so the policy would match no call")
		}
	}
}

// hours is the whole day, where they are not set.
func (w TimeWindow) hours() (start, end int) {
	return *cmp.Or(w.StartHourUTC, new(0)), *cmp.Or(w.EndHourUTC, new(24))
}

func (w TimeWindow) check(found *Problems) {
	const field = "conditions.timeWindow."
	if !w.EndAt.IsZero() && !w.EndAt.After(w.StartAt) {
		found.Add(field+"endAt", "is not after startAt")
	}
	if days := w.DaysOfWeekUTC; days != nil && (len(days) == 0 || slices.Min(days) < 0 || slices.Max(days) > 6) {
		found.Add(field+"daysOfWeekUtc", "must list days from 0 (Sunday) to 6")
	}
	start, end := w.hours()
	found.Between(field+"startHourUtc", start, 0, 23)
	if start == end {
		found.Add(field+"endHourUtc", "equals startHourUtc, which leaves no hour")
	}
	found.Between(field+"endHourUtc", end, 0, 24)
}

func (c Config) check(found *Problems, policyType string) {
	only := func(set bool, keys, forType string) {
		if set && policyType != forType {
			found.Add("config", "%s belong to the type %s only", keys, forType)
		}
	}
	hasRateTerms := c.Limit != nil || c.WindowSeconds != 0 || c.KeyBy != nil || c.Counter != ""
	hasApprovalTerms := c.ExpiresInSeconds != 0 && policyType != Label || c.ApprovalWaitSeconds != nil
	only(hasRateTerms, "limit, windowSeconds, keyBy and counter", RateLimit)
	only(hasApprovalTerms, "expiresInSeconds and approvalWaitSeconds", RequireApproval)
	only(c.Approvers != nil || c.Quorum != nil, "approvers and quorum", RequireApproval)
	only(c.Label != "", "label and its terms", Label)
	only(c.TrustRule != nil, "trustRule and its terms", Trust)
	found.Between("config.expiresInSeconds", c.ExpiresInSeconds, 0, yearSeconds)
	found.Between("config.approvalWaitSeconds", *cmp.Or(c.ApprovalWaitSeconds, new(0)), 0, 3600)
	found.Between("config.quorum", *cmp.Or(c.Quorum, new(1)), 1, largestQuorum)
	if c.Approvers != nil && len(c.Approvers) == 0 {
		found.Add("config.approvers", "is empty; name a group, or remove it to let every approver count")
	}
	for _, group := range c.Approvers {
		found.Name("config.approvers", group)
	}
	if policyType == Label {
		c.checkLabel(found)
	}
	if policyType != RateLimit {
		return
	}
	found.Between("config.limit", *cmp.Or(c.Limit, new(0)), 1, 1_000_000_000)
	found.Between("config.windowSeconds", c.WindowSeconds, 1, yearSeconds)
	for _, key := range c.KeyBy {
		found.OneOf("config.keyBy", key, "company", "agent", "application", "connection", "tool")
	}
}
