package sandbox

import (
	"io"
	"os"
	"os/signal"
	"slices"
	"syscall"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal stands between a box and the user's terminal, into which the box could otherwise type commands.
// A nil one does nothing.
type terminal struct {
	ours, its *os.File
	// screen is the user's terminal, and keyboard the same if it is the standard input.
	screen, keyboard *os.File

	before  *term.State
	resized chan os.Signal
	shown   chan struct{}
}

// substituteTerminal puts a new terminal in the place of each stream that is one.
func substituteTerminal(streams []*os.File) (*terminal, error) {
	isTerminal := func(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }
	if !slices.ContainsFunc(streams, isTerminal) {
		return nil, nil
	}
	ours, its, err := pty.Open()
	if err != nil {
		return nil, err
	}
	t := &terminal{ours: ours, its: its}
	if isTerminal(streams[0]) {
		t.keyboard = streams[0]
	}
	for i, stream := range streams {
		if isTerminal(stream) {
			t.screen, streams[i] = stream, its
		}
	}
	if settings, err := unix.IoctlGetTermios(int(t.screen.Fd()), unix.TCGETS); err == nil {
		_ = unix.IoctlSetTermios(int(its.Fd()), unix.TCSETS, settings) // the usual ones will do too
	}
	t.resize()
	return t, nil
}

func (t *terminal) resize() { _ = pty.InheritSize(t.screen, t.ours) }

// relay passes every key on as it is, so that Ctrl-C becomes a signal only in the box.
func (t *terminal) relay() {
	if t == nil {
		return
	}
	t.resized, t.shown = make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(t.resized, syscall.SIGWINCH)
	go func() {
		for range t.resized {
			t.resize()
		}
	}()
	if t.keyboard != nil {
		t.before, _ = term.MakeRaw(int(t.keyboard.Fd())) // a terminal that has hung up needs none
		go func() { _, _ = io.Copy(t.ours, t.keyboard) }()
	}
	go func() {
		defer close(t.shown)
		_, _ = io.Copy(t.screen, t.ours)
		_, _ = io.Copy(io.Discard, t.ours) // or a command whose screen has gone would never end
	}()
}

// close shows what is left, and gives the user's terminal its settings back.
func (t *terminal) close() {
	if t == nil {
		return
	}
	_ = t.its.Close()
	if t.shown != nil {
		<-t.shown
		signal.Stop(t.resized)
		close(t.resized)
	}
	if t.before != nil {
		_ = term.Restore(int(t.keyboard.Fd()), t.before)
	}
}
