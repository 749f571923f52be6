package egress_test

import (
	"slices"
	"testing"

	"github.com/regate/regate/internal/host/egress"
)

// A grant reads back as it is printed, and grants no host that merely ends like it.
func FuzzGrants(f *testing.F) {
	for _, seed := range []string{
		"api.github.com", " *.Example.com:443", "[::1]:5432", "0.0.0.0", "10.0.0.5:05432", "caf\xe9.example",
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, entry string) {
		grants, err := egress.ParseHosts([]string{entry})
		if err != nil {
			return
		}
		grant := grants[0]
		if again, err := egress.ParseHosts([]string{grant.String()}); !slices.Equal(again, grants) {
			t.Errorf("%q is %v, which reads back as %v, %v", entry, grant, again, err)
		}
		name := grant.Host
		if name[0] == '*' {
			name = name[len("*."):]
		}
		if grants.Allow(egress.Destination{Host: "x" + name, Port: grant.Port}) {
			t.Errorf("%q grants x%s", entry, name)
		}
	})
}
