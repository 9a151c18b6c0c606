// Package cdp holds one lasting Chrome DevTools Protocol connection to a browser, with flat sessions.
//
// Commands are sent in the order in which they were started. Events are not queued: their handlers run on the
// connection's reader, so every event that the browser sent before an answer has been handled when that call returns.
// In exchange a handler must never block, nor wait for a call. One that panics ends the connection, since what it
// keeps can no longer be trusted. A large event is abridged: see [MaxEventText].
package cdp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/cdproto/target"
	"github.com/coder/websocket"

	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	// MaxAnswerBytes bounds the answer to one command. A larger one fails that command.
	MaxAnswerBytes = 256 << 20
	// DefaultTimeout is the deadline of a call whose context has none.
	DefaultTimeout = 30 * time.Second

	// ScreencastFrame is the one event that is never abridged. Its size is for the caller to choose, and not for a page.
	ScreencastFrame = "Page.screencastFrame"
	maxFrameBytes   = 64 << 20

	maxQueuedCommands = 8192
	writeTimeout      = time.Minute
)

var (
	// ErrClosed means that the connection ended. A command that was under way may have run.
	ErrClosed = errors.New("the connection to the browser is closed")
	// ErrDetached means that a session's tab or frame is gone.
	ErrDetached = errors.New("the tab or frame is gone")
	// ErrCrashed means that a session's renderer died while a command was under way.
	ErrCrashed = errors.New("the page crashed")
)

// Error is the browser's refusal of a command.
type Error struct {
	Method  string `json:"-"`
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    string `json:"data"`
}

func (e *Error) Error() string {
	if e.Data != "" {
		return fmt.Sprintf("%s: %s (%s)", e.Method, e.Message, e.Data)
	}
	return e.Method + ": " + e.Message
}

// IsRefusal reports whether the browser answered a command with an error.
func IsRefusal(err error) bool { return ErrorSays(err, "") }

// ErrorSays reports whether err is an [Error] whose message has one of the phrases.
func ErrorSays(err error, phrases ...string) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(refusal.Message, phrase) })
}

// Pages hold lone surrogates, which JSON v2 refuses by default.
var lenientText = jsonv2.AllowInvalidUTF8(true)

// Decode reads a JSON value that came from the browser.
func Decode(data []byte, out any) error { return jsonv2.Unmarshal(data, out, lenientText) }

type command struct {
	ID        int64            `json:"id"`
	SessionID target.SessionID `json:"sessionId,omitzero"`
	Method    string           `json:"method"`
	Params    any              `json:"params,omitzero"`
}

// message is an answer when it has an ID, and otherwise an event.
type message struct {
	ID        int64            `json:"id"`
	SessionID target.SessionID `json:"sessionId"`
	Method    string           `json:"method"`
	Params    jsonv2.Value     `json:"params"`
	Result    jsonv2.Value     `json:"result"`
	Error     *Error           `json:"error"`
}

// Conn is a connection to a browser. It does not reconnect: once Done is closed, dial again.
type Conn struct {
	socket  *websocket.Conn
	secrets secrets
	outbox  chan []byte
	life    context.Context
	stop    context.CancelFunc
	loops   sync.WaitGroup
	browser *Session

	mu       sync.Mutex
	err      error
	lastID   int64
	pending  map[int64]*Pending
	sessions map[target.SessionID]*Session
}

func newConn(socket *websocket.Conn, secrets secrets) *Conn {
	socket.SetReadLimit(-1) // The socket's own limit would let a page end the connection.
	c := &Conn{
		socket:  socket,
		secrets: secrets,
		outbox:  make(chan []byte, maxQueuedCommands),
		pending: map[int64]*Pending{},
	}
	c.life, c.stop = context.WithCancel(context.Background())
	c.browser = newSession(c, "", nil)
	c.sessions = map[target.SessionID]*Session{"": c.browser}
	c.loops.Go(c.read)
	c.loops.Go(c.write)
	return c
}

// Browser returns the session of the browser itself.
func (c *Conn) Browser() *Session { return c.browser }

// Session returns the session that a Target.attachedToTarget event or a Target.attachToTarget result names.
// If it has already ended, its calls fail with ErrDetached.
func (c *Conn) Session(id target.SessionID) *Session {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s := c.sessions[id]; s != nil {
		return s
	}
	s := newSession(c, id, nil)
	s.err = ErrDetached
	if c.err != nil {
		s.err = c.err
	}
	close(s.done)
	return s
}

// Attach opens a session on a target. It does not wait for the target's renderer.
func (c *Conn) Attach(ctx context.Context, id target.ID) (*Session, error) {
	attached, err := Call(ctx, c.browser, target.AttachToTarget, target.AttachToTargetParams{TargetID: id, Flatten: new(true)})
	if err != nil {
		return nil, err
	}
	return c.Session(attached.SessionID), nil
}

// Done is closed when the connection has ended.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err says why the connection ended, and is nil while it lasts. It wraps ErrClosed.
func (c *Conn) Err() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.err
}

// Close disconnects and leaves the browser running. It must not be called from an event handler.
func (c *Conn) Close() error {
	c.end(ErrClosed)
	c.loops.Wait()
	return nil
}

func (c *Conn) fail(err error) { c.end(fmt.Errorf("%w: %w", ErrClosed, err)) }

func (c *Conn) end(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.err != nil {
		return
	}
	c.err = c.secrets.hideIn(err)
	c.stop()
	c.endSessionLocked(c.browser, c.err)
}

// endSessionLocked also ends the sessions that were attached through s: the browser reports only the outermost.
func (c *Conn) endSessionLocked(s *Session, err error) {
	delete(c.sessions, s.id)
	s.err = err
	close(s.done)
	c.abortLocked(s, err)
	for _, other := range c.sessions {
		if other.parent == s {
			c.endSessionLocked(other, err)
		}
	}
}

func (c *Conn) abortLocked(s *Session, err error) {
	for id, p := range c.pending {
		if p.session == s {
			delete(c.pending, id)
			p.finish(nil, fmt.Errorf("%s: %w", p.method, err))
		}
	}
}

func (c *Conn) write() {
	defer contain.Panic(c.fail)
	defer func() { _ = c.socket.CloseNow() }()
	for {
		select {
		case <-c.life.Done():
			return
		case data := <-c.outbox:
			if err := c.writeOne(data); err != nil {
				c.fail(err)
			}
		}
	}
}

// writeOne does not use a caller's context, because a cancelled write would end the socket for everyone.
func (c *Conn) writeOne(data []byte) error {
	ctx, cancel := context.WithTimeout(c.life, writeTimeout)
	defer cancel()
	return c.socket.Write(ctx, websocket.MessageText, data)
}

func (c *Conn) read() {
	defer contain.Panic(c.fail)
	for {
		var m message
		switch err := c.readOne(&m); {
		case err != nil:
			c.fail(err)
			return
		case m.ID != 0:
			c.answer(&m)
		default:
			c.dispatch(&m)
		}
	}
}

func (c *Conn) readOne(m *message) error {
	_, stream, err := c.socket.Reader(context.Background())
	if err != nil {
		return err
	}
	data, err := io.ReadAll(io.LimitReader(stream, MaxEventText))
	if err == nil && len(data) == MaxEventText && bytes.HasPrefix(data, []byte(`{"method":"`+ScreencastFrame+`"`)) {
		data, err = io.ReadAll(io.MultiReader(bytes.NewReader(data), io.LimitReader(stream, maxFrameBytes)))
	} else if err == nil && len(data) == MaxEventText {
		data, m.ID, err = abridge(io.MultiReader(bytes.NewReader(data), stream), c.wantsWhole)
	}
	if errors.Is(err, errTooLarge) {
		m.Error = &Error{Message: err.Error()}
		return nil
	} else if err != nil {
		return err
	}
	return Decode(data, m)
}

// wantsWhole is false for an answer that nobody waits for, and for one that describes tabs, which we ask for unbidden
// and whose URLs pages choose.
func (c *Conn) wantsWhole(id int64) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pending[id]
	return p != nil && p.method != target.GetTargets.Method && p.method != target.GetTargetInfo.Method
}

const codeSessionNotFound = -32001

func (c *Conn) answer(m *message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.pending[m.ID]
	if p == nil {
		return
	}
	delete(c.pending, m.ID)
	switch {
	case m.Error == nil:
		p.finish(m.Result, nil)
	case m.Error.Code == codeSessionNotFound:
		p.finish(nil, fmt.Errorf("%s: %w", p.method, ErrDetached))
	case m.Error.Message == "Target crashed":
		p.finish(nil, fmt.Errorf("%s: %w", p.method, ErrCrashed))
	default:
		m.Error.Method, m.Error.Message, m.Error.Data = p.method, c.secrets.scrub(m.Error.Message), c.secrets.scrub(m.Error.Data)
		p.finish(nil, m.Error)
	}
}

func (c *Conn) dispatch(m *message) {
	c.mu.Lock()
	s := c.sessions[m.SessionID]
	if s == nil {
		c.mu.Unlock()
		return
	}
	c.trackLocked(s, m)
	handlers := s.handlers[m.Method]
	c.mu.Unlock()
	for _, h := range handlers {
		h.handle(m.Params)
	}
}

// trackLocked follows the life of sessions, so that no call waits for an answer that cannot come.
func (c *Conn) trackLocked(from *Session, m *message) {
	var about struct {
		SessionID target.SessionID `json:"sessionId"`
	}
	switch m.Method {
	case target.AttachedToTarget.Method:
		if Decode(m.Params, &about) == nil && c.sessions[about.SessionID] == nil {
			c.sessions[about.SessionID] = newSession(c, about.SessionID, from)
		}
	case target.DetachedFromTarget.Method:
		if Decode(m.Params, &about) == nil && about.SessionID != "" && c.sessions[about.SessionID] != nil {
			c.endSessionLocked(c.sessions[about.SessionID], ErrDetached)
		}
	case "Inspector.targetCrashed":
		c.abortLocked(from, ErrCrashed)
	}
}
