package checkout_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/regate/regate/codegraph/checkout"
)

func TestOriginNameIsOnlyTheLastPartOfTheURL(t *testing.T) {
	const origin = "[core]\n\tbare = false\n[remote \"origin\"]\n\tfetch = +refs/heads/*\n\turl = "
	for config, want := range map[string]string{
		origin + "https://example.com/acme/web.git\n":                "web",
		origin + "git@example.com:web.git\r\n":                       "web",
		origin + "/srv/mirrors/web/.git/\n":                          "web",
		origin + "https://me:password@example.com/web?token=abc\n":   "web",
		origin + "https://me:password@example.com\n":                 "",
		"[remote \"origin\"]\n[remote \"fork\"]\n\turl = fork.git\n": "",
	} {
		root := t.TempDir()
		if err := os.Mkdir(filepath.Join(root, ".git"), 0o700); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(filepath.Join(root, ".git", "config"), []byte(config), 0o600); err != nil {
			t.Fatal(err)
		}
		if got := checkout.OriginName(root); got != want {
			t.Errorf("%q: got %q, want %q", config, got, want)
		}
	}
}
