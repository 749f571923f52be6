package company

import (
	"fmt"
	"maps"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// Agent is the id and the key of the built-in connection for a client's own tools, and the id of its application.
const Agent = "agent"

// The tools of that connection.
const (
	AgentRead   = "agent_read"
	AgentSearch = "agent_search"
	AgentWrite  = "agent_write"
	AgentShell  = "agent_shell"
	AgentFetch  = "agent_fetch"
	AgentOther  = "agent_other"
	// These are a run's: its start, each of its connections, and the return of its work.
	AgentRun     = "agent_run"
	AgentConnect = "agent_connect"
	AgentReturn  = "agent_return"
)

const (
	pathProperty  = `"path": {"type": ["string", "array"], "items": {"type": "string"}}`
	inputProperty = `"input": {}`
)

var agentTools = map[string]*Entry{
	AgentRead: agentTool(AgentRead, Read, "Read a file", "path", pathProperty),
	AgentSearch: agentTool(AgentSearch, Read, "Search a folder, or list it", "path",
		pathProperty+`, "pattern": {"type": "string"}, `+
			`"access": {"type": "string", "enum": ["read", "search", "list"], "default": "read"}`),
	AgentWrite: agentTool(AgentWrite, Write, "Create, change or delete a file", "path",
		pathProperty+", "+inputProperty),
	AgentShell: agentTool(AgentShell, Destructive, "Run a command", "command",
		`"command": {"type": "string"}, "workdir": {"type": "string"}`),
	AgentFetch: agentTool(AgentFetch, Read, "Fetch a URL", "url",
		`"url": {"type": ["string", "array"], "items": {"type": "string"}}`),
	AgentOther: agentTool(AgentOther, Write, "Use any other tool of the client", "tool",
		inputProperty+`, "pathless": {"type": "boolean"}`),
	AgentRun: agentTool(AgentRun, Destructive, "Start a command in a workspace", "command",
		`"command": {"type": "string"}, "checkout": {"type": "string"}, "client": {"type": "string"}, `+
			`"read": {"type": "array", "items": {"type": "string"}}, `+
			`"forward": {"type": "array", "items": {"type": "integer"}}`),
	AgentConnect: agentTool(AgentConnect, Write, "Connect to a host from a run", "host",
		`"host": {"type": "string"}, "port": {"type": "integer"}`),
	AgentReturn: agentTool(AgentReturn, Write, "Bring a run's changes into the checkout", "path",
		pathProperty+`, "links": {"type": "object", "additionalProperties": {"type": "string"}}`),
}

// AgentTools lists their names in order.
var AgentTools = slices.Sorted(maps.Keys(agentTools))

// HookTools are those that an agent itself can ask for. Only `regate run` asks for the others.
var HookTools = slices.DeleteFunc(slices.Clone(AgentTools), func(name string) bool {
	return name == AgentRun || name == AgentReturn
})

// agentTool gives each the argument tool, which is the client's own name for it.
func agentTool(name string, risk Risk, description, required, properties string) *Entry {
	const layout = `{"name": %q, "description": %q, "inputSchema": {"type": "object", "required": [%q], ` +
		`"additionalProperties": false, "properties": {"tool": {"type": "string"}, %s}}}`
	return &Entry{
		Meta: Meta{ID: name}, ConnectionID: Agent, ToolName: name, ListedName: name, Status: Active,
		RiskLevel: risk, InferredRisk: risk, DefinitionHash: name,
		Definition: jsontext.Value(fmt.Appendf(nil, layout, name, description, required, properties)),
	}
}

// IsAgentTool reports whether a name is one of AgentTools.
func IsAgentTool(name string) bool { return agentTools[name] != nil }
