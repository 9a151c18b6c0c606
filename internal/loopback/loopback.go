// Package loopback carries a sandbox's connections to the controller's loopback.
//
// Every engine lets the controller reach the admin port, and none promises the reverse. So the controller opens a
// WebSocket to that port, and serves HTTP/2 inside it. Each connection is one request, whose path is the address and whose
// bodies are the bytes. The controller decides what it dials.
package loopback

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

const (
	maxConnections = 256
	// Streams that nobody reads must not hold up the others, so the link's window is that of them all.
	streamWindow = 128 << 10
	maxHeader    = 8 << 10
)

func protocols() *http.Protocols {
	var only http.Protocols
	only.SetUnencryptedHTTP2(true)
	return &only
}

func config() *http.HTTP2Config {
	return &http.HTTP2Config{
		MaxConcurrentStreams: maxConnections, MaxReadFrameSize: 64 << 10,
		MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: maxConnections * streamWindow,
		SendPingTimeout: 30 * time.Second, PingTimeout: 30 * time.Second,
	}
}

// socketConn closes at once, since a dead peer would never finish a WebSocket's closing handshake.
type socketConn struct {
	net.Conn
	life context.Context
	end  context.CancelFunc
}

func newSocketConn(ctx context.Context, socket *websocket.Conn) *socketConn {
	life, end := context.WithCancel(ctx)
	context.AfterFunc(life, func() { _ = socket.CloseNow() })
	return &socketConn{websocket.NetConn(context.Background(), socket, websocket.MessageBinary), life, end}
}

func (c *socketConn) Close() error {
	c.end()
	return nil
}
