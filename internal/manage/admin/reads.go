package admin

import (
	"bytes"
	"cmp"
	"context"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/call/runs"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/audit"
)

// Read is one file that one agent's calls reached by one road.
type Read struct {
	Reading `json:",inline"`
	Calls   int       `json:"calls"`
	FirstAt time.Time `json:"firstAt"`
	LastAt  time.Time `json:"lastAt"`
	// These are the latest call's.
	Commit     string `json:"commit,omitempty"`
	DecisionID string `json:"decisionId"`
}

// Reading tells one row from another.
type Reading struct {
	ProjectKey    string `json:"projectKey"`
	RepositoryKey string `json:"repositoryKey"`
	// File ends in a slash for a folder, of which the calls may have reached any file.
	File    string `json:"file"`
	AgentID string `json:"agentId"`
	// Road is the key of the connection, or run.
	Road string `json:"road"`
	// Access is read, held, or write, whose answer may show the file too.
	Access company.FileAccess `json:"access"`
}

// covers reports whether the reading is of a path, of something in it, or of a folder that holds it.
func (r Reading) covers(asked boundPath) bool {
	if asked.projectKey != "" && asked.projectKey != r.ProjectKey {
		return false
	}
	asFolder := func(name string) string { return strings.TrimSuffix(path.Clean("/"+name), "/") + "/" }
	read, wanted := asFolder(path.Join(r.RepositoryKey, r.File)), asFolder(asked.path)
	return strings.HasPrefix(read, wanted) || strings.HasSuffix(r.File, "/") && strings.HasPrefix(wanted, read)
}

// heldAccess is a run's. Its workspace held the file, and nobody knows whether the run read it.
const heldAccess company.FileAccess = "held"

// reads gathers the rows about one path, from the newest record to the oldest.
type reads struct {
	wanted []boundPath
	rows   map[Reading]*Read
}

func (r reads) add(reading Reading, at time.Time, commit, decisionID string) {
	if !slices.ContainsFunc(r.wanted, reading.covers) {
		return
	}
	if r.rows[reading] == nil {
		r.rows[reading] = &Read{Reading: reading, LastAt: at, Commit: commit, DecisionID: decisionID}
	}
	r.rows[reading].Calls, r.rows[reading].FirstAt = r.rows[reading].Calls+1, at
}

func (r reads) addCalls(items iter.Seq2[audit.Item, error]) error {
	for item, err := range items {
		if err != nil {
			return err
		}
		outcome, err := review.OutcomeOf(item)
		if err != nil {
			return err
		}
		if len(outcome.FilesServed) == 0 && !bytes.Contains(item.Body, []byte(`"files":[`)) { // decoding is slow
			continue
		}
		var call review.Decision
		if err := json.Unmarshal(item.Body, &call); err != nil {
			return err
		}
		for _, reading := range readingsOf(call.Record, outcome.FilesServed) {
			r.add(reading, call.CreatedAt, outcome.Commit, call.ID)
		}
	}
	return nil
}

// addWorkspaces lists each file only if a path is asked about. Otherwise a workspace is one row, of its checkout.
func (r reads) addWorkspaces(items iter.Seq2[audit.Item, error]) error {
	listed := map[string]bool{}
	for item, err := range items {
		var event struct {
			audit.Heading `json:",inline"`
			Held          runs.HeldRecord `json:"details"`
		}
		if err := cmp.Or(err, json.Unmarshal(item.Body, &event)); err != nil {
			return err
		}
		held := event.Held
		if r.wanted[0].path == "" {
			if held.Files = map[string][]string{path.Clean(held.Checkout): {"/"}}; listed[event.RunID] {
				continue
			}
			listed[event.RunID] = true
		}
		by := Reading{ProjectKey: held.ProjectKey, AgentID: event.AgentID, Road: runs.Door, Access: heldAccess}
		for folder, names := range held.Files {
			for _, name := range names {
				by.File = folder + name
				r.add(by, event.CreatedAt, held.Commit, held.DecisionID)
			}
		}
	}
	return nil
}

// Reads lists the files that the filter's calls reached, in order. Without a path it lists all.
func (s *Records) Reads(ctx context.Context, filter audit.Filter, file string) ([]*Read, error) {
	return s.ReadsOf(ctx, filter, AskedFile{Path: file})
}

// ReadsOf is Reads for someone who has a working folder.
func (s *Records) ReadsOf(ctx context.Context, filter audit.Filter, file AskedFile) ([]*Read, error) {
	wanted := []boundPath{{}}
	if file.Path != "" {
		t, err := s.registry.Current(ctx, filter.CompanyID)
		if err != nil {
			return nil, err
		}
		if wanted, err = file.meanings(t); err != nil {
			return nil, err
		}
	}
	all, calls, workspaces := reads{wanted, map[Reading]*Read{}}, filter, filter
	calls.Action, workspaces.Action = audit.CallAllowed, runs.FilesHeld
	err := cmp.Or(all.addCalls(s.log.Scan(ctx, calls)), all.addWorkspaces(s.log.Scan(ctx, workspaces)))
	if err != nil {
		return nil, err
	}
	return slices.SortedFunc(maps.Values(all.rows), func(a, b *Read) int {
		return cmp.Or(
			cmp.Compare(a.ProjectKey, b.ProjectKey), cmp.Compare(a.RepositoryKey, b.RepositoryKey),
			cmp.Compare(a.File, b.File), cmp.Compare(a.AgentID, b.AgentID),
			cmp.Compare(a.Road, b.Road), cmp.Compare(a.Access, b.Access),
		)
	}), nil
}

// readingsOf has the files that CodeGraph's answer showed, and those that another tool was allowed to open.
func readingsOf(record gateway.Record, served []string) (all []Reading) {
	by := Reading{AgentID: record.Input.Actor.AgentID, Road: record.Input.Tool.Connection}
	if record.Door == runs.Door {
		by.Road = runs.Door
	}
	for _, file := range served {
		by.ProjectKey, by.RepositoryKey = record.ProjectKey, record.Input.Repository.Key
		by.File, by.Access = file, company.ReadFiles
		all = append(all, by)
	}
	for _, file := range record.Input.Files {
		by.ProjectKey, by.File, by.Access = file.Binding, file.Path, file.Access
		if file.Found == engine.FoundFolder {
			by.File += "/"
		}
		if file.Found != "" && (file.Access == company.ReadFiles || file.Access == company.WriteFiles) {
			all = append(all, by)
		}
	}
	return all
}
