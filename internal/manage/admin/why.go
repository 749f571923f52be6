package admin

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/internal/auth/identity"
	"github.com/regate/regate/internal/call/approvals"
	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/storage/store"
)

// How many versions back a rule's author is looked for.
const blameDepth = 500

// Why is an event, and for a decision, who is behind it.
type Why struct {
	Event      audit.Element        `json:"event"`
	Rules      []Rule               `json:"rules"`
	Governance *Authorship          `json:"governance,omitzero"`
	Credential *identity.Credential `json:"credential,omitzero"`
	// Caller is who made the call in the agent's name. It is empty if the agent made it.
	Caller string    `json:"caller,omitempty"`
	Run    *RunStart `json:"run,omitzero"`
	// Parent is the agent's token that opened the session.
	Parent *identity.Credential `json:"parentCredential,omitzero"`
	// Approval says who approved the call, without its arguments.
	Approval *approvals.Request `json:"approval,omitzero"`
	Bundle   *bundles.Summary   `json:"bundle,omitzero"`
}

// Rule is a step of the trace, with who last changed its rule before the call.
type Rule struct {
	engine.Step `json:",inline"`
	Authorship  `json:",inline"`
}

// Authorship is who wrote something, and when.
type Authorship struct {
	Author    string    `json:"author,omitempty"`
	WrittenAt time.Time `json:"writtenAt,omitzero"`
	Version   int64     `json:"version,omitzero"`
}

func authorOf(d company.Revision) Authorship {
	return Authorship{d.Author, time.UnixMilli(d.CreatedAt).UTC(), d.Version}
}

// Why explains one event from the data as it stood then.
func (s *Records) Why(ctx context.Context, by *identity.Credential, id string) (*Why, error) {
	event, err := s.log.Find(ctx, id)
	if err != nil {
		return nil, err
	} else if !by.Sees(event.CompanyID) {
		return nil, audit.NoSuchEvent(id)
	}
	why := &Why{Event: event}
	if why.Run, err = s.startOf(ctx, event); err != nil || !audit.IsDecision(event.Action) {
		return why, err
	}
	var record gateway.Record
	if err := json.Unmarshal(event.Details, &record); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(record.Trace, &why.Rules); err != nil {
		return nil, err
	}
	why.Rules = Distinct(why.Rules)
	if why.Credential, err = s.identities.Find(ctx, record.CredentialID); err != nil {
		return nil, err
	}
	if c := why.Credential; isPersons(record.CredentialID, c) || c != nil && c.Role != identity.Agent {
		why.Caller = holderOf(record.CredentialID, c)
	}
	if why.Credential != nil && why.Credential.Parent != "" {
		if why.Parent, err = s.identities.Find(ctx, why.Credential.Parent); err != nil {
			return nil, err
		}
	}
	if record.ActionRequestID != "" {
		if why.Approval, err = approvals.Find(ctx, s.db, record.ActionRequestID); err != nil {
			return nil, err
		}
	}
	if why.Bundle, err = bundles.Find(ctx, s.db, record.PolicyRevision); err != nil {
		return nil, err
	}
	return why, s.attribute(ctx, why, record.DataVersion)
}

// Distinct drops the repeats of a step, which several parts of the policy may report.
func Distinct[Step comparable](steps []Step) []Step {
	seen := map[Step]bool{}
	return slices.DeleteFunc(steps, func(step Step) bool {
		isRepeat := seen[step]
		seen[step] = true
		return isRepeat
	})
}

func (s *Records) attribute(ctx context.Context, why *Why, version int64) error {
	companyID := why.Event.CompanyID
	stored, err := s.registry.StoredAt(ctx, companyID, version)
	if err != nil {
		return err
	}
	var fromBundle Authorship
	if why.Bundle != nil {
		author := fmt.Sprintf("bundle %d", why.Bundle.Revision)
		fromBundle = Authorship{Author: author, WrittenAt: why.Bundle.ActivatedAt}
	}
	if stored.Governance != nil {
		why.Governance = new(authorOf(stored.Written[company.GovernanceKind]))
	}
	for i := range why.Rules {
		switch rule := &why.Rules[i]; {
		case rule.PolicyID != "" || rule.Scope == "connection" || strings.HasPrefix(rule.Scope, "profile:"):
			rule.Authorship, err = s.objectAuthor(ctx, companyID, stored, rule.Step, fromBundle)
		case rule.Scope == "instance_defaults":
			rule.Author = "the operator's configuration"
		case isBuiltIn(rule.Step):
			rule.Author = "the built-in policy"
		case rule.Rule == "suspension":
			err = s.blame(ctx, companyID, company.SuspensionsKind, version, rule, suspensionOf(why.Event.AgentID))
		case rule.Rule == "settings.enabled":
			rule.Authorship = authorOf(stored.Written[switchedOffIn(stored.Settings)])
		case rule.Scope == "custom" || stored.Governance == nil:
			rule.Authorship = fromBundle
		default:
			err = s.blame(ctx, companyID, company.GovernanceKind, version, rule, fieldOf(rule.Rule))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func isBuiltIn(step engine.Step) bool {
	if step.Scope == "call" || step.Scope == "policy" || step.Rule == "governance" {
		return true
	}
	return step.Effect == "refuse" && step.Scope == "project_binding" && !strings.Contains(step.Rule, ".")
}

// objectAuthor is who last wrote the policy, profile, connection or catalog entry that a step names.
// An object that is not stored came in the bundle.
func (s *Records) objectAuthor(
	ctx context.Context, companyID string, stored company.Stored, step engine.Step, fromBundle Authorship,
) (Authorship, error) {
	section, name, named := strings.Cut(step.Rule, ".")
	set, kinds := stored.Toolset, []string{company.Policies.Kind(step.PolicyID), company.TrustRules.Kind(step.PolicyID)}
	for _, profile := range set.Profiles {
		key := profile.ProfileKey
		isNamed := slices.Contains(strings.Split(name, ", "), key) || name == key+".entries"
		if section == "profiles" && isNamed {
			kinds = append(kinds, company.Profiles.Kind(profile.ID))
		}
	}
	if c := set.ConnectionByKey(name); section == "connections" && c != nil {
		kinds = append(kinds, company.Connections.Kind(c.ID))
	}
	entry := company.Find(set.Entries, func(e *company.Entry) bool { return e.ListedName == name })
	if section == "catalog" && entry != nil {
		kinds = append(kinds, company.Entries.Kind(entry.ID))
	}
	var latest store.Document
	for _, kind := range kinds {
		document, err := store.DocumentAt(ctx, s.db, companyID, kind, stored.Version)
		if err != nil {
			return Authorship{}, err
		} else if document.Version > latest.Version {
			latest = document
		}
	}
	switch {
	case latest.Version > 0:
		return authorOf(company.Revision(latest)), nil
	case named:
		return fromBundle, nil
	}
	return Authorship{Author: "the built-in policy"}, nil
}

func switchedOffIn(layers company.Layers) string {
	if enabled := layers.Operator.Enabled; enabled != nil && !*enabled {
		return company.OperatorSettingsKind
	}
	return company.CompanySettingsKind
}

// blame goes back through a document's versions for as long as the part that matters stays the same.
func (s *Records) blame(
	ctx context.Context, companyID, kind string, version int64, rule *Rule, part func(body string) string,
) error {
	var wanted string
	for depth := range blameDepth {
		document, err := store.DocumentAt(ctx, s.db, companyID, kind, version)
		if err != nil || document.Body == "" {
			return err
		}
		if found := part(document.Body); depth == 0 {
			wanted = found
		} else if found != wanted {
			break
		}
		rule.Authorship, version = authorOf(company.Revision(document)), document.Version-1
	}
	return nil
}

func suspensionOf(agentID string) func(string) string {
	return func(body string) string {
		var suspended map[string]bool
		_ = json.Unmarshal([]byte(body), &suspended) // we wrote it
		return fmt.Sprint(suspended[agentID])
	}
}

func fieldOf(rule string) func(string) string {
	name, _, _ := strings.Cut(rule, " (")
	names := strings.Split(strings.ReplaceAll(name, ", groups.", "\ngroups."), "\n") // groups that add up are one rule
	return func(body string) string {
		var document company.Governance
		_ = json.Unmarshal([]byte(body), &document) // we wrote it
		fields := document.Fields()
		maps.DeleteFunc(fields, func(field, _ string) bool {
			return !slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(field+".", name+".") })
		})
		return fmt.Sprint(fields)
	}
}
