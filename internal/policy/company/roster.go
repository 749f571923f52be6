package company

import "maps"

// Roster is what is known of agents apart from the two documents, so that it can change under a bundle too.
type Roster map[string]RosterEntry

// RosterEntry is one agent's.
type RosterEntry struct {
	Owner string `json:"owner,omitempty"`
	// Removed switches the name off until an agent is given it again.
	Removed bool `json:"removed,omitzero"`
	// Generation counts the agents that had the name before. It keeps their homes and sessions from the next.
	Generation int `json:"generation,omitzero"`
	// RemovalID is that of the latest removal, under which each host notes that it has cleaned up.
	RemovalID string `json:"removalId,omitempty"`
}

// With returns a copy that has another entry for an agent.
func (r Roster) With(agentID string, entry RosterEntry) Roster {
	next := Roster(maps.Collect(maps.All(r)))
	next[agentID] = entry
	if entry == (RosterEntry{}) {
		delete(next, agentID)
	}
	return next
}

// Removed is the set of names that are switched off.
func (r Roster) Removed() map[string]bool {
	removed := map[string]bool{}
	for agentID, entry := range r {
		if entry.Removed {
			removed[agentID] = true
		}
	}
	return removed
}

// Purge is all that is left of a company's documents after a purge.
type Purge struct {
	ID string `json:"id"`
	// Packages are the folders of those that its servers ran.
	Packages []string `json:"packages,omitempty"`
}
