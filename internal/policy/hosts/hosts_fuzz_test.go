package hosts_test

import (
	"net"
	"strings"
	"testing"

	"github.com/regate/regate/internal/policy/hosts"
)

// A host has one spelling: a rule may name it so, and it is the same in capitals, in a URL and when spelled again.
func FuzzHosts(f *testing.F) {
	for _, seed := range []string{
		"Example.COM.", "bücher.example", "::ffff:10.0.0.1", "0x7f.1", "a_b。c", "xn--a", "caf\xe9.example",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, host string) {
		plain, err := hosts.Plain(host)
		if err != nil {
			return
		}
		if problem := hosts.Problem(plain); problem != "" {
			t.Errorf("a rule cannot name %q: it %s", plain, problem)
		}
		for _, spelling := range []string{plain, strings.ToUpper(plain)} {
			address := "https://user@" + net.JoinHostPort(spelling, "443") + "/page"
			if again, err := hosts.OfURL(address); again != plain {
				t.Errorf("%q is %q, but %s has the host %q, %v", host, plain, address, again, err)
			}
		}
	})
}
