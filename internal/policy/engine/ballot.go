package engine

import (
	"github.com/regate/regate/internal/auth/identity"
)

// Need is whom a policy asks to approve a call, where any one person is not enough.
type Need struct {
	Policy string `json:"policy"`
	// Approvers are groups. Without any, everyone who may approve counts.
	Approvers []string `json:"approvers"`
	Quorum    int      `json:"quorum"`
	// Missing is how many more people must approve.
	Missing int `json:"missing"`
}

// Voter is a person who has approved, with the groups that they were in.
type Voter struct {
	Names  identity.Person `json:"names"`
	Groups []string        `json:"groups"`
}

// Ballot is the facts of one person's approval of an action request.
type Ballot struct {
	Needs  []Need          `json:"needs"`
	Votes  []Voter         `json:"votes"`
	Voter  identity.Person `json:"voter"`
	Caller identity.Person `json:"caller"`
	Agent  string          `json:"agent"`
	// Owners are the agent's now, and when it made the call.
	Owners identity.Person `json:"owners"`
}

// Count is what the policy makes of a ballot.
type Count struct {
	Refusal *Step `json:"refusal"`
	// IsInterested means that the call is the voter's own, or their agent's.
	IsInterested bool     `json:"isInterested"`
	Groups       []string `json:"groups"`
	Needs        []Need   `json:"needs"`
	IsEnough     bool     `json:"isEnough"`
}

// Cast asks about a ballot whose voter has some groups in their token or JWT.
func (e *Evaluator) Cast(ballot Ballot, groups identity.Groups) (Count, error) {
	return askAs[Count](e, identity.Actor{Groups: groups}, ballotRule, map[string]any{"ballot": ballot})
}

// Recount returns what a request lacks with these votes alone.
func (e *Evaluator) Recount(needs []Need, votes []Voter) ([]Need, error) {
	return ask[[]Need](e, recountRule, map[string]any{"ballot": Ballot{Needs: needs, Votes: votes}})
}
