// Package process runs child programs that are confined, and that cannot outlive regate.
package process

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"
)

const keptOutput = 4096

// Spec is a program and all that it may touch.
type Spec struct {
	Path string
	Args []string
	Dir  string
	// Env is the whole environment. Nothing is inherited.
	Env []string
	// Read includes executing. What any program needs to start is added.
	Read, Write []string
	Network     bool
}

// Process is a running program, in a process group of its own.
type Process struct {
	Stdin  io.Writer
	Stdout io.Reader
	PID    int

	child  *os.Process
	pipes  []*os.File
	stderr tail
	done   chan struct{}
	err    error
}

// Start runs the program. The caller must Stop it, even after it has exited.
func Start(spec Spec) (*Process, error) {
	// The group's leader waits on a pipe that only we hold, then kills the
	// group. The kernel closes that pipe however regate dies.
	guardian := exec.Command("/bin/sh", "-c", "trap '' HUP INT TERM; read _; kill -9 0")
	guardian.Env, guardian.Dir = []string{}, "/"
	guardian.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := guardian.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := guardian.Start(); err != nil {
		return nil, err
	}
	p := &Process{done: make(chan struct{})}
	child, err := p.start(spec, guardian.Process.Pid)
	go func() {
		defer close(p.done)
		if err == nil {
			p.err = child.Wait()
		}
		_ = syscall.Kill(-guardian.Process.Pid, syscall.SIGKILL) // still ours: the leader is not yet reaped
		_ = lifeline.Close()
		_ = guardian.Wait()
	}()
	if err != nil {
		p.Stop()
		return nil, err
	}
	return p, nil
}

func (p *Process) start(spec Spec, group int) (*exec.Cmd, error) {
	childIn, stdin, inErr := os.Pipe()
	stdout, childOut, outErr := os.Pipe()
	defer childIn.Close()
	defer childOut.Close()
	p.Stdin, p.Stdout, p.pipes = stdin, stdout, []*os.File{stdin, stdout}
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	child := &exec.Cmd{
		Path: spec.Path, Args: append([]string{spec.Path}, spec.Args...), Dir: spec.Dir, Env: append([]string{}, spec.Env...),
		Stdin: childIn, Stdout: childOut, Stderr: &p.stderr, WaitDelay: 200 * time.Millisecond,
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Pgid: group},
	}
	if err := startConfined(child, spec); err != nil {
		return nil, err
	}
	p.PID, p.child = child.Process.Pid, child.Process
	return child, nil
}

// Stop kills the group, and returns once the program is gone.
func (p *Process) Stop() {
	if p.child != nil {
		_ = p.child.Kill() // its exit takes the group with it
	}
	<-p.done
	for _, pipe := range p.pipes {
		_ = pipe.Close()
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
