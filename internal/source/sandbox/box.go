package sandbox

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Box is a command with a file system, processes and a network of its own, which bubblewrap makes. Unlike a Spec it can
// show a folder at another's path, and for that it needs user namespaces.
type Box struct {
	Command []string
	Dir     string
	// Env is the whole environment. Nothing is inherited.
	Env []string
	// Mounts are all that there is, besides /proc and /dev.
	Mounts []Mount
	// Ports are listened on at the box's 127.0.0.1, for the caller to serve. There is no other way out.
	Ports []int
}

// Mount shows a file or folder of the host's at a path in the box.
type Mount struct {
	From, To string
	Kind     MountKind
}

// MountKind says what becomes of writes.
type MountKind int

// The kinds of mount.
const (
	ReadOnly MountKind = iota
	Writable
	// Discarding takes writes and forgets them. Before bubblewrap 0.11 it refuses them.
	Discarding
	// Masked hides the content of From, which another mount would show.
	Masked
)

// BoxProgram is where a box has regate itself.
const BoxProgram = "/run/regate/bin/regate"

// Shown is a path of the host's, in its own place.
func Shown(path string) Mount { return Mount{From: path, To: path} }

// The rest of /etc is left out, because root could read the host's keys there.
var neededInEtc = strings.Fields(`
	alternatives bash.bashrc ca-certificates ca-certificates.conf crypto-policies debian_version fonts gai.conf group
	hostname hosts inputrc java* ld.so.* locale.* localtime magic* mime.types nsswitch.conf os-release papersize passwd
	perl pki/ca-trust pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf protocols python* services shells ssl/cert.pem
	ssl/certs ssl/openssl.cnf terminfo timezone`)

// SystemPaths lists the host's programs and libraries, in parts that a caller can leave out.
func SystemPaths() (paths []string) {
	patterns := []string{"/bin", "/sbin", "/lib*", "/usr/*", "/usr/local/*", "/nix/store", "/sys/devices/system/cpu"}
	for _, name := range neededInEtc {
		patterns = append(patterns, "/etc/"+name)
	}
	for _, pattern := range patterns {
		found, _ := filepath.Glob(pattern) // the patterns are valid
		paths = append(paths, found...)
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		_, err := os.Stat(path)
		holdsNoPrograms := slices.Contains([]string{"src", "etc", "var", "home", "tmp"}, filepath.Base(path))
		return err != nil || path == "/usr/local" || holdsNoPrograms
	})
}

// orderedMounts puts a folder before what is mounted in it.
func (b Box) orderedMounts() []Mount {
	return slices.SortedStableFunc(slices.Values(b.Mounts), func(one, other Mount) int {
		return strings.Count(one.To, "/") - strings.Count(other.To, "/")
	})
}

// clearMountPoints removes the links that an earlier command may have left on the way to a mount point.
// Bubblewrap would follow them while it still sees the host's files.
func clearMountPoints(ordered []Mount) error {
	for i, mount := range ordered {
		for _, above := range slices.Backward(ordered[:i]) {
			inner, isBelow := strings.CutPrefix(mount.To, above.To+"/")
			if !isBelow {
				continue
			}
			if above.Kind == Writable {
				if err := removeLinkOnTheWay(above.From, inner); err != nil {
					return fmt.Errorf("make room for %s: %w", mount.To, err)
				}
			}
			break
		}
	}
	return nil
}

func removeLinkOnTheWay(folder, inner string) error {
	for name := range strings.SplitSeq(inner, "/") {
		folder = filepath.Join(folder, name)
		if info, err := os.Lstat(folder); err == nil && info.Mode().Type() == fs.ModeSymlink {
			return os.Remove(folder)
		}
	}
	return nil
}
