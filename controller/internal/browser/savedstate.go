package browser

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"slices"
	"strings"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/network"
	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/vault"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

//go:embed script/state.js
var stateScript string

// SavedState is the view that carries the cookies and storage of whole sites.
type SavedState struct{ *run }

// stateOrder and stateAnswer are what script/state.js takes and gives.
type stateOrder struct {
	Origin   string         `json:"origin"`
	Load     *vault.Storage `json:"load,omitempty"`
	MaxChars int            `json:"maxChars"`
}

type stateAnswer struct {
	vault.Storage
	Skipped  int    `json:"skipped"`
	TooLarge bool   `json:"tooLarge"`
	Failure  string `json:"failure"`
}

// Save puts the state of some sites, or of the tab's, in the call's parcel. A site takes in its subdomains.
func (r SavedState) Save(ctx context.Context, p action.SaveState) (*action.StateReply, error) {
	parcel := vault.ParcelOf(ctx)
	hosts, origins, err := r.sitesOf(p.URLs)
	if err != nil {
		return nil, err
	}
	state := &vault.State{}
	err = r.withHiddenTab(ctx, func(s *cdp.Session) error {
		if state.Cookies, err = cookiesOf(ctx, s, hosts); err != nil {
			return err
		}
		for _, origin := range origins {
			answer, err := useStorageOf(ctx, s, stateOrder{Origin: origin, MaxChars: vault.MaxStateBytes})
			if err != nil {
				return err
			}
			if answer.Skipped > 0 {
				r.Call.Note("%d record(s) of IndexedDB hold a file, or a key that cannot leave its browser, and are left out. The site may ask to sign in again.", answer.Skipped)
			}
			if len(answer.LocalStorage)+len(answer.IndexedDB) > 0 {
				state.Origins = append(state.Origins, answer.Storage)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	plain, err := json.Marshal(state)
	if err != nil {
		return nil, err
	} else if len(plain) > vault.MaxStateBytes {
		return nil, vault.ErrStateTooLarge()
	}
	// The browser that loads it would not know to hide a password that the site has stored.
	hidden := r.browser.mask().JSON(plain)
	if !slices.Equal(hidden, plain) {
		r.Call.Note("The site had stored a password, which the state has as %s.", secret.Hidden)
	}
	return state.Summary(p.Name), json.Unmarshal(hidden, &parcel.Back.Saved)
}

// sitesOf adds the origins under those hosts that any tab has open, since nothing lists the origins that have storage.
func (r SavedState) sitesOf(addresses []string) (hosts, origins []string, err error) {
	var open []string
	r.browser.locked(func() {
		if own := secret.OriginOf(r.tab.summaryLocked().URL); len(addresses) == 0 && strings.HasPrefix(own, "http") {
			addresses = []string{own}
		}
		for _, t := range r.browser.tabs.byID {
			open = append(open, secret.OriginOf(t.url))
		}
	})
	if len(addresses) == 0 {
		return nil, nil, action.Errorf(action.InvalidRequest, "the tab is on no site; open one, or name the sites with --url")
	}
	for _, address := range addresses {
		site, origin, err := vault.ParseSite(address)
		if err != nil {
			return nil, nil, err
		}
		hosts, origins = append(hosts, site.Hostname()), append(origins, origin)
	}
	for _, origin := range open {
		if site, _, err := vault.ParseSite(origin); err == nil && isUnderAny(site.Hostname(), hosts) {
			origins = append(origins, origin)
		}
	}
	slices.Sort(origins)
	return hosts, slices.Compact(origins), nil
}

func isUnderAny(host string, domains []string) bool {
	return slices.ContainsFunc(domains, func(domain string) bool { return host == domain || strings.HasSuffix(host, "."+domain) })
}

// cookiesOf returns the cookies that go to these hosts or their subdomains, and those that other sites keep inside their pages.
func cookiesOf(ctx context.Context, s *cdp.Session, hosts []string) (cookies []vault.Cookie, err error) {
	var all network.GetCookiesResult
	if err := s.Call(ctx, "Network.getAllCookies", nil, &all); err != nil {
		return nil, err
	}
	covers := func(domain string) bool {
		return slices.ContainsFunc(hosts, func(host string) bool { return isUnderAny(host, []string{domain}) })
	}
	for _, c := range all.Cookies {
		cookie := vault.Cookie{Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Expires: c.Expires, HTTPOnly: c.HTTPOnly, Secure: c.Secure, SameSite: string(c.SameSite)}
		domain, forSubdomains := strings.CutPrefix(c.Domain, ".")
		wanted := isUnderAny(strings.Trim(domain, "[]"), hosts) || forSubdomains && covers(domain)
		if key := c.PartitionKey; key != nil {
			cookie.PartitionKey, cookie.CrossSiteAncestor = key.TopLevelSite, &key.HasCrossSiteAncestor
			site, _, err := vault.ParseSite(key.TopLevelSite)
			wanted = wanted || err == nil && covers(site.Hostname())
		}
		if wanted {
			cookies = append(cookies, cookie)
		}
	}
	return cookies, nil
}

// Load gives the browser the state in the call's parcel.
func (r SavedState) Load(ctx context.Context, p action.LoadState) (*action.StateReply, error) {
	parcel := vault.ParcelOf(ctx)
	if parcel == nil || parcel.ToLoad == nil {
		return nil, action.Errorf(action.Unsupported, "the call came without its state; upgrade the gateway")
	}
	state := parcel.ToLoad
	reply := state.Summary(p.Name)
	err := r.withHiddenTab(ctx, func(s *cdp.Session) (err error) {
		target.MarkStarted(r.Call)
		for _, storage := range state.Origins {
			if _, err := useStorageOf(ctx, s, stateOrder{Origin: storage.Origin, Load: &storage}); err != nil {
				return err
			}
		}
		reply.CookieCount, err = setCookiesOf(ctx, s, state.Cookies)
		return err
	})
	if err != nil {
		return nil, err
	}
	if lost := len(state.Cookies) - reply.CookieCount; lost > 0 {
		r.Call.Note("%d cookie(s) have expired, or the browser refused them. If the site asks to sign in, the state must be saved again.", lost)
	}
	r.Call.Note("Pages of those sites that are open already must be loaded again.")
	return reply, nil
}

func setCookiesOf(ctx context.Context, s *cdp.Session, cookies []vault.Cookie) (set int, err error) {
	// One by one, because the command for several fails whole.
	for some := range slices.Chunk(cookies, 100) {
		var sent []*cdp.Pending
		for _, c := range some {
			params := network.CookieParam{
				Name: c.Name, Value: c.Value, Domain: c.Domain, Path: cmp.Or(c.Path, "/"), Secure: c.Secure, HTTPOnly: c.HTTPOnly,
				SameSite: network.CookieSameSite(c.SameSite), Expires: protocol.TimeSinceEpoch(max(c.Expires, 0)),
			}
			if c.PartitionKey != "" {
				params.PartitionKey = &network.CookiePartitionKey{TopLevelSite: c.PartitionKey, HasCrossSiteAncestor: c.CrossSiteAncestor == nil || *c.CrossSiteAncestor}
			}
			if c.Expires <= 0 || c.Expires > float64(time.Now().Unix()) {
				sent = append(sent, s.Start(ctx, network.SetCookie.Method, params))
			}
		}
		for _, setting := range sent {
			result := struct {
				Success bool `json:"success"`
			}{true}
			if err := setting.Wait(ctx, &result); err != nil && !cdp.IsRefusal(err) {
				return 0, err
			} else if err == nil && result.Success {
				set++
			}
		}
	}
	return set, nil
}

// withHiddenTab lends a tab whose every request gets an empty page without reaching a server.
func (r SavedState) withHiddenTab(ctx context.Context, use func(*cdp.Session) error) error {
	return r.browser.useHiddenTab(ctx, r.conn, r.tab.context, func(s *cdp.Session) error {
		cdp.OnAs(s, fetch.RequestPaused.Method, func(q *heldRequest) {
			cdp.Post(s, fetch.FulfillRequest, fetch.FulfillRequestParams{
				RequestID: q.RequestID, ResponseCode: 200, Body: []byte("<!doctype html>"),
				ResponseHeaders: []*fetch.HeaderEntry{{Name: "Content-Type", Value: "text/html"}},
			})
		})
		if err := cdp.Run(ctx, s, fetch.Enable, fetch.EnableParams{Patterns: []*fetch.RequestPattern{{URLPattern: "*"}}}); err != nil {
			return err
		}
		return use(s)
	})
}

func useStorageOf(ctx context.Context, s *cdp.Session, order stateOrder) (answer stateAnswer, err error) {
	argument, err := json.Marshal(order)
	if err != nil {
		return answer, err
	}
	if _, err := cdp.Call(ctx, s, cdppage.Navigate, cdppage.NavigateParams{URL: order.Origin + "/"}); err != nil {
		return answer, err
	}
	var called struct {
		Result struct {
			Value string `json:"value"`
		} `json:"result"`
	}
	err = s.Call(ctx, runtime.Evaluate.Method, runtime.EvaluateParams{Expression: "(" + stateScript + ")(" + string(argument) + ")", AwaitPromise: new(true)}, &called)
	if err == nil {
		err = json.Unmarshal([]byte(called.Result.Value), &answer)
	}
	switch {
	case err != nil:
		return answer, err
	case answer.TooLarge:
		return answer, vault.ErrStateTooLarge()
	case answer.Failure != "":
		return answer, action.Errorf(action.Failed, "the storage of %s could not be carried (%s); close that site's tabs and try again, or have the state saved anew", order.Origin, answer.Failure)
	}
	return answer, nil
}
