package checkout

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"time"
)

// watcher is never made: no macOS watcher can prove that nothing was saved, so every call scans.
type watcher struct{}

func newWatcher() (*watcher, error) { return nil, errors.ErrUnsupported }

func (*watcher) add(*os.File) (int, error)          { return 0, errors.ErrUnsupported }
func (*watcher) remove(int)                         {}
func (*watcher) drain(func(int, string, bool)) bool { return true }
func (*watcher) close()                             {}

func realPath(folder *os.File) (string, error) {
	resolved, err := filepath.EvalSymlinks(folder.Name())
	if err != nil {
		return "", err
	}
	there, statErr := os.Lstat(resolved)
	opened, err := folder.Stat()
	if err != nil || statErr != nil || !os.SameFile(there, opened) {
		return "", errSwapped
	}
	return resolved, nil
}

func changeTime(raw *syscall.Stat_t) time.Time { return time.Unix(raw.Ctimespec.Unix()) }
