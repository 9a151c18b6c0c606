package browser

import (
	"context"
	"encoding/base64"
	"slices"

	"github.com/chromedp/cdproto/fetch"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const maxAuthAttempts = 100

// httpLogin answers HTTP authentication.
type httpLogin struct{ username, password string }

// SetCredentials answers the HTTP authentication of one origin, and has the browser drop what it had cached for that.
func (r Emulation) SetCredentials(ctx context.Context, p action.SetCredentials) error {
	to, err := r.bindingFor(ctx, p.Origin)
	if err != nil {
		return err
	}
	var login *httpLogin
	if !p.Clear {
		login = &httpLogin{p.Username, p.Password}
		r.noteBinding("credentials", to)
	}
	var before byOrigin[httpLogin]
	err = r.changeRules(ctx, func(e *emulationState) error {
		before = e.logins
		return e.logins.set(to, login)
	})
	if err != nil {
		return err
	}
	return r.browser.authCache.evict(ctx, r.conn, func(c cachedLogin) bool {
		wasTabs := c.Tab == r.tab.id || slices.ContainsFunc(before, func(old boundTo[httpLogin]) bool { return old.origin.covers(c.URL) })
		return c.Context == r.tab.context && (to.origin.covers(c.URL) || !to.named && wasTabs)
	})
}

// watchChallengesLocked answers the servers of the origins that the tab has credentials for, and no others.
func (a *attachment) watchChallengesLocked(s *cdp.Session) {
	var tried []fetch.RequestID
	listen(a.tab.browser, s, fetch.AuthRequired.Method, func(q *heldRequest) {
		logins := a.tab.emulation.logins.bound()
		i := slices.IndexFunc(logins, func(login boundTo[httpLogin]) bool { return login.origin.covers(q.AuthChallenge.Origin) })
		answer := &fetch.AuthChallengeResponse{Response: "Default"}
		switch {
		case q.AuthChallenge.Source == "Proxy":
		case i < 0 && a.isPersonsLocked():
		case i < 0: // The browser's own prompt would take all input from the tab.
			answer.Response = "CancelAuth"
		case slices.Contains(tried, q.RequestID): // They are wrong, and the server would ask for ever.
			answer.Response = "CancelAuth"
			a.tab.browser.authCache.logins.dropLocked(newCachedLogin(a.tab, q).key())
		default:
			tried = keepLast(tried, q.RequestID, maxAuthAttempts)
			answer = &fetch.AuthChallengeResponse{Response: "ProvideCredentials", Username: logins[i].value.username, Password: logins[i].value.password}
			a.tab.browser.authCache.addLocked(newCachedLogin(a.tab, q))
		}
		cdp.Post(s, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: q.RequestID, AuthChallengeResponse: answer})
	})
}

// loginRule has every request held, because the browser reports challenges only to those.
type loginRule struct {
	boundTo[httpLogin]
	// overrides is set while the browser has another tab's Basic credentials for the origin, which it would send unasked.
	overrides bool
}

func (l loginRule) patterns() []string { return []string{"*"} }

func (l loginRule) apply(_ context.Context, q *heldRequest) bool {
	if l.overrides && l.origin.covers(q.Request.URL) && !q.hasHeader("Authorization") {
		q.setHeader("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(l.value.username+":"+l.value.password)))
	}
	return true
}
