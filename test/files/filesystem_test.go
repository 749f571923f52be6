package files

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/regate/regate/test/harness"
)

func TestAHiddenFileIsRefusedHoweverItIsSpelled(t *testing.T) {
	w := newWorld(t, tree)
	h.Check(t, os.Symlink("../billing", filepath.Join(w.folder, "src", "link")))
	h.Check(t, os.Symlink("billing/invoice.go", filepath.Join(w.folder, "caf\u00e9")))
	h.Check(t, os.Symlink("billing/new.go", filepath.Join(w.folder, "dangling")))
	h.Equal(t, "a visible file", w.ada.Ask("read_text_file", w.at("src/app.go")), "package app")
	h.Contains(t, w.grace.Ask("read_text_file", w.at("billing/invoice.go")), "CONFIDENTIAL")
	for _, path := range []string{
		w.folder + "/billing/invoice.go", "billing/invoice.go", "./src/../billing//invoice.go", "src/link/invoice.go",
		w.folder + "/src/lib/../../billing/invoice.go", w.folder + "/missing/../billing/invoice.go", "cafe\u0301",
		"acme/billing/invoice.go", w.folder + strings.Repeat("/.", 3000) + "/billing/invoice.go", "BILLING/invoice.go",
	} {
		denied(w.ada.Call("read_text_file", h.Object{"path": path}), `hidden by "billing/" in restrictedPaths`)
	}
	denied(w.ada.Call("read_multiple_files", h.Object{"paths": []string{"README.md", "billing/invoice.go"}}))
	denied(w.ada.Call("get_file_info", w.at("billing/invoice.go")))
	denied(w.ada.Call("write_file", h.Object{"path": "dangling", "content": "x"}), "billing/new.go")
	denied(w.ada.Call("move_file", h.Object{"source": "billing/invoice.go", "destination": "src/invoice.go"}))
	denied(w.grace.Call("read_text_file", w.at(".env")), "secret patterns")
	denied(w.ada.Call("read_text_file", w.at(".git/HEAD")), "reaches .git")
	w.grace.Call("read_text_file", w.at(".git/HEAD")).OK()
	w.ada.Call("write_file", h.Object{"path": "notes.md", "content": w.folder + "/billing/invoice.go"}).OK()
	h.Contains(t, w.CLI("explain", "--agent", "ada", "read_text_file", "path=.env").Stdout, "path_denied")
}

func TestAFolderThatHoldsAHiddenFileIsOnlyListed(t *testing.T) {
	w := newWorld(t, tree)
	h.Contains(t, w.ada.Ask("list_directory", w.at("")), "billing", ".env")
	denied(w.ada.Call("list_directory", w.at("billing")))
	for _, folder := range []string{w.folder, w.parent} {
		search := h.Object{"path": folder, "pattern": "**/*.go"}
		denied(w.ada.Call("search_files", search), "holds a file that is hidden", "would do: docs, src, tools")
		h.Contains(t, w.grace.Ask("search_files", search), "invoice.go") // the secret patterns hide no names
	}
	h.Contains(t, w.ada.Ask("directory_tree", w.at("src")), "lib.go")
	moved := func(agent h.Client, folder string) h.Response {
		return agent.Call("move_file", h.Object{"source": folder, "destination": w.parent + "/moved"})
	}
	denied(moved(w.grace, "tools"), "secret patterns")
	denied(moved(w.ada, w.folder))
	moved(w.ada, "docs").OK()
}

func TestAWorktreeAndAnotherBindingKeepTheirRules(t *testing.T) {
	w := newWorld(t, tree)
	h.Git(t, w.folder, "add", ".")
	h.Git(t, w.folder, "commit", "-m", "first")
	h.Git(t, w.folder, "worktree", "add", "trees/fix")
	other := h.Write(t, filepath.Join(w.parent, "portal"), h.Files{"plans/next.md": "next", "index.md": "index"})
	document := h.Document(w.folder, h.Object{"policy": h.Object{"deniedPaths": []string{"/billing/"}}})
	projects, _ := document["projects"].(h.Object)
	projects["portal"] = h.Object{"path": other, "policy": h.Object{"deniedPaths": []string{"plans"}}}
	w.Govern("acme", document).OK()

	denied(w.ada.Call("read_text_file", w.at("trees/fix/billing/invoice.go")), `"/billing/"`)
	denied(w.ada.Call("directory_tree", w.at("trees")), `"/billing/"`)
	w.ada.Call("read_text_file", w.at("trees/fix/README.md")).OK()
	denied(w.ada.Call("read_text_file", h.Object{"path": other + "/plans/next.md"}), "projects.portal.policy")
	w.ada.Call("read_text_file", h.Object{"path": other + "/index.md"}).OK()
}

func TestTheDataFolderAndOtherCompaniesAreOutOfReach(t *testing.T) {
	w := newWorld(t, tree)
	theirs := h.Write(t, filepath.Join(w.parent, "globex"), h.Files{"main.go": "package main"})
	file := h.Object{"path": theirs + "/main.go"}
	w.grace.Call("read_text_file", file).OK()
	w.Bind("globex", theirs)
	denied(w.grace.Call("read_text_file", file), "another company")
	denied(w.grace.Call("read_text_file", h.Object{"path": "../globex/main.go"}), "another company")
	denied(w.grace.Call("directory_tree", h.Object{"path": w.parent}), "another company")
	w.grace.Call("list_directory", h.Object{"path": w.parent}).OK()
	denied(w.grace.Call("read_text_file", h.Object{"path": w.DataDir + "/regate.db"}), "data folder")
}

func TestWritablePathsAndNotSecrets(t *testing.T) {
	w := newWorld(t, tree)
	write := func(name string) h.Response { return w.ada.Call("write_file", h.Object{"path": name, "content": "x"}) }
	stricter := h.Object{"agents": h.Object{"ada": h.Object{"policy": h.Object{"writablePaths": []string{"docs/"}}}}}
	w.Bind("acme", w.folder, rules(stricter))
	write(w.folder + "/docs/new.md").OK()
	denied(write(w.folder+"/src/app.go"), "agents.ada.policy.writablePaths")
	denied(w.ada.Call("move_file", h.Object{"source": w.folder + "/src", "destination": w.folder + "/docs/src"}))
	w.ada.Call("read_text_file", w.at("src/app.go")).OK()

	looser := h.Document(w.folder, rules(h.Object{"notSecrets": []string{"tools/.npmrc", "billing/**"}}))
	diff := w.Post(h.Company("acme", "/governance/diff"), looser).OK()
	h.Contains(t, diff.String(), `"widens":true`, `"writes":["**"]`, "tools/.npmrc")
	replayed := w.Post("/api/policy/replay", h.Object{"companyId": "acme", "governance": looser}).OK()
	h.Contains(t, replayed.String(), `"from":"path_denied"`, `"to":"allowed"`)
	denied(w.ada.Call("read_text_file", w.at("tools/.npmrc")))
	w.Govern("acme", looser).OK()
	h.Equal(t, "an exempt file", w.ada.Ask("read_text_file", w.at("tools/.npmrc")), "fund=false")
	denied(w.ada.Call("read_text_file", w.at(".env")))
	denied(w.ada.Call("read_text_file", w.at("billing/invoice.go")))
	unbound := w.Post(h.Company("acme", "/governance/diff"), h.Object{"enabled": true}).OK()
	h.Contains(t, unbound.String(), `"widens":true`, `"unbound":[`)
}

func TestAnyArgumentOfAnUnknownToolCountsUntilAnAdminNamesItsPaths(t *testing.T) {
	w := newWorld(t, tree)
	grep := h.ToolOf("grep", "read")
	grep["inputSchema"] = h.Object{"type": "object", "properties": h.Object{
		"for": h.Object{}, "in": h.Object{"default": w.folder},
	}}
	w.Connection("acme", "other", h.NewUpstream(t, grep).URL)
	hidden := w.folder + "/billing/invoice.go"
	for _, given := range []any{hidden, []any{h.Object{"deep": hidden}}, h.Object{hidden: 1}, "file://" + hidden} {
		denied(w.ada.Call("grep", h.Object{"in": w.folder + "/src", "for": given}), "billing/invoice.go")
	}
	denied(w.ada.Call("grep", h.Object{"for": "x"}), "holds a file that is hidden", "would do: docs, src")
	w.ada.Call("grep", h.Object{"in": w.folder + "/src", "for": []string{"/", "billing", ".env", "// a comment"}}).OK()
	h.Check(t, os.Symlink("../billing", filepath.Join(w.folder, "docs", "link")))
	denied(w.ada.Call("grep", h.Object{"in": w.folder + "/docs"}), "holds a file that is hidden")

	w.CLI("catalog", "files", "other", "grep", "inn=read").Fails(`did you mean "in"`)
	w.CLI("catalog", "files", "other", "grep", "in=peek").Fails("files.in")
	w.CLI("catalog", "files", "other", "grep", "in=read").OK()
	w.ada.Call("grep", h.Object{"in": w.folder + "/src", "for": hidden}).OK()
	denied(w.ada.Call("grep", h.Object{"in": "billing"}))
}

func TestAFileResourceIsNeitherListedNorReadWhereItsFileIsHidden(t *testing.T) {
	w := newWorld(t, tree)
	visible, hidden := "file://"+w.folder+"/README.md", "file://"+w.folder+"/billing/invoice.go"
	capabilities := h.Object{"resources": h.Object{}}
	results := map[string]h.Object{
		"initialize":               {"protocolVersion": "2025-11-25", "capabilities": capabilities},
		"resources/list":           {"resources": []h.Object{{"uri": visible}, {"uri": hidden}}},
		"resources/templates/list": {"resourceTemplates": []h.Object{{"uriTemplate": "file://{path}"}}},
		"resources/read":           {"contents": []h.Object{{"uri": visible, "text": "served"}}},
	}
	server := h.NewUpstream(t)
	server.InterceptWith(h.Answering(results))
	w.Connection("acme", "other", server.URL)
	listed := func(agent h.Client) []string { return agent.MCP("resources/list", nil).Each("result.resources", "uri") }
	h.SameSet(t, "ada's", listed(w.ada), []string{visible})
	h.SameSet(t, "grace's", listed(w.grace), []string{visible, hidden})
	h.Contains(t, w.ada.MCP("resources/read", h.Object{"uri": visible}).Body, "served")
	respelled := "FILE://localhost" + w.folder + "/%62illing/other.go?x"
	for _, uri := range []string{hidden, respelled, "file://" + w.folder} {
		h.Equal(t, uri, w.ada.MCP("resources/read", h.Object{"uri": uri}).Str("error.data.reasonCode"), "path_denied")
	}
}

func TestTheAuditorLearnsWhoSawAFileByWhichRoadAndWhoAllowedIt(t *testing.T) {
	w := newWorld(t, tree)
	w.grace.Ask("read_text_file", w.at("billing/invoice.go"))
	w.grace.Ask("codegraph_node", h.Object{"file": "billing/invoice.go"})
	w.ada.Ask("read_text_file", w.at("src/app.go"))
	denied(w.ada.Call("read_text_file", w.at("billing/invoice.go")))
	var reads h.Result
	h.Eventually(t, "both roads are in the log", func() bool {
		reads = w.CLI("audit", "reads", "--file", "./billing/", "--json").OK()
		return len(reads.List("")) == 2
	})
	h.Equal(t, "who", reads.Each("", "agentId"), []string{"grace", "grace"})
	h.Equal(t, "by which road", reads.Each("", "road"), []string{"codegraph", "fs"})
	for _, id := range reads.Each("", "decisionId") {
		h.Contains(t, w.CLI("audit", "why", id).OK().Stdout, "restrictedPaths", "grant", "operator")
	}
}

func TestAWorktreeOutsideTheBindingsIsJudgedAsItsMainCheckout(t *testing.T) {
	w := newWorld(t, tree)
	h.Git(t, w.folder, "add", "--all")
	h.Git(t, w.folder, "commit", "--message", "Start")
	h.Git(t, w.folder, "worktree", "add", "../fix")
	w.ada.Call("read_text_file", w.at("../fix/README.md")).OK()
	w.ada.Call("list_directory", w.at("../fix")).OK()
	denied(w.ada.Call("read_text_file", w.at("../fix/billing/invoice.go")), "restrictedPaths")
	denied(w.ada.Call("directory_tree", w.at("../fix")))
	w.grace.Call("read_text_file", w.at("../fix/billing/invoice.go")).OK()
}
