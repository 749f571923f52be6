package company

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/policy/arguments"
)

// Index is a set laid out for the policy, so that a decision looks things up and scans nothing.
// schemas/company.json describes it.
type Index struct {
	Connections map[string]indexedConnection `json:"connections"`
	Entries     map[string]indexedEntry      `json:"entries"` // by listed name
	// Selected lists the tools for each selector type and value.
	Selected lists                     `json:"selected"`
	Profiles map[string]indexedProfile `json:"profiles"`
	// Bound lists the profiles for each target type and id.
	Bound    lists                    `json:"bound"`
	Policies map[string]indexedPolicy `json:"policies"`
	// Filed lists each policy under the values of one of its selectors.
	Filed lists `json:"filed"`
	// Templates are those that the operator stored for this company.
	Templates map[string]indexedTemplate `json:"templates,omitempty"`
}

type indexedTemplate struct {
	Unconfined bool `json:"unconfined"`
}

type lists map[string]map[string][]string

func (l lists) add(kind, key, value string) {
	if l[kind] == nil {
		l[kind] = map[string][]string{}
	}
	l[kind][key] = append(l[kind][key], value)
}

type indexedConnection struct {
	Key        string `json:"key"`
	Enabled    bool   `json:"enabled"`
	TemplateID string `json:"templateId,omitempty"`
}

type indexedEntry struct {
	ID   string `json:"id"`
	Name string `json:"name"`
	// Shown is a prompt's name in a client's list.
	Shown         string `json:"shown,omitempty"`
	ConnectionID  string `json:"connectionId"`
	ApplicationID string `json:"applicationId"`
	Risk          Risk   `json:"risk"`
	Status        string `json:"status"`
	Hash          string `json:"hash"`
	// Pinned means that the tools document decides its status, and no admin's review.
	Pinned bool `json:"pinned,omitzero"`
}

type indexedProfile struct {
	Key           string         `json:"key"`
	DefaultAction string         `json:"defaultAction"`
	OnlyNarrows   bool           `json:"onlyNarrows,omitzero"`
	Entries       []ProfileEntry `json:"entries"`
}

type indexedPolicy struct {
	ID        string              `json:"id"`
	Name      string              `json:"name"`
	Type      string              `json:"type"`
	Restricts bool                `json:"restricts"`
	Observes  bool                `json:"observes,omitzero"`
	Rank      int                 `json:"rank"`
	Selectors map[string][]string `json:"selectors"`
	Checks    []check             `json:"checks"`
	Config    Config              `json:"config"`
	// KeepSeconds is the longest window of the limits that share its counter.
	KeepSeconds int `json:"keepSeconds,omitzero"`
}

// check is one condition. Key is the argument that its field is in.
type check struct {
	Test  string `json:"test"`
	Field string `json:"field,omitempty"`
	Key   string `json:"key,omitempty"`
	Value any    `json:"value,omitzero"`
}

// Listed returns the tools that can be named in a call, the built-in ones too.
func (s *Toolset) Listed() []*Entry {
	all := slices.AppendSeq(slices.Collect(maps.Values(builtIn)), maps.Values(agentTools))
	for _, entry := range s.Entries {
		if c := s.Connections[entry.ConnectionID]; c != nil && c.Status != Archived && !entry.Removed {
			all = append(all, entry)
		}
	}
	return all
}

// Index is nil for an empty set.
func (s *Toolset) Index() *Index {
	if s.IsEmpty() {
		return nil
	}
	index := &Index{
		Connections: map[string]indexedConnection{}, Entries: map[string]indexedEntry{}, Selected: lists{},
		Profiles: map[string]indexedProfile{}, Bound: lists{}, Policies: map[string]indexedPolicy{}, Filed: lists{},
		Templates: map[string]indexedTemplate{},
	}
	for id, template := range s.Templates {
		index.Templates[id] = indexedTemplate{template.Unconfined}
	}
	for id, c := range s.Connections {
		index.Connections[id] = indexedConnection{
			Key:        c.Key,
			Enabled:    c.Enabled,
			TemplateID: c.TransportConfig.TemplateID,
		}
	}
	for _, entry := range s.Listed() {
		index.addEntry(entry, s.Connections[entry.ConnectionID], s.Pinned[entry.ConnectionID] != nil)
	}
	index.addProfiles(s)
	index.addPolicies(s.AllPolicies())
	return index
}

func (index *Index) addEntry(e *Entry, c *Connection, hasPins bool) {
	application := e.ConnectionID // a built-in connection is its own application
	if c != nil {
		application = c.ApplicationID
	}
	index.Entries[e.ListedName] = indexedEntry{
		ID:            e.ID,
		Name:          e.ToolName,
		Shown:         e.promptName(),
		ConnectionID:  e.ConnectionID,
		ApplicationID: application,
		Risk:          e.RiskLevel,
		Status:        e.Status,
		Hash:          e.DefinitionHash,
		Pinned:        hasPins && !e.Withheld,
	}
	for selector, value := range map[string]string{
		"application":   application,
		"connection":    e.ConnectionID,
		"catalog_entry": e.ID,
		"tool_name":     e.ToolName,
		"risk_level":    string(e.RiskLevel),
	} {
		index.Selected.add(selector, value, e.ListedName)
	}
}

func (index *Index) addProfiles(s *Toolset) {
	type bound struct {
		ProfileBinding
		profileID string
	}
	var all []bound
	for _, p := range Oldest(s.Profiles) {
		index.Profiles[p.ID] = indexedProfile{
			Key: p.ProfileKey, DefaultAction: p.DefaultAction, OnlyNarrows: p.OnlyNarrows, Entries: p.Entries,
		}
		for _, binding := range p.Bindings {
			all = append(all, bound{binding, p.ID})
		}
	}
	slices.SortStableFunc(all, func(a, b bound) int { return cmp.Compare(a.Priority, b.Priority) })
	for _, b := range all {
		index.Bound.add(b.TargetType, b.TargetID, b.profileID)
	}
}

func (index *Index) addPolicies(all []*Policy) {
	longest := map[string]int{}
	for _, p := range all {
		longest[p.counter()] = max(longest[p.counter()], p.Config.WindowSeconds)
	}
	for rank, p := range all {
		if !*p.Enabled {
			continue
		}
		selectors := p.Selectors.ByDimension()
		index.Policies[p.ID] = indexedPolicy{
			ID: p.ID, Name: p.Name, Type: p.PolicyType, Restricts: p.Restricts(), Observes: p.Observes(), Rank: rank,
			Selectors: selectors, Checks: checksOf(p), Config: p.Config, KeepSeconds: longest[p.counter()],
		}
		at := slices.IndexFunc(Dimensions, func(dimension string) bool {
			return selectors[dimension] != nil && !strings.Contains(strings.Join(selectors[dimension], ""), "*")
		})
		if at < 0 {
			index.Filed.add("any", "", p.ID)
			continue
		}
		for _, value := range selectors[Dimensions[at]] {
			index.Filed.add(Dimensions[at], value, p.ID)
		}
	}
}

func (p *Policy) counter() string { return cmp.Or(p.Config.Counter, p.ID) }

// checksOf puts the equalities first, because the policy looks up the first check's value.
func checksOf(p *Policy) (checks []check) {
	fields, window := p.Conditions.Arguments, p.Conditions.TimeWindow
	add := func(test, field string, value any) {
		checks = append(checks, check{Test: test, Field: field, Key: arguments.Segments(field)[0], Value: value})
	}
	for field, value := range InOrder(fields.FieldEquals) {
		add("in", field, []jsontext.Value{value})
	}
	for field, values := range InOrder(fields.FieldIn) {
		add("in", field, values)
	}
	for field, value := range InOrder(fields.FieldNotEquals) {
		add("not_in", field, []jsontext.Value{value})
	}
	for field, pattern := range InOrder(fields.FieldMatches) {
		if p.Restricts() {
			pattern = withFolderItself(pattern)
		}
		add("matches", field, pattern)
	}
	for field, pattern := range InOrder(fields.FieldNotMatches) {
		add("not_matches", field, pattern)
	}
	for _, field := range fields.FieldExists {
		add("exists", field, nil)
	}
	for _, field := range fields.FieldAbsent {
		add("absent", field, nil)
	}
	addTime := func(test string, at time.Time) {
		if !at.IsZero() { // Sub saturates, where UnixNano would wrap around
			checks = append(checks, check{Test: test, Value: int64(at.Sub(time.Unix(0, 0)))})
		}
	}
	addTime("from", window.StartAt)
	addTime("before", window.EndAt)
	if p.Config.TrustRule != nil {
		addTime("before", p.Config.TrustRule.ExpiresAt)
	}
	if window.DaysOfWeekUTC != nil {
		checks = append(checks, check{Test: "days", Value: window.DaysOfWeekUTC})
	}
	if window.StartHourUTC != nil || window.EndHourUTC != nil {
		start, end := window.hours()
		checks = append(checks, check{Test: "hours", Value: []int{start, end}})
	}
	return append(checks, restrictingChecks(p)...)
}

var endsInFolder = regexp.MustCompile(`^(.*[\^/].*[\pL\pN_)])/(\.\*)?$`)

// withFolderItself lets a pattern for what is in a folder, such as ^/srv/secret/, match /srv/secret too.
// That is how a call lists the folder, or moves it.
func withFolderItself(pattern string) string {
	return endsInFolder.ReplaceAllString(pattern, `${1}(?:/|$$)`)
}
