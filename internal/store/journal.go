package store

import (
	"errors"
	"io"
	"maps"
	"math/rand/v2"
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
	// A burst starts no higher, which leaves its frames days of numbers.
	highestStart = 1 << 30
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

// createJournal replaces any earlier one.
func createJournal(dataDir string) (*journal, error) {
	j := &journal{unsettled: frames{}, last: rand.Int32N(highestStart)} // so that no other journal's frames seem to follow on
	for i, name := range journalNames {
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

// nextStart is a number for a burst to count on from. No frame has it, so a database that was
// copied in an earlier burst finds a gap, and never takes this one's frames for its own.
func (j *journal) nextStart() int32 {
	j.mu.Lock()
	defer j.mu.Unlock()
	return int32(uint32(j.last)%highestStart) + 1
}

// start has it accept commits, and number them from the one after last.
func (j *journal) start(last int32) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.accepting, j.last = true, last
}

// stop has it accept no more, and keep any frames that the tables did not take.
func (j *journal) stop(untaken frames) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.accepting = false
	maps.Copy(j.unsettled, untaken)
}

// isIntact is false once a file was deleted, where nothing would survive.
func (j *journal) isIntact() bool { return isInPlace(j.files[0]) && isInPlace(j.files[1]) }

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
		// The frame may be on disk all the same. An empty one takes its number, which the tables then pass.
		j.unsettled[j.last] = []Record{}
		j.accepting = false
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

func (j *journal) close(remove bool) (err error) {
	for _, file := range j.files {
		if remove && isInPlace(file) {
			err = errors.Join(err, os.Remove(file.Name()))
		}
		err = errors.Join(err, file.Close())
	}
	return err
}
