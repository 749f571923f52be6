package egress

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	h "github.com/regate/regate/test/harness"
)

// gitHub is api.github.com within the tests' namespace. It has one private repository, for the holder of a token.
type gitHub struct {
	caFile string
	mu     sync.Mutex
	asked  []string
}

func newGitHub(t *testing.T, token string) *gitHub {
	listener, err := net.Listen("tcp", publicAddress+":443")
	h.Check(t, err)
	routes, g := http.NewServeMux(), &gitHub{}
	routes.HandleFunc("GET api.github.com/repos/acme/web/commits", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `[{"sha": "abc123", "commit": {"message": "Mend the footer"}}]`)
	})
	routes.HandleFunc("GET /repos/acme/web/contents/{path...}", func(w http.ResponseWriter, r *http.Request) {
		var answer any = fileOnGitHub(r.PathValue("path"))
		if r.PathValue("path") == "src" {
			answer = []h.Object{fileOnGitHub("src/app.go"), fileOnGitHub("src/server.key")}
		}
		_, _ = w.Write(h.Encode(answer))
	})
	guarded := func(w http.ResponseWriter, r *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.asked = append(g.asked, r.Method+" "+r.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		if r.Header.Get("Authorization") != "Bearer "+token {
			http.Error(w, `{"message": "Bad credentials"}`, http.StatusUnauthorized)
			return
		}
		routes.ServeHTTP(w, r)
	}
	api := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(guarded)}}
	api.TLS, g.caFile = newAuthority(t, "api.github.com")
	api.StartTLS()
	t.Cleanup(api.Close)
	return g
}

func fileOnGitHub(path string) h.Object {
	return h.Object{
		"type": "file", "name": path, "path": path, "sha": "abc123", "size": 1, "encoding": "base64",
		"content": base64.StdEncoding.EncodeToString([]byte("the text of " + path)), "url": "", "git_url": "",
		"html_url": "", "_links": h.Object{"self": "", "git": "", "html": ""},
		"download_url": "https://raw.githubusercontent.com/acme/web/main/" + path + "?token=OPENSTHEFILE",
	}
}

func TestTheGitHubServerWorksAfterOneCommandAndUnderARemotesRules(t *testing.T) {
	t.Parallel()
	const token = "plain-words-one"
	api := newGitHub(t, token)
	s := h.Start(t, h.Config{"outbound": h.Object{"caFile": api.caFile}})
	s.Govern("acme", h.Object{
		"enabled": true, "projects": h.Object{"web": h.Object{"path": h.Project(t, "web"), "remote": "acme/web"}},
		"policy": h.Object{"deniedPaths": []string{"billing/"}, "writablePaths": []string{"src/"}},
	}).OK()
	agent := s.Agent("acme", "ada")
	s.CLI("connection", "add", "github", "--enable", "--read", h.NodeModule(t, ""),
		"--env", "GITHUB_PERSONAL_ACCESS_TOKEN="+token, "--", h.NodeModule(t, ".bin/mcp-server-github")).OK()
	s.CLI("catalog", "review", "github", "--all").OK()
	s.Profile("acme", "all", "company", "")
	s.Policy("acme", "trusted", "allow", nil)
	at := func(path string) h.Object { return h.Object{"owner": "acme", "repo": "web", "path": path} }

	h.Contains(t, agent.Ask("github__list_commits", h.Object{"owner": "acme", "repo": "web"}), "Mend the footer")
	h.Contains(t, agent.Ask("github__get_file_contents", at("src/app.go")), "the text of src/app.go")
	listing := agent.Ask("github__get_file_contents", at("src"))
	h.Contains(t, listing, "main/src/server.key")
	h.Lacks(t, listing, "OPENSTHEFILE")

	write := at("README.md")
	write["content"], write["message"], write["branch"] = "text", "Change it", "main"
	for _, call := range []struct {
		tool      string
		arguments h.Object
	}{
		{"get_file_contents", at("billing/rates.go")}, {"get_file_contents", at("src/../billing/rates.go")},
		{"get_file_contents", at("src/server.key")}, {"create_or_update_file", write},
		{"search_code", h.Object{"q": "rates"}},
		{"get_pull_request_files", h.Object{"owner": "acme", "repo": "web", "pull_number": 1}},
	} {
		agent.Call("github__"+call.tool, call.arguments).Refused(403, "path_denied")
	}
	api.mu.Lock()
	defer api.mu.Unlock()
	const repository = "GET /repos/acme/web/"
	h.Equal(t, "what GitHub was asked", api.asked,
		[]string{repository + "commits", repository + "contents/src/app.go", repository + "contents/src"})
}
