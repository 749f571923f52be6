package datadir

import (
	"crypto/sha256"
	"fmt"
	"path/filepath"
)

// Workspaces is the path, from a data folder, of what an agent's runs keep. Without an agent it is its company's.
func Workspaces(companyID, agentID string) string {
	folder := filepath.Join("workspaces", digest(companyID))
	if agentID == "" {
		return folder
	}
	return filepath.Join(folder, digest(agentID))
}

// Workspace is the one of those that belongs to a checkout.
func Workspace(companyID, agentID, checkout string) string {
	return filepath.Join(Workspaces(companyID, agentID), digest(checkout))
}

// WorkspaceFiles is the folder in a workspace that holds the copy of the checkout.
const WorkspaceFiles = "files"

func digest(name string) string { return fmt.Sprintf("%.8x", sha256.Sum256([]byte(name))) }
