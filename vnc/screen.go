// Package vnc is the container contract's pair of ports: VNC with a password, and noVNC's files and WebSocket.
//
// It does the RFB handshake itself, so a VNC server is started only for a client that has been admitted, and never
// learns a secret.
package vnc

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

const (
	// maxScreens bounds the admitted clients of one Server.
	maxScreens = 8
	// handshakeTimeout leaves a person time to type a password.
	handshakeTimeout = 2 * time.Minute
	startTimeout     = time.Minute
	drainTimeout     = 5 * time.Second
	// pingInterval keeps reverse proxies from closing a still screen, and finds
	// a client that has vanished.
	pingInterval = 25 * time.Second
)

var errTooManyScreens = errors.New("too many screens are open on this sandbox; close one and try again")

// Screen starts a VNC server for one client and connects to it. The server must
// speak RFB 3.8, ask for no password, and end with the connection.
type Screen func() (net.Conn, error)

// bridge joins a client that has finished its handshake to a new screen until either ends.
func (open Screen) bridge(client net.Conn) error {
	screen, err := open()
	if err != nil {
		return err
	}
	defer screen.Close()
	_ = screen.SetDeadline(time.Now().Add(startTimeout))
	if err := handshakeAsClient(screen); err != nil {
		return err
	}
	_ = screen.SetDeadline(time.Time{})
	_ = client.SetDeadline(time.Time{})

	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = io.Copy(screen, client)
		// A server that fails to write stops reading, and would miss the release
		// of a key. So its input is closed, and its output drained.
		_ = screen.SetDeadline(time.Now().Add(drainTimeout))
		if half, ok := screen.(interface{ CloseWrite() error }); ok {
			_ = half.CloseWrite()
		}
	}()
	_, _ = io.Copy(client, screen)
	client.Close()
	_, _ = io.Copy(io.Discard, screen)
	<-done
	return nil
}

// serveWebSocket upgrades a request and gives serve the stream of its messages.
//
// It admits any Origin. A Server has no cookie or other credential that a
// browser would send by itself, and a reverse proxy may have changed the Host.
func serveWebSocket(w http.ResponseWriter, r *http.Request, serve func(net.Conn)) {
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"binary"}, InsecureSkipVerify: true})
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	go func() {
		defer cancel()
		for answersPing(ctx, socket) {
		}
	}()
	serve(websocket.NetConn(ctx, socket, websocket.MessageBinary))
}

func answersPing(ctx context.Context, socket *websocket.Conn) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(pingInterval):
	}
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return socket.Ping(ctx) == nil
}
