package browser

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// The egress proxy holds a WebSocket, but sees only its host and port. Its tab and path come from the page's session,
// which announces each one.

const (
	maxAnnouncedSockets = 1000
	// announcementTimeout is how long a socket waits to be announced. One of a tab that no agent drives never is.
	announcementTimeout = time.Second
	// socketLife is longer than Chromium lets a handshake take.
	socketLife = 5 * time.Minute
)

// socketSource is a session whose sockets are announced.
type socketSource struct {
	session *cdp.Session
	// attachment is nil for a worker that tabs share, which has workerURL.
	attachment *attachment
	workerURL  string
}

// announcedSocket is a WebSocket that has neither opened nor failed.
type announcedSocket struct {
	socketSource
	id  network.RequestID
	url string
	at  time.Time

	asking, approved, ended bool
}

type socketEvent struct {
	RequestID network.RequestID `json:"requestId"`
	URL       string            `json:"url"`
}

func (l *limitList) watchOpeningsLocked(from socketSource) {
	b, s := l.browser, from.session
	listen(b, s, network.WebSocketCreated.Method, func(e *socketEvent) {
		if l.dropEndedSocketsLocked(); len(l.sockets) < maxAnnouncedSockets {
			l.sockets = append(l.sockets, &announcedSocket{socketSource: from, id: e.RequestID, url: clip(e.URL, maxURLBytes), at: time.Now()})
		}
	})
	for _, method := range []string{network.WebSocketHandshakeResponseReceived.Method, network.WebSocketClosed.Method} {
		listen(b, s, method, func(e *socketEvent) {
			for _, socket := range l.sockets {
				if socket.id != e.RequestID || socket.session != s || socket.ended {
					continue
				}
				if socket.ended = true; method != network.WebSocketClosed.Method && from.attachment != nil && !b.paused {
					acts := &from.attachment.tab.acts
					opened := action.Write{Method: admin.MethodWebSocket, URL: limits.WithoutQuery(socket.url), State: action.Sent, Status: http.StatusSwitchingProtocols}
					acts.sockets = keepLast(acts.sockets, opened, maxReportedWrites)
				}
			}
		})
	}
}

// watchSharedWorkers has the workers that tabs share announce their sockets, until stop is called. One of theirs could
// otherwise pass for a tab's socket to the same host.
func (l *limitList) watchSharedWorkers(ctx context.Context, conn *cdp.Conn) (stop func(), err error) {
	b, root := l.browser, conn.Browser()
	autoAttach := func(filter targetFilter) *cdp.Pending {
		return root.Start(b.life, cdptarget.SetAutoAttach.Method, autoAttachParams{true, true, true, filter})
	}
	cancel := cdp.On(root, cdptarget.AttachedToTarget, func(e *cdptarget.EventAttachedToTarget) {
		if e.TargetInfo == nil || e.TargetInfo.Type != "service_worker" && e.TargetInfo.Type != "shared_worker" {
			return
		}
		s := conn.Session(e.SessionID)
		b.locked(func() {
			l.sharedWorkers = append(slices.DeleteFunc(l.sharedWorkers, func(s *cdp.Session) bool { return s.Err() != nil }), s)
			l.watchOpeningsLocked(socketSource{session: s, workerURL: originOf(e.TargetInfo.URL)})
		})
		start := func([]byte) {
			cdp.Post(s, network.Enable, network.EnableParams{MaxTotalBufferSize: new(int64(1)), MaxResourceBufferSize: new(int64(1)), MaxPostDataSize: new(int64(1))})
			cdp.Post(s, runtime.RunIfWaitingForDebugger, cdp.Empty{})
		}
		s.Listen(inspector.TargetReloadedAfterCrash.Method, start) // A worker that has stopped keeps its session.
		start(nil)
	})
	stop = func() {
		_ = autoAttach(onlyPages).Wait(b.life, nil) // The connection may have ended.
		cancel()
		b.locked(func() {
			for _, s := range l.sharedWorkers {
				detach(root, s)
			}
			l.sharedWorkers = nil
		})
	}
	if err := autoAttach(targetFilter{{"page"}, {"service_worker"}, {"shared_worker"}}).Wait(ctx, nil); err != nil {
		stop()
		return nil, err
	}
	return stop, nil
}

func (l *limitList) dropEndedSocketsLocked() {
	l.sockets = slices.DeleteFunc(l.sockets, func(s *announcedSocket) bool {
		return s.ended || s.session.Err() != nil || time.Since(s.at) > socketLife || s.attachment != nil && s.attachment.document.committedAt.After(s.at)
	})
}

// ruleOnSocket cannot tell apart the sockets that are opening to one host, so it gives the strictest of their rulings.
func (l *limitList) ruleOnSocket(ctx context.Context, held *admin.HeldWrite) (strictest ruling) {
	b, site := l.browser, limits.SiteOf(held.URL)
	isToSite := func(s *announcedSocket) bool { return site.Is(limits.SiteOf(s.url)) }
	brief, cancel := context.WithTimeout(ctx, announcementTimeout)
	defer cancel()
	_ = b.await(brief, func() bool { l.dropEndedSocketsLocked(); return slices.ContainsFunc(l.sockets, isToSite) })
	l.flushAnnouncements(ctx, isToSite)

	b.mu.Lock()
	defer b.mu.Unlock()
	l.dropEndedSocketsLocked()
	needAnswers := 0
	for _, s := range l.sockets {
		if !isToSite(s) {
			continue
		}
		var sender *tab
		if s.attachment != nil {
			sender = s.attachment.tab
		}
		r := l.ruleLocked(&admin.HeldWrite{Method: held.Method, URL: s.url, Origin: s.workerURL}, sender)
		if r.socket = s; s.approved {
			r.rule = action.AllowWrites
		}
		if r.rule == action.AskWrites {
			needAnswers++
		}
		if strictest.rule == "" || limits.Stricter(strictest.rule, r.rule) != strictest.rule {
			strictest = r
		}
	}
	switch {
	case len(l.sockets) == maxAnnouncedSockets:
		return ruling{HeldWrite: held, rule: action.DenyWrites}
	case strictest.rule == "":
		return l.ruleOnUnknownLocked(held)
	case needAnswers > 1 || strictest.socket.asking:
		strictest.socket = nil // An answer could let another one through than was shown.
	}
	return strictest
}

// flushAnnouncements lets those arrive that the connection has overtaken. A page sends them when its task ends.
func (l *limitList) flushAnnouncements(ctx context.Context, isToSite func(*announcedSocket) bool) {
	ctx, cancel := context.WithTimeout(ctx, announcementTimeout)
	defer cancel()
	sessions := map[*cdp.Session]bool{}
	l.browser.locked(func() {
		for _, s := range l.sockets {
			if isToSite(s) {
				sessions[s.session] = true
			}
		}
		for _, s := range l.sharedWorkers {
			sessions[s] = true
		}
		for _, t := range l.browser.tabs.byID {
			if t.attachment != nil && t.limitsLocked().LimitsWrites() && t.attachment.main.phase != started && t.dialogs.open == nil {
				for _, s := range t.attachment.sessionsLocked() {
					sessions[s] = true
				}
			}
		}
	})
	var answers []*cdp.Pending
	for s := range sessions {
		answers = append(answers, s.Start(ctx, runtime.Evaluate.Method, noopScript))
	}
	for _, answer := range answers {
		_ = answer.Wait(ctx, nil) // A page that is busy opens nothing more.
	}
}
