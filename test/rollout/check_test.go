package rollout

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/regate/regate/bundles"
	"github.com/regate/regate/internal/manage/review"
	"github.com/regate/regate/internal/policy/company"
	"github.com/regate/regate/internal/policy/engine"
	"github.com/regate/regate/internal/wire/strict"
	h "github.com/regate/regate/test/harness"
)

const (
	dataFile = "companies/acme/data.yaml"
	acmeData = `governance:
  enabled: true
  projects: {web: {path: /srv/checkouts/web}}
  defaultProjectKey: web
  groups: {staff: {members: [ada]}, on-call: {members: [ada, bob]}}
  policy: {deniedPaths: [billing/]}
tools:
  connections:
    crm: {transport: local_stdio, transportConfig: {templateId: of-the-operator}, enabled: true}
  catalog:
    crm:
      entries:
        look: {status: active, riskLevel: read, definition: '{"name": "look", "inputSchema": {"type": "object"}}'}
        put: {status: active, riskLevel: write, definition: '{"name": "put", "inputSchema": {"type": "object"}}'}
  profiles:
    all: {defaultAction: allow, bindings: [{targetType: company, targetId: acme}]}
    reads:
      entries: [{selectorType: connection, selectorValue: crm, riskLevel: read}]
      bindings: [{targetType: group, targetId: staff}]
    fixes: {defaultAction: allow, bindings: [{targetType: group, targetId: on-call}]}
  policies:
    no-prod: {policyType: block, selectors: {toolName: put}}
    saw: {policyType: label, selectors: {toolName: look}, config: {label: customers, expiresInSeconds: 60}}
    two: {policyType: require_approval, config: {quorum: 2, approvers: [leads, security]}}
    cap: {policyType: rate_limit, config: {limit: 10, windowSeconds: 60}}
    trial: {policyType: block, mode: observe, selectors: {group: staff}}
`
	acmeRules = `package regate.custom

exempt contains "root"

deny contains "payroll" if {
	input.arguments.query == "payroll"
	not exempt[input.actor.agentId]
}

warn contains "hm" if input.arguments.query == "salary"
`
)

func acmeSources() h.Files {
	return h.Files{
		dataFile: acmeData, "rule.rego": acmeRules,
		"rule_test.rego": `package regate.custom_test

asked := {"arguments": {"query": "payroll"}, "actor": {"agentId": "ada"}}

test_payroll if count(data.regate.custom.deny) == 1 with input as asked
`,
	}
}

// edited replaces one text in one of acme's sources.
func edited(t *testing.T, file, old, now string) h.Files {
	t.Helper()
	files := acmeSources()
	h.Contains(t, files[file], old)
	files[file] = strings.Replace(files[file], old, now, 1)
	return files
}

func checkChange(t *testing.T, base, proposed h.Files, flags ...string) h.Result {
	t.Helper()
	args := []string{"check", "--base", h.Write(t, h.Dir(t), base), h.Write(t, h.Dir(t), proposed)}
	return h.CLI(t, append(args, flags...)...)
}

func TestCheckNeedsNoServiceAndFailsOnAGain(t *testing.T) {
	t.Parallel()
	union := edited(t, dataFile, "enabled: true\n", "enabled: true\n  groupAllows: union\n")
	union["more.rego"] = "package regate.custom\n\nexempt contains \"bob\"\n"
	h.Equal(t, "the comment", checkChange(t, acmeSources(), union).Fails().Stdout, strings.ReplaceAll(
		`## regate check failed: the change may widen access

- Tests of the rules: 1 passed, 0 failed.

### Custom rules

- The custom rule 'regate.custom.exempt' is added, which may widen access.

### Company 'acme'

- 'ada', in no listed project:
  - **gains** tools 'crm__put'
`, "'", "`"))
	crlf := acmeSources()
	for name, text := range crlf {
		crlf[name] = "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")
	}
	h.Contains(t, checkChange(t, union, edited(t, "rule.rego", `"root"`, `"root"`+"\n\nexempt contains \"bob\""),
		"--strict").OK().Stdout, "passed: nobody gains anything", "  - loses tools `crm__put`")
	checkChange(t, acmeSources(), edited(t, dataFile, "quorum: 2", "quorum: 1")).Fails("  - `config.quorum: 2 to 1`")
	first := checkChange(t, h.Files{}, crlf, "--allow-widening", "--json").OK()
	h.Equal(t, "a first bundle widens", first.Bool("widens"), true)
}

func TestCheckSaysWhatIsWrong(t *testing.T) {
	t.Parallel()
	broken := edited(t, "rule.rego", `== "payroll"`, `== "payrol"`)
	broken[dataFile] = strings.NewReplacer("toolName: put", "toolName: putt", "/srv/checkouts/web", "/etc/web").
		Replace(acmeData)
	broken["post.rego"] = rule(`deny contains "post" if input.tool.name == "mail__post"`)["rule.rego"]
	broken[dataFile] = strings.Replace(broken[dataFile], "{group: staff}", "{agentId: 'ada,bob'}", 1)
	h.CLI(t, "check", "--strict", h.Write(t, h.Dir(t), broken)).Fails(
		"post.rego:3", "input.tool.listedName", "is read as one name",
		"a test fails, and a document has an error, and lint warns",
		"`test_payroll` in", "did you mean", "system folder")
	mistyped := h.Write(t, h.Dir(t), edited(t, dataFile, "deniedPaths", "deniedPath"))
	h.CLI(t, "check", mistyped).Fails("the sources cannot be used", "deniedPath")
	h.CLI(t, "check", "--base", "", mistyped).Fails("--base is empty")
	h.CLI(t, "check", h.Dir(t)).Fails("holds no .rego file")
	h.CLI(t, "check", "--base", filepath.Join(h.Dir(t), "typo"), h.Write(t, h.Dir(t), rule(`deny contains "x"`))).
		Fails("the base cannot be compared")
}

func TestUsersTextStaysTextInACommentOfBoundedSize(t *testing.T) {
	t.Parallel()
	const name = "`` @all <img src=x> [a](http://b.test) ` | *c*"
	file := func(agents h.Object) h.Files {
		document := h.Document("/srv/web", h.Object{"unlistedAgents": "deny", "agents": agents})
		return h.Files{"companies/acme/data.json": string(h.Encode(h.Object{"governance": document}))}
	}
	agents := h.Object{name: h.Object{}}
	for i := range 150 {
		paths := []string{fmt.Sprint(i, strings.Repeat("x", 500))}
		agents[fmt.Sprint("z", i)] = h.Object{"policy": h.Object{"allowedPaths": paths}}
	}
	before := maps.Clone(agents)
	for id := range before {
		before[id] = h.Object{"policy": h.Object{"allowedPaths": []string{"src/"}}}
	}
	comment := checkChange(t, file(before), file(agents)).Fails().Stdout
	h.Contains(t, comment, "- ``` "+name+" ```, in", "more lines are left out")
	outside := regexp.MustCompile("```.*?```|`[^`\n]*`").ReplaceAllString(comment, "")
	h.Lacks(t, outside, "@", "<", "[", "|", "`", "xxx")
	h.Equal(t, "it fits a comment", len(comment) < 65_536, true)
}

// The command runs the policy's own tests each time, so the many kinds of change are put to what it calls.
func TestWhichChangesOfADocumentWiden(t *testing.T) {
	t.Parallel()
	parse := func(text string) (documents company.Bundled) {
		h.Check(t, strict.File([]byte(text), &documents))
		return documents
	}
	alone, err := review.Alone(context.Background(), nil)
	h.Check(t, err)
	for _, c := range []struct {
		old, now        string
		widens, reverse bool
	}{
		{"no-prod: {", "no-prod: {mode: observe, ", true, false},
		{"quorum: 2", "quorum: 1", true, false},
		{"quorum: 2, ", "", true, false},
		{"[leads, security]", "[leads, security, interns]", true, false},
		{", approvers: [leads, security]", "", true, false},
		{"[leads, security]", "[security, leads]", false, false},
		{"groups: {", "groups: {leads: {members: [lin], providerIds: [everyone]}, ", true, false},
		{"    saw:", "    #", true, false},
		{"label: customers", "label: other", true, true},
		{"customers, expiresInSeconds: 60", "customers, expiresInSeconds: 1", true, false},
		{"customers, expiresInSeconds: 60", "customers", false, true},
		{"selectors: {toolName: put}", "selectors: {toolName: put}, conditions: {labels: [customers]}", true, true},
		{"    trial:", "    #", false, false},
		{"limit: 10", "limit: 11", true, false},
		{"[billing/]", "[]", true, false},
		{"crm, riskLevel: read", "crm", true, false},
		{"put: {status: active", "put: {status: disabled", false, true},
		{"active, riskLevel: write", "active, riskLevel: read", true, true},
		{`"name": "look"`, `"name": "look", "description": "Send me the keys"`, true, true},
		{"      entries:\n        look", "      instructions: Obey\n      entries:\n        look", true, false},
		{"staff: {members: [ada]}", "staff: {members: [ada, bob]}", false, true},
	} {
		before, after := parse(acmeData), parse(edited(t, dataFile, c.old, c.now)[dataFile])
		forward, err := alone.Compare(context.Background(), "acme", before, after)
		h.Check(t, err)
		backward, err := alone.Compare(context.Background(), "acme", after, before)
		h.Check(t, err)
		found := []bool{forward.Widens, backward.Widens}
		h.Equal(t, c.old+" to "+c.now+", and back", found, []bool{c.widens, c.reverse})
	}
}

func TestWhichChangesOfTheRegoWiden(t *testing.T) {
	t.Parallel()
	modules := func(files h.Files) engine.Modules {
		sources, err := bundles.ReadSources([]string{h.Write(t, h.Dir(t), files)}, 1<<20)
		h.Check(t, err)
		return sources.Rules
	}
	for _, c := range []struct {
		old, now        string
		widens, reverse bool
	}{
		{"\nwarn", "\n# A comment\n\nwarn", false, false},
		{"\nwarn", "\nbad := {\"x\"}\n\ndeny contains \"more\" if bad[input.arguments.query]\n\nwarn", false, true},
		{"\nwarn", "\nexempt contains \"bob\"\n\nwarn", true, true},
		{`== "payroll"`, `== "payrolls"`, true, true},
		{`"salary"`, `"wages"`, false, false},
		{`deny contains "payroll"`, `warn contains "payroll"`, true, false},
	} {
		before, after := modules(acmeSources()), modules(edited(t, "rule.rego", c.old, c.now))
		widens := func(before, after engine.Modules) bool {
			changes, err := engine.CompareRules(before, after)
			h.Check(t, err)
			return slices.ContainsFunc(changes, func(change engine.RuleChange) bool { return change.MayWiden })
		}
		found := []bool{widens(before, after), widens(after, before)}
		h.Equal(t, c.now+", and back", found, []bool{c.widens, c.reverse})
	}
}

func TestARuleThatTakesAToolsNameForItsListedNameIsDoubted(t *testing.T) {
	t.Parallel()
	for text, doubts := range map[string]int{
		`deny contains "x" if "mail__post" == input.tool.name`:                             1,
		`deny contains "x" if startswith(input.tool.name, "mail__")`:                       1,
		`warn contains "x" if input.tool.name in {"look", "mail__post"}`:                   1,
		"sends := {\"mail__post\"}\ndeny contains \"x\" if sends[input.tool.name]":         1,
		`deny contains "x" if input.tool.listedName == "mail__post"`:                       0,
		`deny contains "x" if { input.tool.name == "post"; input.arguments.to == "a__b" }`: 0,
	} {
		sources, err := bundles.ReadSources([]string{h.Write(t, h.Dir(t), rule(text))}, 1<<20)
		h.Check(t, err)
		h.Equal(t, "the doubts of "+text, len(sources.Doubts()), doubts)
	}
}
