package checkout

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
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

// openFile opens the very file that Lstat saw.
func openFile(folder *os.Root, name string, seen fs.FileInfo) (*os.File, error) {
	file, err := folder.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return nil, err
	}
	if opened, err := file.Stat(); err != nil || !opened.Mode().IsRegular() || !os.SameFile(seen, opened) {
		_ = file.Close()
		return nil, errSwapped
	}
	return file, nil
}

// readFile reads up to limit bytes of such a file.
func readFile(folder *os.Root, name string, seen fs.FileInfo, limit int64) ([]byte, error) {
	file, err := openFile(folder, name, seen)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}

// WriteCopy writes one file of a view or a workspace, and the folders above it. None of those may be a link.
func WriteCopy(target string, content io.Reader, mode fs.FileMode) error {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC | syscall.O_NOFOLLOW | syscall.O_NONBLOCK
	file, err := os.OpenFile(target, flags, mode)
	if errors.Is(err, fs.ErrNotExist) {
		if err := os.MkdirAll(filepath.Dir(target), 0o700); err != nil {
			return err
		}
		file, err = os.OpenFile(target, flags, mode)
	}
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Close())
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

// Stamp changes whenever a file does, even if its size and mtime are put back.
// The zero stamp equals no file's.
type Stamp struct {
	Inode   uint64
	Changed int64
}

// StampNow may be the same again after a change within the file system's tick.
func StampNow(info fs.FileInfo) Stamp {
	raw, _ := info.Sys().(*syscall.Stat_t)
	return Stamp{Inode: raw.Ino, Changed: changeTime(raw).UnixNano()}
}

// StampOf is zero for a file that is too new to be sure of.
func StampOf(info fs.FileInfo) Stamp {
	if stamp := StampNow(info); time.Since(time.Unix(0, stamp.Changed)) > timeGranularity {
		return stamp
	}
	return Stamp{}
}
