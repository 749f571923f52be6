package launch

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/regate/regate/internal/call/runs"
	"github.com/regate/regate/internal/host/config"
	"github.com/regate/regate/internal/manage/hooks"
	"github.com/regate/regate/internal/policy/tenants"
	"github.com/regate/regate/internal/source/sandbox"
	"github.com/regate/regate/internal/wire/client"
	"github.com/regate/regate/internal/wire/strict"
)

const hookTimeLimit = 10 * time.Minute

// Of the user's environment, a run gets these and LC_*.
var passedVariables = []string{"PATH", "LANG", "LANGUAGE", "TZ", "TERM", "COLORTERM", "TERM_PROGRAM", "NO_COLOR"}

func (l *Launcher) knownClient() string {
	known, _ := hooks.Named(filepath.Base(l.Command[0])) // any other has no name
	return known.Name
}

// usersHome is where the run has its own.
func usersHome() string {
	if home := tenants.Resolve(os.Getenv("HOME")); filepath.IsAbs(home) && home != "/" {
		return home
	}
	return "/home/agent"
}

// isPrivate reports whether a folder would show the user's home, or the workspaces of other agents.
func (l *Launcher) isPrivate(folder string) bool {
	data, _ := filepath.Abs(l.Settings.DataDir) // the working folder is known
	folder, data = tenants.Resolve(folder), tenants.Resolve(data)
	isKernels := config.Holds("/proc", folder) || config.Holds("/dev", folder)
	return isKernels || config.Holds(folder, usersHome()) || config.Holds(folder, data) || config.Holds(data, folder)
}

func (l *Launcher) readFolders() (folders []string, err error) {
	for _, named := range l.Read {
		folder, absErr := filepath.Abs(named)
		if _, err := os.Stat(folder); errors.Join(absErr, err) != nil {
			return nil, fmt.Errorf("--read: %w", errors.Join(absErr, err))
		}
		if l.isPrivate(folder) {
			return nil, fmt.Errorf("--read %s would show your home, regate's data folder, or the host's processes "+
				"and devices; name a narrower folder", named)
		}
		folders = append(folders, folder)
	}
	return folders, nil
}

// programs lists the system's folders, those on PATH, and what the command itself needs.
func (l *Launcher) programs() ([]string, error) {
	paths := sandbox.SystemPaths()
	for _, folder := range filepath.SplitList(os.Getenv("PATH")) {
		if filepath.IsAbs(folder) {
			paths = append(paths, sandbox.PathsOfFolder(filepath.Clean(folder))...)
		}
	}
	program, err := exec.LookPath(l.Command[0])
	if err != nil {
		return nil, fmt.Errorf("the command cannot be run: %w", err)
	}
	if filepath.IsAbs(program) {
		paths = append(paths, sandbox.PathsOfProgram(program)...)
	}
	return slices.DeleteFunc(paths, l.isPrivate), nil
}

// outermost leaves out each path that another one shows already.
func outermost(paths []string) (kept []string) {
	for _, path := range slices.Sorted(slices.Values(paths)) {
		if !slices.ContainsFunc(kept, func(folder string) bool { return config.Holds(folder, path) }) {
			kept = append(kept, path)
		}
	}
	return kept
}

func checkVariables(names []string) error {
	for _, name := range names {
		_, isSet := os.LookupEnv(name)
		switch {
		case strings.Contains(name, "="): // not quoted: it may hold a credential
			return errors.New("--env takes the name of an exported variable, without a value")
		case strings.HasPrefix(name, "REGATE_"):
			return fmt.Errorf("--env %s: a run gets none of regate's variables, but a session of its own", name)
		case !isSet:
			return fmt.Errorf("--env names %s, which this shell has not exported", strict.Quote(name))
		}
	}
	return nil
}

// box describes all that the command finds inside.
func (l *Launcher) box(request runs.Request, started *runs.Started, mounts []sandbox.Mount) (sandbox.Box, error) {
	box := sandbox.Box{Command: l.Command, Dir: l.workdir, Ports: append([]int{regatePort}, l.Forward...)}
	home, homeErr := l.workspace.Home()
	temporary, temporaryErr := l.workspace.Scratch("tmp")
	if err := errors.Join(homeErr, temporaryErr); err != nil {
		return box, err
	}
	box.Mounts = slices.Concat(mounts, []sandbox.Mount{
		{From: home, To: usersHome(), Kind: sandbox.Writable},
		{From: temporary, To: "/tmp", Kind: sandbox.Writable},
	})
	for _, path := range outermost(slices.Concat(started.Programs, request.Read)) {
		box.Mounts = append(box.Mounts, sandbox.Shown(path))
	}
	box.Env = l.environment(started)
	if file := l.Settings.Dialer().Proxy(nil, true).CAFile(); file != "" {
		box.Mounts = append(box.Mounts, sandbox.Mount{From: file, To: privateAuthorities})
		box.Env = append(box.Env, "NODE_EXTRA_CA_CERTS="+privateAuthorities)
	}
	if request.Client == "" {
		return box, nil
	}
	return box, l.readyClient(&box, request.Client, home, started)
}

const privateAuthorities = "/run/regate/authorities.pem"

func (l *Launcher) environment(started *runs.Started) (env []string) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if slices.Contains(passedVariables, name) || strings.HasPrefix(name, "LC_") || slices.Contains(l.Env, name) {
			env = append(env, variable)
		}
	}
	for _, name := range []string{"HTTP_PROXY", "HTTPS_PROXY"} {
		env = append(env, name+"="+regateURL, strings.ToLower(name)+"="+regateURL)
	}
	direct := strings.Join(loopbackNames, ",")
	return append(env, "NO_PROXY="+direct, "no_proxy="+direct, "NODE_USE_ENV_PROXY=1", "HOME="+usersHome(),
		"PATH="+cmp.Or(os.Getenv("PATH"), "/usr/bin")+":"+filepath.Dir(sandbox.BoxProgram),
		client.URLVariable+"="+regateURL, client.TokenVariable+"="+started.Token)
}

func (l *Launcher) readyClient(box *sandbox.Box, name, home string, started *runs.Started) error {
	known, namedErr := hooks.Named(name)
	managed, err := l.workspace.Scratch("etc")
	if err := errors.Join(namedErr, err); err != nil {
		return err
	}
	// Gemini's settings switch a hook off by its command, so no two runs have the same.
	hook := hooks.Setup{Program: sandbox.BoxProgram, TimeLimit: hookTimeLimit}
	hook.Environment = []string{"RUN=" + started.ID}
	ready, err := known.Confine(hooks.Confinement{
		Home: home, Carried: l.workspace.Carried(), Managed: managed,
		Hook: hook, MCP: regateURL + "/mcp", Token: started.Token,
	})
	box.Mounts = append(box.Mounts, sandbox.Mount{From: managed, To: ready.ManagedAt})
	box.Env = append(box.Env, ready.Env...)
	for _, port := range loopbackPorts(ready.ModelURLs) {
		if !slices.Contains(box.Ports, port) {
			box.Ports = append(box.Ports, port)
		}
	}
	return err
}
