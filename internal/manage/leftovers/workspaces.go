package leftovers

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/regate/regate/internal/run/workspace"
	"github.com/regate/regate/internal/storage/datadir"
	"github.com/regate/regate/internal/storage/durable"
)

const (
	// A run ends with its session, and then takes a moment to bring its work back.
	runEndsWithin = 30 * time.Second
	lookAtRun     = 100 * time.Millisecond
)

// Workspaces lists the folders of an agent's workspaces on this host or, without an agent, of a company's.
func (s *Sweeper) Workspaces(companyID, agentID string) []string {
	folders := subfolders(filepath.Join(s.DataDir, datadir.Workspaces(companyID, agentID)))
	if agentID != "" {
		return folders
	}
	var all []string
	for _, agentsFolder := range folders {
		all = append(all, subfolders(agentsFolder)...)
	}
	return all
}

func subfolders(parent string) (folders []string) {
	entries, _ := os.ReadDir(parent) // the first run makes it
	for _, entry := range entries {
		if entry.IsDir() {
			folders = append(folders, filepath.Join(parent, entry.Name()))
		}
	}
	return folders
}

func (s *Sweeper) removeWorkspaces(ctx context.Context, companyID, agentID string) error {
	ctx, cancel := context.WithTimeoutCause(ctx, runEndsWithin, workspace.ErrInUse)
	defer cancel()
	for _, folder := range s.Workspaces(companyID, agentID) {
		if err := removeOnceFree(ctx, folder); err != nil {
			return err
		}
	}
	return durable.RemoveAll(filepath.Join(s.DataDir, datadir.Workspaces(companyID, agentID)))
}

// removeOnceFree waits for the run, which would take files that vanish for files that its agent deleted.
func removeOnceFree(ctx context.Context, folder string) error {
	for {
		w, err := workspace.Open(folder, "")
		if err == nil {
			defer w.Close()
			return durable.RemoveAll(folder)
		} else if !errors.Is(err, workspace.ErrInUse) {
			return err
		}
		select {
		case <-time.After(lookAtRun):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}
