package main

import (
	"bufio"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strconv"
	"time"

	"github.com/regate/regate/internal/host/egress"
	"github.com/regate/regate/internal/source/sandbox"
	h "github.com/regate/regate/test/harness"
)

var _ = add("egress", download)

var downloadSizes = []int{1 << 20, 256 << 20}

// zeros serves as many as the query says.
var zeros = http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
	size, _ := strconv.Atoi(request.URL.RawQuery)
	w.Header().Set("Content-Length", request.URL.RawQuery)
	for block := make([]byte, 1<<20); size > 0; size -= len(block) {
		_, _ = w.Write(block)
	}
})

// A download in the sandbox, from a granted host, takes at most 1.3 times as long as outside it.
func download(r *run) {
	site := httptest.NewServer(zeros)
	r.Cleanup(site.Close)
	hosts, err := egress.ParseHosts([]string{site.Listener.Addr().String()})
	h.Check(r, err)
	dialer, err := egress.NewDialer(egress.Settings{}, nil)
	h.Check(r, err)
	inside, err := sandbox.Start(sandbox.Spec{
		Path: "/bin/sh", Env: []string{"PATH=/usr/bin"}, Read: []string{"/bin", "/usr"},
		Network: dialer.Proxy(hosts, false),
	})
	h.Check(r, err)
	r.Cleanup(inside.Stop)

	outside := &exec.Cmd{Path: "/bin/sh", Env: []string{"PATH=/usr/bin"}}
	commands, err := outside.StdinPipe()
	h.Check(r, err)
	answers, err := outside.StdoutPipe()
	h.Check(r, err)
	h.Check(r, outside.Start())
	r.Cleanup(func() { _, _ = commands.Close(), outside.Wait() })

	for _, size := range downloadSizes {
		times := interleave(41,
			curlIn(r, inside.Stdin, inside.Stdout, site.URL, size), curlIn(r, commands, answers, site.URL, size))
		atMost(fmt.Sprintf("curl fetches %d MiB in the sandbox", size>>20), times[0], "outside", times[1], 1.3)
	}
}

// curlIn has a shell download so many bytes.
func curlIn(r *run, commands io.Writer, answers io.Reader, site string, size int) step {
	lines := bufio.NewScanner(answers)
	return func(int) time.Duration {
		return timed(func() {
			_, err := fmt.Fprintf(commands, "curl -sk -o /dev/null -w '%%{size_download}\\n' '%s?%d'\n", site, size)
			h.Check(r, err)
			lines.Scan()
			h.Equal(r, "the bytes that arrived", lines.Text(), strconv.Itoa(size))
		})
	}
}
