package gateway

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/regate/regate/internal/call/redact"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/audit"
	"github.com/regate/regate/internal/wire/jsonrpc"
	"github.com/regate/regate/internal/wire/refusal"
)

const (
	mostDroppedKeys = 32
	longestMessage  = 4096
)

// Record is the details of a decision's audit event: enough to replay it.
type Record struct {
	Decision         engine.Decision `json:"decision"`
	ReasonCode       string          `json:"reasonCode"`
	Message          string          `json:"message,omitempty"`
	Tool             string          `json:"tool"`
	ProjectKey       string          `json:"projectKey,omitempty"`
	AppliedScopes    []string        `json:"appliedScopes,omitempty"`
	MatchedPolicyIDs []string        `json:"matchedPolicyIds"`
	ActionRequestID  string          `json:"actionRequestId,omitempty"`
	Door             string          `json:"door"`
	ClientCallID     string          `json:"clientCallId,omitempty"`
	CredentialID     string          `json:"credentialId"`
	PolicyRevision   int64           `json:"policyRevision"`
	DataVersion      int64           `json:"dataVersion"`

	Input            engine.Input   `json:"input"`
	Arguments        jsontext.Value `json:"arguments,omitzero"`
	ArgumentsHash    string         `json:"argumentsHash"`
	ArgumentsProblem string         `json:"argumentsProblem,omitempty"`
	DroppedArguments []string       `json:"droppedArguments,omitempty"`
	Redactions       []string       `json:"redactions,omitempty"`
	// AlteredArguments has a JSON Pointer for each value that is not whole: it was redacted or cut, or it is a list
	// or an object that lost a member or a key's spelling. All that lies outside these is as it was sent.
	AlteredArguments []string `json:"alteredArguments,omitempty"`

	// Meta is what an approval would cover of the call's _meta, redacted and cut as the arguments are.
	Meta jsontext.Value `json:"meta,omitzero"`

	// Marks are the labels that a call which ran has set. OwnsLabels is as in its credential.
	Marks      []engine.Mark        `json:"setsLabels,omitempty"`
	OwnsLabels bool                 `json:"ownsLabels,omitzero"`
	Observed   []engine.Observation `json:"observed,omitempty"`

	Trace    jsontext.Value `json:"trace"`
	Deadline time.Time      `json:"deadline,omitzero"`
	Outcome  string         `json:"outcome,omitempty"`
}

// event gives the decision its id, and drafts the action request that it opens.
func (g *Gateway) event(ctx context.Context, d *Decision, request *Request) (audit.Event, error) {
	secrets, err := g.Secrets.Secrets(ctx, d.tenant)
	if err != nil {
		return audit.Event{}, err
	}
	if tool := &d.facts.Input.Tool; d.facts.Entry == nil { // its name is whatever the agent sent
		tool.Name, d.asked = secrets.Text(tool.Name), secrets.Text(d.asked)
	}
	for i, file := range d.facts.Input.Files { // a text that was taken for a path may hold anything
		d.facts.Input.Files[i].Path = redact.Cut(secrets.Text(file.Path), longestMessage)
	}
	input := d.facts.Input
	record := Record{
		Decision:         d.Decision,
		ReasonCode:       d.ReasonCode,
		Tool:             d.asked,
		MatchedPolicyIDs: d.MatchedPolicyIDs,
		Door:             request.Door,
		CredentialID:     request.Caller.ID,
		PolicyRevision:   d.PolicyRevision,
		DataVersion:      d.tenant.Version,
		Input:            input,
		Trace:            d.verdict.Trace,
		OwnsLabels:       request.Caller.OwnsLabels,
	}
	if request.ClientCall != nil {
		record.ClientCallID = request.ClientCall.ID
	}
	if d.Access != nil {
		record.ProjectKey, record.AppliedScopes = d.ProjectKey, d.AppliedScopes
	}
	if d.Allowed {
		d.secrets = secrets
	} else {
		record.noteRefusal(d, secrets)
		d.recordedMessage = record.Message
	}
	record.noteArguments(d, secrets)
	record.noteObservations(d, secrets)
	action := audit.CallDenied
	switch {
	case !request.runs:
		action = audit.Decided
	case d.Allowed:
		action, record.Deadline = audit.CallAllowed, input.Now.Add(d.runner.Longest())
		record.Marks = d.Marks
	case d.Decision != engine.RequireApproval:
		record.Outcome = "denied"
	case d.ActionRequestID == "":
		g.prepareRequest(d, request.Caller.ID)
		action, record.Outcome = audit.ApprovalRequested, "pending"
	default: // the request that an earlier call opened is still waiting
		record.Outcome = "pending"
	}
	record.ActionRequestID = d.ActionRequestID
	event := audit.NewEvent(input.Actor.CompanyID, action, &record)
	event.AgentID, event.RunID, event.Tool = input.Actor.AgentID, input.Actor.RunID, recordedName(input.Tool)
	d.ID = event.ID
	if d.opens != nil {
		d.opens.DecisionID = d.ID
	}
	if !d.Allowed { // then any of the facts may quote what the agent sent
		var details jsontext.Value
		details, err = audit.Encode(&record)
		details, _ = redact.JSON(details)
		event.Details = details
	}
	return event, err
}

func hashOf(canonical []byte) string {
	sum := sha256.Sum256(canonical)
	return hex.EncodeToString(sum[:])
}

func (r *Record) noteArguments(d *Decision, secrets redact.Secrets) {
	sent, canonical := d.facts.Input.Arguments, d.Arguments
	if d.verdict.Arguments.Given() {
		r.DroppedArguments = sent.KeysNotIn(d.verdict.Arguments)
	} else { // the policy failed, so nothing was sanitized; replay needs them all the same
		canonical = sent.Without("projectPath").Canonical()
	}
	r.DroppedArguments = r.DroppedArguments[:min(len(r.DroppedArguments), mostDroppedKeys)]
	for i, key := range r.DroppedArguments {
		r.DroppedArguments[i] = fmt.Sprintf("%.64s", secrets.Text(key))
	}
	r.ArgumentsHash, r.ArgumentsProblem = hashOf(canonical), secrets.Text(sent.Problem)
	kept := secrets.ForRecord(canonical)
	r.Arguments, r.AlteredArguments, r.Redactions = kept.Value, kept.Altered, kept.Found
	if d.facts.Meta != nil {
		r.Meta = secrets.ForRecord(d.facts.Meta).Value
	}
}

// ArgumentsToRetry are the recorded ones without the marks that redaction put there, for which a write would be held.
// A call that was held for a mark of its own keeps them.
func (r *Record) ArgumentsToRetry() jsontext.Value {
	if r.AlteredArguments == nil || bytes.Contains(r.Trace, []byte(`"rule":"redaction"`)) {
		return r.Arguments
	}
	return bytes.ReplaceAll(r.Arguments, []byte(redact.Mark), []byte(redact.EarlierMark))
}

// noteRefusal keeps the reason for a refusal, which may quote an argument.
func (r *Record) noteRefusal(d *Decision, secrets redact.Secrets) {
	messages := secrets.Messages(redact.Credentials(d.facts.Input.Arguments.Canonical()))
	r.Message = redact.Cut(messages.Text(d.Message), longestMessage)
	r.Trace = messages.Trace(r.Trace)
}

// noteObservations redacts them as a refusal is, because a custom rule may quote an argument.
func (r *Record) noteObservations(d *Decision, secrets redact.Secrets) {
	if len(d.Observed) == 0 {
		return
	}
	messages := secrets.Messages(redact.Credentials(d.facts.Input.Arguments.Canonical()))
	for _, seen := range d.Observed {
		seen.Name = redact.Cut(messages.Text(seen.Name), longestToolName)
		seen.Message = redact.Cut(messages.Text(seen.Message), longestMessage)
		r.Observed = append(r.Observed, seen)
	}
}

// recordedError is a failure's message, without the credentials of the call, which a server's error may repeat.
func recordedError(failure *refusal.Error, grant *Grant) string {
	message := failure.Message
	if rejected, ok := errors.AsType[*jsonrpc.Error](failure); ok { // the message may end in half of a password
		message = "the server refused the call: " + rejected.Error()
	}
	sent := slices.Concat(redact.Credentials(grant.call.Arguments), redact.Credentials(grant.meta))
	return redact.Cut(grant.call.Secrets.Messages(sent).Text(message), longestMessage)
}

func recordedName(tool engine.Tool) string {
	if tool.Connection != "" {
		return cmp.Or(tool.ListedName, tool.Name)
	}
	return redact.Secrets{}.Text(tool.Name)
}
