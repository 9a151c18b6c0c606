package actions

import (
	"context"
	"regexp"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
)

func init() {
	handle(browser.Acting, evaluate)
	handle(browser.Waiting, wait)
}

func evaluate(outer context.Context, page browser.Page, p action.Evaluate) (*action.EvaluateReply, error) {
	ctx, cancel := browser.WithMargin(outer)
	defer cancel()
	value, err := page.RunScript(ctx, p.Fn, p.Ref, false)
	if dom.IsDocumentLost(err) && !dom.NeverRan(err) {
		page.Call.Note("The page navigated before the script returned, so it has no result.")
		err = nil
	}
	return &action.EvaluateReply{Result: value}, err
}

func wait(ctx context.Context, waiter browser.Waiter, p action.Wait) (*action.PageReply, error) {
	if p.TimeMs > 0 {
		if err := waiter.Sleep(ctx, time.Duration(p.TimeMs)*time.Millisecond); err != nil {
			return nil, err
		}
	}
	var all []browser.Condition
	if p.URL != "" {
		all = append(all, waiter.URLMatches(urlMatcher(p.URL)))
	}
	if p.LoadState != "" {
		all = append(all, waiter.Reached(p.LoadState))
	}
	poll := func(given, unmet string, holds func(context.Context, browser.Page) (bool, error)) {
		if given != "" {
			all = append(all, browser.Condition{Unmet: unmet, Poll: holds})
		}
	}
	poll(p.Selector, "no visible element matched selector", func(ctx context.Context, page browser.Page) (bool, error) {
		return page.Content().Visible(ctx, p.Selector)
	})
	poll(p.Text, "the page did not show text", func(ctx context.Context, page browser.Page) (bool, error) {
		found, err := page.Content().FindText(ctx, p.Text)
		return found == dom.Shown, err
	})
	poll(p.TextGone, "the page still showed textGone, or had a frame that could not be read", func(ctx context.Context, page browser.Page) (bool, error) {
		found, err := page.Content().FindText(ctx, p.TextGone)
		return found == dom.Absent, err
	})
	poll(p.Fn, "fn was not true", func(ctx context.Context, page browser.Page) (bool, error) {
		value, err := page.RunScript(ctx, p.Fn, "", true)
		return string(value) == "true", err
	})
	return done(waiter.Until(ctx, all))
}

// urlMatcher matches a part of a URL or, if the pattern has a star, the whole: * stops at a slash, and ** does not.
// One that begins with a slash is on any origin.
func urlMatcher(pattern string) func(string) bool {
	if !strings.Contains(pattern, "*") {
		return func(url string) bool { return strings.Contains(url, pattern) }
	}
	if strings.HasPrefix(pattern, "/") {
		pattern = "*://*" + pattern
	}
	quoted := regexp.QuoteMeta(strings.ToValidUTF8(pattern, "\uFFFD"))
	return regexp.MustCompile("^" + strings.NewReplacer(`\*\*`, `.*`, `\*`, `[^/]*`).Replace(quoted) + "$").MatchString
}
