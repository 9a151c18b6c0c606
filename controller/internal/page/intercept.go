package page

import (
	"context"
	"errors"
	"slices"

	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/cdp"
)

const (
	maxPendingChecks = 4096
	maxAuthAttempts  = 100
)

type pausedRequest struct {
	RequestID fetch.RequestID `json:"requestId"`
	Request   struct {
		URL string `json:"url"`
	} `json:"request"`
	AuthChallenge struct {
		Source string `json:"source"`
	} `json:"authChallenge"`
}

// watchPausedRequestsLocked holds the session's requests for the guard and for HTTP authentication, if the tab has either.
func (a *attachment) watchPausedRequestsLocked(s *cdp.Session) *cdp.Pending {
	b := a.tab.browser
	listen(b, s, fetch.RequestPaused.Method, func(e *pausedRequest) { b.judgeLocked(s, e) })

	var tried []fetch.RequestID
	listen(b, s, fetch.AuthRequired.Method, func(e *pausedRequest) {
		answer := &fetch.AuthChallengeResponse{Response: "Default"}
		switch login := a.tab.emulation.credentials; {
		case login == nil || e.AuthChallenge.Source == "Proxy":
		case slices.Contains(tried, e.RequestID): // They are wrong, and the server would ask for ever.
			answer.Response = "CancelAuth"
		default:
			tried = keepLast(tried, e.RequestID, maxAuthAttempts)
			answer = &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: login.Username, Password: login.Password}
		}
		cdp.Post(s, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: e.RequestID, AuthChallengeResponse: answer})
	})

	if b.options.Guard != nil {
		// A service worker's requests are not the tab's, and would pass unseen.
		cdp.Post(s, network.SetBypassServiceWorker, network.SetBypassServiceWorkerParams{Bypass: true})
	} else if a.tab.emulation.credentials == nil {
		return nil
	}
	return a.interceptLocked(s)
}

func (a *attachment) interceptLocked(s *cdp.Session) *cdp.Pending {
	b, hasLogin := a.tab.browser, a.tab.emulation.credentials != nil
	if b.options.Guard == nil && !hasLogin {
		return s.Start(b.life, fetch.Disable.Method, nil)
	}
	return s.Start(b.life, fetch.Enable.Method, fetch.EnableParams{
		Patterns: []*fetch.RequestPattern{{URLPattern: "*"}}, HandleAuthRequests: &hasLogin,
	})
}

func (b *Browser) judgeLocked(s *cdp.Session, e *pausedRequest) {
	pass := func() { cdp.Post(s, fetch.ContinueRequest, fetch.ContinueRequestParams{RequestID: e.RequestID}) }
	fail := func() {
		cdp.Post(s, fetch.FailRequest, fetch.FailRequestParams{RequestID: e.RequestID, ErrorReason: network.ErrorReasonBlockedByClient})
	}
	if b.options.Guard == nil {
		pass()
		return
	}
	select {
	case b.checks <- struct{}{}:
	default:
		fail()
		return
	}
	b.spawnLocked(func(ctx context.Context) {
		defer func() { <-b.checks }()
		if b.options.Guard.CheckURL(ctx, originOf(e.Request.URL)) == nil {
			pass()
		} else {
			fail()
		}
	})
}

// checkGuarded refuses to drive a tab of a browser that would not let the guard see its requests.
func (r *run) checkGuarded(ctx context.Context) error {
	intercepting := r.page.intercepting
	if r.options.Guard == nil {
		return nil
	}
	if err := answered(ctx, intercepting); err != nil {
		return err
	}
	if refusal, ok := errors.AsType[*cdp.Error](intercepting.Wait(ctx, nil)); ok {
		return action.Errorf(action.Unsupported, "this browser does not let us check a tab's requests against the network policy (%w); use a sandbox or a managed profile", refusal)
	}
	return nil
}
