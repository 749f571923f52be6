package process

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	llsyscall "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// Landlock confines TCP from this version on.
const networkABI = 4

var (
	neededToStart = []string{
		"/lib", "/lib64", "/usr/lib", "/usr/lib64", "/etc/ld.so.cache", "/etc/localtime", "/etc/ssl/openssl.cnf", "/etc/pki/tls/openssl.cnf", "/usr/share/zoneinfo",
		"/dev/urandom", "/dev/random", "/dev/zero", "/proc/meminfo", "/proc/cpuinfo", "/proc/stat", "/sys/devices/system/cpu",
	}
	neededForNetwork = []string{
		"/etc/resolv.conf", "/etc/hosts", "/etc/nsswitch.conf", "/etc/gai.conf", "/etc/services",
		"/etc/ssl/certs", "/etc/pki/tls/certs", "/etc/pki/ca-trust", "/usr/share/ca-certificates",
	}
)

// SandboxGap says what the sandbox cannot do on this host, or "".
func SandboxGap() string {
	switch abi, err := llsyscall.LandlockGetABIVersion(); {
	case err != nil:
		return "this kernel has no Landlock, so child processes are not confined; use Linux 6.7 or later with Landlock enabled"
	case abi < networkABI:
		return fmt.Sprintf("Landlock %d confines files but not the network; use Linux 6.7 or later", abi)
	}
	return ""
}

func startConfined(child *exec.Cmd, spec Spec) error {
	config := landlock.V11.BestEffort()
	readable := slices.Concat(spec.Read, neededToStart)
	writable := slices.Concat(spec.Write, []string{os.DevNull})
	if spec.Network {
		config.HandledAccessNet = 0
		readable = append(readable, neededForNetwork...)
	}
	rules := slices.Concat(allow(readable, landlock.RODirs, landlock.ROFiles), allow(writable, movableDirs, landlock.RWFiles))
	ruleset, flags, err := config.NewRulesetFD(rules...)
	if err != nil {
		return fmt.Errorf("build the sandbox: %w", err)
	}
	if ruleset < 0 {
		return child.Start()
	}
	defer unix.Close(ruleset)

	// Landlock binds a thread and what it starts, so one thread is spent on this.
	return onDisposableThread(func() error {
		if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
			return err
		}
		if err := llsyscall.LandlockRestrictSelf(ruleset, flags); err != nil {
			return fmt.Errorf("enter the sandbox: %w", err)
		}
		return child.Start()
	})
}

func movableDirs(paths ...string) landlock.FSRule { return landlock.RWDirs(paths...).WithRefer() }

func allow(paths []string, folders, files func(...string) landlock.FSRule) (rules []landlock.Rule) {
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			rules = append(rules, folders(path))
		} else if err == nil {
			rules = append(rules, files(path))
		}
	}
	return rules
}

// A goroutine that ends while locked takes its thread with it, except the main one.
func onDisposableThread(run func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != unix.Getpid() {
			result <- run()
			return
		}
		defer runtime.UnlockOSThread()
		result <- onDisposableThread(run)
	}()
	return <-result
}
