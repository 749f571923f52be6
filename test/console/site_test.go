package console_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

const latency = 200 * time.Millisecond

// site is a deployment as a browser reaches it, with an admin of acme signed in.
type site struct {
	*h.Service
	replicas []*h.Service
	proxy    *proxy
	browser  *browser
}

// plainSite is one service, which the admin signs in to with a token.
func plainSite(t *testing.T) *site {
	s := stage.Start(t)
	p := &proxy{replicas: []*h.Service{s}}
	front := httptest.NewServer(p)
	t.Cleanup(front.Close)
	b := browse(t, front.URL)
	b.signIn(s.Issue("acme", "admin").Token)
	return &site{s, p.replicas, p, b}
}

// proxy sends each request to the next replica.
type proxy struct {
	replicas []*h.Service
	turn     atomic.Int32
	twice    atomic.Pointer[doubleSending]
}

// doubleSending holds a form back until it has been sent again, so that both arrive at once however slow the host is.
type doubleSending struct {
	arrivals atomic.Int32
	second   chan struct{}
	answered sync.WaitGroup
	// outcomes are the cookies that name what became of each.
	outcomes [2]string
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	forward := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			target, _ := url.Parse(*p.replicas[int(p.turn.Add(1))%len(p.replicas)].URL)
			r.SetURL(target)
			r.SetXForwarded()
			r.Out.Host = r.In.Host
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	twice := p.twice.Load()
	if twice == nil || r.Method != http.MethodPost || r.Header.Get("Sec-Fetch-Mode") != "navigate" {
		forward.ServeHTTP(w, r)
		return
	}
	defer twice.answered.Done()
	_ = r.ParseForm() // the browser hangs up on the first, so its body is read now
	ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), h.Patience)
	defer cancel()
	body := r.PostForm.Encode()
	held, _ := http.NewRequestWithContext(ctx, r.Method, r.URL.String(), strings.NewReader(body))
	held.Header, held.Host, held.TLS = r.Header, r.Host, r.TLS
	arrival := twice.arrivals.Add(1)
	if arrival == 2 {
		p.twice.Store(nil)
		close(twice.second)
	}
	select {
	case <-twice.second:
	case <-ctx.Done():
	}
	time.Sleep(latency)
	forward.ModifyResponse = func(answer *http.Response) error {
		twice.outcomes[arrival-1] = answer.Header.Get("Set-Cookie")
		return nil
	}
	forward.ServeHTTP(w, held)
}

// doubleClick sends a form twice, and fails unless both are answered with one outcome.
func (s *site) doubleClick(words string) {
	b, twice := s.browser, &doubleSending{second: make(chan struct{})}
	b.t.Helper()
	twice.answered.Add(2)
	click := b.clicking(words)
	evaluate[bool](b, `window.wasSent = true`)
	s.proxy.twice.Store(twice)
	run(b, click)
	h.Eventually(b.t, "the first click arrives", func() bool { return twice.arrivals.Load() == 1 })
	run(b, click)
	b.awaitTrue(`!window.wasSent && document.readyState === "complete"`)
	h.Equal(b.t, "the forms that were sent", twice.arrivals.Load(), 2)
	twice.answered.Wait()
	h.Contains(b.t, twice.outcomes[0], "-outcome=")
	h.Equal(b.t, "the second click's outcome", twice.outcomes[1], twice.outcomes[0])
}
