//go:build linux

package files

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/regate/regate/internal/source/agent"
	h "github.com/regate/regate/test/harness"
)

var (
	folders  = []string{"", "src", "src/inner", "lib", "lib/src", "Billing", ".ssh", "docs/billing"}
	patterns = []string{
		"src/", "/src/", "lib/**", "billing", "**/inner/", "f1*", "*/f2.go", "docs/", "**/*.go", "lib/src",
	}
)

func TestEveryRoadAgreesOnRandomTreesAndRules(t *testing.T) {
	random := rand.New(rand.NewPCG(17, 1))
	w := newWorld(t, h.Files{"README.md": "hello"})
	some := func(most int) (picked []string) {
		for range random.IntN(most + 1) {
			picked = append(picked, patterns[random.IntN(len(patterns))])
		}
		return picked
	}
	verdicts, files := map[string]int{}, h.Files{}
	for range 6 {
		for name := range files {
			h.Check(t, os.Remove(filepath.Join(w.folder, name)))
		}
		files = randomTree(random)
		h.Write(t, w.folder, files)
		policy := h.Object{"deniedPaths": append(some(2), "nothing"), "writablePaths": append(some(3), "src/")}
		if allowed := some(4); len(allowed) > 2 {
			policy["allowedPaths"] = allowed
		}
		w.Bind("acme", w.folder, h.Object{"policy": policy, "notSecrets": append(some(1), "nothing")})
		indexed := w.ada.Ask("codegraph_files", h.Object{"format": "flat"})
		run := w.ada.Command("run", "--data", w.DataDir, "sh", "-c",
			`git ls-files; for name; do mkdir -p $(dirname $name); echo // returned >>$name; done`, "sh")
		run.Args, run.Dir = append(run.Args, slices.Sorted(maps.Keys(files))...), w.folder
		inWorkspace := strings.Fields(run.Run(t).OK().Stdout)
		for name := range files {
			agree := func(road string, got, want bool) { h.Equal(t, fmt.Sprint(road, name, policy), got, want) }
			question := h.Object{"companyId": "acme", "agentId": "ada", "file": name}
			visible := w.Post("/api/explain", question).OK().At("file.hiddenBy").Value == nil
			agree("the server gives ", w.ada.Call("read_text_file", w.at(name)).Status == 200, visible)
			agree("the hook admits reading ", w.hookAdmits("agent_read", name), visible)
			agree("the workspace holds ", slices.Contains(inWorkspace, name), visible)
			if !strings.HasPrefix(name, ".") && !strings.Contains(name, "large") { // a view only skips those
				agree("CodeGraph has ", strings.Contains(indexed, name), visible)
			}

			writable := strings.Contains(h.Read(t, w.folder, name), "returned")
			agree("the hook admits writing ", w.hookAdmits("agent_write", name), writable)
			write := h.Object{"path": filepath.Join(w.folder, name), "content": ""}
			agree("the server writes ", w.ada.Call("write_file", write).Status == 200, writable)
			verdicts[fmt.Sprint(visible, writable)]++
		}
	}
	if min(verdicts["true true"], verdicts["true false"], verdicts["false false"]) < 8 || verdicts["false true"] > 0 {
		t.Errorf("the verdicts on reading and writing are too one-sided to tell, or do not fit: %v", verdicts)
	}
}

func randomTree(random *rand.Rand) h.Files {
	files := h.Files{path.Join(folders[random.IntN(len(folders))], "large.go"): strings.Repeat("\n", 1<<20+1)}
	for i := range 24 {
		name := path.Join(folders[random.IntN(len(folders))], fmt.Sprintf("f%d.go", i))
		files[name] = fmt.Sprintf("package p\n\nfunc F%d() {}\n", i)
	}
	return files
}

func (w *world) hookAdmits(tool, name string) bool {
	fingerprint, _ := agent.Fingerprint(w.folder) // without one, nothing is admitted
	return w.ada.Post("/api/hook/admit", h.Object{
		"tool": tool, "clientCallId": name, "workdir": w.folder, "fingerprint": fingerprint, "arguments": w.at(name),
	}).Status == 200
}
