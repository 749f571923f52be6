// Package sandbox runs child programs that are confined, and that cannot outlive regate.
//
// On Linux each program has a supervisor, which is this binary started again. The supervisor puts the program under
// Landlock and a seccomp filter, answers the system calls that the filter cannot judge by itself, and kills all that
// the program leaves behind. None of this needs a privilege or a user namespace, which many hosts refuse.
//
// An agent's run is a Box instead, because it must find a copy of its checkout at the checkout's own path.
package sandbox

import (
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/regate/regate/internal/host/egress"
)

const (
	keptOutput = 4096
	// How long to wait for the rest of a program's complaints, once it has exited.
	lastWords = 200 * time.Millisecond
)

// Spec is a program and all that it may touch.
type Spec struct {
	Path string
	Args []string
	Dir  string
	// Env is the whole environment. Nothing is inherited.
	Env []string
	// Read includes executing. What any program needs to start is added.
	Read, Write []string
	// List gives the names in a folder and below it, and no file's content.
	List []string
	// Network is the program's only way out. Without it, the program has no network.
	Network *egress.Proxy
	// HostNetwork gives the host's own network, unfiltered, if Network is nil or this host cannot enforce it.
	HostNetwork bool
	// OrNoNetwork starts the program without any network if this host cannot enforce Network.
	OrNoNetwork bool
	// Grace is how long Stop waits after it closes the program's input, and again after SIGTERM. Zero kills at once.
	Grace time.Duration
}

// Process is a running program. What it starts ends with it.
type Process struct {
	Stdin  io.WriteCloser
	Stdout io.Reader
	PID    int

	spec   Spec
	child  child
	pipes  []*os.File
	stderr tail
	asked  sync.Once
	done   chan struct{}
	err    error
}

// streams are the program's ends of its standard input, output and error.
type streams struct {
	in, out *os.File
	err     io.Writer
}

// child is a program that was launched in the way of this operating system.
type child struct {
	pid int
	// terminate sends SIGTERM to the program's group. It and kill may be called at any time, and more than once.
	terminate, kill func()
	// wait returns how the program exited, once it and all that it started are gone.
	wait func() error
}

// Start runs the program. The caller must Stop it, even after it has exited.
func Start(spec Spec) (*Process, error) {
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	defer closeAll(childIn, childOut)
	if err := errors.Join(inErr, outErr); err != nil {
		closeAll(stdin, stdout)
		return nil, err
	}
	spec = withPrivateCA(spec)
	p := &Process{Stdin: stdin, Stdout: stdout, spec: spec, pipes: []*os.File{stdin, stdout}, done: make(chan struct{})}
	launched, err := launch(spec, streams{childIn, childOut, &p.stderr})
	if err != nil {
		closeAll(p.pipes...)
		return nil, err
	}
	p.PID, p.child = launched.pid, launched
	go func() {
		defer close(p.done)
		p.err = launched.wait()
	}()
	return p, nil
}

// withPrivateCA has Node trust what regate trusts. Other runtimes have no variable that only adds to the host's list.
func withPrivateCA(spec Spec) Spec {
	if spec.Network == nil || spec.Network.CAFile() == "" {
		return spec
	}
	file := spec.Network.CAFile()
	spec.Read = slices.Concat(spec.Read, []string{file})
	spec.Env = slices.Concat([]string{"NODE_EXTRA_CA_CERTS=" + file}, spec.Env)
	return spec
}

// Stop ends the program and all that it started, and returns once they are gone.
func (p *Process) Stop() {
	if p.spec.Grace > 0 {
		p.asked.Do(p.askToExit)
	}
	p.child.kill()
	<-p.done
	closeAll(p.pipes...)
}

func (p *Process) askToExit() {
	_ = p.Stdin.Close()
	if p.exitsWithin(p.spec.Grace) {
		return
	}
	p.child.terminate()
	p.exitsWithin(p.spec.Grace)
}

func (p *Process) exitsWithin(wait time.Duration) bool {
	select {
	case <-p.done:
		return true
	case <-time.After(wait):
		return false
	}
}

func closeAll(files ...*os.File) {
	for _, file := range files {
		_ = file.Close()
	}
}

// Done is closed when the program has exited.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait returns how the program exited.
func (p *Process) Wait() error {
	<-p.done
	return p.err
}

// Stderr is the end of what the program has complained about. It may hold host paths.
func (p *Process) Stderr() string {
	p.stderr.mu.Lock()
	defer p.stderr.mu.Unlock()
	return strings.TrimSpace(string(p.stderr.kept))
}

// AddToStderr keeps a complaint that the program wrote to its output instead.
func (p *Process) AddToStderr(line []byte) { _, _ = p.stderr.Write(line) }

type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.kept = append(t.kept, data[max(0, len(data)-keptOutput):]...)
	t.kept = t.kept[max(0, len(t.kept)-keptOutput):]
	return len(data), nil
}
