package capacity

import (
	"net"
	"sync"
)

// net/http sends a longer answer's first so many bytes by themselves, and the caller would wake twice.
const serverBuffer = 4 << 10

var starts = sync.Pool{New: func() any { return new([serverBuffer]byte) }}

// gathering holds back the start of an answer, to send it with the rest.
type gathering struct {
	mu      sync.Mutex // TLS also writes while it reads
	awaited bool       // the next write is such a start
	held    []byte
}

func (c *connection) Write(data []byte) (int, error) {
	g := &c.gathering
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.awaited && len(data) <= serverBuffer {
		g.awaited, g.held = false, append(g.held, data...)
		return len(data), nil
	}
	return c.sendAfterHeld(data)
}

func (c *connection) sendAfterHeld(data []byte) (int, error) {
	held := c.gathering.held
	c.gathering.awaited, c.gathering.held = false, nil
	if len(held) == 0 {
		return c.send(data)
	}
	c.renewWriteDeadline()
	written, err := (&net.Buffers{held, data}).WriteTo(c.Conn)
	return max(int(written)-len(held), 0), err
}

// gather returns once all that write wrote is sent.
func (c *connection) gather(write func()) {
	g := &c.gathering
	room, _ := starts.Get().(*[serverBuffer]byte)
	defer starts.Put(room)
	g.mu.Lock()
	g.awaited, g.held = true, room[:0]
	g.mu.Unlock()

	write()

	g.mu.Lock()
	defer g.mu.Unlock()
	if _, err := c.sendAfterHeld(nil); err != nil {
		_ = c.Close() // net/http takes those bytes for sent
	}
}
