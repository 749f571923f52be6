package company

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// The kinds of a company's documents.
const (
	GovernanceKind       = "governance"
	OperatorSettingsKind = "settings/operator"
	CompanySettingsKind  = "settings/company"
	SuspensionsKind      = "suspensions"
	PinsKind             = "pins"
	PermitsKind          = "permits"
	RosterKind           = "roster"
	PurgeKind            = "purge"
)

// Stored is a company's documents at one version. It is shared, so nobody may change it.
type Stored struct {
	Version int64
	// Written says who wrote each of the kinds above last. The bodies are left out.
	Written map[string]Revision

	Governance *Governance
	Settings   Layers
	Suspended  map[string]bool
	Roster     Roster
	Pins       map[string]Pin // by the path as it is written
	Permits    []Permit
	Toolset    Toolset
}

// Revision is one version of one document, as it is stored.
type Revision struct {
	Kind      string
	Version   int64
	Body      string // empty where this version deleted the document
	Author    string
	CreatedAt int64 // Unix milliseconds
}

// Layers are a company's settings, apart by who set them.
type Layers struct {
	Operator Settings `json:"operator"`
	Company  Settings `json:"company"`
}

// Pin is where a path led when it was bound.
type Pin struct {
	Resolved  string `json:"resolved"`
	ByCompany bool   `json:"byCompany,omitzero"`
}

// Permit lets a repository be indexed, with the checkouts and worktrees inside it.
type Permit struct {
	Folder string `json:"folder"`
	Key    string `json:"key"`
}

// After returns the state after some documents were written.
func (s Stored) After(documents []Revision, version int64) (Stored, error) {
	if slices.ContainsFunc(documents, func(d Revision) bool { return d.Kind == PurgeKind }) {
		s = Stored{} // the purge deleted all that came before it
	}
	s.Version, s.Written = version, maps.Collect(maps.All(s.Written))
	tools := Builder{Set: s.Toolset}
	for _, document := range documents {
		apply, isObject := s.apply, strings.HasPrefix(document.Kind, KindPrefix)
		if isObject {
			apply = tools.Apply
		}
		if err := apply(document.Kind, document.Body); err != nil {
			return s, fmt.Errorf("the stored document %s, version %d: %w", document.Kind, document.Version, err)
		}
		document.Body = ""
		if !isObject {
			s.Written[document.Kind] = document
		}
	}
	s.Toolset = tools.Set
	return s, nil
}

func (s *Stored) apply(kind, body string) error {
	switch kind {
	case GovernanceKind:
		return replace(&s.Governance, body)
	case OperatorSettingsKind:
		return replace(&s.Settings.Operator, body)
	case CompanySettingsKind:
		return replace(&s.Settings.Company, body)
	case SuspensionsKind:
		return replace(&s.Suspended, body)
	case RosterKind:
		return replace(&s.Roster, body)
	case PurgeKind:
		return nil
	case PinsKind:
		return replace(&s.Pins, body)
	case PermitsKind:
		return replace(&s.Permits, body)
	}
	return fmt.Errorf("this regate does not know the kind %q; run a newer one", kind)
}

// replace never decodes into the old value, which an earlier version shares.
func replace[T any](field *T, body string) (err error) {
	var fresh T
	if body != "" {
		err = json.Unmarshal([]byte(body), &fresh)
	}
	*field = fresh
	return err
}

// Bundled is what a bundle holds for one company.
type Bundled struct {
	Governance *Governance `json:"governance,omitzero"`
	Tools      *Tools      `json:"tools,omitzero"`
}

// Validate checks the documents. It does not look at the disk.
func (b Bundled) Validate(company string) (err error) {
	if b.Governance == nil && b.Tools == nil {
		return errors.New("holds neither governance nor tools; put the company's documents under those keys")
	}
	if b.Tools != nil {
		_, err = Toolset{}.With(b.Tools, Derived(company))
	}
	if err == nil && b.Governance != nil {
		err = b.Governance.Validate()
	}
	return err
}
