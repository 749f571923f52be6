package jsonrpc

import (
	"slices"
	"sync"
)

// A longer message gets memory of its own, which is not kept.
const largestRoom = 256 << 10

var rooms = sync.Pool{New: func() any { return new([]byte) }}

// Room is memory for one message, which calls take turns with. Its zero value holds none yet.
type Room struct{ held *[]byte }

// For returns an empty slice that has this capacity, in place of any that it returned before.
// A nil Room allocates.
func (r *Room) For(size int) []byte {
	if r == nil || size > largestRoom {
		return make([]byte, 0, size)
	}
	if r.held == nil {
		r.held, _ = rooms.Get().(*[]byte)
	}
	*r.held = slices.Grow((*r.held)[:0], size)
	return *r.held
}

// Free passes the memory on, perhaps to another company's call, so nothing may refer to it any more.
func (r *Room) Free() {
	if r.held != nil {
		rooms.Put(r.held)
		r.held = nil
	}
}
