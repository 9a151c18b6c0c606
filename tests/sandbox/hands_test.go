//go:build integration && linux

package sandbox_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sandboxbrowser/sandbox-browser/internal/viewer"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const (
	keyBackspace = "\b"
	keyTab       = "\t"
	keyEnter     = "\r"
)

// hands use a viewer as its page does, with no browser of their own: faster than a flow.Person, and than any person.
type hands struct {
	t             *testing.T
	base, session string
	socket        *websocket.Conn
	state         atomic.Pointer[viewer.State]
	answered      string
}

func newHands(t *testing.T, link string) *hands {
	t.Helper()
	base, ticket, _ := strings.Cut(link, "#")
	response, err := http.Post(base+"session", "application/json", strings.NewReader(`{"ticket":"`+ticket+`"}`))
	must(t, err)
	defer response.Body.Close()
	var opened struct{ Session string }
	must(t, json.NewDecoder(response.Body).Decode(&opened))
	h := &hands{t: t, session: opened.Session}
	h.connect(base)
	return h
}

// connect opens the screen, through any controller.
func (h *hands) connect(base string) {
	h.t.Helper()
	socket, _, err := websocket.Dial(h.t.Context(), base+"screen", &websocket.DialOptions{Subprotocols: []string{"viewer", "session." + h.session}})
	must(h.t, err)
	h.t.Cleanup(func() { _ = socket.CloseNow() })
	socket.SetReadLimit(-1)
	h.base, h.socket = base, socket
	h.state.Store(&viewer.State{})
	h.send(viewer.Input{Type: "hello", Page: "hands", JustOpened: true, Screen: viewer.Screen{Width: 1280, Height: 800}})
	go func() {
		for {
			var output viewer.Output
			if _, data, err := socket.Read(h.t.Context()); err != nil {
				return
			} else if json.Unmarshal(data, &output) == nil && output.State != nil {
				h.state.Store(output.State)
			} else {
				_ = wsjson.Write(h.t.Context(), socket, viewer.Input{Type: "pong"}) // The next read fails too.
			}
		}
	}()
	h.await("the person has control", func(s *viewer.State) bool { return s.Control == "you" })
}

func (h *hands) await(what string, holds func(*viewer.State) bool) (state *viewer.State) {
	h.t.Helper()
	testbed.Eventually(h.t, what, func() bool {
		state = h.state.Load()
		return holds(state)
	})
	return state
}

func (h *hands) send(in viewer.Input) {
	h.t.Helper()
	must(h.t, wsjson.Write(h.t.Context(), h.socket, in))
}

func (h *hands) press(keys string) {
	for _, r := range keys {
		if name := map[rune]string{'\b': "Backspace", '\t': "Tab", '\r': "Enter"}[r]; name != "" {
			h.send(viewer.Input{Type: "key", Key: name, Code: name, KeyCode: int(r)})
		} else {
			h.send(viewer.Input{Type: "text", Text: string(r)})
		}
	}
}

func (h *hands) paste(text string) { h.send(viewer.Input{Type: "paste", Text: text}) }

func (h *hands) copyAll() {
	h.send(viewer.Input{Type: "key", Key: "a", Code: "KeyA", KeyCode: 'A', Modifiers: 2})
	h.send(viewer.Input{Type: "copy"})
}

func (h *hands) click(x, y float64) {
	for _, phase := range []string{"down", "up"} {
		h.send(viewer.Input{Type: "mouse", Phase: phase, Points: []viewer.Point{{X: x, Y: y}}})
	}
}

// answer waits for a new question of a kind, and accepts it.
func (h *hands) answer(kind string, secret bool, text string) {
	h.t.Helper()
	h.answered = h.await("the viewer asks: "+kind, func(s *viewer.State) bool {
		return s.Question != nil && s.Question.ID != h.answered && s.Question.Kind == kind && s.Question.Secret == secret
	}).Question.ID
	h.send(viewer.Input{Type: "answer", ID: h.answered, Accept: true, Text: text})
}

func (h *hands) handBack() {
	h.t.Helper()
	h.send(viewer.Input{Type: "handBack"})
	h.await("the agent has control", func(s *viewer.State) bool { return s.Control == "agent" })
	_ = h.socket.CloseNow()
}
