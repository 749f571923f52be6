package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
)

const (
	maxRefusals = 32
	dnsPort     = 53
)

// ErrNotGranted is the reason for refusing a destination that is not among a child's hosts.
var ErrNotGranted = errors.New("it is not among the granted hosts")

// Refusal is a destination that a child did not get, and why.
type Refusal struct {
	Destination
	Reason error
	// Grant is the entry of hosts that the child lacks. It is empty if no entry would help.
	Grant string
}

// Proxy is the network of one child. A confined child comes in by Route and Answer, and one that is given proxy
// variables by ServeHTTP. Set the fields before the child starts.
type Proxy struct {
	// Decide allows a destination, or returns the reason to refuse it. It is asked once for each connection and for
	// each DNS query, before anything leaves. The address of what it allows is still checked afterwards.
	Decide func(context.Context, Destination) error
	// Refused, if set, is told of each entry that Refusals gains.
	Refused func(Refusal)
	// Dialled, if set, is told how an allowed connection of ServeHTTP or Forward turned out.
	Dialled func(context.Context, error)

	dialer  *Dialer
	hosts   Hosts
	anyHost bool
	names   nameTable
	relays  *semaphore.Weighted

	mu       sync.Mutex
	refusals []Refusal
}

// Proxy returns a network that has the given hosts and, if anyHost is set, all others that the Dialer may reach.
// An address that is itself among hosts may be private.
func (d *Dialer) Proxy(hosts Hosts, anyHost bool) *Proxy {
	p := &Proxy{dialer: d, hosts: hosts, anyHost: anyHost, relays: semaphore.NewWeighted(maxRelays)}
	p.Decide = p.decideByHosts
	return p
}

func (p *Proxy) decideByHosts(_ context.Context, to Destination) error {
	if !p.anyHost && !p.hosts.Allow(to) {
		return ErrNotGranted
	}
	return nil
}

// AllowsAnyHost reports whether the network is wider than its list of hosts.
func (p *Proxy) AllowsAnyHost() bool { return p.anyHost }

// CAFile is the file of private authorities that the child should trust too, or "".
func (p *Proxy) CAFile() string { return p.dialer.caFile }

// Route judges a child's connection to an address, and returns where to connect its socket. That is the same address,
// so that no byte is copied, unless regate has to stand in between. The context must last as long as the child.
func (p *Proxy) Route(ctx context.Context, address netip.AddrPort) (netip.AddrPort, error) {
	address = netip.AddrPortFrom(normalAddress(address.Addr()), address.Port())
	if address.Port() == 0 {
		return netip.AddrPort{}, ErrNotGranted
	}
	if address.Port() == dnsPort && !p.grantsAddress(address) {
		return p.serveOnce(ctx, func(child net.Conn) { p.answerOverTCP(ctx, child) })
	}
	to := p.destinationOf(ctx, address)
	if err := p.Decide(ctx, to); err != nil {
		return netip.AddrPort{}, p.refuse(Refusal{to, err, to.String()})
	}
	scheme := schemeOf(to)
	if p.onlyProxyResolves(to) && address.Addr() == placeholderFor(to.Host) {
		return p.relay(ctx, to, func() (net.Conn, error) { return p.dialer.dial(ctx, scheme, to, p.check) })
	}
	if err := p.check(address); err != nil {
		return netip.AddrPort{}, p.refuse(Refusal{to, err, address.String()})
	}
	if p.dialer.corporateProxyAt(scheme, to, address.Addr()) == nil {
		return address, nil
	}
	return p.relay(ctx, to, func() (net.Conn, error) { return p.dialer.dialChecked(ctx, scheme, to, address) })
}

// schemeOf chooses between HTTP_PROXY and HTTPS_PROXY for a connection whose protocol is unknown.
func schemeOf(to Destination) string {
	if to.Port == 80 {
		return "http"
	}
	return "https"
}

func (p *Proxy) grantsAddress(address netip.AddrPort) bool {
	return p.hosts.Allow(Destination{normalAddress(address.Addr()).String(), address.Port()})
}

func (p *Proxy) check(address netip.AddrPort) error {
	if p.grantsAddress(address) {
		return nil
	}
	return p.dialer.check(address)
}

// destinationOf finds the name by which the child knows an address. Of several, it prefers one that is granted.
func (p *Proxy) destinationOf(ctx context.Context, address netip.AddrPort) Destination {
	port := address.Port()
	known := append(p.names.of(address.Addr()), address.Addr().String())
	for _, host := range known {
		if to := (Destination{host, port}); p.hosts.Allow(to) {
			return to
		}
	}
	// The child may have found a granted name in /etc/hosts, without asking us.
	for _, name := range p.hosts.namesFor(port) {
		if addresses, _ := lookUp(ctx, name); slices.Contains(addresses, address.Addr()) {
			return Destination{name, port}
		}
	}
	return Destination{known[0], port}
}

// relay joins the child to a connection that regate makes for it.
func (p *Proxy) relay(ctx context.Context, to Destination, dial func() (net.Conn, error)) (netip.AddrPort, error) {
	target, err := p.serveOnce(ctx, func(child net.Conn) {
		server, err := dial()
		if err != nil {
			_ = p.refuse(Refusal{Destination: to, Reason: err})
			return
		}
		join(ctx, child, server)
	})
	if err != nil {
		return target, p.refuse(Refusal{Destination: to, Reason: err})
	}
	return target, nil
}

// refuse remembers a refusal, and returns its reason.
func (p *Proxy) refuse(refusal Refusal) error {
	p.mu.Lock()
	same := func(earlier Refusal) bool { return earlier.Destination == refusal.Destination }
	isNew := len(p.refusals) < maxRefusals && !slices.ContainsFunc(p.refusals, same)
	if isNew {
		p.refusals = append(p.refusals, refusal)
	}
	p.mu.Unlock()
	if isNew && p.Refused != nil {
		p.Refused(refusal)
	}
	return refusal.Reason
}

// Refusals lists the first 32 destinations that were refused, each once.
func (p *Proxy) Refusals() []Refusal {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.refusals)
}
