package sandbox

import (
	"context"
	"errors"
	"net"
	"os/exec"
	"syscall"
)

var errNoBox = errors.New("macOS cannot confine a run; start it on Linux, such as in a virtual machine, " +
	"or govern the client's own tools here with `regate hook install`")

// Boxed is never made on macOS.
type Boxed struct{ Listeners []net.Listener }

// CheckBox says why this host can make no box.
func CheckBox(context.Context) error { return errNoBox }

// Start refuses.
func (Box) Start() (*Boxed, error) { return nil, errNoBox }

// Cmd refuses.
func (Box) Cmd(context.Context) (*exec.Cmd, error) { return nil, errNoBox }

// Signal is not reached.
func (*Boxed) Signal(syscall.Signal) {}

// Kill is not reached.
func (*Boxed) Kill() {}

// Wait is not reached.
func (*Boxed) Wait() int { return 1 }
