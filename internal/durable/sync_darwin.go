package durable

import "os"

// SyncData returns once a file's contents are on disk. Only the full sync empties the drive's cache here.
func SyncData(file *os.File) error { return file.Sync() }
