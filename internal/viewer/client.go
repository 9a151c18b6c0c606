package viewer

import (
	"context"
	"encoding/json"
	"net/http"
	"reflect"
	"slices"
	"time"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	maxClients = 8
	// maxInputBytes has room for the longest paste, however it is escaped.
	maxInputBytes = 2 << 20
	// A page that is this far ahead of the browser is not read from until that catches up.
	maxQueuedInputs = 64
	beatInterval    = time.Second
	// silenceTimeout ends the socket of a page that has vanished. One that is there answers each beat.
	silenceTimeout = 30 * time.Second
)

// client is one socket of an open page.
type client struct {
	seat
	socket *websocket.Conn
	// outbox takes notices, and drops those that it has no room for.
	outbox chan Output
	// seen has a token while the page is ready for a picture.
	seen chan struct{}

	screen Screen
	ack    uint64
}

func (c *client) tell(output Output) {
	select {
	case c.outbox <- output:
	default:
	}
}

// checkRoom answers a page that asks why its socket does not connect.
func (v *Viewer) checkRoom(w http.ResponseWriter, _ *http.Request, _ *pass) {
	if read(v, func() int { return len(v.clients) }) >= maxClients {
		http.Error(w, "Too many views of this browser are open.", http.StatusTooManyRequests)
	}
}

// serveClient admits any Origin: a browser sends no session by itself, and a reverse proxy may have changed the Host.
func (v *Viewer) serveClient(w http.ResponseWriter, r *http.Request, session *pass) {
	socket, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"viewer"}, InsecureSkipVerify: true})
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	socket.SetReadLimit(maxInputBytes)
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	c := &client{socket: socket, outbox: make(chan Output, 16), seen: make(chan struct{}, 1)}
	hello, err := c.receive(ctx)
	if err != nil || hello.Type != "hello" {
		return
	}
	c.seat, c.screen = seat{session, clip(hello.Page, 64)}, hello.Screen.bounded()
	if !v.join(c, hello.JustOpened) {
		return
	}
	defer v.leave(c)
	go func() {
		defer contain.Panic()
		defer cancel()
		v.sendTo(ctx, c)
	}()
	// What has arrived is applied even if the socket then ends, since the person has typed it.
	queue := make(chan Input, maxQueuedInputs)
	defer close(queue)
	go func() { contain.Loop(v.life, func() { v.applyAll(c, queue) }) }()
	for {
		switch in, err := c.receive(ctx); {
		case err != nil:
			return
		case in.Type == "pong":
		case in.Type == "seen":
			select {
			case c.seen <- struct{}{}:
			default:
			}
		default:
			queue <- in
		}
	}
}

func (c *client) receive(ctx context.Context) (in Input, err error) {
	ctx, cancel := context.WithTimeout(ctx, silenceTimeout)
	defer cancel()
	_, data, err := c.socket.Read(ctx)
	if err == nil {
		err = json.Unmarshal(data, &in)
	}
	return in, err
}

func (v *Viewer) join(c *client, justOpened bool) (joined bool) {
	v.update(func() {
		// The page has given up its earlier socket, which may take long to notice.
		if i := slices.IndexFunc(v.clients, func(other *client) bool { return other.seat == c.seat }); i >= 0 {
			go v.clients[i].socket.CloseNow() //nolint:errcheck // It may be closed already.
			v.clients = slices.Delete(v.clients, i, i+1)
		}
		joined = len(v.clients) < maxClients && v.options.State.Use(func(status *admin.Status) bool {
			status.Viewers = len(v.clients) + 1
			return true
		}) == nil
		if joined {
			v.clients = append(v.clients, c)
			v.seatLocked(c, justOpened)
		}
	})
	return joined
}

func (v *Viewer) leave(c *client) {
	v.update(func() {
		v.clients = slices.DeleteFunc(v.clients, func(other *client) bool { return other == c })
		v.options.State.Update(func(status *admin.Status) { status.Viewers, status.LastUse = len(v.clients), time.Now() })
	})
}

// sendTo keeps a page current until its socket fails. It has one picture under way at a time, and then sends the
// newest, so a slow link skips pictures and never lags.
func (v *Viewer) sendTo(ctx context.Context, c *client) {
	beats := time.NewTicker(beatInterval)
	defer beats.Stop()
	var told State
	var shown *picture
	for ready, err := true, error(nil); err == nil; {
		v.mu.Lock()
		state, newest, changed := v.stateLocked(c), v.stage.pictureLocked(), v.changed
		v.mu.Unlock()
		if !reflect.DeepEqual(state, told) {
			told, err = state, wsjson.Write(ctx, c.socket, Output{State: &state})
			continue
		}
		if ready && newest != nil && newest != shown {
			ready, shown, err = false, newest, c.socket.Write(ctx, websocket.MessageBinary, newest.jpeg)
			continue
		}
		select {
		case <-changed:
		case <-c.seen:
			ready = true
		case output := <-c.outbox:
			err = wsjson.Write(ctx, c.socket, output)
		case <-beats.C:
			err = wsjson.Write(ctx, c.socket, Output{Beat: v.beat(c)})
		case <-ctx.Done():
			return
		}
	}
}

func (v *Viewer) beat(c *client) *Beat {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.renewLocked(c.session, sessionIdle)
	beat := &Beat{Ack: c.ack}
	if v.control.heldBy(c) {
		beat.SecondsLeft = int(time.Until(v.options.State.Status().Handoff.ExpiresAt).Seconds())
	}
	return beat
}

func (v *Viewer) stateLocked(c *client) State {
	state, handoff := State{Control: "agent", Tabs: []Tab{}}, v.options.State.Status().Handoff
	switch {
	case !v.control.active:
		state.TimedOut = handoff != nil && handoff.Outcome == admin.OutcomeTimedOut
	case v.control.ending:
		state.Control = "returning"
	case v.control.heldBy(c):
		state.Control, state.Reason = "you", handoff.Reason
	case v.holderConnectedLocked():
		state.Control, state.Reason = "other", handoff.Reason
	default:
		state.Control, state.Reason = "nobody", handoff.Reason
	}
	if v.stage != nil {
		v.stage.describeLocked(&state)
	} else if v.unreachable {
		state.Trouble = "browser"
	}
	return state
}
