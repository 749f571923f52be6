package store

import (
	"cmp"
	"encoding/binary"
	"hash/crc32"
	"os"
	"path/filepath"

	"google.golang.org/protobuf/encoding/protowire"
)

// journalNames are the files that hold a busy service's latest audit records. A clean stop removes them.
var journalNames = [2]string{FileName + "-audit0", FileName + "-audit1"}

// frames are the journal's commits, by their numbers. Each has the number after its predecessor's.
type frames map[int32][]Record

// after returns the frames that follow one without a gap.
func (f frames) after(last int32) (commits [][]Record) {
	for frame, follows := f[last+1]; follows; frame, follows = f[last+1] {
		commits, last = append(commits, frame), last+1
	}
	return commits
}

// No journal file holds more frames than this. One with a number further ahead is from another time.
const mostFrames = 1 << 16

// reachPast reports whether any frame is later than one.
func (f frames) reachPast(last int32) bool {
	for number := range f {
		if ahead := number - last; ahead > 0 && ahead < mostFrames {
			return true
		}
	}
	return false
}

// A frame is a checksum of the rest, a length, a number, and then each record's fields.
const frameHeader = 12

func (r *Record) texts() [8]*string {
	return [...]*string{&r.Company, &r.ID, &r.Action, &r.AgentID, &r.RunID, &r.Tool, &r.Body, &r.Hash}
}

// encodeFrame reuses an earlier frame's memory.
func encodeFrame(frame []byte, number int32, records []Record) []byte {
	frame = append(frame[:0], make([]byte, frameHeader)...)
	for i := range records {
		frame = protowire.AppendVarint(protowire.AppendVarint(frame, uint64(records[i].Seq)), uint64(records[i].CreatedAt))
		for _, text := range records[i].texts() {
			frame = protowire.AppendString(frame, *text)
		}
	}
	binary.BigEndian.PutUint32(frame[4:], uint32(len(frame)))
	binary.BigEndian.PutUint32(frame[8:], uint32(number))
	binary.BigEndian.PutUint32(frame, crc32.ChecksumIEEE(frame[4:]))
	return frame
}

// decode stops at a frame that a crash tore, or that a later one partly replaced.
func (f frames) decode(file []byte) {
	for len(file) >= frameHeader {
		length := int(binary.BigEndian.Uint32(file[4:]))
		if length < frameHeader || length > len(file) || binary.BigEndian.Uint32(file) != crc32.ChecksumIEEE(file[4:length]) {
			return
		}
		records, whole := decodeRecords(file[frameHeader:length])
		if !whole {
			return
		}
		f[int32(binary.BigEndian.Uint32(file[8:]))], file = records, file[length:]
	}
}

func decodeRecords(rest []byte) (records []Record, whole bool) {
	whole = true
	skip := func(size int) { rest, whole = rest[max(size, 0):], whole && size > 0 }
	for whole && len(rest) > 0 {
		var r Record
		for _, field := range []*int64{&r.Seq, &r.CreatedAt} {
			value, size := protowire.ConsumeVarint(rest)
			*field = int64(value)
			skip(size)
		}
		for _, field := range r.texts() {
			value, size := protowire.ConsumeString(rest)
			*field = value
			skip(size)
		}
		records = append(records, r)
	}
	return records, whole
}

// readFrames includes stale ones, which no number in the database leads to.
func readFrames(dataDir string) (found frames, err error) {
	found = frames{}
	for _, name := range journalNames {
		file, readErr := os.ReadFile(filepath.Join(dataDir, name))
		found.decode(file)
		err = cmp.Or(err, readErr)
	}
	return found, err
}
