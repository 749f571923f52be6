package server

import (
	"bytes"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/regate/regate/internal/wire/jsonrpc"
)

// A call that the door accepts is the one that encoding/json reads, every answer is JSON,
// and the client's own _meta goes no further.
func FuzzMCPMessages(f *testing.F) {
	const meta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",` +
		`"io.modelcontextprotocol\/clientCapabilities":{},"progressToken":1,"trace":"x"}`
	f.Add([]byte(`{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"a","arguments":{"b":1},`+meta+`}}`),
		"2026-07-28", "tools/call", "a")
	f.Add([]byte(`{"jsonrpc":"2.0","id":"x","method":"tools/call","params":{"name":"a","Name":"b","_meta":null}}`),
		"2025-06-18", "", "")
	f.Add([]byte(`{"jsonrpc":"2.0","id":null,"method":"tools/list"}`), "1999", "", "")
	f.Add([]byte(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":1}}`), "", "", "")
	f.Add([]byte(`[{"jsonrpc":"2.0"}]`), "", "", "")
	f.Fuzz(func(t *testing.T, body []byte, version, method, name string) {
		header := http.Header{"Mcp-Protocol-Version": {version}, "Mcp-Method": {method}, "Mcp-Name": {name}}
		message, fault := readMessage(header, body)
		if fault != nil {
			reply := (jsonrpc.Message{ID: message.replyID(), Error: fault}).Encode()
			if !json.Valid(reply) || !bytes.Contains(reply, []byte(`"code":-32`)) {
				t.Errorf("the refusal is %q", reply)
			}
			return
		}
		sent := objectOf(body)
		params := objectOf(sent["params"])
		if textOf(sent["method"]) != message.Method || textOf(params["name"]) != message.params.Name ||
			textOf(sent["jsonrpc"]) != "2.0" ||
			params["arguments"] != nil && !bytes.Equal(params["arguments"], message.params.Arguments) {
			t.Errorf("read %+v", message)
		}
		if message.isOurs() && message.modern && method != message.Method {
			t.Errorf("a proxy saw the method %q, and we %q", method, message.Method)
		}
		reply := objectOf(message.reply([]byte(`{}`)).Encode())
		if reply["result"] == nil || message.Method == "tools/call" && !bytes.Equal(reply["id"], sent["id"]) {
			t.Errorf("the reply is %q", reply)
		}
		forwarded := objectOf(message.params.metaForServer())
		for key, value := range objectOf(params["_meta"]) {
			if key == "progressToken" || strings.HasPrefix(key, "io.modelcontextprotocol/") {
				value = nil
			}
			if !bytes.Equal(forwarded[key], value) {
				t.Errorf("the server gets %q as %q", key, forwarded[key])
			}
		}
	})
}

func objectOf(data []byte) (members map[string]json.RawMessage) {
	_ = json.Unmarshal(data, &members) // what is no object has no members
	return members
}

func textOf(data []byte) (text string) {
	_ = json.Unmarshal(data, &text) // what is no string is ""
	return text
}
