package bundles_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	h "github.com/regate/regate/test/harness"
)

func TestAnyChangedAddedOrRemovedFileIsRefused(t *testing.T) {
	k := newSigner(t)
	s := k.serve(nil)
	s.Put(bundleRoute, k.marked(1)).OK()
	signed := unpack(t, k.marked(2))
	refused := func(what string, change func(h.Files)) {
		files := maps.Clone(signed)
		change(files)
		answer := s.Put(bundleRoute, repack(t, files))
		if answer.Status != 400 || answer.Str("reasonCode") != "invalid_bundle" {
			t.Fatalf("%s: %d %s", what, answer.Status, answer.Body)
		}
	}
	for name, content := range signed {
		changed := content + "\n# changed\n"
		if !strings.HasSuffix(name, ".rego") {
			changed = strings.NewReplacer(`"2"`, `"3"`, `"query"`, `"other"`, `"ey`, `"ex`).Replace(content)
		}
		refused("changing "+name, func(files h.Files) { files[name] = changed })
		refused("removing "+name, func(files h.Files) { delete(files, name) })
	}
	additions := h.Files{
		"extra.rego":               "package regate.custom\n",
		"companies/acme/data.json": `{"governance":{"enabled":true}}`,
		"notes.txt":                "hello",
	}
	for name, content := range additions {
		refused("adding "+name, func(files h.Files) { files[name] = content })
	}
	serves(t, s, 1)
	s.Put(bundleRoute, repack(t, signed)).OK() // so it was the changes that were refused, and not the repacking
	serves(t, s, 2)
}

func TestABadOrOlderBundleIsRefusedInTheStatusAndTheLogAcrossARestart(t *testing.T) {
	k := newSigner(t)
	s := k.serve(nil)
	s.Put(bundleRoute, k.marked(5)).OK()
	s.Restart()

	next, unsigned := k.marked(6), k
	unsigned.private = ""
	bomb := unpack(t, next)
	bomb["a.txt"], bomb["b.txt"] = strings.Repeat("0", 600_000), strings.Repeat("0", 600_000)
	for _, bad := range []struct {
		archive []byte
		about   string
	}{
		{unsigned.marked(6), "not signed"},
		{newSigner(t).marked(6), "no trusted public key"},
		{next[:len(next)-4], "not a whole"},
		{k.marked(4), "revision 4 is not newer"},
		{k.pack(5, rule(`deny contains "other" if false`)), "revision 5 is not newer"},
		{repack(t, bomb), "maxBundleBytes"},
	} {
		answer := s.Put(bundleRoute, bad.archive)
		h.Equal(t, bad.about, answer.Status/100, 4)
		complains(t, s, bad.about)
		h.Contains(t, s.Audit("@instance", "action", "bundle.refused")[0].Str("details.message"), bad.about)
		serves(t, s, 5)
	}
	s.Put(bundleRoute, make([]byte, 1<<20+1)).Refused(413, "too_large", "maxBundleBytes")

	s.Put(bundleRoute, k.pack(6, rule(`deny contains "revision 4" if input.arguments.query == "revision"`))).OK()
	messageAndError := decide(s, "revision").Str("message") + status(s).Str("lastError")
	h.Equal(t, "older content under a new revision", messageAndError, "revision 4")
}

func TestKeysRotateWithAnOverlapAndNoRestart(t *testing.T) {
	old, next := newSigner(t), newSigner(t)
	s := old.serve(nil)
	replace(t, old.public, []byte(h.Read(t, old.public)+h.Read(t, next.public)))
	s.Put(bundleRoute, next.marked(1)).OK()
	s.Put(bundleRoute, old.marked(2)).OK()

	replace(t, old.public, []byte(h.Read(t, next.public)))
	s.Put(bundleRoute, old.marked(3)).Refused(400, "invalid_bundle", "no trusted public key")
	s.Restart()
	serves(t, s, 2)
	s.Put(bundleRoute, next.marked(3)).OK()
}

func TestActivationsUnderLoadLoseNoCallAndEachRecordNamesItsRevision(t *testing.T) {
	const activations = 25 // each compiles the policy, which takes seconds under the race detector
	k := newSigner(t)
	s := k.serve(nil)
	agent := s.Agent("acme", "ada")
	s.Put(bundleRoute, k.marked(1)).OK()
	agent.Ask("codegraph_search", h.Object{"query": "Parse"})
	loads := map[string]*h.Load{}
	for _, query := range []string{"Parse", "revision"} {
		loads[query] = h.StartLoad(t, 1, func() h.Response {
			time.Sleep(10 * time.Millisecond) // leaves the activations a core
			return agent.TryCall("codegraph_search", h.Object{"query": query})
		})
	}
	for revision := 2; revision <= 1+activations; revision++ {
		h.Equal(t, "the revision", s.Put(bundleRoute, k.marked(revision)).OK().Int("revision"), revision)
		loads["revision"].Await(2) // the second began after the activation
	}
	for _, answer := range loads["Parse"].Stop() {
		h.Contains(t, answer.OK().Text(), "acme.go")
	}
	answers, decidedBy, revisions := loads["revision"].Stop(), map[string]string{}, map[string]bool{}
	for line := range strings.Lines(s.Get("/api/tool-gateway/audit/export?companyId=acme").OK().Body) {
		record := h.Parse([]byte(line)).At("record")
		decidedBy[record.Str("id")] = fmt.Sprint("revision ", record.Int("details.policyRevision"))
	}
	for _, answer := range answers {
		denial := answer.Refused(403, "custom_denied")
		h.Equal(t, "the rule that answered", denial.Str("message"), decidedBy[answer.Str("decisionId")])
		revisions[answer.Str("message")] = true
	}
	if len(revisions) < activations {
		t.Errorf("only %d revisions decided a call", len(revisions))
	}
}
