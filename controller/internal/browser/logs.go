package browser

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/chromedp/cdproto/network"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/censor"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const (
	// MaxBodyBytes is the largest body of a response that the browser is asked to keep.
	MaxBodyBytes = 32 << 20
	// The renderer counts a body in the form that it keeps: base64, or UTF-16, which can double it. As it converts one,
	// it counts the growth twice.
	keptBodyBytes   = 2 * MaxBodyBytes
	keptBodiesBytes = 3*MaxBodyBytes + 1<<20
	// A recent browser keeps bodies in its network process too, where they outlast their page, and need not have been
	// read by it. That is one buffer for all tabs, from which the oldest go. It heeds no limit on a single body.
	lastingBodiesBytes = 16 << 20

	completionTimeout, stuckPageTimeout = 5 * time.Second, 300 * time.Millisecond
)

// Logs is the view of what has been recorded of a tab. Each list that it returns is the caller's own, oldest first.
type Logs struct{ *run }

// Newest keeps a list's last entries, and says so. A limit of zero is none.
func Newest[T any](r Logs, entries []T, limit int) []T {
	if limit == 0 || len(entries) <= limit {
		return entries
	}
	r.Call.Note("These are the newest %d of %d; raise limit for more.", limit, len(entries))
	return entries[len(entries)-limit:]
}

// WhileAnswering bounds what is asked of the page to complete a log, which can be read while that page hangs.
func (r Logs) WhileAnswering(ctx context.Context, limit time.Duration) (context.Context, context.CancelFunc) {
	if read(r.browser, func() bool { return r.tab.dialogHolderLocked() != nil || r.tab.unresponsive || r.tab.crashed }) {
		limit = stuckPageTimeout
	}
	deadline, _ := ctx.Deadline()
	return context.WithTimeout(ctx, min(limit, time.Until(deadline)*3/4))
}

// Console lists the newest of the console's messages whose types are wanted.
func (r Logs) Console(outer context.Context, wanted func(kind string) bool, limit int) []action.ConsoleMessage {
	ctx, cancel := r.WhileAnswering(outer, completionTimeout)
	defer cancel()
	logged := Newest(r, read(r.browser, func() []*message {
		return slices.DeleteFunc(slices.Clone(r.tab.logs.console), func(m *message) bool { return !wanted(m.Type) })
	}), limit)
	messages, mapper := make([]action.ConsoleMessage, len(logged)), &stackMapper{Logs: r}
	for i, entry := range slices.Backward(logged) { // If time runs out, the newest are complete.
		m := read(r.browser, func() message { return *entry })
		if !m.completed {
			if m.values != nil && !read(r.browser, func() bool { return r.browser.couldHoldSecretLocked(m.page) }) {
				m.Text = clip(r.browser.mask().Text(joinValues(withMembers(ctx, m.session, m.values))), maxMessageBytes)
			}
			var code string
			m.Text, code = mapper.rewrite(ctx, m.Text, m.loggedAt)
			m.Stack, m.Source = mapper.rewrite(ctx, m.Stack, m.loggedAt)
			m.Source, m.completed, m.values = cmp.Or(m.Source, code), true, nil
			if ctx.Err() == nil {
				r.browser.locked(func() {
					*entry = m
					r.browser.tabs.countLoggedLocked(m.textBytes())
				})
			}
		}
		messages[i] = m.ConsoleMessage
	}
	if thrown := read(r.browser, func() int { return len(r.tab.logs.errors) }); thrown > 0 {
		r.Call.Note("The tab also has %d uncaught error(s), which errors lists.", thrown)
	}
	r.noteIncomplete(ctx)
	return messages
}

// Errors lists the newest uncaught exceptions, and can forget all.
func (r Logs) Errors(outer context.Context, forget bool, limit int) []action.PageError {
	ctx, cancel := r.WhileAnswering(outer, completionTimeout)
	defer cancel()
	var logged []*exception
	r.browser.locked(func() {
		logged, r.tab.logs.unreported.errors = slices.Clone(r.tab.logs.errors), 0
		if forget {
			target.MarkStarted(r.Call)
			r.tab.logs.errors = nil
		}
	})
	logged = Newest(r, logged, limit)
	thrown, mapper := make([]action.PageError, len(logged)), &stackMapper{Logs: r}
	for i, entry := range slices.Backward(logged) {
		e := read(r.browser, func() exception { return *entry })
		if !e.mapped {
			e.Stack, e.Source = mapper.rewrite(ctx, e.Stack, e.loggedAt)
			if e.mapped = ctx.Err() == nil; e.mapped {
				r.browser.locked(func() { *entry = e })
			}
		}
		thrown[i] = e.PageError
	}
	r.noteIncomplete(ctx)
	return thrown
}

func (r Logs) noteIncomplete(ctx context.Context) {
	if ctx.Err() != nil {
		r.Call.Note("The page or its server did not answer in time, so some stacks may not be mapped to their sources, and some values lack their nested parts.")
	}
}

// Requests lists requests, and can forget them.
func (r Logs) Requests(forget bool) []action.NetworkRequest {
	requests := []action.NetworkRequest{}
	r.browser.locked(func() {
		for _, q := range r.tab.logs.requests {
			requests = append(requests, q.NetworkRequest)
		}
		if r.tab.logs.unreported.requests = 0; forget {
			target.MarkStarted(r.Call)
			r.tab.logs.dropRequests(len(requests))
		}
	})
	if !r.isOperator() {
		for i := range requests {
			requests[i].URL = censor.URL(requests[i].URL)
		}
	}
	return requests
}

// MarkRefused gives the reason for each request that the policy stopped, and the advice for the last.
func (r Logs) MarkRefused(ctx context.Context, requests []action.NetworkRequest) {
	find := r.navigation().refusalFinder(ctx)
	var last *netpolicy.Refusal
	var certificate string
	for i := range requests {
		q := &requests[i]
		switch refusal := find(q.URL, q.FailureText, q.Timestamp); {
		case refusal == nil:
			certificate = cmp.Or(r.browser.certificateAdvice(q.FailureText), certificate)
		case refusal.Blocked():
			q.Blocked, last = string(refusal.Reason), refusal
		default:
			q.FailureText = string(refusal.Reason) + ": " + refusal.Detail
		}
	}
	if certificate != "" {
		r.Call.Note("A request failed: %s", certificate)
	}
	if last != nil {
		r.Call.Note("%s", r.browser.options.Explain(*last))
	}
}

// Response is a response with its body as the browser kept it.
type Response struct {
	action.Response
	Kept network.GetResponseBodyResult
	// Mask must be applied before the body is cut short or saved.
	Mask *secret.Mask
	// PutBack lets a later call have the same response.
	PutBack func()
}

// AwaitResponse returns the next response whose URL matches. It also takes one that came since the tab's last action
// began, because a caller who makes one call at a time can only ask after it has clicked.
func (r Logs) AwaitResponse(ctx context.Context, matches func(string) bool) (*Response, error) {
	since := read(r.browser, func() time.Time { return r.tab.logs.lastActionAt })
	var logged *request
	var found request
	err := r.browser.await(ctx, func() bool {
		for _, q := range r.tab.logs.requests {
			if q.complete && !q.delivered && q.answeredAt.After(since) && matches(q.URL) {
				q.delivered, logged, found = true, q, *q
				return true
			}
		}
		return false
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, action.Errorf(action.Timeout, "no response matched that URL within %s; requests lists those that came", r.Timeout)
	} else if err != nil {
		return nil, err
	}

	if err := r.checkReadable(ctx); err != nil {
		return nil, err
	}
	kept, err := cdp.Call(ctx, found.session, network.GetResponseBody, network.GetResponseBodyParams{RequestID: found.id})
	if cdp.IsRefusal(err) {
		return nil, action.Errorf(action.Failed, "the browser did not keep that response's body: it keeps up to %d MiB, while the page that asked for it lives", MaxBodyBytes>>20)
	}
	headers := found.headers.all()
	delete(headers, "set-cookie") // No page can read it either.
	return &Response{
		Response: action.Response{URL: found.URL, Status: found.Status, Headers: headers}, Kept: kept, Mask: r.browser.mask(),
		PutBack: func() { r.browser.locked(func() { logged.delivered = false }) },
	}, err
}
