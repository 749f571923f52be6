package harness

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"
)

// Command is a program to run. It inherits no REGATE_ variable.
type Command struct {
	Path  string // regate, if empty
	Args  []string
	Dir   string
	Env   []string
	Stdin io.Reader
}

// Process is a program that was started, and that ends with the test at the latest.
type Process struct {
	t              T
	cmd            *exec.Cmd
	stdout, stderr output
	done           chan struct{}
}

// Result is what a program printed. Its JSON is the standard output's.
type Result struct {
	JSON
	Stdout, Stderr string
	Code           int
	t              T
}

// CLI runs regate without a service.
func CLI(t T, args ...string) Result {
	t.Helper()
	return Command{Args: args}.Run(t)
}

// Cmd prepares the command for a library that starts it itself.
func (c Command) Cmd(t T) *exec.Cmd {
	t.Helper()
	if c.Path == "" {
		c.Path = Binary(t)
	}
	cmd := exec.Command(c.Path, c.Args...)
	inherited := slices.DeleteFunc(os.Environ(), func(entry string) bool { return strings.HasPrefix(entry, "REGATE_") })
	own := []string{"XDG_DATA_HOME=" + Dir(t), "GORACE=atexit_sleep_ms=0"}
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.WaitDelay = c.Dir, slices.Concat(inherited, own, c.Env), c.Stdin, time.Second
	return cmd
}

// Run waits for the command's end.
func (c Command) Run(t T) Result {
	t.Helper()
	return c.Start(t).Wait()
}

// Start runs the command in the background. A race report in its output fails the test.
func (c Command) Start(t T) *Process {
	t.Helper()
	p := &Process{t: t, cmd: c.Cmd(t), done: make(chan struct{})}
	p.cmd.Stdout, p.cmd.Stderr = &p.stdout, &p.stderr
	Check(t, p.cmd.Start())
	go func() {
		_ = p.cmd.Wait() // the exit code says it
		close(p.done)
	}()
	t.Cleanup(func() {
		p.Kill()
		if _, report, raced := strings.Cut(p.Log(), "WARNING: DATA RACE"); raced {
			t.Errorf("a data race in %v:%.8000s", c.Args, report)
		}
	})
	return p
}

// PID is the process's id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Output is its standard output so far.
func (p *Process) Output() string { return p.stdout.String() }

// Log is its standard error so far.
func (p *Process) Log() string { return p.stderr.String() }

// Exited reports whether it has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Await waits until it has printed a text on either stream.
func (p *Process) Await(text string) {
	p.t.Helper()
	Eventually(p.t, "it prints "+text, func() bool {
		exited := p.Exited()
		printed := strings.Contains(p.Output(), text) || strings.Contains(p.Log(), text)
		if exited && !printed {
			p.t.Fatalf("%v ended without printing %q:\n%s%s", p.cmd.Args, text, p.Output(), p.Log())
		}
		return printed
	})
}

// Wait returns once it has ended.
func (p *Process) Wait() Result {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%v does not end:\n%s", p.cmd.Args, lastLines(p.Log()))
	}
	return Result{Parse([]byte(p.Output())), p.Output(), p.Log(), p.cmd.ProcessState.ExitCode(), p.t}
}

// Stop sends SIGTERM, and waits.
func (p *Process) Stop() Result {
	p.t.Helper()
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended
	return p.Wait()
}

// Kill is kill -9.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill() // it may have ended
	<-p.done
}

// OK stops the test unless the program succeeded.
func (r Result) OK() Result {
	r.t.Helper()
	if r.Code != 0 {
		r.t.Fatalf("exit code %d:\n%s%s", r.Code, r.Stdout, lastLines(r.Stderr))
	}
	return r
}

// Fails reports a program that succeeded, or that did not say these things.
func (r Result) Fails(mentions ...string) Result {
	r.t.Helper()
	if r.Code == 0 {
		r.t.Errorf("it succeeded, and should not have:\n%s%s", r.Stdout, r.Stderr)
	}
	Contains(r.t, r.Stdout+r.Stderr, mentions...)
	return r
}

func lastLines(text string) string { return text[max(0, len(text)-4000):] }

type output struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (o *output) Write(data []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.Write(data)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text.String()
}

// FreeAddress is a loopback address for a program that cannot choose its own port.
func FreeAddress(t T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

// Running is a live process, as ps lists it.
type Running struct {
	PID, Parent, ResidentKB int
	Command                 string
}

// Processes lists those on this host that match. One that only waits to be reaped is not live.
func Processes(t T, matches func(Running) bool) (found []Running) {
	t.Helper()
	table, err := exec.Command("ps", "-Aww", "-o", "pid=,ppid=,rss=,stat=,args=").Output()
	Check(t, err)
	for line := range strings.Lines(string(table)) {
		fields := strings.Fields(line)
		if len(fields) < 5 || strings.HasPrefix(fields[3], "Z") {
			continue
		}
		pid, pidErr := strconv.Atoi(fields[0])
		parent, parentErr := strconv.Atoi(fields[1])
		resident, residentErr := strconv.Atoi(fields[2])
		one := Running{pid, parent, resident, strings.Join(fields[4:], " ")}
		if errors.Join(pidErr, parentErr, residentErr) == nil && matches(one) {
			found = append(found, one)
		}
	}
	return found
}
