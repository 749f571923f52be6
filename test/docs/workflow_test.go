package docs_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/regate/regate/internal/wire/strict"
	h "github.com/regate/regate/test/harness"
)

func TestThePullRequestGuideAndItsWorkflowsCheckWork(t *testing.T) {
	t.Parallel()
	page := h.Read(t, h.Root("docs", "guides", "pull-requests.md"))
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(page, -1)
	workflow, err := strict.ToJSON([]byte(blocks[0][1]))
	h.Check(t, err)
	s, bin, checkout := h.Start(t, h.Config{"allowedUpstreamNetworks": h.Loopback}), h.Dir(t), h.Dir(t)
	h.Check(t, os.Symlink(h.Binary(t), filepath.Join(bin, "regate")))
	s.Govern("acme", "{enabled: true, agents: {ada: {enabled: false}}}").OK()
	s.Connection("acme", "crm", h.NewUpstream(t, h.ToolOf("look", "read")).URL)
	s.Profile("acme", "all", "company", "")
	shell := func(script string, env ...string) h.Result {
		env = append(env, "PATH="+bin+":"+os.Getenv("PATH"))
		return h.Command{Path: "bash", Args: []string{"-ec", script}, Dir: checkout, Env: env}.Run(t)
	}
	h.Contains(t, shell(stepsOf(page)[0].commands, s.Command().Env...).OK().Stdout, "regate check passed")

	const commit = "git add -A && git -c user.name=lin -c user.email=lin@example.com commit -qm rules"
	shell("git init -q && " + commit).OK()
	file := "rules/companies/acme/governance/data.yaml"
	h.Write(t, checkout, h.Files{file: strings.Replace(h.Read(t, checkout, file), "false", "true", 1)})
	shell(commit).OK()
	check := h.Parse(workflow).At("jobs.check.steps.3")
	for _, event := range []struct {
		action, label string
		status        int
	}{
		{"opened", "", 1}, {"labeled", "widens-access", 0}, {"synchronize", "", 1},
		{"labeled", "urgent", 1}, {"unlabeled", "widens-access", 1},
	} {
		temp := h.Dir(t)
		env := []string{"RUNNER_TEMP=" + temp}
		expressions := strings.NewReplacer(
			"${{ github.event.action }}", event.action, "${{ github.event.label.name }}", event.label)
		for name := range check.At("env").Value.(h.Object) {
			env = append(env, name+"="+expressions.Replace(check.Str("env."+name)))
		}
		h.Equal(t, "the status when "+event.action+" "+event.label, shell(check.Str("run"), env...).Code, event.status)
		h.Contains(t, h.Read(t, temp, "comment.md"), "may widen access", "**gains** tools `crm__look`")
	}

	pinned := s.CLI("tools", "export").OK().Stdout + blocks[1][1]
	s.CLI("tools", "apply", h.File(t, "tools.yaml", pinned)).OK()
	h.Contains(t, s.CLI("catalog", "list", "crm").OK().Stdout, "differs_from_pin", "Finds a customer")
}
