package egress

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/regate/regate/internal/policy/hosts"
)

const localhost = "localhost"

// Destination is what a child wants to reach.
type Destination struct {
	// Host is a name in lower case, or an address if the child gave no name.
	Host string
	// Port is 0 when the child only looks the name up.
	Port uint16
}

// String has the form HOST[:PORT], which ParseHosts reads.
func (d Destination) String() string {
	if d.Port == 0 {
		return d.Host
	}
	return net.JoinHostPort(d.Host, strconv.Itoa(int(d.Port)))
}

// Hosts is a list of grants. One without a port grants every port, and *.NAME grants every name under NAME.
type Hosts []Destination

// ParseHosts reads entries of the form HOST[:PORT].
func ParseHosts(entries []string) (Hosts, error) {
	var grants Hosts
	for _, entry := range entries {
		grant, ok := parseGrant(strings.TrimSpace(entry))
		if !ok {
			return nil, fmt.Errorf("%.100q is not HOST or HOST:PORT, such as api.github.com, *.example.com or "+
				"10.0.0.5:5432; leave out any scheme and path", entry)
		}
		grants = append(grants, grant)
	}
	return grants, nil
}

func parseGrant(entry string) (grant Destination, ok bool) {
	host := entry
	if name, port, err := net.SplitHostPort(entry); err == nil {
		number, err := strconv.ParseUint(port, 10, 16)
		if err != nil || number == 0 {
			return grant, false
		}
		host, grant.Port = name, uint16(number)
	}
	if parent, isWildcard := strings.CutPrefix(host, "*."); isWildcard {
		parent, ok = normalName(parent)
		grant.Host = "*." + parent
		return grant, ok
	}
	grant.Host, ok = normalHost(host)
	return grant, ok
}

// normalHost gives a name or an address its one spelling.
func normalHost(host string) (string, bool) {
	if address, err := netip.ParseAddr(strings.Trim(host, "[]")); err == nil {
		return normalAddress(address).String(), true
	}
	return normalName(host)
}

// normalAddress is where a connection to the address really goes.
func normalAddress(address netip.Addr) netip.Addr {
	switch address = address.Unmap().WithZone(""); address {
	case netip.IPv4Unspecified():
		return loopback
	case netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return address
}

// normalName refuses an address.
func normalName(name string) (string, bool) {
	plain, err := hosts.Plain(name)
	_, notAddress := netip.ParseAddr(plain)
	return plain, err == nil && notAddress != nil
}

// Allow reports whether a destination is granted. A name may be looked up if any of its ports is granted.
func (h Hosts) Allow(d Destination) bool {
	return slices.ContainsFunc(h, func(grant Destination) bool {
		return grant.coversPort(d.Port) && grant.coversHost(d.Host)
	})
}

func (d Destination) coversPort(port uint16) bool { return d.Port == 0 || port == 0 || d.Port == port }

func (d Destination) coversHost(host string) bool {
	if suffix, isWildcard := strings.CutPrefix(d.Host, "*"); isWildcard {
		return strings.HasSuffix(host, suffix)
	}
	if d.Host == localhost && (host == loopback.String() || host == netip.IPv6Loopback().String()) {
		return true
	}
	return d.Host == host
}

// namesFor lists the exact names that are granted on a port.
func (h Hosts) namesFor(port uint16) (names []string) {
	for _, grant := range h {
		if name, isName := normalName(grant.Host); isName && grant.coversPort(port) {
			names = append(names, name)
		}
	}
	return names
}

// isLocalhost is true of the names that mean loopback by definition, whatever DNS says.
func isLocalhost(name string) bool {
	return name == localhost || strings.HasSuffix(name, "."+localhost)
}
