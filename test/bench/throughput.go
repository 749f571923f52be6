package main

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/internal/jsonrpc"
	h "github.com/regate/regate/test/harness"
)

var (
	_ = add("throughput", throughput)
	_ = add("decisions", decisionRate)
)

const (
	callers  = 16
	spurt    = time.Second
	echoCall = `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"echo","arguments":{"message":"hello"}}}`
)

// caller repeats one request on one connection, at little cost of its own, and checks each answer.
func caller(r *run, address, token, body, want string) func() {
	target, err := url.Parse(address)
	h.Check(r, err)
	connection, err := new(net.Dialer).Dial("tcp", target.Host)
	h.Check(r, err)
	r.Cleanup(func() { _ = connection.Close() })
	request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\nContent-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\nContent-Length: %d\r\n\r\n%s", target.Path, target.Host, token, len(body), body)
	in, answer, wanted := bufio.NewReaderSize(connection, 64<<10), &bytes.Buffer{}, []byte(want)
	return func() {
		_, err := connection.Write(request)
		h.Check(r, err)
		response, err := http.ReadResponse(in, nil)
		h.Check(r, err)
		defer response.Body.Close()
		answer.Reset()
		if _, err = answer.ReadFrom(response.Body); err != nil || !bytes.Contains(answer.Bytes(), wanted) {
			r.Fatalf("%s answered %.300s (%v)", address, answer, err)
		}
	}
}

// crowd is a step whose time is that of one call among many at once.
func crowd(newCaller func(i int) func()) step {
	var calls []func()
	for i := range callers {
		calls = append(calls, newCaller(i))
	}
	return func(int) time.Duration {
		started, total := time.Now(), 0
		for _, made := range h.Together(callers, func(i int) (made int) {
			for ; time.Since(started) < spurt; made++ {
				calls[i]()
			}
			return made
		}) {
			total += made
		}
		return time.Since(started) / time.Duration(max(total, 1))
	}
}

func perSecond(each time.Duration) int { return int(time.Second / each) }

func echoServer(r *run, text string) string {
	results := map[string][]byte{
		"initialize": []byte(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}`),
		"tools/list": h.Encode(h.Object{"tools": []h.Object{h.ToolOf("echo", "read")}}), "tools/call": h.Encode(h.TextResult(text)),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, _ := io.ReadAll(request.Body)
		message, _ := jsonrpc.Parse(body)
		answer := jsonrpc.Message{ID: message.ID, Result: results[message.Method]}.Encode()
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", fmt.Sprint(len(answer)))
		_, _ = w.Write(answer)
	}))
	r.Cleanup(server.Close)
	return server.URL + "/mcp"
}

// With identity, a profile, an argument rule, a secret to redact and the durable audit:
// the calls a second of 16 callers, and what regate adds to one caller's call.
func throughput(r *run) {
	s := h.Start(r, h.Config{"allowedUpstreamNetworks": h.Loopback})
	for _, size := range []int{100, 25_000} {
		text, company := strings.Repeat("func Parse(text string) error { return nil } ", 600)[:size], fmt.Sprint("size-", size)
		direct := echoServer(r, text)
		s.Connection(company, "echo", direct)
		s.Profile(company, "all", "company", "")
		s.Policy(company, "no-keys", "block", h.Object{"conditions": h.Object{"arguments": h.Object{"fieldMatches": h.Object{"message": "^key-"}}}})
		s.Post(h.Company(company, "/secrets"), h.Object{"name": "key", "value": "a-stored-secret"}).OK()
		governed := func(i int) func() {
			return caller(r, *s.URL+"/mcp", s.Agent(company, fmt.Sprint("agent-", i)).Token, echoCall, text)
		}
		ungoverned := func(int) func() { return caller(r, direct, "none", echoCall, text) }
		times := interleave(5, crowd(governed), crowd(ungoverned))
		r.Logf("        %d B results, 16 callers: %d calls a second; with no gateway: %d", size, perSecond(times[0]), perSecond(times[1]))

		through, straight := governed(0), ungoverned(0)
		times = interleave(2000, func(int) time.Duration { return timed(through) }, func(int) time.Duration { return timed(straight) }, syncer(r))
		atMost(fmt.Sprintf("%d B results, added to one caller's call", size), times[0]-times[1], "one fsync and 0.4 ms", times[2]+400*time.Microsecond, 1)
	}
}

// /api/decision, which also records, answers twice as many requests a second as stock OPA with the same bundle.
func decisionRate(r *run) {
	folder := h.Project(r, "acme")
	document, work := typicalDocument(folder), h.Dir(r)
	archive := filepath.Join(work, "bundle.tar.gz")
	h.CLI(r, "bundle", "keygen", "--out", work).OK()
	h.CLI(r, "bundle", "build", "--key", filepath.Join(work, "private.pem"), "--revision", "1", "--out", archive,
		h.Write(r, h.Dir(r), h.Files{"companies/" + companyID(0) + "/data.json": string(h.Encode(h.Object{"governance": document}))})).OK()
	s, address := h.Start(r, h.Config{"autoIndex": true, "bundle": h.Object{"path": archive}}), h.FreeAddress(r)
	arguments := []string{"run", "--server", "--addr", address, "--skip-version-check", "--log-level", "error", "--verification-key", filepath.Join(work, "public.pem")}
	h.Command{Path: h.Tool(r, "opa"), Args: slices.Concat(arguments, []string{"--bundle", archive})}.Start(r)
	h.Eventually(r, "OPA listens", func() bool {
		connection, err := new(net.Dialer).Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
	input := h.Object{"input": h.Object{
		"actor": h.Object{"companyId": companyID(0), "agentId": "ada"}, "tool": h.Object{"name": "codegraph_search"},
		"arguments": h.Object{"query": "Parse"}, "repository": h.Object{"indexPermitted": true},
	}}
	side := func(address, token string, body h.Object) step {
		return crowd(func(int) func() { return caller(r, address, token, string(h.Encode(body)), `"reasonCode":"allowed"`) })
	}
	times := interleave(5, side(*s.URL+"/api/decision", s.Token, decisionBody(0)), side("http://"+address+"/v1/data/regate/decision", "none", input))
	r.Logf("        16 callers: %d decisions a second; stock OPA: %d", perSecond(times[0]), perSecond(times[1]))
	atMost("the time for each", times[0], "stock OPA's", times[1], 0.5)
}
