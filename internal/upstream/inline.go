package upstream

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"slices"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpguts"
)

// A socket takes a body of this size at once, even if the server answers without reading it.
const longestInlineBody = 32 << 10

var errLongHeader = errors.New("its answer's headers are longer than 1 MiB")

// inline makes a small cleartext post on its caller's goroutine. http.Transport would pass it through two
// others, which costs a call to a server nearby a twentieth of its time. All other requests are left to that.
type inline struct {
	settings *http.Transport

	mu   sync.Mutex
	idle map[string][]*line // by host, the latest used last
	kept int
}

// line is one connection.
type line struct {
	net.Conn
	host    string
	allowed io.LimitedReader // bounds a response's header
	in      *bufio.Reader
	out     *bufio.Writer
	expiry  *time.Timer
}

func (t *inline) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method != http.MethodPost || request.ContentLength <= 0 || request.ContentLength > longestInlineBody {
		return nil, http.ErrSkipAltProtocol
	}
	ctx := request.Context()
	l, err := t.connect(ctx, request)
	if err != nil {
		return nil, errors.Join(err, request.Body.Close())
	}
	stop := context.AfterFunc(ctx, l.close)
	response, err := l.exchange(request, t.settings.MaxResponseHeaderBytes)
	if err != nil {
		stop()
		l.close()
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	reusable := !response.Close && !request.Close
	response.Body = &inlineBody{ctx: ctx, rest: response.Body, atEnd: response.Body == http.NoBody, release: func(whole bool) {
		if stop() && whole && reusable {
			t.keep(l)
		} else {
			l.close()
		}
	}}
	return response, nil
}

func (t *inline) connect(ctx context.Context, request *http.Request) (*line, error) {
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	for l := t.take(request.URL.Host); l != nil; l = t.take(request.URL.Host) {
		if l.isSilent() {
			return l, nil
		}
		l.close()
	}
	address, err := httpguts.PunycodeHostPort(net.JoinHostPort(request.URL.Hostname(), cmp.Or(request.URL.Port(), "80")))
	if err != nil {
		return nil, err
	}
	conn, err := t.settings.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	l := &line{Conn: conn, host: request.URL.Host, allowed: io.LimitedReader{R: conn}, out: bufio.NewWriter(conn)}
	l.in = bufio.NewReader(&l.allowed)
	return l, nil
}

func (t *inline) take(host string) *line {
	t.mu.Lock()
	defer t.mu.Unlock()
	lines := t.idle[host]
	if len(lines) == 0 {
		return nil
	}
	l := lines[len(lines)-1]
	t.idle[host] = lines[:len(lines)-1]
	t.kept--
	return l
}

func (t *inline) keep(l *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.idle[l.host]) >= t.settings.MaxIdleConnsPerHost || t.kept >= t.settings.MaxIdleConns {
		l.close()
		return
	}
	t.idle[l.host] = append(t.idle[l.host], l)
	t.kept++
	if l.expiry == nil {
		l.expiry = time.AfterFunc(t.settings.IdleConnTimeout, func() { t.expire(l) })
	} else {
		l.expiry.Reset(t.settings.IdleConnTimeout)
	}
}

// expire spares a line that is in use.
func (t *inline) expire(l *line) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if at := slices.Index(t.idle[l.host], l); at >= 0 {
		t.idle[l.host] = slices.Delete(t.idle[l.host], at, at+1)
		t.kept--
		l.close()
	}
	if len(t.idle[l.host]) == 0 {
		delete(t.idle, l.host)
	}
}

func (l *line) close() { _ = l.Close() } // nothing is left to send

// isSilent reports whether the server has neither hung up nor sent anything since its last response.
// It is asked before a call is sent, because a call that may have run is never sent again.
func (l *line) isSilent() (silent bool) {
	tcp, _ := l.Conn.(*net.TCPConn)
	socket, err := tcp.SyscallConn()
	return err == nil && l.in.Buffered() == 0 && socket.Control(func(fd uintptr) {
		_, err := syscall.Read(int(fd), make([]byte, 1))
		silent = errors.Is(err, syscall.EAGAIN)
	}) == nil && silent
}

func (l *line) exchange(request *http.Request, maxHeaderBytes int64) (*http.Response, error) {
	if err := cmp.Or(request.Write(l.out), l.out.Flush()); err != nil {
		return nil, err
	}
	for l.allowed.N = maxHeaderBytes; ; {
		response, err := http.ReadResponse(l.in, request)
		if err != nil && l.allowed.N == 0 {
			return nil, errLongHeader
		} else if err != nil || response.StatusCode >= http.StatusOK { // anything below is a hint that a response follows
			l.allowed.N = math.MaxInt64
			return response, err
		}
	}
}

// inlineBody gives up its line when it is closed. Only one that was read to its end leaves the line usable.
type inlineBody struct {
	ctx     context.Context
	rest    io.Reader
	atEnd   bool
	release func(whole bool)
}

func (b *inlineBody) Read(into []byte) (int, error) {
	if b.release == nil {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := b.rest.Read(into)
	if b.atEnd = errors.Is(err, io.EOF); err != nil && !b.atEnd {
		err = cmp.Or(context.Cause(b.ctx), err)
	}
	return n, err
}

func (b *inlineBody) Close() error {
	if b.release != nil {
		b.release(b.atEnd)
		b.release = nil
	}
	return nil
}
