// Package hosts gives a host one spelling, so that a rule cannot be passed with another.
package hosts

import (
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/net/idna"
)

var (
	// Browsers, and the clients' fetch tools with them, allow an underscore in a name.
	lookup = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	isName = regexp.MustCompile(`^([a-z0-9_][a-z0-9_-]{0,62}\.)*[a-z0-9_][a-z0-9_-]{0,62}$`)
	// A client reads such a name as an address: 0x7f.1 is 127.0.0.1.
	endsInNumber = regexp.MustCompile(`(^|\.)(\d+|0x[0-9a-f]*)$`)
	schemes      = []string{"http", "https", "ws", "wss"}
)

// Plain returns a name in lower-case ASCII without a final dot, or an address in its shortest form.
func Plain(host string) (string, error) {
	name, err := lookup.ToASCII(host)
	name = strings.TrimSuffix(name, ".")
	if address, err := netip.ParseAddr(name); err == nil && address.Zone() == "" {
		return address.Unmap().String(), nil
	}
	// ToASCII encodes a stray byte to a name that it would itself refuse.
	if _, again := lookup.ToASCII(name); err != nil || again != nil || !isName.MatchString(name) {
		return "", errors.New("is neither a host's name nor an address")
	}
	if endsInNumber.MatchString(name) {
		return "", errors.New("is an address in an unusual form; write it as four decimal numbers")
	}
	return name, nil
}

// OfURL returns a URL's plain host. It refuses a URL in which two programs could find different hosts.
func OfURL(address string) (string, error) {
	parsed, err := url.Parse(strings.TrimFunc(address, unicode.IsSpace))
	if err != nil || !slices.Contains(schemes, parsed.Scheme) || parsed.Hostname() == "" {
		return "", fmt.Errorf("url is %.200q; give one such as https://example.com/page", address)
	}
	host, err := Plain(parsed.Hostname())
	if err != nil {
		return "", fmt.Errorf("the url's host %.200q %w", parsed.Hostname(), err)
	}
	return host, nil
}

// Problem says what is wrong with a pattern in allowedHosts or deniedHosts, or is "".
func Problem(pattern string) string {
	written := strings.TrimSuffix(strings.ToLower(strings.TrimSpace(pattern)), ".")
	if written == "*" {
		return ""
	}
	written, isWildcard := strings.CutPrefix(written, "*.")
	plain, err := Plain(written)
	_, notAddress := netip.ParseAddr(plain)
	switch {
	case err != nil || isWildcard && notAddress == nil:
		return "is not a host; write example.com, *.example.com, an address or *, without a scheme, a port or a path"
	case plain != written:
		return fmt.Sprintf("has another spelling in a request; write the host as %s", plain)
	}
	return ""
}
