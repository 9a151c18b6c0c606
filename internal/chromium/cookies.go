package chromium

import (
	"context"
	"strconv"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"
)

const (
	// saveInterval bounds the cookies that a kill can lose. Chromium's own is 30 seconds.
	saveInterval = time.Second
	saveTimeout  = 10 * time.Second

	noSite = "https://flush.invalid"
)

// Call runs a CDP command in a flat session, or in the browser's for "". Params and result may be nil.
type Call func(ctx context.Context, session, method string, params, result any) error

// WriteCookies has the profile of a page's session write its cookies to disk. CDP has no command for that, but a
// deletion ends in a write, and this one matches nothing. With no change to write, it does not touch the disk.
func WriteCookies(ctx context.Context, call Call, session string) error {
	return call(ctx, session, "Storage.clearDataForOrigin", struct {
		Origin string `json:"origin"`
		Types  string `json:"storageTypes"`
	}{noSite, "cookies"}, nil)
}

// KeepCookiesSaved writes a browser's cookies every second, until ctx ends. No event tells that a cookie was set.
func KeepCookiesSaved(ctx context.Context, call Call) {
	s := cookieSaver{call: call, sessions: map[cdp.BrowserContextID]target.SessionID{}}
	for tick := time.Tick(saveInterval); ; {
		select {
		case <-tick:
			round, cancel := context.WithTimeout(ctx, saveTimeout)
			s.save(round)
			cancel()
		case <-ctx.Done():
			return
		}
	}
}

// cookieSaver keeps a session, with nothing enabled, on one page of each browser context. The browser's own session reaches
// no cookie store, and a new one each second would wake the page and be reported to every client.
type cookieSaver struct {
	call     Call
	sessions map[cdp.BrowserContextID]target.SessionID
	// savedWithNoPage is set once the cookies have been written with no page left to change them.
	savedWithNoPage bool
}

// save leaves what fails for the next round.
func (s *cookieSaver) save(ctx context.Context) {
	var found target.GetTargetsResult
	if s.call(ctx, "", "Target.getTargets", nil, &found) != nil {
		return
	}
	saved := map[cdp.BrowserContextID]bool{}
	for browserContext, session := range s.sessions {
		if saved[browserContext] = s.write(ctx, session); !saved[browserContext] {
			delete(s.sessions, browserContext)
		}
	}
	for _, t := range found.TargetInfos {
		if t.Type != "page" || saved[t.BrowserContextID] {
			continue
		}
		var attached target.AttachToTargetResult
		err := s.call(ctx, "", "Target.attachToTarget", target.AttachToTargetParams{TargetID: t.TargetID, Flatten: new(true)}, &attached)
		if err == nil && s.write(ctx, attached.SessionID) {
			s.sessions[t.BrowserContextID], saved[t.BrowserContextID] = attached.SessionID, true
		}
	}
	if len(s.sessions) > 0 {
		s.savedWithNoPage = false
	} else if !s.savedWithNoPage {
		s.savedWithNoPage = s.saveWithNoPage(ctx) == nil
	}
}

// write detaches a session that fails, as when its page has crashed.
func (s *cookieSaver) write(ctx context.Context, session target.SessionID) bool {
	err := WriteCookies(ctx, s.call, string(session))
	if err != nil {
		_ = s.call(ctx, "", "Target.detachFromTarget", target.DetachFromTargetParams{SessionID: session}, nil)
	}
	return err == nil
}

// saveWithNoPage is for a person who signed in and closed the last tab. Chromium also writes once 512 changes are
// waiting, and replacing a cookie makes two. That takes too long to be done every second.
func (s *cookieSaver) saveWithNoPage(ctx context.Context) error {
	type cookie struct {
		Name    string `json:"name"`
		Value   string `json:"value"`
		URL     string `json:"url"`
		Expires int64  `json:"expires"`
	}
	changes := make([]cookie, 260)
	for i := range changes {
		changes[i] = cookie{"flush", strconv.Itoa(i), noSite, time.Now().Add(saveTimeout).Unix()}
	}
	changes[len(changes)-1].Expires = 1 // which deletes it
	return s.call(ctx, "", "Storage.setCookies", struct {
		Cookies []cookie `json:"cookies"`
	}{changes}, nil)
}
