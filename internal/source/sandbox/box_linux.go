package sandbox

import (
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	bubblewrap = "bwrap"
	// A box's first process has this long to end it, before it is killed.
	boxGrace = 2 * time.Second
	orAHook  = ", or govern the client's own tools without a sandbox, with `regate hook install`"
)

var hasOverlays = sync.OnceValue(func() bool {
	help, _ := exec.Command(bubblewrap, "--help").Output() // a failure shows when the box starts
	return bytes.Contains(help, []byte("--tmp-overlay"))
})

// CheckBox says why this host can make no box, and what would do.
func CheckBox(ctx context.Context) error {
	if _, err := exec.LookPath(bubblewrap); err != nil {
		return errors.New("a run needs the program bwrap; install the package bubblewrap" + orAHook)
	}
	trial, err := Box{Command: []string{"/bin/sh", "-c", ":"}, Dir: "/", Mounts: []Mount{Shown("/")}}.Cmd(ctx)
	if err != nil {
		return err
	}
	if said, err := trial.CombinedOutput(); err != nil {
		return fmt.Errorf("this host cannot confine a run (%s); allow user namespaces (user.max_user_namespaces, "+
			"Ubuntu's AppArmor profile for bwrap, or the container's settings)%s", bytes.TrimSpace(said), orAHook)
	}
	return nil
}

// Cmd prepares a box that has no ports and no terminal, for the caller to run.
func (b Box) Cmd(ctx context.Context) (*exec.Cmd, error) { return b.cmd(ctx) }

func (b Box) cmd(ctx context.Context, flags ...string) (*exec.Cmd, error) {
	mounts := b.orderedMounts()
	if err := clearMountPoints(mounts); err != nil {
		return nil, err
	}
	apart := []string{"--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session"}
	args := slices.Concat(flags, apart)
	for _, mount := range mounts {
		args = append(args, mount.arguments()...)
	}
	// Root needs no capability to change the kernel's settings.
	args = append(args, "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys", "--dev", "/dev")
	args = append(args, "--chdir", b.Dir, "--")
	// This keeps from the box whatever regate itself inherited.
	_ = unix.CloseRange(uint(syscall.Stderr+1), math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC)
	cmd := exec.CommandContext(ctx, bubblewrap, append(args, b.Command...)...)
	cmd.Env, cmd.WaitDelay = append([]string{}, b.Env...), boxGrace
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // or Ctrl-C would end bubblewrap, and not the command
	return cmd, nil
}

func (m Mount) arguments() []string {
	switch {
	case m.Kind == Writable:
		return []string{"--bind", m.From, m.To}
	case m.Kind == Discarding && hasOverlays():
		return []string{"--overlay-src", m.From, "--tmp-overlay", m.To}
	case m.Kind != Masked:
		return []string{"--ro-bind", m.From, m.To}
	}
	if info, err := os.Stat(m.From); err == nil && info.IsDir() {
		return []string{"--tmpfs", m.To}
	}
	return []string{"--ro-bind", os.DevNull, m.To} // where devices do not open, so a read is denied
}

// Boxed is a running box, whose command has this process's standard streams.
type Boxed struct {
	// Listeners are those of the box's ports, in their order.
	Listeners []net.Listener

	cmd      *exec.Cmd
	control  *net.UnixConn
	terminal *terminal
}

// Start runs the box. The caller must Wait for it.
func (b Box) Start() (*Boxed, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	order := boxOrder{Command: b.Command, Ports: b.Ports}
	b.Command = []string{BoxProgram, boxInitName}
	b.Mounts = append(slices.Clone(b.Mounts), Mount{From: program, To: BoxProgram})
	cmd, err := b.cmd(context.Background(), "--as-pid-1")
	if err != nil {
		return nil, err
	}
	control, itsControl, err := controlPair()
	if err != nil {
		return nil, err
	}
	p := &Boxed{cmd: cmd, control: control}
	var complaints strings.Builder
	cmd.Stderr = &complaints
	streams := []*os.File{os.Stdin, os.Stdout, os.Stderr}
	if p.terminal, err = substituteTerminal(streams); err == nil {
		cmd.ExtraFiles = append([]*os.File{itsControl}, streams...)
		err = cmd.Start()
	}
	_ = itsControl.Close()
	if err != nil {
		p.release()
		return nil, err
	}
	if err := p.give(order); err != nil {
		p.Kill()
		p.Wait()
		return nil, fmt.Errorf("the sandbox did not start: %s (%w)", strings.TrimSpace(complaints.String()), err)
	}
	p.terminal.relay()
	return p, nil
}

func controlPair() (ours *net.UnixConn, its *os.File, err error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	file := os.NewFile(uintptr(pair[0]), "control")
	defer file.Close()
	conn, err := net.FileConn(file)
	ours, _ = conn.(*net.UnixConn)
	return ours, os.NewFile(uintptr(pair[1]), "control"), err
}

// give sends the order, and takes the listeners that come back.
func (p *Boxed) give(order boxOrder) error {
	if err := gob.NewEncoder(p.control).Encode(order); err != nil {
		return err
	}
	rights := make([]byte, unix.CmsgSpace(4*len(order.Ports)))
	read, length, _, _, err := p.control.ReadMsgUnix(make([]byte, 1), rights)
	if err != nil || read == 0 {
		return io.ErrUnexpectedEOF
	}
	messages, err := unix.ParseSocketControlMessage(rights[:length])
	if err != nil || len(messages) == 0 {
		return err
	}
	descriptors, err := unix.ParseUnixRights(&messages[0])
	for _, descriptor := range descriptors {
		file := os.NewFile(uintptr(descriptor), "listener")
		listener, listenErr := net.FileListener(file)
		p.Listeners, err = append(p.Listeners, listener), errors.Join(err, listenErr, file.Close())
	}
	return err
}

// Signal goes to the command's process group.
func (p *Boxed) Signal(signal syscall.Signal) {
	_, _ = p.control.Write([]byte{byte(signal)}) // it may have ended
}

// Kill ends every process in the box.
func (p *Boxed) Kill() {
	_ = p.control.Close()
	time.AfterFunc(boxGrace, func() { _ = p.cmd.Process.Kill() })
}

// Wait returns the command's exit status as a shell would, once nothing in the box is left.
func (p *Boxed) Wait() int {
	_ = p.cmd.Wait() // the status says it
	p.release()
	status, _ := p.cmd.ProcessState.Sys().(syscall.WaitStatus)
	return shellStatus(status)
}

func (p *Boxed) release() {
	_ = p.control.Close()
	p.terminal.close()
}

func shellStatus(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
