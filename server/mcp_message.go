package server

import (
	"bytes"
	"cmp"
	"fmt"
	"net/http"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/mark3labs/mcp-go/mcp"

	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/source/upstream"
	"github.com/regate/regate/internal/wire/jsonrpc"
	"github.com/regate/regate/internal/wire/strict"
)

// mcpMessage is a client's message, read only as far as the door needs.
type mcpMessage struct {
	jsonrpc.Message
	params mcpParams
	// modern is the stateless revision, in which each request says what it speaks.
	modern bool
}

// calls has the methods that the policy decides, with the kind of entry that each names. A completion says which.
var calls = map[string]company.Kind{
	upstream.CallTool: company.Tool, upstream.GetPrompt: company.Prompt, upstream.ReadResource: company.Resource,
	upstream.Complete: "",
}

func (m mcpMessage) isCall() bool {
	_, is := calls[m.Method]
	return is
}

// isRetry reports whether the message brings the input that an earlier one was asked for.
func (m mcpMessage) isRetry() bool { return m.modern && m.params.requestState != "" }

// isAnswer reports whether the message is a response to a question of regate's.
func (m mcpMessage) isAnswer() bool {
	return m.Method == "" && bytes.HasPrefix(m.ID, []byte(`"`+questionPrefix))
}

func newFault(code int, message string) *jsonrpc.Error {
	return &jsonrpc.Error{Code: code, Message: message}
}

func readMessage(header http.Header, body []byte) (m mcpMessage, fault *jsonrpc.Error) {
	var err error
	if m.Message, err = jsonrpc.Parse(body); err != nil {
		if bytes.HasPrefix(bytes.TrimSpace(body), []byte("[")) {
			return mcpMessage{}, newFault(mcp.INVALID_REQUEST, "a batch is not accepted; post each message by itself")
		}
		return mcpMessage{}, newFault(mcp.PARSE_ERROR, "the message "+err.Error())
	}
	switch kind := m.ID.Kind(); {
	case m.Version != mcp.JSONRPC_VERSION:
		return m, newFault(mcp.INVALID_REQUEST, `jsonrpc must be "2.0"`)
	case m.isOurs() && kind != '"' && kind != '0':
		return mcpMessage{}, newFault(mcp.INVALID_REQUEST, m.Method+" needs an id, which is a string or a number")
	}
	if err := m.params.read(m.Method, m.Params); err != nil {
		return m, newFault(mcp.INVALID_PARAMS, "params: "+err.Error())
	}
	if m.isCall() && m.params.Name == "" {
		kind := m.params.kind
		problem := fmt.Sprintf("params.%s is required; name the %s to call", kind.NameField(), kind)
		return m, newFault(mcp.INVALID_PARAMS, problem)
	}
	m.modern = mcp.IsModernProtocol(m.params.version) || mcp.IsModernProtocol(header.Get(mcp.HeaderProtocolVersion))
	if !m.isOurs() {
		return m, nil
	}
	return m, m.checkRevision(header)
}

// isOurs is false for a message that the MCP library checks and answers.
func (m mcpMessage) isOurs() bool {
	return m.isCall() || lists[m.Method].key != "" || m.Method == upstream.Listen
}

// checkRevision holds a request to the rules of the revision that it names.
func (m mcpMessage) checkRevision(header http.Header) *jsonrpc.Error {
	inHeader := header.Get(mcp.HeaderProtocolVersion)
	version := cmp.Or(m.params.version, inHeader)
	switch {
	case version != "" && !mcp.IsValidProtocolVersion(version):
		unsupported := newFault(mcp.UNSUPPORTED_PROTOCOL_VERSION, "unsupported protocol version "+strict.Quote(version))
		unsupported.Data = encode(map[string]any{"requested": version, "supported": mcp.ValidProtocolVersions})
		return unsupported
	case !m.modern:
		return nil
	case m.params.version == "" || m.params.capabilities.Kind() != '{':
		problem := "params._meta must hold " + mcp.MetaKeyProtocolVersion + " and " + mcp.MetaKeyClientCapabilities
		return newFault(mcp.INVALID_PARAMS, problem)
	case inHeader != version:
		problem := "the header " + mcp.HeaderProtocolVersion + " must be " + version + ", as in params._meta"
		return newFault(mcp.HEADER_MISMATCH, problem)
	}
	name := func() (string, bool) { return m.params.Name, true }
	if err := mcp.ValidateStandardHeadersFunc(header.Get, version, mcp.MCPMethod(m.Method), name); err != nil {
		return newFault(mcp.HEADER_MISMATCH, err.Error())
	}
	return nil
}

func (m mcpMessage) replyID() jsontext.Value {
	if m.ID == nil {
		return jsontext.Value("null")
	}
	return m.ID
}

// reply takes a result that is an object, and has no resultType.
func (m mcpMessage) reply(result jsontext.Value) jsonrpc.Message {
	reply := jsonrpc.Message{ID: m.ID, Result: result}
	if m.modern {
		reply.ResultType = jsonrpc.Complete
	}
	return reply
}
