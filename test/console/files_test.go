package console_test

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/regate/regate/test/console/stage"
	h "github.com/regate/regate/test/harness"
)

func TestFilesSaysWhatACallWouldBeToldAndWhoHas(t *testing.T) {
	t.Parallel()
	s := plainSite(t)
	names := []string{"README.md", ".env", "docs/a.md", "src/main.go", "src/keys/signing.go", "billing/rates.go"}
	files := h.Files{}
	for _, name := range names {
		files[name] = "text"
	}
	b, folder := s.browser, h.Repo(t, files)
	policy := func(key string, paths ...string) h.Object { return h.Object{"policy": h.Object{key: paths}} }
	s.Bind("acme", folder, h.Object{
		"restrictedPaths": h.Object{"billing": []string{"finance"}},
		"groups":          h.Object{"finance": h.Object{"members": []string{"ada"}}},
		"agents": h.Object{
			"bob": policy("deniedPaths", "src/keys"), "cy": policy("writablePaths", "docs"),
			"dee": policy("allowedPaths", "docs"), "eve": h.Object{"enabled": false},
		},
	})
	for _, id := range []string{"ada", "bob", "cy", "dee", "eve"} {
		agent := s.Agent("acme", id)
		for _, name := range names {
			b.open("/console/acme/files?agents=" + id + "&path=" + name)
			for tool, says := range map[string]string{"agent_read": "Read all", "agent_write": "write all"} {
				isAllowed := stage.Hook(t, agent, folder, tool, h.Object{"path": name}).Status == http.StatusOK
				h.Equal(t, fmt.Sprintln(id, tool, name), strings.Contains(b.text("#can"), says), isAllowed)
			}
		}
	}

	b.follow("Files")
	h.Contains(t, b.text("#entries"), "billing/\t1\t1", "docs/\t4\t4", "src/\t3\t2", ".env\t0\t0")
	h.Lacks(t, b.text("#entries"), ".git")
	b.follow("src/")
	h.Contains(t, strings.Join(strings.Fields(b.text("#can")), " "),
		"ada Read all and write all", "bob Read a part and write a part src/keys is in agents.bob",
		"cy Read all and write nothing", "dee Read nothing", "Switched off: eve")
	b.inspect("files-folder")
	b.open("/console/acme/files?path=billing")
	h.Contains(t, b.text("#has"), "ada read by agent", "ada write by agent", "billing/rates.go")
	h.Lacks(t, b.text("#has"), "bob", "cy", "dee")
}

func TestFilesListsNothingOutsideTheBinding(t *testing.T) {
	t.Parallel()
	s := stage.Start(t)
	folder, outside := h.Repo(t, h.Files{"a.md": ""}), h.Write(t, h.Dir(t), h.Files{"inner/private.md": ""})
	h.Check(t, os.Symlink(outside, filepath.Join(folder, "link")))
	s.Bind("acme", folder)
	auditor := stage.SignIn(t, s.Issue("acme", "auditor"))
	around, err := filepath.Rel(folder, outside+"/inner")
	h.Check(t, err)
	for _, path := range []string{"link", "link/inner", around, outside + "/inner", ".git", "missing", "%00"} {
		page := auditor.Open("/console/acme/files?path=" + path)
		h.Equal(t, path, page.Status, http.StatusNotFound)
		h.Lacks(t, page.Body, "private.md")
	}
}

func TestFilesSaysSoWhereItDoesNotCountEachEntrysAgents(t *testing.T) {
	t.Parallel()
	s, files, agents := stage.Start(t), h.Files{}, h.Object{}
	for i := range 30 {
		name := fmt.Sprintf("own-%02d", i)
		files[name], agents[name] = "", h.Object{"policy": h.Object{"allowedPaths": []string{name}}}
	}
	s.Bind("acme", h.Repo(t, files), h.Object{"agents": agents})
	auditor := stage.SignIn(t, s.Issue("acme", "auditor"))
	h.Contains(t, auditor.Open("/console/acme/files").Body, "too many different rules", "1–25 of 30")
	h.Contains(t, auditor.Open("/console/acme/files?agents=own-1").Body, "The numbers are agents")
}
