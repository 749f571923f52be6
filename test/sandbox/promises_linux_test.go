package sandbox

import (
	"fmt"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	h "github.com/regate/regate/test/harness"
)

func TestAChildIsConfinedOnEveryKernelAndAsEveryUser(t *testing.T) {
	onEachHost(t, func(t *testing.T, o host) {
		w := o.start(t)
		t.Run("it reaches only its own files", w.reachesOnlyItsFiles)
		t.Run("it changes no other file's attributes", w.changesNoOtherFile)
		t.Run("it changes its own files' attributes", w.changesItsOwnFile)
		t.Run("it has a network only if it is granted one", w.hasNetworkOnlyIfGranted)
		t.Run("it reaches no unix socket of the host's", func(t *testing.T) { w.reachesNoUnixSocket(t, o) })
		t.Run("it reaches only its own processes", func(t *testing.T) { w.reachesOnlyItsProcesses(t, o) })
		t.Run("nothing that it starts outlives regate", w.leavesNothingBehind)
	})
}

func (w *world) reachesOnlyItsFiles(t *testing.T) {
	w.can(t, "offline", "read", filepath.Join(w.shown, "file"))
	w.can(t, "offline", "write", filepath.Join(w.own, "new"))
	w.cannot(t, "offline", "read", filepath.Join(w.dataDir, "secret.key"))
	w.cannot(t, "offline", "write", filepath.Join(w.dataDir, "new"))
	w.cannot(t, "offline", "write", filepath.Join(w.shown, "file"))
	w.cannot(t, "offline", "make a device", filepath.Join(w.own, "device"))
}

func statOf(t *testing.T, path string) (stat unix.Stat_t) {
	t.Helper()
	h.Check(t, unix.Stat(path, &stat))
	return stat
}

func (w *world) changesNoOtherFile(t *testing.T) {
	key, shown := filepath.Join(w.dataDir, "secret.key"), filepath.Join(w.shown, "file")
	before := []unix.Timespec{statOf(t, key).Ctim, statOf(t, shown).Ctim}
	for act := range fileChanges {
		for _, server := range []string{"offline", "online"} {
			w.cannot(t, server, act, key)
			w.cannot(t, server, act, shown)
			w.cannot(t, server, act, w.own+"/../"+filepath.Base(w.shown)+"/file")
		}
		if act != "truncate" && act != "open to empty" { // no folder can be truncated
			w.cannot(t, "offline", act, w.dataDir)
		}
	}
	h.Equal(t, "when the files last changed", []unix.Timespec{statOf(t, key).Ctim, statOf(t, shown).Ctim}, before)
	h.Equal(t, "the data folder's mode", statOf(t, w.dataDir).Mode&0o777, 0o700)
}

func (w *world) changesItsOwnFile(t *testing.T) {
	file := filepath.Join(w.own, "file")
	for act := range fileChanges {
		if act != "open to empty" { // which POSIX leaves undefined for a file that is opened to be read
			w.can(t, "offline", act, file)
		}
	}
	w.can(t, "offline", "setxattr", file)
	w.can(t, "offline", "utimensat", file)
	stat, value := statOf(t, file), make([]byte, len("set"))
	_, err := unix.Getxattr(file, attribute, value)
	h.Check(t, err)
	h.Equal(t, "its mode, size, time and attribute",
		fmt.Sprintf("%o %d %d %s", stat.Mode&0o777, stat.Size, stat.Mtim.Sec, value), "750 1 1000000000 set")
	h.Equal(t, "a missing file", w.try(t, "offline", "chmod", file+".not"), unix.ENOENT.Error())
}

func (w *world) hasNetworkOnlyIfGranted(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	h.Check(t, err)
	defer listener.Close()
	datagrams, err := net.ListenPacket("udp", "127.0.0.1:0")
	h.Check(t, err)
	defer datagrams.Close()
	tcp, udp := listener.Addr().(*net.TCPAddr).Port, datagrams.LocalAddr().(*net.UDPAddr).Port

	for act, port := range map[string]int{"TCP": tcp, "Multipath TCP": tcp, "UDP": udp, "raw": udp, "io_uring": 0} {
		w.cannot(t, "offline", act, port)
		w.cannot(t, "online", act, port)
	}
	w.cannot(t, "offline", "TCP", w.granted.Port)
	w.can(t, "online", "TCP", w.granted.Port)
	h.Equal(t, "TCP Fast Open", w.try(t, "online", "TCP Fast Open", tcp), unix.EOPNOTSUPP.Error())
	w.can(t, "online", "find a free port and listen on it", "")
}

func (w *world) reachesNoUnixSocket(t *testing.T, o host) {
	folder := o.folder(t, nil)
	stream, datagram := filepath.Join(folder, "stream"), filepath.Join(folder, "datagram")
	inItsFolder, link := filepath.Join(w.own, "hosts-socket"), filepath.Join(w.own, "link")
	for _, name := range []string{stream, "@" + stream, inItsFolder} {
		listener, err := net.Listen("unix", name)
		h.Check(t, err)
		defer listener.Close()
	}
	datagrams, err := net.ListenPacket("unixgram", datagram)
	h.Check(t, err)
	defer datagrams.Close()
	h.Check(t, os.Chmod(stream, 0o777))
	h.Check(t, os.Chmod(datagram, 0o777))
	h.Check(t, os.Chmod(inItsFolder, 0o777))
	h.Check(t, os.Symlink(stream, link))

	for _, server := range []string{"offline", "online"} {
		for _, name := range []string{stream, "@" + stream, inItsFolder, link} {
			w.cannot(t, server, "unix stream", name)
		}
		w.cannot(t, server, "unix datagram", datagram)
		for _, kind := range []int{unix.SOCK_STREAM, unix.SOCK_DGRAM, unix.SOCK_SEQPACKET} {
			w.can(t, server, "talk in a pair", kind)
		}
		w.try(t, server, "send from a pair", datagram) // it may be refused, or go to the pair's other end
	}
	w.can(t, "online", "talk to its own listener", "socket")
	w.can(t, "online", "talk to its own listener", "@"+w.own)

	_, err = datagrams.WriteTo([]byte("from the test"), datagrams.LocalAddr())
	h.Check(t, err)
	h.Check(t, datagrams.SetReadDeadline(time.Now().Add(h.Patience)))
	first := make([]byte, 99)
	count, _, err := datagrams.ReadFrom(first)
	h.Check(t, err)
	h.Equal(t, "the first datagram", string(first[:count]), "from the test")
}

func (w *world) reachesOnlyItsProcesses(t *testing.T, o host) {
	bystander := o.command("setsid", "sleep", "600").Start(t)
	h.Eventually(t, "the bystander runs", func() bool {
		return h.Read(t, fmt.Sprintf("/proc/%d/comm", bystander.PID())) == "sleep\n"
	})
	for act := range processReaches {
		w.cannot(t, "offline", act, bystander.PID())
		w.cannot(t, "online", act, bystander.PID())
	}
	w.cannot(t, "offline", "kill", w.PID())
	for _, server := range running(t, w.server) {
		w.cannot(t, "offline", "kill", server.Parent)
	}
	w.can(t, "offline", "kill its own child", "")
}

func (w *world) leavesNothingBehind(t *testing.T) {
	w.can(t, "offline", "detach", "")
	h.Equal(t, "the detached processes", len(h.Processes(t, func(p h.Running) bool {
		return p.Command == w.server+" as-idler"
	})), 2)
	w.Kill()
	h.Eventually(t, "no process is left", func() bool { return running(t, w.server) == nil })
}

func TestACleanStopReturnsOnlyOnceDetachedProcessesAreGone(t *testing.T) {
	w := host{os.Getuid(), "99"}.start(t)
	w.can(t, "offline", "detach", "")
	w.Stop().OK()
	h.Equal(t, "what is left", running(t, w.server), nil)
}

func (o host) doctor(t *testing.T) h.Command {
	t.Helper()
	command := o.command(o.program(t, h.Binary(t)), "doctor", "--json", "--data", o.folder(t, nil))
	command.Env = append(command.Env, "TMPDIR="+o.folder(t, nil))
	return command
}

// gaps has the message of each check of the sandbox that did not pass.
func gaps(t *testing.T, doctor h.Command) map[string]string {
	t.Helper()
	report := doctor.Run(t)
	h.Contains(t, report.Stdout, "sandbox: files", "sandbox: network", "sandbox: lifetime")
	found := map[string]string{}
	for _, check := range report.List("") {
		if name, ours := strings.CutPrefix(check.Str("name"), "sandbox: "); ours && check.Str("result") != "ok" {
			found[name] = check.Str("message")
		}
	}
	return found
}

func TestDoctorReportsWhatAChildCanReallyDo(t *testing.T) {
	onEachHost(t, func(t *testing.T, o host) {
		found := gaps(t, o.doctor(t))
		if o.landlock == "1" {
			h.Contains(t, found["own work"], "cannot move between folders;")
			delete(found, "own work")
		}
		h.Equal(t, "the other gaps", found, map[string]string{})
	})
	h.Contains(t, gaps(t, host{os.Getuid(), "0"}.doctor(t))["files"], "create, read, write")
	h.Command{Args: []string{"doctor"}, Env: []string{capped("old")}}.Run(t).Fails("must be a version of Landlock")
}

func TestWhereTheSupervisorCannotBeAskedAChildIsRefusedMoreAndNotLess(t *testing.T) {
	doctor := host{os.Getuid(), "4"}.doctor(t)
	doctor.Path, doctor.Args = os.Args[0], slices.Concat([]string{doctor.Path}, doctor.Args, []string{"as-manager"})
	found := gaps(t, doctor)
	h.Contains(t, found["own work"], "chmod", "send signals", "seccomp listener")
	h.SameSet(t, "the gaps", slices.Collect(maps.Keys(found)),
		[]string{"own work", "other hosts", "unix sockets with network"})
	h.Contains(t, found["other hosts"], "only if it is unconfined")
}
