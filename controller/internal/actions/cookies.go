package actions

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// These are commands of Network, which the browser process answers, and which follow the tab's browser context. Those
// of Storage cannot name an Incognito one.
func init() {
	handle(browser.Direct, listCookies)
	handle(browser.SettingUp, setCookies)
	handle(browser.SettingUp, func(ctx context.Context, page browser.Page, p action.SetCookie) (*action.PageReply, error) {
		_, err := setCookies(ctx, page, action.SetCookies{Cookies: []action.Cookie{p.Cookie}})
		return done(err)
	})
	handle(browser.SettingUp, func(ctx context.Context, page browser.Page, _ action.ClearCookies) (*action.PageReply, error) {
		return done(cdp.Run(ctx, page.Session(), network.ClearBrowserCookies, cdp.Empty{}))
	})
}

func allCookies(ctx context.Context, page browser.Page) ([]*network.Cookie, error) {
	var all network.GetCookiesResult
	err := page.Session().Call(ctx, "Network.getAllCookies", nil, &all)
	return slices.DeleteFunc(all.Cookies, func(c *network.Cookie) bool { return c == nil }), err
}

// listCookies leaves out the cookies of hosts that the policy blocks: they are as private as those hosts' pages.
func listCookies(ctx context.Context, page browser.Page, _ action.Cookies) (*action.CookiesReply, error) {
	all, err := allCookies(ctx, page)
	if err != nil {
		return nil, err
	}
	reply := &action.CookiesReply{Cookies: []action.Cookie{}}
	for _, c := range all {
		if !page.AllowsHost(strings.TrimPrefix(c.Domain, ".")) || !limits.Of(page.Call.Caller).AllowsDomain(c.Domain) {
			continue
		}
		cookie := action.Cookie{
			Name: c.Name, Value: c.Value, Domain: c.Domain, Path: c.Path, Expires: c.Expires,
			HTTPOnly: c.HTTPOnly, Secure: c.Secure, SameSite: cmp.Or(string(c.SameSite), "Lax"), SameSiteUnset: c.SameSite == "",
		}
		if key := c.PartitionKey; key != nil {
			cookie.PartitionKey, cookie.CrossSiteAncestor = key.TopLevelSite, key.HasCrossSiteAncestor
		}
		if c.HTTPOnly && !page.Call.Caller.Operator {
			cookie.Value, cookie.Withheld = "", true
			page.Call.Note("The values of HttpOnly cookies are withheld: they are logins, and only the operator may read them.")
		}
		reply.Cookies = append(reply.Cookies, cookie)
	}
	if hidden := len(all) - len(reply.Cookies); hidden > 0 {
		page.Call.Note("%d cookie(s) of hosts that the network policy blocks, or that are not among your sites, are left out.", hidden)
	}
	return reply, nil
}

func setCookies(ctx context.Context, page browser.Page, p action.SetCookies) (*action.SetCookiesReply, error) {
	for _, c := range p.Cookies {
		if c.URL == "" && c.Domain == "" {
			return nil, action.Errorf(action.InvalidRequest, "cookie %.64q needs url, or domain and path", c.Name)
		}
		if c.Withheld {
			return nil, action.Errorf(action.InvalidRequest, "the value of cookie %.64q was withheld, so setting it would end that login. No cookie was set; leave it out", c.Name)
		}
	}
	const advice = "check its name, value and domain, and that sameSite None and a __Secure- or __Host- name come with secure"
	before, err := allCookies(ctx, page)
	if err != nil {
		return nil, err
	}
	var accepted []action.Cookie
	// One by one, because the command for several does not say which it dropped.
	for cookies := range slices.Chunk(p.Cookies, 100) {
		var sent []*cdp.Pending
		for _, c := range cookies {
			sent = append(sent, page.Session().Start(ctx, network.SetCookie.Method, cookieParams(c)))
		}
		for i, setting := range sent {
			result := struct {
				Success bool `json:"success"`
			}{true}
			err := setting.Wait(ctx, &result)
			switch {
			case cdp.IsRefusal(err) || !result.Success:
				page.Call.Note("The browser refused cookie %.64q.", cookies[i].Name)
			case err != nil:
				return nil, err
			default:
				accepted = append(accepted, cookies[i])
			}
		}
	}
	if len(accepted) == 0 {
		return nil, action.Errorf(action.InvalidRequest, "no cookie was set; %s", advice).WithOutcome(action.NotRun)
	}
	after, err := allCookies(ctx, page)
	if err != nil {
		return nil, err
	}
	kept, evicted := countKept(accepted, before, after)
	if kept < len(accepted) {
		page.Call.Note("%d of these cookies do not exist now: a later one replaced them, or the browser dropped them. It keeps at most 180 for a site, and past that cuts them to 150.", len(accepted)-kept)
	}
	if evicted > 0 {
		page.Call.Note("%d earlier cookie(s) are gone, which the browser may have dropped to make room.", evicted)
	}
	return &action.SetCookiesReply{Added: kept}, nil
}

// countKept counts the accepted cookies that took effect, and the earlier ones that went although none of those had their name.
func countKept(accepted []action.Cookie, before, after []*network.Cookie) (kept, evicted int) {
	existing, names, places := map[[2]string]int{}, map[string]bool{}, map[[3]string]bool{}
	for _, c := range after {
		existing[[2]string{c.Name, c.Value}]++
		places[[3]string{c.Name, c.Domain, c.Path}] = true
	}
	for _, c := range accepted {
		names[c.Name] = true
		if pair := [2]string{c.Name, c.Value}; existing[pair] > 0 {
			existing[pair]--
			kept++
		} else if c.Expires > 0 && c.Expires <= float64(time.Now().Unix()) { // It was set to delete one.
			kept++
		}
	}
	for _, c := range before {
		if !names[c.Name] && !places[[3]string{c.Name, c.Domain, c.Path}] {
			evicted++
		}
	}
	return kept, evicted
}

func cookieParams(c action.Cookie) network.CookieParam {
	params := network.CookieParam{
		Name: c.Name, Value: c.Value, URL: c.URL, Domain: c.Domain, Path: cmp.Or(c.Path, "/"),
		Secure: c.Secure, HTTPOnly: c.HTTPOnly, SameSite: network.CookieSameSite(c.SameSite),
	}
	if c.SameSiteUnset && c.SameSite == "Lax" {
		params.SameSite = ""
	}
	if c.PartitionKey != "" {
		params.PartitionKey = &network.CookiePartitionKey{TopLevelSite: c.PartitionKey, HasCrossSiteAncestor: c.CrossSiteAncestor}
	}
	if c.Expires > 0 {
		params.Expires = protocol.TimeSinceEpoch(c.Expires)
	}
	return params
}
