package checkout

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"
)

// errSwapped means that a name led somewhere else than it did a moment before.
var errSwapped = errors.New("changed while it was being read")

// A file's times may be this coarse, so a newer one can change without showing it.
const timeGranularity = 2 * time.Second

// openFolder opens the very folder that Lstat saw. os.Root alone would follow
// a symlink that stays inside it, such as one into a denied folder.
func openFolder(parent *os.Root, name string, seen fs.FileInfo) (*os.Root, error) {
	folder, err := parent.OpenRoot(name + "/.") // the suffix makes a FIFO fail, not block
	if err != nil {
		return nil, err
	}
	if opened, err := folder.Stat("."); err != nil || !os.SameFile(seen, opened) {
		_ = folder.Close()
		return nil, errSwapped
	}
	return folder, nil
}

// readFile reads up to limit bytes of the very file that Lstat saw.
func readFile(folder *os.Root, name string, seen fs.FileInfo, limit int64) ([]byte, error) {
	file, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if opened, err := file.Stat(); err != nil || !opened.Mode().IsRegular() || !os.SameFile(seen, opened) {
		return nil, errSwapped
	}
	return io.ReadAll(io.LimitReader(file, limit))
}

// readNamed reads a file if it is a regular one.
func readNamed(folder *os.Root, name string, limit int64) ([]byte, error) {
	seen, err := folder.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || err == nil && !seen.Mode().IsRegular() {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return readFile(folder, name, seen, limit)
}

// stamp changes whenever a file does, even if its size and mtime are put back.
// The zero stamp equals no file's.
type stamp struct {
	inode   uint64
	changed int64
}

func stampOf(info fs.FileInfo) stamp {
	raw, _ := info.Sys().(*syscall.Stat_t)
	if changed := changeTime(raw); time.Since(changed) > timeGranularity {
		return stamp{inode: raw.Ino, changed: changed.UnixNano()}
	}
	return stamp{}
}
