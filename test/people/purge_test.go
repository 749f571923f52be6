package people

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/regate/regate/internal/storage/datadir"
	"github.com/regate/regate/internal/storage/store"
	h "github.com/regate/regate/test/harness"
)

// holders lists the files below a folder that have some bytes. A file may be deleted while it is looked for.
func holders(folder string, needle []byte) (files []string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return nil
		}
		if content, _ := os.ReadFile(path); bytes.Contains(content, needle) {
			files = append(files, path)
		}
		return nil
	})
	return files
}

// sealedStarts returns the start of each encrypted value, which the key in the same folder would open.
func sealedStarts(t *testing.T, s *h.Service, company string) (starts [][]byte) {
	t.Helper()
	db, err := store.OpenReadOnly(t.Context(), s.DataDir, "")
	h.Check(t, err)
	defer db.Close()
	values, err := store.Column[[]byte]("SELECT sealed FROM sealed WHERE company = $1").All(t.Context(), db, company)
	h.Check(t, err)
	for _, value := range values {
		starts = append(starts, value[:min(len(value), 24)])
	}
	return starts
}

func TestAfterAPurgeTheDataFolderHoldsNothingOfTheCompanyButItsLog(t *testing.T) {
	w := newWorld(t)
	other := w.Agent("globex", "ada")
	for company, agent := range map[string]h.Client{"acme": w.ada, "globex": other} {
		w.Bind(company, h.Project(t, company+"Source"))
		h.Contains(t, agent.Ask("codegraph_search", h.Object{"query": "Parse"}), company+"Source.go")
	}
	addScribe(w.Client, "acme", "agent")
	h.Write(t, homeOf(w.ada, "agent"), h.Files{"cookie": "acmes-cookie"})
	h.Write(t, filepath.Join(w.DataDir, datadir.Workspace("acme", "ada", "/src")), h.Files{"files/a": "acmes-work"})
	w.setWebhook("acme", newReceiver(t).URL+"/acmes-chat-credential")
	hold(w.ada, h.Object{"patch": strings.Repeat("a long argument ", 5000)})
	secret := w.Post(h.Company("acme", "/secrets"), h.Object{"name": "key", "value": strings.Repeat("old", 9000)}).OK()
	needles := sealedStarts(t, w.Service, "acme")
	w.Delete("/api/secrets/" + secret.Str("id")).OK() // so that free pages have it, and not a table
	needles = append(needles, sealedStarts(t, w.Service, "acme")...)
	for _, text := range []string{"acmeSourceHelper", "acmes-cookie", "acmes-work", "acmes-chat-credential"} {
		needles = append(needles, []byte(text))
	}

	w.Issue("acme", "admin").CLI("company", "purge", "acme", "--yes").Fails("operator")
	w.CLI("company", "purge", "--yes").Fails("name the company")
	shown := h.CLI(t, "company", "purge", "acme", "--data", w.DataDir).Fails("nothing was changed").Stdout
	h.Contains(t, shown, "secret", "hook", "token", "views", "server homes", "audit log")
	for _, needle := range needles {
		if holders(w.DataDir, needle) == nil {
			t.Errorf("the search does not find %q before the purge", needle)
		}
	}
	w.CLI("company", "purge", "acme", "--yes").OK()
	for _, needle := range needles {
		h.Equal(t, "the files that hold "+string(needle), holders(w.DataDir, needle), nil)
	}

	w.ada.Call("look", nil).Refused(401, "unauthenticated")
	h.Equal(t, "the companies", w.Get("/api/companies").Strings(""), []string{"globex"})
	h.Contains(t, other.Ask("codegraph_search", h.Object{"query": "Helper"}), "globexSourceHelper")
	h.Contains(t, w.CLI("audit", "verify", "-c", "acme").OK().Stdout, "acme", "ok")
	w.Get("/api/tool-gateway/audit/" + w.Audit("acme", "tool", "codegraph_search")[0].Str("id") + "/why").OK()
	h.Equal(t, "replayed changes", w.Post("/api/policy/replay", nil).OK().Int("changed"), 0)

	// A company that takes the id starts empty, and a restart does not purge it again.
	w.Agent("acme", "ada").Call("codegraph_files", nil).Refused(403, "company_not_configured")
	addScribe(w.Client, "acme", "agent")
	w.Profile("acme", "all", "company", "")
	home := homeOf(w.Agent("acme", "ada"), "agent")
	w.Restart()
	h.Equal(t, "the new company's home is there", exists(home), true)
	h.Equal(t, "its secrets", w.Get(h.Company("acme", "/secrets")).OK().List("secrets"), nil)
}
