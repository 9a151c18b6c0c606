package netpolicy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"math"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	// Chromium's own limit on a response's header, and room for 2 MB URLs.
	maxResponseHeader = 256 << 10
	maxRequestHeader  = 4 << 20
	tlsHandshakeByte  = 0x16
)

// forwardsPlainHTTP reports whether plain HTTP to a port must go to the
// upstream as requests. Company proxies commonly allow CONNECT only to 443.
func (u Upstream) forwardsPlainHTTP(port uint16) bool {
	return !u.IsZero() && port != 443 && u.speaksHTTP()
}

// forward carries a tunnel through an HTTP upstream as a browser would: TLS
// and WebSockets by CONNECT, and plain requests one by one.
func (u Upstream) forward(t *tunnel) *Refusal {
	client := newMessageReader(t.client)
	first, err := client.Peek(1)
	if err != nil {
		return nil
	}
	if first[0] == tlsHandshakeByte {
		return u.tunnelRest(t, client, nil)
	}
	var conn net.Conn
	var server *messageReader
	for {
		client.limit.N = maxRequestHeader
		request, err := client.readRequest(t.authority())
		if err != nil {
			return nil
		}
		client.limit.N = math.MaxInt64
		if request.Header.Get("Upgrade") != "" {
			return u.tunnelRest(t, client, request)
		}
		reused := conn != nil
		if !reused {
			ctx, cancel := context.WithTimeout(t.ctx, dialTimeout)
			conn, err = u.dial(ctx)
			cancel()
			if err != nil {
				return u.failure(t, err)
			}
			defer conn.Close()
			defer context.AfterFunc(t.ctx, func() { conn.Close() })()
			server = newMessageReader(conn)
		}
		response, err := u.exchange(t, request, conn, client, server)
		if err != nil {
			// The upstream dropped an idle connection: the browser will retry.
			if reused || errors.Is(err, net.ErrClosed) {
				return nil
			}
			return u.failure(t, err)
		}
		if response.Close || request.Close {
			return nil
		}
	}
}

// exchange sends one request to the upstream, and its response to the browser.
func (u Upstream) exchange(t *tunnel, request *http.Request, conn net.Conn, client, server *messageReader) (*http.Response, error) {
	// The destination is the one that was checked, whatever the request says.
	request.Host = t.authority()
	request.URL.Opaque = "//" + request.Host + request.RequestURI
	u.authorize(request.Header)
	if err := request.WriteProxy(conn); err != nil {
		return nil, err
	}
	// A browser gives up on a request by closing, which only a read shows.
	watched := make(chan struct{})
	go func() {
		defer contain.Panic()
		defer close(watched)
		if _, err := client.Peek(1); err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
			conn.Close()
		}
	}()
	defer func() {
		_ = t.client.SetReadDeadline(time.Now())
		<-watched
		_ = t.client.SetReadDeadline(time.Time{})
	}()
	for {
		server.limit.N = maxResponseHeader
		response, err := http.ReadResponse(server.Reader, request)
		if err != nil {
			return nil, err
		}
		server.limit.N = math.MaxInt64
		if response.StatusCode == http.StatusProxyAuthRequired {
			return nil, upstreamStatusError(response.StatusCode)
		}
		if response.StatusCode >= http.StatusOK {
			return response, response.Write(t.client)
		}
	}
}

// tunnelRest sends all that is left of a connection through CONNECT, after the
// request that has been read from it, if any.
func (u Upstream) tunnelRest(t *tunnel, client *messageReader, request *http.Request) *Refusal {
	ctx, cancel := context.WithTimeout(t.ctx, dialTimeout)
	defer cancel()
	server, err := u.connect(ctx, joinHostPort(t.host.text, t.port))
	if err != nil {
		return u.failure(t, err)
	}
	defer server.Close()
	if request != nil {
		if err := request.Write(server); err != nil {
			return u.failure(t, err)
		}
	}
	t.relay(client, server)
	return nil
}

// messageReader reads HTTP messages, with a limit that can bound each header.
type messageReader struct {
	*bufio.Reader
	limit *io.LimitedReader
	// unread holds what has been read and must be read once more.
	unread bytes.Buffer
}

func newMessageReader(conn net.Conn) *messageReader {
	limit := &io.LimitedReader{R: conn, N: math.MaxInt64}
	return &messageReader{Reader: bufio.NewReader(limit), limit: limit}
}

// readRequest keeps a request's target as the browser wrote it. net/http never
// sees it, because it refuses some that sites use, such as /sale-50%-off.
func (m *messageReader) readRequest(authority string) (*http.Request, error) {
	line, err := m.ReadString('\n')
	if err != nil {
		return nil, err
	}
	method, rest, _ := strings.Cut(line, " ")
	target, version, _ := strings.Cut(rest, " ")
	if !strings.HasPrefix(target, "/") {
		return nil, errors.New("not a browser's request to a server")
	}
	buffered, _ := m.Peek(m.Buffered())
	m.unread = *bytes.NewBuffer(slices.Concat([]byte(method+" / "+version), buffered, m.unread.Bytes()))
	m.Reset(io.MultiReader(&m.unread, m.limit))
	request, err := http.ReadRequest(m.Reader)
	if err != nil {
		return nil, err
	}
	request.RequestURI, request.URL = target, &url.URL{Scheme: "http", Opaque: target}
	if strings.HasPrefix(target, "//") { // Opaque would be written as if it named a host.
		request.URL.Opaque = "//" + authority + target
	}
	return request, nil
}

// authority is a tunnel's destination as a plain HTTP request names it.
func (t *tunnel) authority() string {
	return strings.TrimSuffix(joinHostPort(t.host.text, t.port), ":80")
}
