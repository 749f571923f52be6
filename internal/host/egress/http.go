package egress

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httputil"
)

// refusedError marks a refusal, as against a failure to connect.
type refusedError struct{ error }

// largeBuffers take an eighth of the system calls that the proxy's own would.
type largeBuffers struct{}

func (largeBuffers) Get() []byte { return make([]byte, 256<<10) }

func (largeBuffers) Put([]byte) {}

// ServeHTTP is the same network as an HTTP proxy, for a child whose connections the sandbox cannot redirect.
func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		p.serveTunnel(w, r)
		return
	}
	forward := httputil.ReverseProxy{
		Rewrite: func(*httputil.ProxyRequest) {}, // the request already has the server's URL
		Transport: &http.Transport{
			DisableKeepAlives: true, DisableCompression: true,
			DialContext: func(ctx context.Context, _, hostPort string) (net.Conn, error) {
				return p.dial(ctx, "http", hostPort)
			},
		},
		ErrorHandler: writeFailure, BufferPool: largeBuffers{},
	}
	forward.ServeHTTP(w, r)
}

func (p *Proxy) serveTunnel(w http.ResponseWriter, r *http.Request) {
	server, err := p.dial(r.Context(), "https", r.Host)
	if err != nil {
		writeFailure(w, r, err)
		return
	}
	defer server.Close()
	child, early, err := http.NewResponseController(w).Hijack()
	if err != nil {
		writeFailure(w, r, err)
		return
	}
	// If either write fails, so does join.
	_, _ = io.WriteString(child, "HTTP/1.1 200 OK\r\n\r\n")
	_, _ = io.CopyN(server, early, int64(early.Reader.Buffered()))
	join(r.Context(), child, server)
}

// Forward joins a child's connection to HOST:PORT, or closes it.
func (p *Proxy) Forward(ctx context.Context, child net.Conn, hostPort string) {
	server, err := p.dial(ctx, "https", hostPort)
	if err != nil {
		_ = child.Close()
		return
	}
	join(ctx, child, server)
}

func (p *Proxy) dial(ctx context.Context, scheme, hostPort string) (net.Conn, error) {
	to, err := parseDestination(hostPort)
	if err != nil {
		return nil, err
	}
	if err := p.Decide(ctx, to); err != nil {
		return nil, refusedError{p.refuse(Refusal{to, err, to.String()})}
	}
	conn, err := p.dialer.dial(ctx, scheme, to, p.check)
	if p.Dialled != nil {
		p.Dialled(ctx, err)
	}
	if errors.Is(err, ErrForbiddenAddress) {
		return nil, refusedError{p.refuse(Refusal{Destination: to, Reason: ErrForbiddenAddress})}
	}
	return conn, err
}

func writeFailure(w http.ResponseWriter, r *http.Request, err error) {
	if _, refused := errors.AsType[refusedError](err); refused {
		http.Error(w, "regate refused "+r.Host+": "+err.Error(), http.StatusForbidden)
		return
	}
	http.Error(w, "regate cannot reach "+r.Host+": "+err.Error(), http.StatusBadGateway)
}
