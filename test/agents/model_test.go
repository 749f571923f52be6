//go:build agents

package agents

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"

	h "github.com/regate/regate/test/harness"
)

const delegatedTask = "Read those files for me."

// step is a call that the model asks for.
type step struct {
	tool      string
	arguments any
}

// model asks for one step after another, and keeps all that it is sent.
// It is also the clients' proxy, which lets nothing out.
type model struct {
	URL   string
	steps []step
	// delegated are the steps of a subagent.
	delegated []step

	mu   sync.Mutex
	sent strings.Builder
}

func newModel(t *testing.T, steps []step) *model {
	m := &model{steps: steps}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	m.URL = server.URL
	return m
}

func (m *model) received() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sent.String()
}

func (m *model) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body) // a client that has left needs no answer
	m.mu.Lock()
	m.sent.Write(append(body, '\n'))
	m.mu.Unlock()
	w.Header().Set("Content-Type", "text/event-stream")
	switch path := r.URL.Path; {
	case r.Method != http.MethodPost || r.URL.IsAbs():
		http.Error(w, "only the model is here", http.StatusForbidden)
	case strings.HasSuffix(path, "/messages"):
		m.next(body, `"type":"tool_result"`).asMessages(w)
	case strings.HasSuffix(path, "/responses"):
		m.next(body, `_call_output"`).asResponses(w)
	case strings.HasSuffix(path, ":streamGenerateContent"):
		m.next(body, `"functionResponse"`).asGemini(w)
	default:
		http.NotFound(w, r)
	}
}

// turn has no tool once the model is done.
type turn struct {
	step
	id string
}

// next counts the results in the conversation so far.
func (m *model) next(request []byte, result string) turn {
	done := strings.Count(string(request), result)
	next := turn{id: fmt.Sprint("call_", done)}
	steps := m.steps
	if text := string(request); strings.Contains(text, delegatedTask) && !strings.Contains(text, "no-removing") {
		steps = m.delegated // its parent has met that rule
	}
	if done < len(steps) && len(h.Parse(request).List("tools")) > 0 {
		next.step = steps[done]
	}
	return next
}

func send(w io.Writer, kind string, event h.Object) {
	event["type"] = kind
	fmt.Fprintf(w, "event: %s\ndata: %s\n\n", kind, h.Encode(event))
}

func (t turn) asMessages(w io.Writer) {
	block, reason := h.Object{"type": "text", "text": ""}, "end_turn"
	delta := h.Object{"type": "text_delta", "text": "done"}
	if t.tool != "" {
		block, reason = h.Object{"type": "tool_use", "id": t.id, "name": t.tool, "input": h.Object{}}, "tool_use"
		delta = h.Object{"type": "input_json_delta", "partial_json": string(h.Encode(t.arguments))}
	}
	usage := h.Object{"input_tokens": 1, "output_tokens": 1}
	send(w, "message_start", h.Object{"message": h.Object{
		"id": "msg_" + t.id, "type": "message", "role": "assistant", "model": "scripted", "content": []any{},
		"usage": usage,
	}})
	send(w, "content_block_start", h.Object{"index": 0, "content_block": block})
	send(w, "content_block_delta", h.Object{"index": 0, "delta": delta})
	send(w, "content_block_stop", h.Object{"index": 0})
	send(w, "message_delta", h.Object{"delta": h.Object{"stop_reason": reason}, "usage": usage})
	send(w, "message_stop", h.Object{})
}

func (t turn) asResponses(w io.Writer) {
	arguments := string(h.Encode(t.arguments))
	item := h.Object{"type": "function_call", "call_id": t.id, "name": t.tool, "arguments": arguments}
	switch namespace, name, isMCP := strings.Cut(t.tool, "/"); {
	case isMCP:
		item["namespace"], item["name"] = namespace, name
	case t.tool == "apply_patch":
		item = h.Object{"type": "custom_tool_call", "call_id": t.id, "name": t.tool, "input": t.arguments}
	case t.tool == "":
		content := []h.Object{{"type": "output_text", "text": "done"}}
		item = h.Object{"type": "message", "role": "assistant", "content": content}
	}
	send(w, "response.created", h.Object{"response": h.Object{"id": t.id}})
	send(w, "response.output_item.done", h.Object{"item": item})
	send(w, "response.completed", h.Object{"response": h.Object{"id": t.id}})
}

func (t turn) asGemini(w io.Writer) {
	part := h.Object{"text": "done"}
	if t.tool != "" {
		part = h.Object{"functionCall": h.Object{"name": t.tool, "args": t.arguments}}
	}
	candidate := h.Object{"content": h.Object{"role": "model", "parts": []h.Object{part}}, "finishReason": "STOP"}
	fmt.Fprintf(w, "data: %s\n\n", h.Encode(h.Object{"candidates": []h.Object{candidate}}))
}
