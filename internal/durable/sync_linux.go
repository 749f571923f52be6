package durable

import (
	"os"
	"syscall"
)

// SyncData returns once a file's contents are on disk. It does not wait for its timestamps.
func SyncData(file *os.File) error { return syscall.Fdatasync(int(file.Fd())) }
