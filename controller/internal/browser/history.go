package browser

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	cdppage "github.com/chromedp/cdproto/page"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// Navigation is for input that stands for a button of the browser, such as F5.
func (r Page) Navigation() Navigation { return r.navigation() }

// Back goes to the tab's previous page.
func (r Navigation) Back(ctx context.Context) (*action.NavigateReply, error) {
	return r.traverse(ctx, -1, "earlier")
}

// Forward undoes Back.
func (r Navigation) Forward(ctx context.Context) (*action.NavigateReply, error) {
	return r.traverse(ctx, 1, "later")
}

func (r Navigation) traverse(ctx context.Context, offset int64, which string) (*action.NavigateReply, error) {
	entry, err := r.historyEntry(ctx, offset)
	if err != nil {
		return nil, err
	}
	if entry == nil {
		return nil, action.Errorf(action.NotFound, "tab %s has no %s page in its history, so it stayed where it was; use navigate", r.tab.name(), which)
	}
	return r.revisit(ctx, entry, func(ctx context.Context) error {
		return cdp.Run(ctx, r.attachment.session, cdppage.NavigateToHistoryEntry, cdppage.NavigateToHistoryEntryParams{EntryID: entry.ID})
	})
}

// Reload loads the tab's page again. It never sends a form a second time, which CDP's own reload does unasked.
func (r Navigation) Reload(ctx context.Context) (*action.NavigateReply, error) {
	entry, err := r.historyEntry(ctx, 0)
	if err != nil {
		return nil, err
	}
	switch method := read(r.browser, func() string { return r.attachment.document.method }); {
	case entry == nil:
		return nil, action.Errorf(action.NotFound, "tab %s has no page to reload; use navigate", r.tab.name())
	case method == http.MethodPost:
		return nil, action.Errorf(action.Conflict, "this page is the answer to a form, which a reload would send again, so nothing was done; navigate to its address to load it without the form, or go back and submit again")
	case method == http.MethodGet:
		return r.revisit(ctx, entry, func(ctx context.Context) error {
			return cdp.Run(ctx, r.attachment.session, cdppage.Reload, cdppage.ReloadParams{})
		})
	}
	// A form may have brought the page, so it is asked for by its address. With a fragment, that would load nothing.
	address, _, hasFragment := strings.Cut(entry.URL, "#")
	reply, err := r.revisit(ctx, entry, func(ctx context.Context) error {
		return cdp.Run(ctx, r.attachment.session, cdppage.Navigate, cdppage.NavigateParams{URL: address, TransitionType: cdppage.TransitionTypeTyped})
	})
	if err != nil || !hasFragment || read(r.browser, func() string { return r.tab.url }) != address {
		return reply, err
	}
	return reply, r.load(ctx, entry.URL, reply)
}

// historyEntry is nil past either end of the history. The blank page with which a tab began does not count.
func (r Navigation) historyEntry(ctx context.Context, offset int64) (*cdppage.NavigationEntry, error) {
	history, err := cdp.Call(ctx, r.attachment.session, cdppage.GetNavigationHistory, cdp.Empty{})
	i := history.CurrentIndex + offset
	if err != nil || i < 0 || i >= int64(len(history.Entries)) || history.Entries[i] == nil || i == 0 && history.Entries[i].URL == blankURL {
		return nil, err
	}
	return history.Entries[i], nil
}

// revisit is load for an entry of the history. No answer to start's command names the navigation, so events tell its end.
func (r Navigation) revisit(ctx context.Context, entry *cdppage.NavigationEntry, start func(context.Context) error) (*action.NavigateReply, error) {
	if _, err := r.checkDestination(ctx, entry.URL); err != nil {
		return nil, err
	}
	if err := r.checkGuarded(ctx); err != nil {
		return nil, err
	}
	answering, cancel := WithMargin(ctx)
	defer cancel()
	if read(r.browser, func() bool { return r.tab.unresponsive }) {
		r.freeHungRenderer(answering)
	}
	askedAt, main := time.Now(), r.attachment.main
	if err := r.markUnlessRefused(start(answering)); errors.Is(err, context.DeadlineExceeded) {
		return nil, r.giveUpLoading()
	} else if err != nil {
		return nil, err
	}
	movedLocked := func() bool { return r.attachment.movedAt.After(askedAt) }
	_, _ = r.browser.awaitUntil(answering, func() time.Time {
		if main.since.After(askedAt) || movedLocked() {
			return time.Time{}
		}
		return askedAt.Add(requestedTimeout)
	})
	reply := &action.NavigateReply{}
	if err := r.settler().settle(ctx); err != nil {
		return reply, err
	}
	if failure := r.failure(ctx); failure != nil {
		return nil, failure
	}
	if read(r.browser, func() bool { return main.phase == started }) {
		return nil, r.giveUpLoading()
	}
	if !read(r.browser, movedLocked) {
		return nil, action.Errorf(action.NavigationFailed, "the tab stayed where it was: the page cancelled the navigation, or the server sent no page")
	}
	return reply, r.describeArrival(ctx, cdppage.NavigateResult{}, reply)
}
