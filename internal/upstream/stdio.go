package upstream

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/regate/regate/internal/jsonrpc"
	"github.com/regate/regate/internal/process"
)

// Stdio is an MCP server that runs as a child process.
type Stdio struct {
	*Peer
	*process.Process
}

// StartStdio starts the server. notify, if set, gets its notifications.
func StartStdio(spec process.Spec, maxMessageBytes int, notify func(jsonrpc.Message)) (*Stdio, error) {
	child, err := process.Start(spec)
	if err != nil {
		return nil, err
	}
	peer := newPeer(func(line []byte) error {
		_, err := child.Stdin.Write(line)
		return err
	}, notify)
	go func() {
		lines := bufio.NewScanner(child.Stdout)
		lines.Buffer(nil, maxMessageBytes)
		for lines.Scan() {
			peer.receive(bytes.Clone(lines.Bytes()))
		}
		if errors.Is(lines.Err(), bufio.ErrTooLong) {
			peer.close(jsonrpc.ErrTooLarge)
		}
		peer.close(cmp.Or(lines.Err(), io.EOF))
	}()
	go func() {
		<-peer.Closed()
		child.Stop()
	}()
	return &Stdio{peer, child}, nil
}
