//go:build cluster

package cluster

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	h "github.com/regate/regate/test/harness"
)

func (l *load) run(replica int, company, script string) h.Result {
	ada := l.doors[replica].As(l.agents[company])
	command := ada.Command("run", "--data", l.replicas[replica].DataDir, "sh", "-c", script)
	command.Dir, command.Env = l.repos[company], append(command.Env, "HOME="+l.home, "PATH=/usr/bin:/bin")
	return command.Run(l.t)
}

// runACommand writes a file, and looks into every company's checkout.
func (c caller) runACommand() {
	replica, name := c.random.IntN(2), c.unique("work")
	result := c.run(replica, c.company, fmt.Sprintf("echo %[1]s >%[1]s && echo written; ls %s %s",
		name, c.repos[companies[0]], c.repos[companies[1]]))
	if strings.Contains(result.Stdout, "written") {
		c.written.Store(name, c.company)
		c.served[c.kind][replica].Add(1)
	}
	for _, company := range companies {
		if company != c.company && strings.Contains(result.Stdout, company+".go") {
			c.t.Errorf("a run of %s saw: %s", c.company, result.Stdout)
		}
	}
	time.Sleep(time.Second)
}

// checkWork brings back what still waits. Each file that a run wrote is then in its checkout, or was held back.
func (l *load) checkWork() {
	l.t.Helper()
	held := map[string]string{}
	for replica, service := range l.replicas {
		for _, company := range companies {
			l.run(replica, company, "true").OK()
		}
		walk := func(path string, entry fs.DirEntry, err error) error {
			if err == nil && strings.Contains(path, "/held") && strings.HasPrefix(entry.Name(), "work-") {
				held[entry.Name()] = path
			}
			return err
		}
		h.Check(l.t, filepath.WalkDir(filepath.Join(service.DataDir, "workspaces"), walk))
	}
	written := 0
	for key, company := range l.written.Range {
		name := key.(string)
		path, isHeld := held[name]
		if !isHeld {
			path = filepath.Join(l.repos[company.(string)], name)
		}
		h.Equal(l.t, "what a run wrote", h.Read(l.t, path), name+"\n")
		written++
	}
	l.t.Logf("runs wrote %d files, and %d were held back", written, len(held))
}
