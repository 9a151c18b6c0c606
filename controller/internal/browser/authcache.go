package browser

import (
	"context"
	"errors"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

// Chromium keeps the credentials that it is given, for the whole profile, and CDP has no command to drop them. It does
// drop those that a server turns down. So a hidden tab asks again for what was challenged, with the header emptied.

const (
	maxCachedLogins = 64
	evictTimeout    = 10 * time.Second
)

// authCache tracks the entries that we have put in Chromium's HTTP authentication cache. Browser.mu guards it.
type authCache struct {
	browser *Browser
	logins  *table[cachedLogin]
}

// cachedLogin says where the browser has credentials of a caller's. It does not hold them.
type cachedLogin struct {
	// URL and Method make a request that the server will challenge, and that changes nothing.
	URL     string                    `json:"url"`
	Method  string                    `json:"method"`
	Scheme  string                    `json:"scheme"`
	Realm   string                    `json:"realm"`
	Tab     cdptarget.ID              `json:"tab"`
	Context protocol.BrowserContextID `json:"context"`
	// At is when the credentials were given, in Unix nanoseconds.
	At int64 `json:"at"`
}

func (c cachedLogin) key() string {
	return stored.Digest(string(webOriginOf(c.URL)), c.Scheme, c.Realm, string(c.Context))
}

func newCachedLogin(t *tab, q *heldRequest) cachedLogin {
	origin := webOriginOf(q.Request.URL)
	c := cachedLogin{
		URL: string(origin) + "/", Method: http.MethodHead, Scheme: q.AuthChallenge.Scheme, Realm: stored.Digest(q.AuthChallenge.Realm),
		Tab: t.id, Context: t.context, At: time.Now().UnixNano(),
	}
	if parts := webAddress.FindStringSubmatch(q.Request.URL); parts != nil && len(parts[3]) <= maxLoggedURLBytes {
		path, _, _ := strings.Cut(parts[3], "?")
		c.URL = string(origin) + path
	}
	if q.Request.Method == http.MethodGet {
		c.Method = http.MethodGet
	}
	return c
}

func (c *authCache) addLocked(login cachedLogin) {
	if _, known := c.logins.items[login.key()]; known || len(c.logins.items) < maxCachedLogins {
		c.logins.putLocked(login.key(), login)
	}
}

func (c *authCache) hasOtherTabsLoginLocked(t *tab, origin webOrigin) bool {
	for _, login := range c.logins.items {
		if login.Tab != t.id && login.Context == t.context && login.Scheme == "basic" && origin.covers(login.URL) {
			return true
		}
	}
	return false
}

// evictOrphansLocked ends the credentials of tabs that have closed. It tries once for each.
func (c *authCache) evictOrphansLocked(conn *cdp.Conn) {
	for key, login := range c.logins.items {
		switch {
		case !slices.ContainsFunc(c.browser.tabs.sortedLocked(), func(t *tab) bool { return t.context == login.Context }):
			c.logins.dropLocked(key) // The cache went with its browser, or its Incognito windows.
		case login.Tab != "" && c.browser.tabs.byID[login.Tab] == nil:
			login.Tab = ""
			c.logins.putLocked(key, login)
			c.browser.spawnLocked(func(ctx context.Context) {
				if err := c.evict(ctx, conn, func(other cachedLogin) bool { return other == login }); err != nil {
					c.browser.options.Log.Warn("the browser keeps the credentials of a closed tab", "origin", webOriginOf(login.URL))
				}
			})
		}
	}
}

// evict has the browser drop the unwanted credentials. A tab that still has its own answers the next challenge.
func (c *authCache) evict(ctx context.Context, conn *cdp.Conn, unwanted func(cachedLogin) bool) (failure error) {
	for key, login := range read(c.browser, func() map[string]cachedLogin { return maps.Clone(c.logins.items) }) {
		if !unwanted(login) {
			continue
		}
		if err := c.evictOne(ctx, conn, login); err != nil {
			failure = action.Errorf(action.Failed, "the tab has the change, but the browser may go on sending the earlier credentials to %s: %w. Repeat this once that server answers, or stop the browser", webOriginOf(login.URL), err)
			continue
		}
		c.browser.locked(func() {
			if c.logins.items[key] == login { // Otherwise a challenge has been answered meanwhile.
				c.logins.dropLocked(key)
			}
		})
	}
	return failure
}

func (c *authCache) evictOne(ctx context.Context, conn *cdp.Conn, login cachedLogin) error {
	ctx, cancel := context.WithTimeout(ctx, evictTimeout)
	defer cancel()
	if !c.browser.options.Proxied && c.browser.options.Guard.CheckURL(ctx, originOf(login.URL)) != nil {
		return errors.New("the network policy keeps us from that server")
	}
	return c.browser.useHiddenTab(ctx, conn, login.Context, func(s *cdp.Session) error { return askWithoutLogin(ctx, s, login) })
}

// askWithoutLogin sends one request. Nothing of its answer is shown or followed.
func askWithoutLogin(ctx context.Context, s *cdp.Session, c cachedLogin) error {
	status := make(chan int, 1)
	cdp.OnAs(s, fetch.AuthRequired.Method, func(q *heldRequest) {
		cdp.Post(s, fetch.ContinueWithAuth, fetch.ContinueWithAuthParams{RequestID: q.RequestID, AuthChallengeResponse: &fetch.AuthChallengeResponse{Response: "CancelAuth"}})
	})
	cdp.OnAs(s, fetch.RequestPaused.Method, func(q *heldRequest) {
		if q.ResponseStatusCode == 0 && q.ResponseErrorReason == "" {
			q.setHeader("Authorization", "")
			params := q.continueParams()
			params.Method, params.InterceptResponse = c.Method, new(true)
			cdp.Post(s, fetch.ContinueRequest, params)
			return
		}
		q.fail(s)
		select {
		case status <- q.ResponseStatusCode:
		default:
		}
	})
	cdp.Post(s, network.SetCacheDisabled, network.SetCacheDisabledParams{CacheDisabled: true})
	if err := cdp.Run(ctx, s, fetch.Enable, fetch.EnableParams{Patterns: []*fetch.RequestPattern{{URLPattern: "*"}}, HandleAuthRequests: new(true)}); err != nil {
		return err
	}
	cdp.Post(s, cdppage.Navigate, cdppage.NavigateParams{URL: c.URL})
	select {
	case code := <-status:
		if code != http.StatusUnauthorized {
			return errors.New("it drops them only when their server asks anew, which that did not")
		}
		return nil
	case <-s.Done():
		return s.Err()
	case <-ctx.Done():
		return errors.New("that server did not answer in time")
	}
}
