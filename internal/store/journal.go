package store

import (
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"sync"

	"github.com/regate/regate/internal/durable"
)

const (
	// Commits wait for the tables to catch up once a file has this size.
	fullJournal = 4 << 20
	// More records than this fill SQLite's pages well enough.
	largestFrame = 256
)

// journal makes a commit of audit records durable with one write, where SQLite would write a dozen pages.
// Its two files take turns: one is written while the other's records move into the tables.
type journal struct {
	mu     sync.Mutex
	files  [2]*os.File // the first is being written
	offset int64
	buffer []byte

	accepting bool
	last      int32
	unsettled frames
}

// createJournal replaces any earlier one. Its first frame will be the one after last.
func createJournal(dataDir string, last int32) (*journal, error) {
	j := &journal{last: last, unsettled: frames{}}
	for i, name := range JournalNames {
		path := filepath.Join(dataDir, name)
		err := durable.Write(path, func(io.Writer) error { return nil })
		if err == nil {
			j.files[i], err = os.OpenFile(path, os.O_WRONLY, 0)
		}
		if err != nil {
			return nil, errors.Join(err, j.files[0].Close())
		}
	}
	return j, nil
}

func (j *journal) isAccepting() bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.accepting
}

// accept turns it on or off, and reports which it is. Files that were deleted would keep nothing.
func (j *journal) accept(wanted bool) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.accepting = wanted && isInPlace(j.files[0]) && isInPlace(j.files[1])
	return j.accepting
}

func isInPlace(file *os.File) bool {
	opened, err := file.Stat()
	return err == nil && isAt(opened, file.Name())
}

// write reports whether the records are on disk. If not, they are for SQLite to commit.
func (j *journal) write(records []Record) bool {
	j.mu.Lock()
	defer j.mu.Unlock()
	if !j.accepting || j.offset >= fullJournal || len(records) > largestFrame {
		return false
	}
	j.last++
	j.buffer = encodeFrame(j.buffer, j.last, records)
	if _, err := j.files[0].WriteAt(j.buffer, j.offset); err != nil || durable.SyncData(j.files[0]) != nil {
		// The frame may be on disk all the same, so the tables must pass its number before anything else commits.
		j.unsettled[j.last], j.accepting = nil, false
		return false
	}
	j.unsettled[j.last] = records
	j.offset += int64(len(j.buffer))
	return true
}

// turn hands over the frames so far, and goes on in the other file, whose frames must be in the tables by now.
// It stops accepting if asked to, or if it had none.
func (j *journal) turn(stop bool) (written frames, last int32, accepting bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	written, j.unsettled = j.unsettled, frames{}
	j.files[0], j.files[1], j.offset = j.files[1], j.files[0], 0
	j.accepting = j.accepting && !stop && len(written) > 0
	return written, j.last, j.accepting
}

// takeBack keeps frames that the tables did not take, and accepts no more.
func (j *journal) takeBack(written frames) {
	j.mu.Lock()
	defer j.mu.Unlock()
	maps.Copy(j.unsettled, written)
	j.accepting = false
}

// close leaves the files behind only if they hold what the tables lack.
func (j *journal) close() (err error) {
	for _, file := range j.files {
		if len(j.unsettled) == 0 && isInPlace(file) {
			err = errors.Join(err, os.Remove(file.Name()))
		}
		err = errors.Join(err, file.Close())
	}
	return err
}
