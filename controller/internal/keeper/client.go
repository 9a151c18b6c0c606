package keeper

import (
	"context"
	"fmt"
	"io"

	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// maxCommandBytes stays under the 100 MiB at which Chromium gives up its pipe, for every client.
const maxCommandBytes = 99 << 20

// client is one WebSocket.
type client struct {
	root   string
	outbox *outbox
	left   chan struct{}

	unanswered int // guarded by the hub
}

func newClient() *client { return &client{outbox: newOutbox(), left: make(chan struct{})} }

// serveClient returns when either side has ended.
func (h *hub) serveClient(c *client, socket *websocket.Conn) {
	defer socket.CloseNow() //nolint:errcheck // It is usually closed already.
	socket.SetReadLimit(maxCommandBytes)
	go func() {
		defer contain.Panic()
		if c.deliver(socket) == nil {
			_ = socket.Close(websocket.StatusNormalClosure, "")
		}
	}()
	go func() {
		defer contain.Panic()
		<-c.outbox.dropped
		_ = socket.CloseNow()
	}()
	for {
		_, data, err := socket.Read(context.Background())
		if err != nil {
			return
		}
		var cmd command
		var httpError []byte
		if err := jsonv2.Unmarshal(data, &cmd, lenientText); err != nil || cmd.ID == nil {
			httpError = []byte(`{"error":{"code":-32600,"message":"Message must be a JSON object with an integer 'id' property"}}`)
		} else if !h.forward(c, cmd) {
			_ = socket.Close(websocket.StatusPolicyViolation, fmt.Sprintf("more than %d commands await an answer", maxUnanswered))
			return
		}
		// The socket lets a message that is going out in pieces finish first.
		if httpError != nil && socket.Write(context.Background(), websocket.MessageText, httpError) != nil {
			return
		}
	}
}

// deliver empties the outbox until that is finished.
func (c *client) deliver(socket *websocket.Conn) error {
	var long io.WriteCloser
	for {
		p, ok := c.outbox.next()
		var err error
		switch {
		case !ok:
			return nil
		case p.last && long == nil:
			err = socket.Write(context.Background(), websocket.MessageText, p.data)
		default:
			long, err = writePiece(socket, long, p)
		}
		if err != nil {
			return err
		}
	}
}

// writePiece starts a message if long is nil, and returns nil once it has ended it.
func writePiece(socket *websocket.Conn, long io.WriteCloser, p piece) (_ io.WriteCloser, err error) {
	if long == nil {
		if long, err = socket.Writer(context.Background(), websocket.MessageText); err != nil {
			return nil, err
		}
	}
	if _, err := long.Write(p.data); err != nil || !p.last {
		return long, err
	}
	return nil, long.Close()
}
