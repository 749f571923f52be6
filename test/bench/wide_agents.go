package main

import (
	"bytes"
	"fmt"

	"github.com/regate/regate/internal/source/agent"
	h "github.com/regate/regate/test/harness"
)

const memoryServer = "@modelcontextprotocol/server-memory"

// hookAndRunRoutes are what `regate hook` and `regate run` ask.
func (t *tour) hookAndRunRoutes() {
	fingerprint, err := agent.Fingerprint(t.folder)
	h.Check(t.r, err)
	post := func(path string, body any) h.Response { return t.as(t.agent, "POST", path, body) }
	post("/api/hook/admit", h.Object{
		"tool": "agent_search", "arguments": h.Object{"path": "."},
		"clientCallId": t.fresh("call"), "workdir": t.folder, "fingerprint": fingerprint,
	})
	post("/api/hook/finish", h.Object{"clientCallId": t.fresh("call")})

	post("/api/runs/locate", h.Object{"workdir": t.folder, "fingerprint": fingerprint})
	started := post("/api/runs", h.Object{"workdir": t.folder, "fingerprint": fingerprint, "command": []string{"true"}})
	run := "/api/runs/" + started.Str("runId")
	post(run+"/files", h.Object{"files": t.files})
	post(run+"/return", h.Object{"path": t.files})
	post(run+"/end", h.Object{"status": 0})
	post(run+"/watch", started.At("workspace").Value)
}

func (t *tour) hookAndRunCommands() {
	hook := t.agent.Command("hook", "claude")
	hook.Stdin = bytes.NewReader(h.Encode(h.Object{
		"hook_event_name": "PreToolUse", "session_id": "tour", "tool_use_id": t.fresh("use"), "cwd": t.folder,
		"tool_name": "Grep", "tool_input": h.Object{"pattern": "Parse"},
	}))
	t.time("regate hook", func() { hook.Run(t.r).OK() })
	t.cli("hook install claude --folder " + h.Dir(t.r))
	run := t.Command("run", "--data", t.DataDir, "-c", "acme", "--agent", "agent-7", "--", "touch", t.fresh("notes"))
	run.Dir = t.folder
	t.time("regate run", func() { run.Run(t.r).OK() })
}

func (t *tour) rolloutRoutes() {
	t.get(acme("/labels"), acme("/tools/observations"), acme("/tools/rate-limits"),
		acme("/tools/profiles/suggestion?agentId=agent-7"))
	t.post(acme("/tools/profiles/suggestion"), h.Object{"agentId": fmt.Sprint("agent-", 20+t.round)})
	t.post(acme("/agents/agent-2/clear"), nil)
}

func (t *tour) endingRoutes() {
	owned, removed := t.fresh("owned"), t.fresh("removed")
	t.Agent("acme", owned)
	t.Agent("acme", removed)
	t.do("PUT", acme("/agents/"+owned+"/owner"), h.Object{"owner": t.fresh("lin")})
	t.post(acme("/offboard"), h.Object{"person": t.fresh("lin"), "confirm": true})
	t.post(acme("/agents/"+removed+"/remove"), h.Object{"confirm": true})
	t.post(h.Company(companyID(10+t.round), "/purge"), h.Object{"confirm": true})
}

// packages includes the registry's time.
func (t *tour) packages() {
	version := h.Parse([]byte(h.Read(t.r, h.NodeModule(t.r, memoryServer+"/package.json")))).Str("version")
	name := t.fresh("memory")
	command := h.Object{"name": name, "command": []string{"npx", "-y", memoryServer + "@" + version}}
	t.post(acme("/tools/commands/preview"), command)
	connection := "/api/tool-connections/" + t.post(acme("/tools/commands"), command).Str("id")
	t.post(connection+"/upgrade", h.Object{"version": version})
	t.post(connection+"/grants", h.Object{"read": []string{h.Dir(t.r)}})
	t.get(connection + "/startup")
	t.cli("connection upgrade --company acme "+name+" "+version,
		"connection grant --company acme "+name+" --read "+h.Dir(t.r))
	t.Delete(connection).OK()
}

// offerLibrary connects a server with so many resources, and as many prompts.
func (t *tour) offerLibrary(count int) {
	var resources, prompts []h.Object
	for i := range count {
		resources = append(resources, h.Object{"uri": fmt.Sprint("wiki://pages/", i), "name": fmt.Sprint("page-", i)})
		prompts = append(prompts, h.Object{"name": fmt.Sprint("prompt_", i)})
	}
	capabilities := h.Object{"resources": h.Object{}, "prompts": h.Object{}}
	server := h.NewUpstream(t.r)
	server.InterceptWith(h.Answering(map[string]h.Object{
		"initialize":               {"protocolVersion": "2025-11-25", "capabilities": capabilities},
		"resources/list":           {"resources": resources},
		"resources/templates/list": {"resourceTemplates": []h.Object{}},
		"resources/read":           {"contents": []h.Object{{"uri": "wiki://pages/1", "text": "A page"}}},
		"prompts/list":             {"prompts": prompts},
		"prompts/get":              {"messages": []h.Object{}},
	}))
	t.Connection("acme", "library", server.URL)
}

func (t *tour) mcpMethods() {
	for method, params := range map[string]h.Object{
		"tools/list": nil, "resources/list": nil, "resources/templates/list": nil, "prompts/list": nil,
		"tools/call":     {"name": "server-0__tool_0"},
		"resources/read": {"uri": "wiki://pages/1"},
		"prompts/get":    {"name": "library__prompt_1"},
	} {
		t.time("MCP "+method, func() { h.Contains(t.r, t.agent.MCP(method, params).OK().Body, `"result"`) })
	}
}
