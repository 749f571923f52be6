package launch

import (
	"context"
	"crypto/rand"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/regate/regate/internal/call/runs"
	"github.com/regate/regate/internal/host/egress"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/server"
)

const (
	// At this port a run has both its proxy and regate's doors.
	regatePort = 7465
	regateURL  = "http://127.0.0.1:7465"
	// A connection waits this long for its approval.
	approvalWait = 2 * time.Minute
	// An outcome that takes longer to record becomes unknown.
	longestReport = 2 * time.Second
)

// The routes that a run can reach. Its session would be refused at the others anyway.
var doors = []string{"/mcp", "/api/hook", "/api/identity", "/api/tool-gateway/tools"}

// network is a run's only way out.
type network struct {
	session *client.Client
	dialer  *egress.Dialer
	proxy   *egress.Proxy
	// forwarded are the ports of the host's loopback that the run has. The service may open all of it to the proxy.
	forwarded     egress.Hosts
	opensLoopback bool
	// reports counts the outcomes that are on their way to the record.
	reports sync.WaitGroup
}

func (l *Launcher) network(started *runs.Started) (*network, error) {
	var private []netip.Prefix
	for _, text := range started.PrivateNetworks {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, err
		}
		private = append(private, prefix)
	}
	dialer, err := egress.NewDialer(l.Settings.Outbound, private)
	opensLoopback := egress.Reachable(netip.MustParseAddr("127.0.0.1"), private) ||
		egress.Reachable(netip.IPv6Loopback(), private)
	return &network{session: l.Service.As(started.Token), dialer: dialer, opensLoopback: opensLoopback}, err
}

// A program in a run reaches these without the proxy, so they are the run's own.
var loopbackNames = []string{"localhost", "127.0.0.1", "::1"}

func isLoopback(host string) bool { return slices.Contains(loopbackNames, strings.ToLower(host)) }

func checkPorts(ports []int) error {
	for i, port := range ports {
		if port < 1024 || port > 65535 || port == regatePort || slices.Contains(ports[:i], port) {
			return fmt.Errorf("--forward is %d; name each port once, from 1024 to 65535, and not %d, "+
				"which is regate's in a run", port, regatePort)
		}
	}
	return nil
}

// loopbackPorts finds the ports of those addresses that are on this host.
func loopbackPorts(addresses []string) (ports []int) {
	for _, address := range addresses {
		parsed, err := url.Parse(address)
		if err != nil || parsed.Hostname() != "localhost" && parsed.Hostname() != "127.0.0.1" {
			continue
		}
		if port, _ := strconv.Atoi(parsed.Port()); checkPorts([]int{port}) == nil {
			ports = append(ports, port)
		}
	}
	return ports
}

// serve takes regate's port first, and then the forwarded ones.
func (n *network) serve(life context.Context, ports []int, listeners []net.Listener) {
	for _, port := range ports[1:] {
		n.forwarded = append(n.forwarded, egress.Destination{Host: "localhost", Port: uint16(port)})
	}
	n.proxy = n.dialer.Proxy(n.forwarded, true)
	n.proxy.Decide, n.proxy.Dialled = n.decide, n.report
	front := &http.Server{Handler: n, BaseContext: func(net.Listener) context.Context { return life }}
	go func() { _ = front.Serve(listeners[0]) }()
	context.AfterFunc(life, func() { _ = front.Close() })
	for i, listener := range listeners[1:] {
		context.AfterFunc(life, func() { _ = listener.Close() })
		go func() {
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go n.proxy.Forward(withCallID(life), conn, n.forwarded[i].String())
			}
		}()
	}
}

func (n *network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	isDoor := func(door string) bool { return strings.HasPrefix(path.Clean(r.URL.Path)+"/", door+"/") }
	switch {
	case r.Method == http.MethodConnect || r.URL.IsAbs() && "http://"+r.URL.Host != regateURL:
		n.proxy.ServeHTTP(w, r.WithContext(withCallID(r.Context())))
	case slices.ContainsFunc(doors, isDoor) || r.URL.Path == "/api/companies": // `regate call` asks for its own
		n.session.Pass(w, r)
	default:
		client.Refuse(w, "a run can call tools, and use nothing else of regate's API")
	}
}

type callIDKey struct{}

// withCallID ties a connection's decision to its outcome.
func withCallID(ctx context.Context) context.Context {
	return context.WithValue(ctx, callIDKey{}, rand.Text())
}

func (n *network) decide(ctx context.Context, to egress.Destination) error {
	id, _ := ctx.Value(callIDKey{}).(string)
	call := server.HookCall{Tool: company.AgentConnect, ClientCallID: id, WaitMs: approvalWait.Milliseconds()}
	err := server.AdmitHooked(ctx, n.session, call, map[string]any{"host": to.Host, "port": to.Port})
	if err == nil && isLoopback(to.Host) && !n.opensLoopback && !n.forwarded.Allow(to) {
		err = fmt.Errorf("no host rule opens the host's loopback; start the run with --forward %d", to.Port)
		n.report(ctx, err)
	}
	return err
}

func (n *network) report(ctx context.Context, failure error) {
	id, _ := ctx.Value(callIDKey{}).(string)
	n.reports.Go(func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), longestReport)
		defer cancel()
		outcome := server.HookOutcome{ClientCallID: id, Failed: failure != nil}
		_ = n.session.Post(ctx, server.HookFinishPath, outcome, nil) // then it stays unknown
	})
}

// tellRefusals is for the run's end, because a program seldom shows why its proxy refused.
func (n *network) tellRefusals(note func(string)) {
	n.reports.Wait()
	for _, refusal := range n.proxy.Refusals() {
		note(fmt.Sprintf("the run was refused %s: %v", refusal.Destination, refusal.Reason))
	}
}
