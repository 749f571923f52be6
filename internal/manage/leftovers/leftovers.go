// Package leftovers takes what removed agents and purged companies had off this host. The database says who those
// are, so every replica does it for its own data folder, and a service that was killed meanwhile finishes the job.
package leftovers

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/rs/zerolog"

	"github.com/regate/regate/codegraph"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/connections"
	"github.com/regate/regate/internal/storage/durable"
	"github.com/regate/regate/internal/storage/store"
)

const (
	// Another replica's removal wakes nobody here.
	lookForOthers = 2 * time.Second
	tryAgainAfter = time.Minute
	// notesFolder has an empty file for each removal and each purge that is complete on this host.
	notesFolder = "ended"
)

// Sweeper is one host's.
type Sweeper struct {
	DataDir   string
	DB        *store.DB
	Tenants   *tenants.Registry
	CodeGraph *codegraph.Service
	Upstreams *connections.Service

	mu      sync.Mutex
	rosters map[string]string // each company's, as it was last swept for
}

// Start sweeps once, and then in the background until ctx ends.
func (s *Sweeper) Start(ctx context.Context, jobs *sync.WaitGroup, logger zerolog.Logger) {
	sweep := func() time.Duration {
		err := s.Sweep(ctx)
		if err != nil && ctx.Err() == nil {
			logger.Error().Err(err).Msg("what a removed agent or a purged company had could not all be deleted")
		}
		if err == nil && s.DB.IsShared() {
			return lookForOthers
		}
		return tryAgainAfter
	}
	wait := sweep()
	jobs.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait):
				wait = sweep()
			}
		}
	})
}

// Sweep returns nil once nothing is left of any removal or purge so far.
func (s *Sweeper) Sweep(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.sweepAgents(ctx), s.sweepCompanies(ctx))
}

func (s *Sweeper) sweepAgents(ctx context.Context) error {
	rosters, err := store.LiveBodies(ctx, s.DB, company.RosterKind)
	swept := map[string]string{}
	for _, stored := range rosters {
		var failure error
		if s.rosters[stored.Company] != stored.Body {
			failure = s.forgetAgents(ctx, stored)
		}
		if err = errors.Join(err, failure); failure == nil {
			swept[stored.Company] = stored.Body
		}
	}
	s.rosters = swept
	return err
}

func (s *Sweeper) forgetAgents(ctx context.Context, stored store.CompanyBody) error {
	var roster company.Roster
	if err := json.Unmarshal([]byte(stored.Body), &roster); err != nil {
		return err
	}
	err := s.Upstreams.ForgetAgents(stored.Company, roster)
	for agentID, entry := range roster {
		if entry.RemovalID == "" || s.isComplete(entry.RemovalID) {
			continue
		}
		failure := s.removeWorkspaces(ctx, stored.Company, agentID)
		if err = errors.Join(err, failure); failure == nil {
			err = errors.Join(err, s.noteComplete(entry.RemovalID))
		}
	}
	return err
}

func (s *Sweeper) isComplete(id string) bool {
	_, err := os.Stat(filepath.Join(s.DataDir, notesFolder, id))
	return err == nil
}

// noteComplete is durable, because a second sweep would delete the workspaces of whoever has the name by then.
func (s *Sweeper) noteComplete(id string) error {
	folder := filepath.Join(s.DataDir, notesFolder)
	if err := durable.MakeFolder(folder); err != nil {
		return err
	}
	return durable.Write(filepath.Join(folder, id), func(io.Writer) error { return nil })
}

func (s *Sweeper) sweepCompanies(ctx context.Context) error {
	purges, err := store.LiveBodies(ctx, s.DB, company.PurgeKind)
	var forgotten []string
	for _, stored := range purges {
		var purge company.Purge
		if err := json.Unmarshal([]byte(stored.Body), &purge); err != nil {
			return err
		}
		if s.isComplete(purge.ID) {
			continue
		}
		failure := s.forget(ctx, stored.Company, purge)
		if err = errors.Join(err, failure); failure == nil {
			forgotten = append(forgotten, purge.ID)
		}
	}
	if forgotten == nil {
		return err
	}
	if failure := s.DB.Scrub(ctx); failure != nil {
		return errors.Join(err, failure)
	}
	for _, id := range forgotten {
		err = errors.Join(err, s.noteComplete(id))
	}
	return err
}

func (s *Sweeper) forget(ctx context.Context, companyID string, purge company.Purge) error {
	t, err := s.Tenants.Current(ctx, companyID)
	if err != nil {
		return err
	}
	return errors.Join(
		s.Upstreams.ForgetCompany(t, purge), s.CodeGraph.Forget(ctx, companyID), s.removeWorkspaces(ctx, companyID, ""),
	)
}
