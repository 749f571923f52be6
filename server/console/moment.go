package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/regate/regate/internal/call/runs"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/storage/audit"
)

// moment is an event of a run, with what it reached.
type moment struct {
	event
	Files, Hosts []string
	// Command is that of a confined run's start.
	Command string
	// Sets are the labels that the call gave its agent, and HeldBy those for which it did not run.
	Sets   []engine.Mark
	HeldBy []engine.Label
	// Holds are the labels that the agent came with.
	Holds    []engine.Label
	Observed []engine.Observation
	// Workspace counts the files that a confined run was given, and Ended is what became of that run.
	Workspace *int
	Ended     *runs.Summary
}

// momentOf passes over what it cannot read: an event of another shape just shows less.
func momentOf(e event) moment {
	m := moment{event: e}
	switch e.Action {
	case runs.FilesHeld:
		var held runs.HeldRecord
		_ = json.Unmarshal(e.Details, &held)
		m.Workspace = new(0)
		for _, names := range held.Files {
			*m.Workspace += len(names)
		}
	case runs.Ended:
		m.Ended = &runs.Summary{}
		_ = json.Unmarshal(e.Details, m.Ended)
	default:
		m.readCall()
	}
	return m
}

func (m *moment) readCall() {
	var call struct {
		Input    engine.Input         `json:"input"`
		Marks    []engine.Mark        `json:"setsLabels"`
		Observed []engine.Observation `json:"observed"`
	}
	_ = json.Unmarshal(m.Details, &call)
	m.Files, m.Hosts, m.Sets = slices.Clone(m.Said.FilesServed), call.Input.Hosts, call.Marks
	m.Holds, m.Observed = call.Input.Labels, call.Observed
	for _, file := range call.Input.Files {
		m.Files = append(m.Files, file.Path)
	}
	for _, label := range m.Holds {
		// The policy names each label that it went by, with the call that set it.
		isNamed := strings.Contains(m.Said.Message, fmt.Sprintf("has the label %q from", label.Name))
		if isNamed && !label.Observed && m.wasStopped() {
			m.HeldBy = append(m.HeldBy, label)
		}
	}
	if m.Tool == company.AgentRun {
		var start struct {
			Command string `json:"command"`
		}
		_ = json.Unmarshal(m.Said.Arguments, &start)
		m.Command = start.Command
	}
}

func (m moment) wasStopped() bool {
	return m.Action == audit.CallDenied || m.Action == audit.ApprovalRequested
}
