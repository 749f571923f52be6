package admin

import (
	"cmp"
	"context"
	"slices"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/wire/refusal"
	"github.com/regate/regate/internal/wire/strict"
)

// Catalog is a connection's tools, and where their review stands.
type Catalog struct {
	Connection Connection `json:"connection"`
	Entries    []Entry    `json:"catalog"`
	// Pinned means that the tools document holds the review.
	Pinned           bool `json:"pinned,omitzero"`
	DiscoveredCount  int  `json:"discoveredCount"`
	QuarantinedCount int  `json:"quarantinedCount"`
	company.Catalog  `json:",inline"`
}

// Entry is a tool, with how it differs from what was reviewed.
type Entry struct {
	company.Entry `json:",inline"`
	Changes       []company.Change `json:"changes,omitempty"`
}

// Catalog returns what is stored, and asks no server.
func (s *Connections) Catalog(ctx context.Context, in Request, id string) (Catalog, error) {
	connection, err := s.Get(ctx, in, id)
	if err != nil {
		return Catalog{}, err
	}
	set := in.Company.Tools()
	catalog := Catalog{
		Connection:       connection,
		Pinned:           set.Pinned[id] != nil,
		DiscoveredCount:  connection.ToolCount,
		QuarantinedCount: connection.QuarantinedCount,
	}
	catalog.Catalog = *cmp.Or(set.Catalogs[id], &company.Catalog{})
	for _, entry := range set.EntriesOf(id) {
		if !entry.Removed {
			catalog.Entries = append(catalog.Entries, Entry{*entry, entry.Changes()})
		}
	}
	return catalog, nil
}

// RefreshCatalog asks the server, and quarantines what is new or changed.
func (s *Connections) RefreshCatalog(ctx context.Context, in Request, id string) (_ Catalog, err error) {
	if _, err := s.upstreams.Refresh(ctx, in.Company.ID, id, in.By.Author()); err != nil {
		return Catalog{}, err
	}
	if in.Company, err = s.registry.Current(ctx, in.Company.ID); err != nil {
		return Catalog{}, err
	}
	return s.Catalog(ctx, in, id)
}

// Verdict is an admin's on one catalog entry.
type Verdict struct {
	Status    string       `json:"status,omitempty"`
	RiskLevel company.Risk `json:"riskLevel,omitempty"`
	// Files replaces what is known of the path arguments. An empty one says that the tool has none.
	Files company.FileArguments `json:"files,omitzero"`
	// DefinitionHash, if given, must be the entry's: the definition that was read is the one that is reviewed.
	DefinitionHash string `json:"definitionHash,omitempty"`
}

// Review is a verdict on several tools of one connection.
type Review struct {
	Status string `json:"status,omitempty"`
	// Tools are names or entry ids. All stands for every quarantined tool, and pending instructions.
	Tools []string `json:"tools,omitzero"`
	All   bool     `json:"all,omitzero"`
	// Seen holds the definition hashes that were read, by entry id.
	Seen map[string]string `json:"definitionHashes,omitzero"`
	// Instructions accepts the pending instructions, if they are this text.
	Instructions string `json:"instructions,omitempty"`
}

func judge(edit *tenants.Edit, set *company.Toolset, old *company.Entry, verdict Verdict) (*company.Entry, error) {
	entry, found := *old, company.Problems{}
	entry.Meta = old.Touched()
	entry.Status = cmp.Or(verdict.Status, old.Status)
	entry.RiskLevel = cmp.Or(verdict.RiskLevel, old.RiskLevel)
	found.OneOf("status", entry.Status, company.Active, company.Disabled, company.Quarantined)
	found.OneOf("riskLevel", string(entry.RiskLevel), company.Risks...)
	if verdict.Files != nil {
		entry.Files = verdict.Files
		entry.Files.Check(&found, old)
	}
	if cmp.Or(verdict.DefinitionHash, old.DefinitionHash) != old.DefinitionHash {
		return nil, refusal.New(refusal.Conflict,
			"%s has changed again since you read it; read it, and review that", old.ListedName)
	}
	if defect := old.Defect(); defect != "" && verdict.Status == company.Active {
		return nil, refusal.New(refusal.Conflict,
			"%s cannot be listed until its server mends it, because %s", old.ListedName, defect)
	}
	if err := judgeUnderPins(set.Pinned[old.ConnectionID], old, &entry, verdict.Status); err != nil {
		return nil, err
	}
	switch entry.Status {
	case company.Active:
		entry.QuarantineReason, entry.Reviewed = "", nil
	case company.Quarantined:
		entry.QuarantineReason = cmp.Or(old.QuarantineReason, "by_admin")
	}
	edit.Put(company.Entries.Kind(entry.ID), &entry)
	edit.Record("tool_catalog.reviewed", "", map[string]any{
		"id":             entry.ID,
		"tool":           entry.ListedName,
		"status":         entry.Status,
		"riskLevel":      entry.RiskLevel,
		"definitionHash": entry.DefinitionHash,
		"files":          entry.Files,
	})
	return &entry, found.Refusal()
}

// JudgeEntry changes one entry's status or risk. It works under a bundle too.
func (s *Connections) JudgeEntry(ctx context.Context, in Request, id string, verdict Verdict) (Entry, error) {
	var entry *company.Entry
	_, err := s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) (err error) {
		if entry = t.Tools().Entries[id]; entry == nil {
			return noSuch(company.Entries, id)
		}
		entry, err = judge(edit, t.Tools(), entry, verdict)
		return err
	})
	if err != nil {
		return Entry{}, err
	}
	return Entry{*entry, entry.Changes()}, nil
}

// ReviewCatalog gives many entries one status: all of them, or none.
func (s *Connections) ReviewCatalog(
	ctx context.Context, in Request, connectionID string, review Review,
) (Catalog, error) {
	review.Status = cmp.Or(review.Status, company.Active)
	if !review.All && len(review.Tools) == 0 && review.Instructions == "" {
		return Catalog{}, refusal.New(refusal.InvalidRequest, "name what is reviewed: tools, instructions, or all")
	}
	after, err := s.change(ctx, in, func(t *tenants.Tenant, edit *tenants.Edit) error {
		if t.Tools().Connections[connectionID] == nil {
			return connections.NoSuchConnection(connectionID)
		}
		picked, err := review.pick(t.Tools().EntriesOf(connectionID))
		if err != nil {
			return err
		}
		for _, entry := range picked {
			verdict := Verdict{Status: review.Status, DefinitionHash: review.Seen[entry.ID]}
			if _, err := judge(edit, t.Tools(), entry, verdict); err != nil {
				return err
			}
		}
		return review.acceptInstructions(edit, t.Tools(), connectionID)
	})
	if err != nil {
		return Catalog{}, err
	}
	return s.Catalog(ctx, in.at(after), connectionID)
}

func (r Review) pick(entries []*company.Entry) ([]*company.Entry, error) {
	byName, wanted := map[string]*company.Entry{}, map[*company.Entry]bool{}
	for _, entry := range slices.Backward(entries) { // a name that a tool and a prompt share is the tool's
		for _, name := range entry.Names() {
			byName[name] = entry
		}
		wanted[entry] = r.All && entry.Status == company.Quarantined && !entry.Removed &&
			(r.Status != company.Active || entry.Defect() == "")
	}
	for _, name := range r.Tools {
		wanted[byName[name]] = true
		if byName[name] == nil {
			return nil, refusal.New(refusal.NotFound, "tools: the connection has no tool %s", strict.Quote(name))
		}
	}
	return slices.DeleteFunc(entries, func(entry *company.Entry) bool { return !wanted[entry] }), nil
}

func (r Review) acceptInstructions(edit *tenants.Edit, set *company.Toolset, connectionID string) error {
	catalog := *cmp.Or(set.Catalogs[connectionID], &company.Catalog{})
	if r.Instructions != "" && r.Instructions != catalog.PendingInstructions {
		return refusal.New(refusal.Conflict, "instructions: these are not the ones that await review; read them again")
	}
	if r.Status == company.Active && catalog.PendingInstructions != "" && (r.All || r.Instructions != "") {
		if set.Pinned[connectionID] != nil {
			return pinned("a change of the server's instructions")
		}
		catalog.Instructions, catalog.PendingInstructions = catalog.PendingInstructions, ""
		edit.Put(company.Catalogs.Kind(connectionID), catalog)
		details := map[string]any{"connectionId": connectionID, "instructions": catalog.Instructions}
		edit.Record("tool_catalog.reviewed", "", details)
	}
	return nil
}
