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
	// createdAt is set until the server accepts it, and openedAt from then until it sends.
	createdAt, openedAt time.Time
	sentAt, receivedAt  time.Time
	// answers is set if what it sent before the latest was answered, or if it has only now begun to send.
	answers bool
}

func (a *attachment) watchSocketsLocked(s *cdp.Session) {
	type frameEvent struct {
		RequestID network.RequestID `json:"requestId"`
	}
	b := a.tab.browser
	record := func(id network.RequestID, latest socket) {
		if _, known := a.sockets[id]; !known && len(a.sockets) == maxSockets {
			clear(a.sockets)
		}
		a.sockets[id] = latest
	}
	listen(b, s, network.WebSocketCreated.Method, func(e *frameEvent) { record(e.RequestID, socket{createdAt: time.Now()}) })
	listen(b, s, network.WebSocketHandshakeResponseReceived.Method, func(e *frameEvent) { record(e.RequestID, socket{openedAt: time.Now()}) })
	listen(b, s, network.WebSocketClosed.Method, func(e *frameEvent) { delete(a.sockets, e.RequestID) })
	listen(b, s, network.WebSocketFrameSent.Method, func(e *frameEvent) {
		last := a.sockets[e.RequestID]
		// Several frames in a row are one question.
		answers := last.receivedAt.After(last.sentAt) || last.answers && time.Since(last.sentAt) < socketQuiet/5 || time.Since(last.openedAt) < socketQuiet
		record(e.RequestID, socket{sentAt: time.Now(), receivedAt: last.receivedAt, answers: answers})
	})
	listen(b, s, network.WebSocketFrameReceived.Method, func(e *frameEvent) {
		if known, ok := a.sockets[e.RequestID]; ok && time.Since(known.sentAt) < socketTimeout {
			known.receivedAt = time.Now()
			a.sockets[e.RequestID] = known
		}
	})
}

// socketsUntilLocked is how long the sockets made since a time, and the answers to what was sent since, are worth waiting for.
func (a *attachment) socketsUntilLocked(since time.Time) (until time.Time) {
	for _, s := range a.sockets {
		switch {
		case s.createdAt.After(since):
			until = later(until, s.createdAt.Add(requestsTimeout))
		case s.openedAt.After(since):
			until = later(until, s.openedAt.Add(socketQuiet))
		case !s.answers || s.sentAt.Before(since):
		case s.receivedAt.After(s.sentAt):
			until = later(until, s.receivedAt.Add(socketQuiet))
		default:
			until = later(until, s.sentAt.Add(socketTimeout))
		}
	}
	return until
}
