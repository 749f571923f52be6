package hooks_test

import (
	"path/filepath"
	"testing"

	"github.com/regate/regate/internal/manage/hooks"
	"github.com/regate/regate/internal/policy/company"
)

// Whatever a client sends is refused or becomes a call of a tool. One that reads or writes names absolute paths.
func FuzzHookEvents(f *testing.F) {
	f.Add("claude", "PreToolUse", "Read", `{"file_path":"~/a/../b"}`)
	f.Add("claude", "PreToolUse", "Glob", `{"pattern":"../{a,b}/**","path":"src"}`)
	f.Add("codex", "PreToolUse", "apply_patch", `{"command":"*** Update File: a\n*** Move to: b\n+x"}`)
	f.Add("gemini", "BeforeTool", "read_many_files", `{"include":["file:///a%2fb","@c/*.go",7]}`)
	f.Add("gemini", "BeforeTool", "web_fetch", `{"prompt":"read https://example.com/a, then ftp://b"}`)
	f.Fuzz(func(t *testing.T, name, eventName, tool, input string) {
		client, err := hooks.Named(name)
		if err != nil {
			return
		}
		event, err := client.Parse([]byte(
			`{"hook_event_name":"` + eventName + `","tool_name":"` + tool + `","tool_input":` + input + `}`))
		if err != nil {
			return
		}
		event.Workdir = "/shop"
		call, err := event.Call()
		if err != nil {
			return
		}
		if call.Tool == "" || call.Arguments["tool"] != event.Tool {
			t.Errorf("the call is %+v", call)
		}
		if call.Tool != company.AgentRead && call.Tool != company.AgentWrite && call.Tool != company.AgentSearch {
			return
		}
		paths, isList := call.Arguments["path"].([]string)
		if !isList {
			paths = []string{call.Arguments["path"].(string)}
		}
		if len(paths) == 0 {
			t.Errorf("%+v names no path", call)
		}
		for _, path := range paths {
			if !filepath.IsAbs(path) {
				t.Errorf("%+v names the relative path %q", call, path)
			}
		}
	})
}
