package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

type counted struct {
	*httptest.Server
	client             *http.Client
	connections, posts atomic.Int64
}

func serve(t *testing.T, handle http.HandlerFunc) *counted {
	t.Helper()
	s := &counted{client: NewClient([]netip.Prefix{netip.MustParsePrefix("127.0.0.0/8")})}
	s.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.posts.Add(1)
		handle(w, r)
	}))
	s.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			s.connections.Add(1)
		}
	}
	s.Start()
	t.Cleanup(s.Close)
	return s
}

// post reads at most so many bytes of the answer.
func (s *counted) post(ctx context.Context, body string, most int64) (string, error) {
	request, _ := http.NewRequestWithContext(ctx, http.MethodPost, s.URL, strings.NewReader(body))
	response, err := s.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, most))
	return string(answer), err
}

func (s *counted) wantEcho(t *testing.T, body string, connections int64) {
	t.Helper()
	if got, err := s.post(t.Context(), body, 1<<20); got != body || err != nil || s.connections.Load() != connections {
		t.Fatalf("got %.20q, %v after %d connections, want %.20q after %d", got, err, s.connections.Load(), body, connections)
	}
}

func echo(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	w.WriteHeader(http.StatusEarlyHints)
	_, _ = w.Write(body)
}

func TestAConnectionIsUsedAgainOnlyIfNothingIsLeftOnIt(t *testing.T) {
	s := serve(t, echo)
	long := strings.Repeat("x", longestInlineBody)
	s.wantEcho(t, "first", 1)
	s.wantEcho(t, long, 1) // its answer is chunked
	if _, err := s.post(t.Context(), long, 10); err != nil {
		t.Fatal(err)
	}
	s.wantEcho(t, "after half an answer", 2)
	s.CloseClientConnections()
	time.Sleep(10 * time.Millisecond) // for the hang-up to arrive
	s.wantEcho(t, "after a hang-up", 3)
	s.wantEcho(t, long+long, 4)
}

func TestAnAnswerThatNobodyAskedForReachesNobody(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		conn, _, _ := http.NewResponseController(w).Hijack()
		t.Cleanup(func() { _ = conn.Close() })
		const answer = "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\n%s"
		_, _ = fmt.Fprintf(conn, answer+answer, body, "bad")
	})
	s.wantEcho(t, "one", 1)
	s.wantEcho(t, "two", 2)
}

func TestAPostThatMayHaveRunIsNotSentAgain(t *testing.T) {
	var broken atomic.Bool
	s := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if broken.Load() {
			panic(http.ErrAbortHandler)
		}
		echo(w, r)
	})
	s.wantEcho(t, "first", 1)
	broken.Store(true)
	if _, err := s.post(t.Context(), "second", 100); err == nil || s.posts.Load() != 2 {
		t.Errorf("got %v after %d posts", err, s.posts.Load())
	}
}

func TestAnEndlessHeaderIsRefused(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Long", strings.Repeat("x", 2<<20)) })
	if _, err := s.post(t.Context(), "call", 100); !errors.Is(err, errLongHeader) {
		t.Errorf("got %v", err)
	}
}

func TestCancellingHangsUpBeforeAndDuringTheAnswer(t *testing.T) {
	for _, begun := range []bool{false, true} {
		ctx, cancel := context.WithCancel(t.Context())
		hungUp := make(chan struct{})
		s := serve(t, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.ReadAll(r.Body)
			if begun {
				_ = http.NewResponseController(w).Flush()
			}
			time.AfterFunc(10*time.Millisecond, cancel)
			<-r.Context().Done()
			close(hungUp)
		})
		if _, err := s.post(ctx, "call", 100); !errors.Is(err, context.Canceled) {
			t.Errorf("got %v", err)
		}
		<-hungUp
	}
}
