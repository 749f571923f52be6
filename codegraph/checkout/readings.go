package checkout

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

var errTooLarge = errors.New("is larger than 1 MiB")

// readings are the files that hide others and that no watch covers, each as it was first read.
// They are read through symlinks, as git and CodeGraph read them, so their text must never be shown.
type readings map[string]*reading

type reading struct {
	kind    fs.FileMode // irregular if it is missing
	stamp   Stamp
	content []byte
	err     error
}

// read returns nothing for what is missing, or is no regular file.
func (r readings) read(name string) ([]byte, error) {
	if r[name] == nil {
		r[name] = readNow(name)
	}
	return r[name].content, r[name].err
}

// changed reports whether any of the files would now read otherwise.
func (r readings) changed() bool {
	for name, was := range r {
		if was.isCurrent(name) {
			continue
		}
		now := readNow(name)
		if now.kind != was.kind || (now.err == nil) != (was.err == nil) || !bytes.Equal(now.content, was.content) {
			return true
		}
		was.stamp = now.stamp
	}
	return false
}

// isCurrent is true only where that is sure without opening the file.
func (was *reading) isCurrent(name string) bool {
	info, err := os.Stat(name)
	switch {
	case err != nil:
		return isMissing(err) && was.kind == fs.ModeIrregular
	case was.err != nil || info.Mode().Type() != was.kind:
		return false
	}
	return !info.Mode().IsRegular() || was.stamp != Stamp{} && was.stamp == StampOf(info)
}

func readNow(name string) *reading {
	info, err := os.Stat(name)
	switch {
	case isMissing(err):
		return &reading{kind: fs.ModeIrregular}
	case err != nil:
		return &reading{err: err}
	case !info.Mode().IsRegular():
		return &reading{kind: info.Mode().Type()}
	case info.Size() > largestIgnoreFile:
		return &reading{err: errTooLarge}
	}
	file, err := os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOCTTY, 0)
	if err != nil {
		return &reading{err: err}
	}
	defer file.Close()
	// A file of the kernel's may never end, and has no size.
	content, err := io.ReadAll(io.LimitReader(file, info.Size()))
	return &reading{stamp: StampOf(info), content: content, err: err}
}

func isMissing(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}
