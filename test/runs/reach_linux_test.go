package runs

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	h "github.com/regate/regate/test/harness"
)

// as wraps a run so that root, or an ordinary user, starts it. That user has a data folder of its own.
func (w *world) as(user string, command h.Command) h.Command {
	program := filepath.Join(w.home, "regate")
	h.Command{Path: "cp", Args: []string{h.Binary(w.t), program}}.Run(w.t).OK()
	command.Args[2] = filepath.Join(w.home, "data")
	wrapper := []string{"env"}
	switch isRoot := os.Geteuid() == 0; {
	case user == "root" && !isRoot:
		wrapper = []string{"unshare", "--map-root-user"}
	case user != "root" && isRoot:
		for _, folder := range []string{w.home, filepath.Dir(w.repo)} {
			h.Command{Path: "chown", Args: []string{"-R", "65534:65534", folder}}.Run(w.t).OK()
			h.Check(w.t, os.Chmod(filepath.Dir(folder), 0o755))
		}
		wrapper = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"}
	}
	command.Path, command.Args = wrapper[0], append(append(wrapper[1:], program), command.Args...)
	return command
}

func serve(t *testing.T, text string) (port string) {
	answer := func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, text) }
	server := httptest.NewServer(http.HandlerFunc(answer))
	t.Cleanup(server.Close)
	_, port, _ = net.SplitHostPort(server.Listener.Addr().String())
	return port
}

func TestTheHostIsOutOfReach(t *testing.T) {
	for _, user := range []string{"root", "ordinary"} {
		t.Run(user, func(t *testing.T) {
			w, port := newWorld(t), serve(t, hiddenText)
			h.Write(t, w.home, h.Files{
				".ssh/id_ed25519": hiddenText, ".local/bin/tool": "", ".local/share/key": hiddenText,
			})
			h.Write(t, w.repo, h.Files{"node_modules/left/.env": hiddenText})
			neighbour := h.Command{Path: "sleep", Args: []string{"600"}, Env: []string{"KEY=" + hiddenText}}.Start(t)
			fillIn := strings.NewReplacer("PORT", port, "PID", fmt.Sprint(neighbour.PID()), "DATA", w.DataDir)
			script := fillIn.Replace(`
				fails() { if "$@" >/tmp/out 2>&1; then echo "reached: $*"; cat /tmp/out; fi; }
				fails cat billing/rates.go; fails cat "/proc/1/root$PWD/.env"; fails cat "/proc/self/root/..$PWD/.env"
				fails ls DATA; fails ls "$HOME/data"; fails ls "$HOME/.ssh"; fails ls "$HOME/.local/share"
				fails cat /etc/shadow; fails ls /etc/ssh; fails ls /var/run; fails ls /dev/kmsg
				fails kill -0 PID; fails cat /proc/PID/environ; fails cat /proc/1/environ
				fails curl -f --noproxy '*' http://127.0.0.1:PORT; fails curl -f --noproxy '' http://127.0.0.1:PORT
				fails curl -f --noproxy '' http://localhost:PORT; fails curl -fp --noproxy '' http://[::1]:PORT
				fails test -w /proc/sys/kernel/core_pattern; fails test -w /usr/bin; fails touch "$HOME/.local/bin/new"
				fails umount "$PWD"; fails unshare -Urm umount node_modules/left/.env; fails cat node_modules/left/.env
				ls "$HOME/.local/bin"; grep CapEff /proc/self/status; ls /proc/self/fd | xargs
				mkdir -p locked/inner; echo run >locked/inner/file; chmod 555 locked/inner
				echo run >secret; chmod 0 secret docs; git commit -qm Empty --allow-empty`)
			command := w.command(w.ada, script)
			command.Env = append(command.Env, "PATH=/usr/bin:/bin:"+w.home+"/.local/bin")
			ran := w.as(user, command).Run(t).OK()
			h.Equal(t, "the output", ran.Stdout, "tool\nCapEff:\t0000000000000000\n0 1 2 3\n")
			work := w.read("locked/inner/file") + w.read("secret") + w.read("docs/guide.md")
			h.Equal(t, "the work", work, "run\nrun\nguide\n")
			h.Contains(t, ran.Stderr, "commits on the branch", "start the run with --forward "+port)
			next := w.as(user, w.command(w.ada, "cat docs/guide.md")).Run(t).OK()
			h.Equal(t, "the next run", next.Stdout, "guide\n")
		})
	}
}

func TestEachConnectionIsADecision(t *testing.T) {
	w := newWorld(t, h.Config{"allowedUpstreamNetworks": []string{"127.0.0.1/32"}})
	port, forwarded := serve(t, "page"), serve(t, "forwarded")
	w.govern(h.Object{"deniedHosts": []string{"denied.test"}})
	w.git("remote", "add", "origin", "git@code.test:acme/shop.git")
	get := func(host string) string { return "curl -s --noproxy '' http://" + host + ":" + port + "\n" }
	tunnel := func(host string) string { return strings.Replace(get(host), "-s", "-sp", 1) }

	ran := w.run(get("localhost")+tunnel("127.0.0.1")+get("WWW.Denied.test.")+tunnel("denied.test")+
		get("api.code.test")+get("127.0.0.2")+"curl -s http://localhost:"+forwarded, "--forward", forwarded).OK()
	h.Contains(t, ran.Stdout, "page\npage\n", "deniedHosts", "could be cloned", "allowedUpstreamNetworks", "forwarded")
	h.Equal(t, "pages", strings.Count(ran.Stdout, "page"), 2)
	h.Contains(t, ran.Stderr, "the run was refused denied.test:"+port+": host_denied")
	const allowed, denied = "agent_connect allowed success", "agent_connect host_denied denied"
	h.Equal(t, "the record", w.calls()[1:],
		[]string{allowed, allowed, denied, denied, denied, "agent_connect allowed failure", allowed})

	w.git("remote", "set-url", "origin", "https://user:password@localhost/acme/shop.git")
	w.govern(h.Object{"allowedHosts": []string{"*"}})
	h.Contains(t, w.run(get("localhost")).OK().Stdout, "could be cloned")
	naming := h.Document(w.repo, h.Object{"policy": h.Object{
		"deniedPaths": []string{"billing/"}, "allowedHosts": []string{"*", "localhost"},
	}})
	w.CLI("governance", "diff", "--fail-on-widen", h.File(t, "naming.json", naming)).Fails("localhost")
	w.govern(h.Object{"allowedHosts": []string{"localhost"}})
	ran = w.run(get("localhost") + get("127.0.0.1")).OK()
	h.Contains(t, ran.Stdout, "page\n", "not in policy.allowedHosts")
	h.Contains(t, ran.Stderr, "a run has a loopback of its own", "--forward PORT")
	h.Equal(t, "the notes with a forwarded port", w.run("true", "--forward", forwarded).OK().Stderr, "")
	w.run("true", "--forward", "7465").Fails("regate's in a run")
}

// The run only asks for these decisions, and connects to nothing.
func TestOnlyADenialThatNamesItStopsAClientsModel(t *testing.T) {
	w := newWorld(t)
	w.Policy("acme", "mark", "label", h.Object{"config": h.Object{"label": "private"}})
	w.Policy("acme", "no-export", "block", h.Object{
		"selectors": h.Object{"toolName": "agent_connect"}, "conditions": h.Object{"labels": []string{"private"}},
	})
	const script = `#!/bin/sh
		for host in api.anthropic.com api.openai.com; do
			curl -so /dev/null -w '%{http_code} ' $REGATE_URL/api/hook/admit -H 'Content-Type: application/json' \
				-d '{"tool":"agent_connect","clientCallId":"1","arguments":{"host":"'$host'","port":443}}'
		done`
	program := filepath.Join(h.Write(t, h.Dir(t), h.Files{"claude": script}), "claude")
	h.Check(t, os.Chmod(program, 0o755))
	statuses := func(policy h.Object) string {
		w.govern(policy)
		command := w.command(w.ada, "")
		command.Args = append(command.Args[:3], program)
		return command.Run(t).OK().Stdout
	}
	h.Equal(t, "under a label", statuses(h.Object{}), "200 403 ")
	h.Equal(t, "under an allow list", statuses(h.Object{"allowedHosts": []string{"example.test"}}), "200 403 ")
	h.Equal(t, "with all denied", statuses(h.Object{"deniedHosts": []string{"*"}}), "200 403 ")
	h.Equal(t, "with it denied", statuses(h.Object{"deniedHosts": []string{"anthropic.com"}}), "403 403 ")
}
