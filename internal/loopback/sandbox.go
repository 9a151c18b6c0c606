package loopback

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const (
	// maxLinks has room for every replica of a controller.
	maxLinks = 32
	// linkWait covers a link that is being opened, and a service that is starting again.
	linkWait = 10 * time.Second
)

var (
	errNoLink = errors.New("no controller is connected to carry it; any sandbox-browser command starts the service again")
	errFull   = fmt.Errorf("this sandbox already has %d connections to the controller's loopback", maxConnections)
)

// Links is the sandbox's end. Its zero value has no link.
type Links struct {
	mu   sync.Mutex
	open []*http.ClientConn
	// arrived is closed by the next link, if anyone waits for one.
	arrived chan struct{}
}

// ServeHTTP holds a controller's link until it ends. The request must have been authenticated.
func (l *Links) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	socket, err := websocket.Accept(w, r, nil)
	if err != nil {
		return // Accept has answered.
	}
	conn := newSocketConn(r.Context(), socket)
	defer conn.Close()
	transport := &http.Transport{
		Protocols: protocols(), HTTP2: config(), DisableCompression: true, MaxResponseHeaderBytes: maxHeader,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return conn, nil },
	}
	link, err := transport.NewClientConn(conn.life, "http", "controller:80")
	if err != nil || !l.add(link) {
		return
	}
	<-conn.life.Done()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open = slices.DeleteFunc(l.open, func(other *http.ClientConn) bool { return other == link })
}

func (l *Links) add(link *http.ClientConn) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.open) == maxLinks {
		return false
	}
	l.open = append(l.open, link)
	if l.arrived != nil {
		close(l.arrived)
		l.arrived = nil
	}
	return true
}

// newest is the least likely to belong to a controller that has died unnoticed.
func (l *Links) newest(ctx context.Context) (*http.ClientConn, error) {
	ctx, cancel := context.WithTimeout(ctx, linkWait)
	defer cancel()
	for {
		l.mu.Lock()
		for _, link := range slices.Backward(l.open) {
			if link.Err() == nil {
				l.mu.Unlock()
				return link, nil
			}
		}
		if l.arrived == nil {
			l.arrived = make(chan struct{})
		}
		arrived := l.arrived
		l.mu.Unlock()
		select {
		case <-arrived:
		case <-ctx.Done():
			return nil, errNoLink
		}
	}
}

// Dial is a [netpolicy.LoopbackDialer].
func (l *Links) Dial(ctx context.Context, address netpolicy.Address) (_ net.Conn, err error) {
	link, err := l.newest(ctx)
	if err != nil {
		return nil, err
	}
	if link.InFlight() >= maxConnections {
		return nil, errFull
	}
	life, end := context.WithCancel(context.WithoutCancel(ctx))
	defer context.AfterFunc(ctx, end)()
	sent, send := io.Pipe()
	s := &stream{send: send, end: end}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	request := &http.Request{Method: http.MethodPost, URL: &url.URL{Scheme: "http", Host: "controller", Path: "/" + address.String()}, Header: http.Header{}, Body: sent}
	response, err := link.RoundTrip(request.WithContext(life))
	if err != nil {
		return nil, fmt.Errorf("the link to the controller failed: %w", err)
	}
	context.AfterFunc(life, func() { response.Body.Close() })
	if s.received = response.Body; response.StatusCode == http.StatusOK {
		return s, nil
	}
	var refusal netpolicy.LoopbackRefusal
	if json.NewDecoder(io.LimitReader(response.Body, maxHeader)).Decode(&refusal) != nil {
		return nil, fmt.Errorf("the controller answered %s", response.Status)
	}
	return nil, &refusal
}

// stream is one connection. A deadline that passes ends it, which is all that the proxy asks of one.
type stream struct {
	received io.Reader
	send     *io.PipeWriter
	end      context.CancelFunc

	mu       sync.Mutex
	deadline *time.Timer
}

// Read fails as a socket that was reset does, so that an answer which was cut short does not look whole.
func (s *stream) Read(p []byte) (int, error) {
	n, err := s.received.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A reader returns io.EOF itself.
		err = &net.OpError{Op: "read", Net: "loopback", Err: err}
	}
	return n, err
}

func (s *stream) Write(p []byte) (int, error) { return s.send.Write(p) }

func (s *stream) CloseWrite() error { return s.send.Close() }

func (s *stream) Close() error {
	s.end()
	return errors.Join(s.send.CloseWithError(net.ErrClosed), s.SetDeadline(time.Time{}))
}

func (s *stream) SetDeadline(at time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.deadline != nil {
		s.deadline.Stop()
	}
	if !at.IsZero() {
		s.deadline = time.AfterFunc(time.Until(at), func() {
			defer contain.Panic()
			s.end()
		})
	}
	return nil
}

func (s *stream) SetReadDeadline(at time.Time) error  { return s.SetDeadline(at) }
func (s *stream) SetWriteDeadline(at time.Time) error { return s.SetDeadline(at) }
func (s *stream) LocalAddr() net.Addr                 { return &net.TCPAddr{} }
func (s *stream) RemoteAddr() net.Addr                { return &net.TCPAddr{} }
