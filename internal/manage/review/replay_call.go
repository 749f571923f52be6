package review

import (
	"slices"

	"github.com/regate/regate/internal/call/gateway"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/policy/files"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/code"
	"github.com/regate/regate/internal/wire/refusal"
)

const needsAlteredArgument = "a rule needs an argument that the record holds only redacted or cut"

// recordedCall is a call as far as its record has it.
type recordedCall struct {
	gateway.Record
	altered  altered
	replayID string
	// memories has one for each version of the company, where its labels and rate limits are simulated.
	memories map[*tenants.Tenant]*memory
}

// trial is what one version of a company makes of a recorded call.
type trial struct {
	*tenants.Tenant
	facts   tenants.Facts
	verdict engine.Verdict
}

// effect is what a replay finds of one call.
type effect struct {
	Shift
	message string
	// observed is what only the proposal's rules that decide nothing would note.
	observed []engine.Observation
}

// check decides the call with the facts and the rules of its day.
func (c recordedCall) check(past *tenants.Tenant) effect {
	again := c.decide(past, nil, false)
	if c.altered.unsureRules(again) != nil {
		return effect{Shift: Shift{From: c.ReasonCode, To: CannotTell}, message: needsAlteredArgument}
	}
	return effect{Shift: Shift{From: c.ReasonCode, To: again.verdict.ReasonCode}, message: again.verdict.Message}
}

// compare decides the call as if it were made today, at its own time of day, with and without the proposal.
func (c recordedCall) compare(company pair, filesServed []string) effect {
	today := c.decide(company.today, company.today, true)
	looksAtDisk := !c.lostItsCheckout(today)
	if !looksAtDisk {
		today = c.decide(company.today, company.today, false)
	}
	proposed := c.decide(company.proposed, company.today, looksAtDisk)
	shift, message := c.shiftBetween(company, today, proposed, filesServed)
	isNotedToday := func(o engine.Observation) bool { return slices.Contains(today.verdict.Observed, o) }
	return effect{shift, message, slices.DeleteFunc(slices.Clone(proposed.verdict.Observed), isNotedToday)}
}

func (c recordedCall) shiftBetween(company pair, today, proposed trial, filesServed []string) (Shift, string) {
	shift := Shift{From: today.verdict.ReasonCode, To: proposed.verdict.ReasonCode}
	if today.facts.Entry != nil && proposed.facts.Entry == nil && hasUnreadCatalog(company) {
		shift.To = CannotTell
		return shift, "the tool's connection ends, and nobody knows yet which tools a new connection has"
	}
	if c.altered.hidesADifference(today, proposed) {
		shift.To = CannotTell
		return shift, needsAlteredArgument
	}
	if today.verdict.Decision != engine.Allow || shift.From != shift.To || proposed.facts.Input.Repository == nil {
		return shift, proposed.verdict.Message
	}
	if key := proposed.facts.Standing.ProjectKey; key != today.facts.Standing.ProjectKey {
		shift.ProjectKey = key
		return shift, proposed.verdict.Message
	}
	if today.facts.Standing.ProjectKey != c.ProjectKey { // the files that it was served are of another repository
		return shift, proposed.verdict.Message
	}
	for _, file := range filesServed {
		if code.Hides(proposed.Tenant, proposed.facts, file) && !code.Hides(today.Tenant, today.facts, file) {
			shift.To = FilesHidden
			return shift, "the call stays allowed, but would not see " + file
		}
	}
	return shift, proposed.verdict.Message
}

// hasUnreadCatalog reports whether the proposal adds a connection, as it does when it renames one.
func hasUnreadCatalog(company pair) bool {
	for id, connection := range company.proposed.Tools().Connections {
		if connection.Enabled && company.today.Tools().Connections[id] == nil {
			return true
		}
	}
	return false
}

// lostItsCheckout reports whether the call went to a worktree or a folder that is no longer there.
func (c recordedCall) lostItsCheckout(today trial) bool {
	then, now := c.Input.Repository, today.facts.Input.Repository
	return then != nil && now != nil && !then.Unknown && !then.Moved && (now.Unknown || now.Moved) &&
		today.facts.Standing.ProjectKey == c.ProjectKey
}

// decide takes the touched files as they were recorded, unless today says where their bindings are now.
func (c recordedCall) decide(t, today *tenants.Tenant, looksAtDisk bool) trial {
	question := tenants.Question{
		Actor: c.Input.Actor, Kind: c.Input.Tool.Kind, Tool: c.Tool, Now: c.Input.Now,
		Arguments:   engine.ParseArguments(c.ArgumentsToRetry()),
		IsRunHere:   !c.Input.Tool.IsAgents(),
		IsChecked:   c.altered != nil || c.Input.Method != "",
		IsAmbiguous: c.Input.Tool.Ambiguous && c.Input.Tool.Kind == company.Resource,
	}
	for _, key := range c.DroppedArguments {
		question.Arguments = question.Arguments.With(key, nil)
	}
	question.Arguments.Problem = c.ArgumentsProblem
	if c.altered != nil && c.ReasonCode == string(refusal.InvalidArguments) {
		question.Arguments.Problem = c.Message
	}
	facts, err := t.Gather(question)
	facts.Input.Repository = c.Input.Repository
	if looksAtDisk && err == nil { // the policy is told of a failure, and denies
		facts.Input.Repository = nil
		_, err = code.Locate(t, question, &facts)
	}
	view := facts.Input.Checkout
	facts.Input.Circumstances, facts.Input.Labels = c.Input.Circumstances, c.Input.Labels
	if today != nil && err == nil {
		err = files.Rejudge(t, &facts, today, c.Input.Files)
	}
	if looksAtDisk && err == nil {
		if facts.Source == tenants.CodeSource {
			facts.Input.Checkout = view
		}
		facts.CheckoutState = func() string { return c.replayID } // one look at each serves the whole replay
		files.MatchPatterns(t, &facts)
	}
	facts.Input.ArgumentsHash = c.ArgumentsHash
	if m := c.memories[t]; m != nil {
		return trial{t, facts, m.judge(c, facts, err)}
	}
	return trial{t, facts, t.Judge(facts, err)}
}
