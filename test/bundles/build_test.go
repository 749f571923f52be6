package bundles_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/regate/regate/test/harness"
)

func TestFromAnEmptyFolderToASignedRollout(t *testing.T) {
	k, rules := newSigner(t), filepath.Join(h.Dir(t), "rules")
	s := k.serve(nil)
	agent := s.Agent("acme", "ada")
	h.CLI(t, "policy", "init", rules).OK()
	h.Contains(t, h.CLI(t, "policy", "test", rules).OK().Stdout, "PASS")
	file, built := k.build(7, rules, "--source", h.Commit)
	digest := built.OK().Str("digest")
	h.Contains(t, h.CLI(t, "bundle", "verify", "--key", k.public, file).OK().Stdout, "revision 7", digest)
	h.Contains(t, s.CLI("bundle", "push", file).OK().Stdout, "Revision 7 serves", digest)

	denial := agent.Call("codegraph_search", h.Object{"query": "the Payroll"}).Refused(403, "denied_term", "off limits")
	why := s.CLI("audit", "why", denial.Str("decisionId")).OK().Stdout
	h.Contains(t, why, "revision 7", h.Commit, "regate.custom.deny", "off limits")
	h.Contains(t, agent.Ask("codegraph_search", h.Object{"query": "Parse"}), "acme.go")

	h.CLI(t, "bundle", "verify", "--key", newSigner(t).public, file).Fails("no trusted public key")
	h.CLI(t, "bundle", "keygen", "--out", filepath.Dir(k.private)).Fails("never overwritten")
	h.CLI(t, "policy", "init", rules).Fails()
}

func TestTheSameSourcesGiveTheSameDigest(t *testing.T) {
	k, sources := newSigner(t), rule(`deny contains "no" if input.arguments.query == "x"`)
	sources["companies/acme/data.yaml"] = "governance:\n  enabled: true\n"
	digestOf := func(k signer, revision int) string {
		archive := h.File(t, "b.tar.gz", k.pack(revision, sources))
		return h.CLI(t, "bundle", "verify", "--json", "--key", k.public, archive).OK().Str("digest")
	}
	first := digestOf(k, 1)
	h.Equal(t, "the archive, built again", k.pack(1, sources), k.pack(1, sources))

	for name, content := range sources {
		sources[name] = strings.ReplaceAll(content, "\n", "\r\n")
	}
	h.Equal(t, "under another key, revision and line ending", digestOf(newSigner(t), 2), first)
	sources["companies/acme/data.yaml"] = "governance:\n  enabled: false\n"
	if digestOf(k, 1) == first {
		t.Error("other data gives the same digest")
	}
}

func TestBuildRefusesRulesThatAreWrongAndWritesNothing(t *testing.T) {
	k := newSigner(t)
	for mention, files := range map[string]h.Files{
		"test_wrong":     {"a_test.rego": "package regate.custom_test\n\ntest_wrong if 1 == 2\n"},
		"input.tol":      rule(`deny contains "no" if input.tol.name == "x"`),
		"http.send":      rule(`deny contains "no" if http.send({"method": "get", "url": input.now})`),
		"time.now_ns":    rule(`deny contains "no" if time.now_ns() > 0`),
		"must be a set":  rule(`deny := true`),
		"have no effect": {"widen.rego": "package regate\n\n_granted := true\n"},
		"deniedTools":    {"companies/acme/data.yaml": "governance: {enabled: true, policy: {deniedTool: ['*']}}"},
		"left out":       {"companies/acme/governance.yaml": "enabled: true"},
	} {
		file, result := k.build(1, h.Write(t, h.Dir(t), files))
		result.Fails(mention)
		if _, err := os.Stat(file); err == nil {
			t.Errorf("%s: a bundle was written", mention)
		}
	}
}

func TestTheExamplesPassTheirTestsTogether(t *testing.T) {
	folders, err := filepath.Glob(h.Root("examples", "rules", "*"))
	h.Check(t, err)
	output := h.CLI(t, append([]string{"policy", "test"}, folders...)...).OK().Stdout
	h.Contains(t, output, "working_hours_test", "change_freeze_test", "argument_deny_list_test",
		"team_repository_test", "query_depth_test", "private_data_test")
	again := h.CLI(t, append([]string{"policy", "test"}, folders...)...).OK().Stdout
	h.Equal(t, "a second run's order", again, output)
}
