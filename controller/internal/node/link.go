package node

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	online  = "online"
	offline = "offline"

	// offerEvery is how soon a change in a node's profiles shows.
	offerEvery   = 5 * time.Second
	offerTimeout = 30 * time.Second
)

// socketConn is a WebSocket as a byte stream, which closes at once: a dead peer would never finish a closing handshake.
type socketConn struct {
	net.Conn
	socket *websocket.Conn
	cancel context.CancelFunc
	// life ends when the stream is closed.
	life context.Context
}

func newSocketConn(ctx context.Context, socket *websocket.Conn) *socketConn {
	life, cancel := context.WithCancel(ctx)
	// Reads and writes that can be cancelled cost more, and closing the socket ends them as well.
	conn := &socketConn{Conn: websocket.NetConn(context.Background(), socket, websocket.MessageBinary), socket: socket, cancel: cancel, life: life}
	context.AfterFunc(life, func() { _ = socket.CloseNow() })
	return conn
}

func (c *socketConn) Close() error {
	c.cancel()
	return nil
}

// link is the gateway's end of one connection to a node.
type link struct {
	name           string
	conn           *socketConn
	client         *http.ClientConn
	calls, tunnels atomic.Int32
	lastHeartbeat  atomic.Pointer[heartbeat]
	following      sync.Once
}

// heartbeat is the result of one poll of the node: its offer, when that came, and the round trip.
type heartbeat struct {
	offer     nodeOffer
	at        time.Time
	roundTrip time.Duration
}

func openLink(ctx context.Context, name string, socket *websocket.Conn) (*link, error) {
	l := &link{name: name, conn: newSocketConn(ctx, socket)}
	transport := &http.Transport{
		Protocols: linkProtocols(), HTTP2: linkConfig(), DisableCompression: true, MaxResponseHeaderBytes: maxSmallJSON,
		DialContext: func(context.Context, string, string) (net.Conn, error) { return l.conn, nil },
	}
	var err error
	if l.client, err = transport.NewClientConn(l.conn.life, "http", "node:80"); err == nil {
		err = l.fetchOffer()
	}
	if err != nil {
		l.close()
		return nil, err
	}
	return l, nil
}

func (l *link) alive() bool { return l.conn.life.Err() == nil }

func (l *link) close() { l.conn.cancel() }

// watch polls the node for its offer until the link ends.
func (l *link) watch() {
	defer l.close()
	for tick := time.Tick(offerEvery); ; {
		select {
		case <-l.conn.life.Done():
			return
		case <-tick:
			if l.fetchOffer() != nil {
				return
			}
		}
	}
}

var wordForm = regexp.MustCompile(`^[\w.+-]+$`)

// plainWord returns text if it is one short word, and otherwise nothing.
func plainWord(text string) string {
	if len(text) > 100 {
		return ""
	}
	return wordForm.FindString(text)
}

func (l *link) fetchOffer() error {
	ctx, cancel := context.WithTimeout(l.conn.life, offerTimeout)
	defer cancel()
	start := time.Now()
	body, err := l.request(ctx, http.MethodGet, offerPath, nil)
	if err != nil {
		return err
	}
	defer body.Close()
	var offer nodeOffer
	if err := json.NewDecoder(io.LimitReader(body, maxSmallJSON)).Decode(&offer); err != nil {
		return err
	}
	offer.Version = plainWord(offer.Version)
	offer.Profiles = slices.DeleteFunc(offer.Profiles, func(name string) bool { return plainWord(name) == "" })
	l.lastHeartbeat.Store(&heartbeat{offer: offer, at: time.Now(), roundTrip: time.Since(start)})
	return nil
}

func (l *link) request(ctx context.Context, method, path string, body io.Reader) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://node"+path, body)
	if err != nil {
		return nil, err
	}
	response, err := l.client.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%w: status %d", errInvalidMessage, response.StatusCode)
	}
	return response.Body, nil
}

func (l *link) info() action.NodeInfo {
	lastHeartbeat := l.lastHeartbeat.Load()
	info := action.NodeInfo{
		Name: l.name, State: offline, LastContact: lastHeartbeat.at.UTC().Truncate(time.Second),
		Version: lastHeartbeat.offer.Version, Profiles: append([]string{}, lastHeartbeat.offer.Profiles...),
	}
	if l.alive() {
		info.State, info.RoundTripMs = online, math.Ceil(lastHeartbeat.roundTrip.Seconds()*1e5)/100
	}
	return info
}
