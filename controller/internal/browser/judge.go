package browser

import (
	"bytes"
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/approvals"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// A set that has had no tab for two rounds is dropped. Chromium gives a request 30 s to outlive its page.
const gateRound = 30 * time.Second

// gateLink makes this controller the judge of package gate, for as long as one connection to the browser lasts: its
// events are what tells whose a write is.
type gateLink struct {
	conn   *cdp.Conn
	socket *websocket.Conn
	life   context.Context
	// ended is closed once all that the link set up has been undone.
	ended chan struct{}
}

func (l *limitList) limitsWritesLocked() bool {
	for _, set := range l.sets.items {
		if set.LimitsWrites() {
			return true
		}
	}
	return false
}

// rejoin is for a new connection. Until it is done, no tab of the browser can write, limited or not.
func (l *limitList) rejoin(ctx context.Context, conn *cdp.Conn) {
	l.joining.Lock()
	defer l.joining.Unlock()
	l.browser.locked(func() {
		for key := range l.sets.items { // The record may have sets that no tab is under.
			l.idleRounds[key] = 0
		}
	})
	if err := l.join(ctx, conn); err != nil {
		l.browser.options.Log.Warn("the browser sends no write until its gate answers", "error", err)
	}
}

// join needs l.joining.
func (l *limitList) join(ctx context.Context, conn *cdp.Conn) error {
	b := l.browser
	var needed, shut bool
	b.locked(func() {
		needed = b.options.HoldsWrites && l.limitsWritesLocked() && (l.link == nil || l.link.conn != conn || l.link.life.Err() != nil)
		for key, set := range l.sets.items {
			_, idle := l.idleRounds[key]
			shut = shut || set.LimitsWrites() && (!idle || l.inUseLocked(key))
		}
	})
	if !needed {
		return nil
	}
	if l.link != nil {
		select {
		case <-l.link.ended:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	stopWatching, err := l.watchSharedWorkers(ctx, conn)
	if err != nil {
		return err
	}
	socket, err := b.options.Gate.JudgeWrites(ctx, shut)
	if err != nil {
		stopWatching()
	}
	if errors.Is(err, admin.ErrGateOpen) { // The record is of a browser that has ended.
		b.locked(func() { l.dropIdleLocked(0) })
		return nil
	} else if err != nil {
		return action.Errorf(action.Unavailable, "nothing was done, because the browser cannot hold writes (%w). If an earlier release started it, use stop; if it is a sandbox, rebuild its image and recreate it", err)
	}
	life, cancel := context.WithCancel(b.life)
	link := &gateLink{conn, socket, life, make(chan struct{})}
	b.locked(func() {
		l.link = link
		context.AfterFunc(life, func() { _ = socket.CloseNow() })
		b.spawnLocked(func(context.Context) {
			defer close(link.ended)
			defer stopWatching()
			defer cancel()
			l.serveGate(link)
		})
		b.spawnLocked(func(context.Context) { defer cancel(); l.tendGate(link) })
	})
	return nil
}

func (l *limitList) dropIdleLocked(rounds int) {
	for key, set := range l.sets.items {
		if l.inUseLocked(key) {
			delete(l.idleRounds, key)
		} else if l.idleRounds[key]++; l.idleRounds[key] > rounds && set.LimitsWrites() {
			l.sets.dropLocked(key)
			delete(l.idleRounds, key)
		}
	}
	if !l.limitsWritesLocked() {
		for site := range l.visited.items {
			l.visited.dropLocked(site)
		}
	}
}

// tendGate opens the gate once the last limited tab is long gone, so that the browser's other callers stop paying.
func (l *limitList) tendGate(link *gateLink) {
	for tick := time.Tick(gateRound); ; {
		select {
		case <-link.life.Done():
			return
		case <-link.conn.Done():
			return
		case <-tick:
		}
		_ = l.browser.record.reloadIfStale(link.life) // Another controller may have limited a tab. If so, it is the judge by now.
		l.joining.Lock()
		if !read(l.browser, func() bool { l.dropIdleLocked(2); return l.limitsWritesLocked() }) {
			ctx, cancel := context.WithTimeout(link.life, gateRound)
			_ = wsjson.Write(ctx, link.socket, admin.Verdict{Open: true})
			<-ctx.Done() // The gate hangs up when it has opened.
			cancel()
		}
		l.joining.Unlock()
	}
}

// serveGate has as many writes under way as the gate holds.
func (l *limitList) serveGate(link *gateLink) {
	for {
		held := &admin.HeldWrite{}
		if wsjson.Read(link.life, link.socket, held) != nil {
			return
		}
		l.browser.locked(func() {
			l.browser.spawnLocked(func(context.Context) {
				_ = wsjson.Write(link.life, link.socket, admin.Verdict{ID: held.ID, Allow: l.judge(link.life, held)}) // Unanswered, it fails.
			})
		})
	}
}

// ruling is what the limits make of a write.
type ruling struct {
	*admin.HeldWrite
	rule       action.WriteRule
	readsToAdd []string
	// tab sent it, or is the likeliest to have. It may be nil.
	tab    *tab
	socket *announcedSocket
}

func (l *limitList) judge(ctx context.Context, held *admin.HeldWrite) (allow bool) {
	var r ruling
	if held.Method == admin.MethodWebSocket {
		r = l.ruleOnSocket(ctx, held)
	} else {
		l.browser.locked(func() { r = l.ruleLocked(held, l.senderLocked(held)) })
	}
	l.browser.locked(func() {
		if r.tab != nil && r.rule == action.AllowWrites {
			r.tab.acts.passed = keepLast(r.tab.acts.passed, held.NetworkID, maxReportedWrites)
		}
	})
	return r.rule == action.AllowWrites || r.tab != nil && r.tab.refuseOrAsk(ctx, r)
}

// senderLocked is nil for a worker that tabs share, a frame of a tab that no agent drives, and a tab that has closed.
func (l *limitList) senderLocked(held *admin.HeldWrite) *tab {
	if t := l.browser.tabs.ofFrameLocked(protocol.FrameID(held.FrameID)); t != nil {
		return t
	}
	for _, t := range l.browser.tabs.byID {
		if t.attachment != nil && t.attachment.inFlight[network.RequestID(held.NetworkID)] != nil {
			return t
		}
	}
	return nil
}

func (l *limitList) ruleLocked(held *admin.HeldWrite, sender *tab) ruling {
	r := ruling{HeldWrite: held, rule: action.AllowWrites, tab: sender}
	switch {
	case sender == nil || sender.limitsKey == "" && !sender.driven:
		return l.ruleOnUnknownLocked(held)
	case sender.limitsKey == "":
	case approvals.IsLink(held.URL):
		r.rule = action.DenyWrites
	case !sender.isSigningInWithLocked(held):
		r.rule, r.readsToAdd = sender.limitsLocked().Judge(held)
	}
	return r
}

// ruleOnUnknownLocked holds a write to the limits of every tab, unless it comes from a site that only other tabs show.
func (l *limitList) ruleOnUnknownLocked(held *admin.HeldWrite) ruling {
	r, from := ruling{HeldWrite: held, rule: action.AllowWrites}, limits.SiteOf(held.Origin)
	if held.Method == admin.MethodWebSocket && held.Origin == "" {
		from = limits.SiteOf(held.URL)
	}
	showing := slices.DeleteFunc(l.browser.tabs.sortedLocked(), func(t *tab) bool { return from.Host == "" || !from.Is(limits.SiteOf(t.url)) })
	if len(showing) > 0 && !l.hasVisitedLocked(from) {
		return r
	}
	for _, set := range l.sets.items {
		rule, _ := set.Judge(held)
		r.rule = limits.Stricter(r.rule, rule)
	}
	for _, t := range showing {
		if t.limitsLocked().LimitsWrites() && (r.tab == nil || t.lastUse.After(r.tab.lastUse)) {
			r.tab = t
			_, r.readsToAdd = t.limitsLocked().Judge(held)
		}
	}
	return r
}

// isSigningInWithLocked is true of the writes of a login action: those to the login's own origins and, once a secret has
// gone in, the form that brings an identity provider's answer back to the app.
func (t *tab) isSigningInWithLocked(held *admin.HeldWrite) bool {
	guard := t.browser.signIns.guards[t]
	switch {
	case guard == nil || isBeacon(held):
		return false
	case guard.own != nil:
		return guard.trusts(secret.OriginOf(held.URL)) || held.Type == "Document"
	}
	// A page that the agent has had its hands on may still be trying to save that.
	untouched, name := t.attachment != nil && t.attachment.document.committedAt.After(t.acts.inputAt), guard.login.Username
	namesUser := name != "" && (bytes.Contains(held.Body, []byte(name)) || bytes.Contains(held.Body, []byte(url.QueryEscape(name))))
	return guard.trusts(secret.OriginOf(held.URL)) && (untouched || namesUser)
}

func isBeacon(held *admin.HeldWrite) bool {
	return held.Type == "Ping" || held.Type == "CSPViolationReport"
}

// JudgesWrites reports whether the gate may be holding some. Chromium lets those go as it shuts down.
func (b *Browser) JudgesWrites() bool { return read(b, b.limits.limitsWritesLocked) }
