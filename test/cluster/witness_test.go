//go:build cluster

package cluster

import (
	"context"
	"fmt"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	h "github.com/regate/regate/test/harness"
)

const (
	witnessAddress, witnessFile = "WITNESS_ADDRESS", "WITNESS_FILE"
	// With a mark after it, this is the URI of a resource.
	markURI = "witness://marks/"
)

// The test binary is also the witness, so that the witness can be killed.
func TestMain(m *testing.M) {
	if address := os.Getenv(witnessAddress); address != "" {
		log.Fatal(serveWitness(address, os.Getenv(witnessFile)))
	}
	os.Exit(m.Run())
}

func serveWitness(address, file string) error {
	notes, err := os.OpenFile(file, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	tools := server.NewMCPServer("witness", "1", server.WithToolCapabilities(false))
	tools.AddResourceTemplate(mcp.NewResourceTemplate(markURI+"{mark}", "marks"),
		func(_ context.Context, read mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
			_, err := fmt.Fprintln(notes, strings.TrimPrefix(read.Params.URI, markURI))
			return []mcp.ResourceContents{mcp.TextResourceContents{URI: read.Params.URI, Text: "done"}}, err
		})
	for _, name := range []string{"look", "capped", "peek", "send", "put"} {
		tool := mcp.NewTool(name, mcp.WithString("mark"),
			mcp.WithReadOnlyHintAnnotation(name != "put"), mcp.WithDestructiveHintAnnotation(false))
		tools.AddTool(tool,
			func(_ context.Context, call mcp.CallToolRequest) (*mcp.CallToolResult, error) {
				_, err := fmt.Fprintln(notes, call.GetString("mark", ""))
				return mcp.NewToolResultText("done"), err
			})
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	fmt.Println("listening")
	return http.Serve(listener, server.NewStreamableHTTPServer(tools, server.WithStateLess(true)))
}

// witness is an MCP server that notes the mark of each call that reaches it. Of its tools, only put writes.
type witness struct {
	*h.Process
	t             *testing.T
	address, file string
}

func startWitness(t *testing.T) *witness {
	w := &witness{t: t, address: h.FreeAddress(t), file: filepath.Join(h.Dir(t), "marks")}
	w.start()
	return w
}

func (w *witness) start() {
	program, err := os.Executable()
	h.Check(w.t, err)
	env := []string{witnessAddress + "=" + w.address, witnessFile + "=" + w.file}
	w.Process = h.Command{Path: program, Env: env}.Start(w.t)
	w.Await("listening")
}

// runs counts how often each mark was called.
func (w *witness) runs() map[string]int {
	counts := map[string]int{}
	for mark := range strings.FieldsSeq(h.Read(w.t, w.file)) {
		counts[mark]++
	}
	return counts
}
