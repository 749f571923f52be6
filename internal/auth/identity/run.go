package identity

import "time"

// LongestRun is how long a run's session lasts.
const LongestRun = 7 * 24 * time.Hour

// Run is what a session of `regate run` knows of its confinement.
type Run struct {
	// Checkout is the folder whose copy the run works in.
	Checkout string `json:"checkout"`
	// Client is claude, codex or gemini, or empty for any other command.
	Client string `json:"client,omitempty"`
	// RemoteHosts are those from which the checkout could be cloned, if the company's own rules hide a file in it.
	RemoteHosts []string `json:"remoteHosts,omitempty"`
	// HasWorkspaceHere means that the copy is in the service's own data folder, where CodeGraph can read it.
	HasWorkspaceHere bool `json:"hasWorkspaceHere,omitzero"`
	// DecisionID allowed the run. TouchedPatterns are those of its policies that a file of the checkout then matched.
	DecisionID      string   `json:"decisionId"`
	TouchedPatterns []string `json:"touchedPatterns,omitempty"`
}
