package commands

import (
	"slices"
	"strings"
	"testing"
)

// A command line names a program or a package, and no package can pass for an installer's option.
func FuzzCommandLines(f *testing.F) {
	f.Add("A=b cmd /c npx.cmd -y --package=@a/b@1 -- c ./notes")
	f.Add("env uvx --from a@latest --with b>=1,c -p 3.12 d --flag")
	f.Add("docker run -i --rm ghcr.io/github/github-mcp-server")
	f.Fuzz(func(t *testing.T, line string) {
		words := strings.Split(line, " ")
		template, err := parse(words, map[string]string{})
		if !slices.Equal(words, strings.Split(line, " ")) {
			t.Errorf("the words were changed to %q", words)
		}
		if err != nil {
			return
		}
		if template.Package == nil {
			if template.Command == "" {
				t.Error("it names nothing")
			}
			return
		}
		isOption := func(spec string) bool { return strings.HasPrefix(spec, "-") }
		if requested := template.Package.Requested; len(requested) == 0 || slices.ContainsFunc(requested, isOption) {
			t.Errorf("it requests %q", requested)
		}
	})
}
