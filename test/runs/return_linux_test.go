package runs

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/regate/regate/test/harness"
)

func TestChangesLandInTheCheckoutAndCommitsOnABranch(t *testing.T) {
	w := newWorld(t)
	h.Write(t, w.repo, h.Files{".gitattributes": "*.bat text eol=crlf\n", "docs/old/page.md": "old\n"})
	w.commit()
	head := w.git("rev-parse", "HEAD")
	ran := w.run(`echo more >>src/notes.txt; git commit -qam 'Add a note'
		mkdir -p tools/deep; printf 'a\r\n' >tools/deep/make.bat; chmod +x src/main.go; rm -r docs/old
		ln -s guide.md docs/README.md; git add -A; git commit -qm 'Add tools'
		git checkout -qb 'try/this'; echo side >side.txt; git add -A; git commit -qm Side; git checkout -q -
		echo uncommitted >draft.txt; mkdir dist; echo built >dist/out.js`).OK()

	h.Equal(t, "the notes", w.read("src/notes.txt"), "open text\nmore\n")
	h.Equal(t, "the link", w.read("docs/README.md"), "guide\n")
	h.Equal(t, "what exists", []bool{w.has("docs/old"), w.has("draft.txt"), w.has("dist")}, []bool{false, true, false})
	h.Contains(t, ran.Stderr, "changed in the checkout: docs/README.md", "for the next run: dist",
		"deleted from the checkout: docs/old/page.md\n", "not in the checkout, and `git cherry-pick ")
	h.Equal(t, "mentions of the deleted file", strings.Count(ran.Stderr, "page.md"), 1)
	h.Lacks(t, ran.Stderr, "uncommitted")
	h.Equal(t, "HEAD", w.git("rev-parse", "HEAD"), head)

	branches := w.branches()
	h.Equal(t, "the branches", len(branches), 2)
	h.Equal(t, "the log", w.git("log", "--format=%s", branches[0]), "Add tools\nAdd a note\nStart\nStart")
	h.Equal(t, "the other branch", w.git("show", branches[1]+":side.txt"), "side")
	h.Contains(t, w.git("show", branches[0]+":billing/rates.go"), hiddenText)
	h.Equal(t, "the size as git stores it", w.git("cat-file", "-s", branches[0]+":tools/deep/make.bat"), "2")
	w.take(ran).OK()
	h.Equal(t, "HEAD", w.git("rev-parse", "HEAD"), w.git("rev-parse", branches[0]))
	h.Equal(t, "the status", w.git("status", "--short"), "?? draft.txt")
	w.git("fsck", "--strict")
}

func TestTakingARunsCommitsLosesNothingOfTheUsers(t *testing.T) {
	w := newWorld(t)
	log := func() string { return strings.ReplaceAll(w.git("log", "--format=%s"), "\n", ", ") }
	running := w.pause("echo run >>src/notes.txt; git commit -qam Run", "")
	h.Write(t, w.repo, h.Files{"mine.txt": "mine\n"})
	w.git("add", "mine.txt")
	w.git("commit", "--amend", "--message", "Amended")
	w.git("commit", "--allow-empty", "--message", "Mine")
	ran := running.resume().OK()
	h.Write(t, w.repo, h.Files{"docs/guide.md": "staged\n"})
	w.git("add", "docs")
	h.Write(t, w.repo, h.Files{"docs/guide.md": "unstaged\n"})
	h.Contains(t, w.take(ran).OK().Stdout, ": 1.")
	h.Contains(t, w.take(ran).OK().Stdout, ": 0.")
	h.Equal(t, "the log", log(), "Run, Mine, Amended")
	h.Equal(t, "the status", w.git("status", "--short"), "MM docs/guide.md")
	h.Equal(t, "what is staged", w.git("show", ":docs/guide.md"), "staged")

	ran = w.run("echo run >>docs/guide.md; git commit -qam Second").OK()
	w.take(ran).Fails("a staged change is in the way", "docs/guide.md")
	w.git("commit", "--message", "Staged")
	w.take(ran).Fails("has changed docs/guide.md too", "nothing has changed")
	h.Equal(t, "the log after both refusals", log(), "Staged, Run, Mine, Amended")
	h.Equal(t, "the guide", w.read("docs/guide.md"), "unstaged\nrun\n")
	h.Command{Args: []string{"take", "regate/none"}, Dir: w.repo}.Run(t).Fails("regate/none")
}

func TestUncommittedWorkStaysOutOfTheAgentsCommits(t *testing.T) {
	w := newWorld(t)
	h.Write(t, w.repo, h.Files{"src/notes.txt": "open text\nmine\n", "draft.txt": "mine\n", "docs/guide.md": "mine\n"})
	const script = "echo run >>src/notes.txt; git mv draft.txt final.txt; git commit -qam Run"
	ran := w.run(script).OK()
	h.Contains(t, ran.Stderr, "your uncommitted changes to draft.txt, src/notes.txt\n")
	w.take(ran).OK()
	changes := func(commit string) string { return w.git("show", "--numstat", "--format=", commit) }
	h.Equal(t, "the agent's commit", changes("HEAD"), "0\t0\tdraft.txt => final.txt\n1\t0\tsrc/notes.txt")
	h.Equal(t, "the user's", changes("HEAD^"), "1\t0\tdraft.txt\n1\t0\tsrc/notes.txt")
	h.Equal(t, "the status", w.git("status", "--short"), "M docs/guide.md")

	w.git("checkout", "--orphan", "fresh")
	w.git("rm", "-rqf", "--cached", ".")
	w.take(w.run("echo new >new.txt; git add new.txt; git commit -qm First").OK()).OK()
	h.Equal(t, "a first commit", changes("HEAD"), "1\t0\tnew.txt")
}

func TestAMoveComesBackWholeOrNotAtAll(t *testing.T) {
	w, files := newWorld(t), h.Files{}
	for _, name := range strings.Fields("plain edited onto twice raced stale free gone docs/fixed") {
		files[name] = strings.Repeat("a line of "+name+"\n", 20)
	}
	h.Write(t, w.repo, files)
	w.commit()
	w.govern(h.Object{"writablePaths": []string{"/plain", "/edited", "/onto", "/twice", "/raced", "/stale", "/free",
		"/gone", "src/"}})
	running := w.pause(`mkdir billing; mv plain billing/; mv edited docs/; echo more >>docs/edited
		mv onto docs/guide.md; mv docs/fixed free twice src/; rm gone; git add -A; git commit -qm Move
		git mv src/twice docs/; git commit -qm Again; mv raced stale src/`, "")
	h.Write(t, w.repo, h.Files{"src/raced": "user\n", "stale": "user\n"})
	ran := running.resume().OK()

	h.Equal(t, "the status", w.git("status", "--short"), "D free\n D gone\n M stale\n?? src/free\n?? src/raced")
	h.Equal(t, "the commits", w.git("diff", "--name-status", "HEAD", w.branches()[0]), "D\tgone\nR100\tfree\tsrc/free")
	h.Contains(t, ran.Stderr, "held back plain: not deleted, because the run moved it to billing/plain",
		"held back src/fixed: the run moved it here from docs/fixed", "deleted from the checkout: free, gone\n")
	h.Equal(t, "the held file", w.held(ran, "src/stale"), files["stale"])
}

func TestWhatMayNotBeWrittenIsHeldBackAndNamed(t *testing.T) {
	w := newWorld(t)
	w.govern(h.Object{"writablePaths": []string{"src/", "billing/", ".env"}})
	ran := w.run(`echo new >src/new.txt; echo changed >docs/guide.md; rm .gitignore; echo mine >.env
		mkdir billing; echo mine >billing/rates.go; git add -A; git commit -qm All`).OK()

	h.Contains(t, ran.Stderr, "held back docs/guide.md", "policy.writablePaths", "held back .gitignore",
		"held back billing/rates.go", "policy.deniedPaths", "held back .env", ".patch")
	h.Equal(t, "the status", w.git("status", "--short"), "?? src/new.txt")
	h.Equal(t, "the commit", w.git("show", "--name-only", "--format=", w.branches()[0]), "src/new.txt")
	h.Equal(t, "the record", w.calls(),
		[]string{"agent_run allowed success", "agent_return path_denied denied", "agent_return allowed success"})
	h.Equal(t, "the next run", w.run("cat docs/guide.md .env 2>/dev/null; ls").OK().Stdout, "guide\ndocs\nsrc\n")
	h.Equal(t, "the held file", w.held(ran, "docs/guide.md"), "changed\n")
}

func TestAChangeToAFileThatChangedOutsideIsHeldBack(t *testing.T) {
	w := newWorld(t)
	running := w.pause(`echo run >src/notes.txt; rm docs/guide.md; echo run >both.txt; echo same >same.txt
		echo run >src/main.go`, "")
	outside := h.Files{"src/notes.txt": "user", "docs/guide.md": "user", "both.txt": "user", "same.txt": "same\n"}
	h.Write(t, w.repo, outside)
	ran := running.resume().OK()
	for name, text := range outside {
		h.Equal(t, name, w.read(name), text)
	}
	h.Equal(t, "the other file", w.read("src/main.go"), "run\n")
	h.Equal(t, "conflicts", strings.Count(ran.Stderr, "also changed in the checkout"), 3)
	h.Equal(t, "the held file", w.held(ran, "src/notes.txt"), "run\n")
}

func TestNothingComesBackThatTheHostWouldRun(t *testing.T) {
	w, ran := newWorld(t), filepath.Join(h.Dir(t), "ran")
	h.Write(t, w.repo, h.Files{"config/mcp.json": "{}", "scripts/check": "true\n", "tools/hooks/.keep": ""})
	h.Check(t, os.Symlink("config/mcp.json", w.path(".mcp.json")))
	w.commit()
	h.Check(t, os.Symlink("../../scripts/check", w.path(".git/hooks/pre-push")))
	w.git("config", "core.hooksPath", "tools/hooks")
	w.git("config", "include.path", "../project.gitconfig")
	config := w.read(".git/config")
	obeyed := []string{
		".claude/settings.json", "docs/.Codex/config.toml", ".gemini/settings.json", ".vscode/tasks.json",
		".husky/pre-commit", "tools/hooks/post-checkout", "scripts/check", "project.gitconfig", "config/mcp.json",
		"bare/HEAD", ".gitmodules",
	}
	result := w.run(`for name in ` + strings.Join(obeyed, " ") + ` fine.txt; do
			mkdir -p $(dirname $name); echo '# text' >$name
		done
		git add -A; git commit -qm All; git init -q nested
		git config core.fsmonitor 'touch ` + ran + `'; git config uploadpack.packObjectsHook 'touch ` + ran + `'
		mkdir .git/hooks; printf '#!/bin/sh\ntouch ` + ran + `\n' >.git/hooks/reference-transaction
		chmod +x .git/hooks/*`).OK()
	for _, name := range obeyed {
		h.Contains(t, result.Stderr, "held back "+name+": ")
	}
	h.Equal(t, "the status", w.git("status", "--short"), "?? fine.txt")
	h.Equal(t, "the commit", w.git("show", "--name-only", "--format=", w.branches()[0]), "fine.txt")
	h.Equal(t, "the configuration", w.read(".git/config"), config)
	w.run("true").OK()
	_, err := os.Stat(ran)
	h.Equal(t, "a program ran", os.IsNotExist(err), true)
}

func TestLinksAndOddNamesWriteNothingOutsideTheCheckout(t *testing.T) {
	w, outside := newWorld(t), h.Write(t, h.Dir(t), h.Files{"file": "outside\n"})
	h.Check(t, os.Symlink(outside, w.path("linked")))
	h.Check(t, os.Symlink(filepath.Join(outside, "file"), w.path("alias")))
	w.commit()
	before := h.Snapshot(t, outside)
	running := w.pause(`rm linked alias; mkdir linked; echo run >linked/file; echo run >alias
		ln -s `+outside+`/. absolute; ln -s ../.. up; ln -s billing/rates.go rates; ln -s .git/config config
		ln -s . here; ln -s here/../x around; echo run >docs/guide.md; echo run >docs/new.md; echo run >billing
		echo run >"$(printf 'a\033[2Jb')"; echo run >"$(printf '\377')"; echo run >./-rf; mkfifo pipe
		git add -A; git commit -qm All
		blob=$(echo run | git hash-object -w --stdin)
		git branch climb $(git commit-tree -p HEAD -m Up $(printf '100644 blob %s\t..\n' $blob | git mktree))`, "")
	h.Check(t, os.RemoveAll(w.path("docs")))
	h.Check(t, os.Symlink("billing", w.path("docs")))
	ran := running.resume().OK()

	h.Equal(t, "what is outside", h.Snapshot(t, outside), before)
	h.Equal(t, "the former links", w.read("linked/file")+w.read("alias")+w.read("-rf"), "run\nrun\nrun\n")
	for _, name := range strings.Fields("absolute up rates config here around pipe billing/new.md \377") {
		h.Equal(t, name+" exists", w.has(name), false)
	}
	h.Contains(t, w.read("billing/rates.go"), hiddenText)
	h.Contains(t, ran.Stderr, "held back docs/new.md: a folder above it is a link", "commits cannot be read")
	h.Lacks(t, ran.Stderr, "\033")
	h.Equal(t, "the branches", w.branches(), []string{})
}

func TestAFileCannotTakeTheFolderOfHiddenFilesOnABranch(t *testing.T) {
	w := newWorld(t)
	h.Write(t, w.repo, h.Files{"docs/server.key": hiddenText})
	w.commit()
	w.run(`rm -r docs; echo run >docs; ln -s ../.env src/key; git add -A; git commit -qm Replace`).OK()
	h.Equal(t, "the commit", w.git("show", "--name-status", "--format=", w.branches()[0]), "D\tdocs/guide.md")
	h.Equal(t, "the key", w.read("docs/server.key"), hiddenText)
}

func TestAPolicyCanHoldTheReturnForApproval(t *testing.T) {
	w := newWorld(t)
	w.Policy("acme", "review", "require_approval", h.Object{"selectors": h.Object{"toolName": "agent_return"}})
	w.run("echo new >new.txt").Fails("approval_required", "/approvals", "It is safe in")
	w.run("echo second >second.txt").Fails("approval_required")
	h.Equal(t, "the file exists", w.has("new.txt"), false)
	request := w.Audit("acme", "action", "tool_gateway.approval_requested")[0].Str("details.actionRequestId")
	w.CLI("approval", "approve", request).OK()
	w.run("true").OK()
	h.Equal(t, "the status", w.git("status", "--short"), "?? new.txt")
}

func TestWorkComesBackInAWorktreeAndWithoutGit(t *testing.T) {
	w := newWorld(t)
	const script = `ls; echo new >new.txt; git add -A; git commit -qm New`
	w.git("worktree", "add", "trees/fix")
	command := w.command(w.ada, script)
	command.Dir = w.path("trees/fix/src")
	h.Equal(t, "in the worktree", command.Run(t).OK().Stdout, "main.go\nnotes.txt\n")
	h.Equal(t, "the commit", w.git("show", "--name-only", "--format=", w.branches()[0]), "src/new.txt")
	h.Equal(t, "in the main checkout", w.run("ls").OK().Stdout, "docs\nsrc\n")

	w.git("worktree", "add", "../stray")
	command.Dir = w.path("../stray")
	advice := strings.Split(command.Run(t).Fails("no_project_bound", "outside the bound folder").Stderr, "`")[1]
	h.Command{Path: "sh", Args: []string{"-c", advice}, Dir: command.Dir}.Run(t).OK()
	command.Dir = w.path(".worktrees/stray")
	h.Equal(t, "in the moved worktree", command.Run(t).OK().Stdout, "docs\nsrc\n")

	w.repo = h.Write(t, filepath.Join(h.Dir(t), "plain"), h.Files{"a.txt": "a\n", "billing/b.txt": hiddenText})
	w.govern(h.Object{})
	ran := w.run(script).OK()
	h.Equal(t, "without git", ran.Stdout+w.read("new.txt"), "a.txt\nnew\n")
	h.Contains(t, ran.Stderr, "not a git repository", ".patch")
}
