package browser

import (
	"time"

	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	maxSockets = 16
	// socketTimeout bounds the wait for a WebSocket's answer, and socketQuiet is the pause that ends one of many frames.
	socketTimeout, socketQuiet = time.Second, 100 * time.Millisecond
)

// socket is what tells whether a WebSocket carries questions and answers, as a notebook's does, or only reports.
type socket struct {
	sentAt, receivedAt time.Time
	// answers is set if what it sent before the latest was answered.
	answers bool
}

func (a *attachment) watchSocketsLocked(s *cdp.Session) {
	type frameEvent struct {
		RequestID network.RequestID `json:"requestId"`
	}
	b := a.tab.browser
	listen(b, s, network.WebSocketFrameSent.Method, func(e *frameEvent) {
		last, known := a.sockets[e.RequestID]
		if !known && len(a.sockets) == maxSockets {
			clear(a.sockets)
		}
		// Several frames in a row are one question.
		isAnswered := known && last.receivedAt.After(last.sentAt) || last.answers && time.Since(last.sentAt) < socketQuiet/5
		a.sockets[e.RequestID] = socket{sentAt: time.Now(), receivedAt: last.receivedAt, answers: isAnswered}
	})
	listen(b, s, network.WebSocketFrameReceived.Method, func(e *frameEvent) {
		if known, ok := a.sockets[e.RequestID]; ok && time.Since(known.sentAt) < socketTimeout {
			known.receivedAt = time.Now()
			a.sockets[e.RequestID] = known
		}
	})
}

// socketsUntilLocked is how long the answers to what was sent since a time are worth waiting for.
func (a *attachment) socketsUntilLocked(since time.Time) (until time.Time) {
	for _, s := range a.sockets {
		switch {
		case !s.answers || s.sentAt.Before(since):
		case s.receivedAt.After(s.sentAt):
			until = later(until, s.receivedAt.Add(socketQuiet))
		default:
			until = later(until, s.sentAt.Add(socketTimeout))
		}
	}
	return until
}
