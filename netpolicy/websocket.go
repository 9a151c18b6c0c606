package netpolicy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"strconv"
)

// A browser is launched to ask for its WebSockets by HTTP's CONNECT, and for all else by SOCKS. That tells them apart
// even inside TLS, and keeps a WebSocket from sharing a connection with other requests.

const maxConnectBytes = 8 << 10

// SocketGuard says whether a WebSocket that the policy allows may open. It may wait. ctx ends with the connection, and
// cut ends that at any later time.
type SocketGuard func(ctx context.Context, hostPort string, cut func()) bool

// GuardSockets must be called before the proxy serves.
func (p *Proxy) GuardSockets(guard SocketGuard) { p.socketGuard = guard }

func (p *Proxy) admitsSocket(t *tunnel) bool {
	return !t.isSocket || p.socketGuard == nil || p.socketGuard(t.ctx, joinHostPort(t.host.text, t.port), t.reset)
}

// readRequest does either handshake, up to the reply.
func (t *tunnel) readRequest() (hostname string, port uint16, err error) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(t.client, first); err != nil {
		return "", 0, err
	}
	whole := io.MultiReader(bytes.NewReader(first), t.client)
	if t.isSocket = first[0] == http.MethodConnect[0]; !t.isSocket {
		return readConnect(struct {
			io.Reader
			io.Writer
		}{whole, t.client})
	}
	// A browser sends nothing more until it has the reply, so the buffer takes nothing else.
	request, err := http.ReadRequest(bufio.NewReader(io.LimitReader(whole, maxConnectBytes)))
	if err != nil || request.Method != http.MethodConnect {
		return "", 0, errors.Join(errNotSOCKS, err)
	}
	hostname, portText, _ := net.SplitHostPort(request.Host) // The port then fails.
	number, err := strconv.ParseUint(portText, 10, 16)
	return hostname, uint16(number), err
}

func (t *tunnel) reply(code byte) (err error) {
	switch {
	case !t.isSocket:
		err = writeReply(t.client, code)
	case code == replySucceeded:
		_, err = io.WriteString(t.client, "HTTP/1.1 200 OK\r\n\r\n")
	default:
		_, err = io.WriteString(t.client, "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
	}
	return err
}
