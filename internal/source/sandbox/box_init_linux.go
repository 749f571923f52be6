package sandbox

import (
	"encoding/gob"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

const boxInitName = "sandbox-init"

// The descriptors of a box's first process: its socket to regate, and then the command's three streams.
const (
	controlFD = 3 + iota
	firstStreamFD
)

// As a shell has them.
const (
	statusCannotRun = 126
	statusKilled    = 128 + int(syscall.SIGKILL)
)

// boxOrder is followed by one byte for each signal that the command is to get. The socket's end ends the box.
type boxOrder struct {
	Command []string
	Ports   []int
}

func init() {
	if len(os.Args) != 2 || os.Args[1] != boxInitName || os.Getpid() != 1 {
		return
	}
	status, err := leadBox()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(status)
}

// leadBox is a box's first process. When that ends, the kernel kills all the others.
func leadBox() (status int, err error) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil { // the command cannot take this process over
		return 0, err
	}
	unix.CloseOnExec(controlFD)
	control := os.NewFile(controlFD, "control")
	var order boxOrder
	if err := gob.NewDecoder(control).Decode(&order); err != nil {
		return 0, err
	}
	runtime.LockOSThread()
	if _, err := install(boxRules(), 0); err != nil {
		return 0, fmt.Errorf("use seccomp: %w", err)
	}
	if err := sendListeners(order.Ports); err != nil {
		return 0, err
	}
	command := commandWithStreams(order.Command)
	if err := command.Start(); err != nil {
		_, err = fmt.Fprintln(command.Stderr, "regate:", err)
		return statusCannotRun, err
	}
	go passSignals(control, command.Process.Pid)
	return reapUntil(command.Process.Pid)
}

// boxRules close what no namespace covers: the session's keys, the way to a hypervisor, and the kernel's log.
func boxRules() []rule {
	return slices.Concat(
		onEach(absent, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL, unix.SYS_IO_URING_SETUP),
		onEach(forbid, unix.SYS_BPF, unix.SYS_SYSLOG),
		[]rule{on(unix.SYS_SOCKET, deny, is(0, unix.AF_VSOCK))},
	)
}

func sendListeners(ports []int) error {
	var descriptors []int
	for _, port := range ports {
		listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: port})
		if err != nil {
			return err
		}
		file, err := listener.File()
		if err != nil {
			return err
		}
		defer listener.Close()
		defer file.Close()
		descriptors = append(descriptors, int(file.Fd()))
	}
	return unix.Sendmsg(controlFD, []byte{0}, unix.UnixRights(descriptors...), nil, 0)
}

// commandWithStreams gives the command a session, whose terminal is that of its streams if they have one.
func commandWithStreams(words []string) *exec.Cmd {
	command := exec.Command(words[0], words[1:]...)
	command.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	var streams [3]*os.File
	for i := range streams {
		unix.CloseOnExec(firstStreamFD + i)
		streams[i] = os.NewFile(uintptr(firstStreamFD+i), "stream")
		if term.IsTerminal(firstStreamFD + i) {
			command.SysProcAttr.Setctty, command.SysProcAttr.Ctty = true, i
		}
	}
	command.Stdin, command.Stdout, command.Stderr = streams[0], streams[1], streams[2]
	return command
}

func passSignals(control *os.File, group int) {
	for next := make([]byte, 1); ; {
		if _, err := control.Read(next); err != nil {
			os.Exit(statusKilled)
		}
		_ = syscall.Kill(-group, syscall.Signal(next[0])) // it may have ended
	}
}

func reapUntil(command int) (int, error) {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, syscall.WUNTRACED, nil); {
		case err == syscall.EINTR || err == nil && pid != command:
		case err != nil:
			return 0, err
		case status.Stopped(): // no shell is here to bring it back
			_ = syscall.Kill(-command, syscall.SIGCONT)
		default:
			return shellStatus(status), nil
		}
	}
}
