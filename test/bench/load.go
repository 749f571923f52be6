package main

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	h "github.com/regate/regate/test/harness"
)

const (
	callers = 16
	spurt   = time.Second
	// Each request has a number of its own in this place, so that no answer can come from memory.
	serialMark = "############"
)

// post is a request to repeat, and a text that each answer must hold.
type post struct {
	url, token, body, want string
	headers                []string
}

// caller repeats a request on one connection, at little cost of its own, and checks each answer.
func caller(r *run, p post) func() {
	target, err := url.Parse(p.url)
	h.Check(r, err)
	request := fmt.Appendf(nil, "POST %s HTTP/1.1\r\nHost: %s\r\nAuthorization: Bearer %s\r\n"+
		"Content-Type: application/json\r\n"+
		"Accept: application/json, text/event-stream\r\n%s\r\n\r\n%s", target.Path, target.Host, p.token,
		strings.Join(append([]string{fmt.Sprint("Content-Length: ", len(p.body))}, p.headers...), "\r\n"), p.body)
	connection := dial(r, target)
	in, answer, wanted := bufio.NewReaderSize(connection, 64<<10), &bytes.Buffer{}, []byte(p.want)
	serial := bytes.Index(request, []byte(serialMark))
	return func() {
		if serial >= 0 {
			strconv.AppendInt(request[:serial], 1e11+rand.Int64N(9e11), 10)
		}
		_, err := connection.Write(request)
		h.Check(r, err)
		response, err := http.ReadResponse(in, nil)
		h.Check(r, err)
		defer response.Body.Close()
		answer.Reset()
		if _, err = answer.ReadFrom(response.Body); err != nil || !holds(answer.Bytes(), wanted) {
			r.Fatalf("%s answered %.300s (%v)", p.url, answer, err)
		}
	}
}

func dial(r *run, target *url.URL) net.Conn {
	connection, err := new(net.Dialer).Dial("tcp", target.Host)
	h.Check(r, err)
	r.Cleanup(func() { _ = connection.Close() })
	if target.Scheme != "https" {
		return connection
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(echoCertificate())
	return tls.Client(connection, &tls.Config{RootCAs: trusted, ServerName: target.Hostname()})
}

// holds is Contains, which would hash all of a long text that begins with a quote.
func holds(answer, wanted []byte) bool {
	at := bytes.Index(answer, wanted[:min(len(wanted), 32)])
	return at >= 0 && bytes.HasPrefix(answer[at:], wanted)
}

// alone is a step of one call.
func alone(r *run, p post) step {
	call := caller(r, p)
	return func(int) time.Duration { return timed(call) }
}

// crowd is a step whose time is that of one call among many at once.
func crowd(r *run, postOf func(caller int) post) step {
	posts := postsOf(postOf)
	return func(int) time.Duration {
		each, _ := burst(r, posts)
		return each
	}
}

func postsOf(postOf func(caller int) post) (posts []post) {
	for i := range callers {
		posts = append(posts, postOf(i))
	}
	return posts
}

// burst has a caller repeat each request for a spurt. It returns the spurt's time for each call, and each call's own.
func burst(r *run, posts []post) (each time.Duration, times []time.Duration) {
	var calls []func()
	for _, p := range posts {
		calls = append(calls, caller(r, p))
	}
	started := time.Now()
	byCaller := h.Together(len(calls), func(i int) (own []time.Duration) {
		for time.Since(started) < spurt {
			own = append(own, timed(calls[i]))
		}
		return own
	})
	took := time.Since(started)
	if r.failed {
		r.Fatalf("a caller got a wrong answer")
	}
	times = slices.Concat(byCaller...)
	return took / time.Duration(len(times)), times
}

// warmUntilSteady repeats a spurt until it is no longer a twentieth faster than the one before.
func warmUntilSteady(side step) {
	last, now := side(0), side(0)
	for now < last-last/20 {
		last, now = now, side(0)
	}
}

// rates warms each side up, and returns their medians.
func rates(sides ...step) (medians []perSecond) {
	for _, side := range sides {
		warmUntilSteady(side)
	}
	for _, each := range interleave(7, sides...) {
		medians = append(medians, rateOf(each))
	}
	return medians
}

func rateOf(each time.Duration) perSecond { return perSecond(time.Second) / perSecond(each) }

func awaitListener(r *run, address string) {
	h.Eventually(r, "something listens on "+address, func() bool {
		connection, err := new(net.Dialer).Dial("tcp", address)
		return err == nil && connection.Close() == nil
	})
}
