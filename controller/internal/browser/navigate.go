package browser

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	cdppage "github.com/chromedp/cdproto/page"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/redact"
)

// Navigation is the view that loads pages.
type Navigation struct{ *run }

// Navigate loads a URL in the tab.
func (r Navigation) Navigate(ctx context.Context, p action.Navigate) (*action.NavigateReply, error) {
	address, err := r.checkDestination(ctx, p.URL)
	if err != nil {
		return nil, err
	}
	reply := &action.NavigateReply{}
	if !p.Snapshot {
		return reply, r.load(ctx, address, reply)
	}
	// A page that never finishes loading must leave time for its snapshot.
	loading, cancel := context.WithTimeout(ctx, r.Timeout*9/10)
	defer cancel()
	if err := r.load(loading, address, reply); err != nil || reply.Download != nil {
		return reply, err
	}
	return reply, r.addSnapshot(ctx, reply)
}

// addSnapshot does not fail a navigation that has arrived.
func (r Navigation) addSnapshot(ctx context.Context, reply *action.NavigateReply) error {
	var taken *action.SnapshotReply
	err := r.pageView().conceal(ctx)
	if err == nil {
		taken, err = r.pageView().Content().Snapshot(ctx, action.Snapshot{Mode: "efficient"})
	}
	if err != nil {
		r.Call.Note("The page could not be read yet; take a snapshot.")
		return r.conn.Err()
	}
	reply.Snapshot = taken.Snapshot
	return r.checkReadable(ctx)
}

// load takes the run's tab to a URL that has been checked.
func (r Navigation) load(ctx context.Context, address string, reply *action.NavigateReply) error {
	s := r.attachment.session
	answering, cancel := WithMargin(ctx)
	defer cancel()
	if read(r.browser, func() bool { return r.tab.unresponsive }) {
		r.freeHungRenderer(answering)
	}
	if err := r.emulation().bindToDestination(answering, address); err != nil {
		return err
	}
	r.prepareForCertificatePrompt(answering, address)
	result, err := cdp.Call(answering, s, cdppage.Navigate, cdppage.NavigateParams{URL: address, TransitionType: cdppage.TransitionTypeTyped})
	if errors.Is(r.markUnlessRefused(err), context.DeadlineExceeded) {
		return r.giveUpLoading()
	} else if err != nil {
		return invalidIfRefused(err, "url must be a whole http or https address, such as https://example.com")
	}
	if err := r.checkGuarded(ctx); err != nil {
		return err
	}

	r.browser.locked(func() {
		if result.IsDownload && !r.browser.downloads.beganSinceLocked(r.tab, r.began) {
			r.attachment.expectDownloadLocked()
		}
	})
	if result.LoaderID != "" && result.ErrorText == "" {
		// The answer comes before the commit, and the old document's last events may come between the two.
		_ = r.browser.await(answering, func() bool {
			q := r.attachment.main.request
			return r.attachment.main.loader == result.LoaderID || q == nil || q.loader != result.LoaderID || q.abandoned
		})
	}
	if err := r.settler().settle(ctx); err != nil {
		return err
	}
	if result.IsDownload {
		if saved := r.downloadView().collect(ctx, r.began, 1); len(saved) > 0 {
			reply.Download = &saved[0]
		}
		return nil
	}
	if failure := r.failure(ctx); failure != nil {
		return failure
	}
	return r.describeArrival(ctx, result, reply)
}

// freeHungRenderer frees a tab from a busy renderer, for which a page of the same site would wait.
func (r Navigation) freeHungRenderer(ctx context.Context) {
	target.MarkStarted(r.Call)
	if isAnswered(r.attachment.ready) {
		stopIfBusy(ctx, r.attachment.session)
		return
	}
	// It hung before we came, and takes no command at all. The blank page gets another process.
	if cdp.Run(ctx, r.attachment.session, cdppage.Navigate, cdppage.NavigateParams{URL: blankURL, TransitionType: cdppage.TransitionTypeTyped}) == nil {
		_ = answered(ctx, r.attachment.ready)
		r.settler().barrier(ctx)
	}
	r.browser.locked(func() { r.began = time.Now() })
}

func (r Navigation) describeArrival(ctx context.Context, result cdppage.NavigateResult, reply *action.NavigateReply) error {
	arrived := read(r.browser, func() document { return r.attachment.document })
	switch moved := arrived.committedAt.After(r.began); {
	case !moved && result.ErrorText != "":
		return action.Errorf(action.NavigationFailed, "the tab stayed where it was (%s): the server sent no page, or the navigation was cancelled", result.ErrorText)
	case !moved && result.LoaderID != "":
		return r.giveUpLoading()
	}
	if err := r.checkReadable(ctx); err != nil {
		return err
	}
	info, err := cdp.Call(ctx, r.conn.Browser(), cdptarget.GetTargetInfo, cdptarget.GetTargetInfoParams{TargetID: r.tab.id})
	r.browser.locked(func() {
		if err == nil && info.TargetInfo != nil {
			r.tab.describeLocked(info.TargetInfo)
		}
		reply.Title, reply.Status = r.tab.title, arrived.status
	})
	return nil
}

// giveUpLoading stops a navigation that has no answer, which would otherwise hold up every later action in its tab.
func (r Navigation) giveUpLoading() error {
	cdp.Post(r.attachment.session, cdppage.StopLoading, cdp.Empty{})
	r.browser.probeConnection(r.conn)
	r.browser.locked(func() { r.tab.unresponsive = true })
	return action.Errorf(action.Timeout, "no page arrived within %s, so the navigation was stopped: the server did not answer, or the old page's script is busy. Try again, with a larger timeoutMs if the server is slow", r.Timeout)
}

// failure explains the error page, if this run brought the tab to one.
func (r Navigation) failure(ctx context.Context) *action.Error {
	r.browser.mu.Lock()
	arrived, address, wantedCertificate := r.attachment.document, r.tab.url, r.attachment.certificateAskedAt.After(r.began)
	r.browser.mu.Unlock()
	if wantedCertificate {
		return action.Errorf(action.NavigationFailed, "the page did not load: the site asks for a client certificate, and only a person may choose one. Have them open it once in this browser's window")
	}
	// The browser also shows its own page for an error status with no body. The server did answer that.
	if !arrived.unreachable || arrived.committedAt.Before(r.began) || arrived.failure == "net::ERR_HTTP_RESPONSE_CODE_FAILURE" {
		return nil
	}
	if refusal := r.refusalFinder(ctx)(address, arrived.failure, r.began); refusal != nil {
		return r.browser.refused(*refusal)
	}
	return action.Errorf(action.NavigationFailed, "the page did not load (%s): %s", arrived.failure, cmp.Or(r.browser.certificateAdvice(arrived.failure), loadAdvice(arrived.failure))).
		WithPageText(redact.String(address))
}

func loadAdvice(failure string) string {
	switch {
	case strings.Contains(failure, "CACHE_MISS"):
		return "it was the answer to a form, which is not sent again; go back further and submit it, or navigate"
	case strings.Contains(failure, "CLIENT_AUTH") || strings.Contains(failure, "CERTIFICATE_REQUIRED"):
		return "the site asks for a client certificate, and none was given; a person must open it in a browser that has one"
	case strings.Contains(failure, "CERT") || strings.Contains(failure, "SSL"):
		return "the site's certificate or TLS set-up is not trusted; check the host name, and whether it serves plain http"
	case strings.Contains(failure, "AUTH"):
		return "the site asks for HTTP authentication; set credentials, or have a person sign in"
	case strings.Contains(failure, "INTERNET_DISCONNECTED"):
		return "the tab is set to offline, or its machine has no network"
	case strings.Contains(failure, "NETWORK_CHANGED"):
		return "the browser's machine gained or lost an address meanwhile, as it may when a container starts or stops; try again"
	case strings.Contains(failure, "PROXY"):
		return "the browser cannot reach its egress proxy; run doctor"
	case strings.Contains(failure, "SOCKET_NOT_CONNECTED") || strings.Contains(failure, "CONNECTION_RESET"):
		return "check the address, and that its server is running; one that wants a client certificate also hangs up like this"
	case strings.Contains(failure, "UNSAFE_PORT"):
		return "the browser never connects to that port; serve the page on another"
	case strings.Contains(failure, "REDIRECT"):
		return "the site redirects in a loop, or to an address that cannot be opened"
	}
	return "check the address, and that its server is running"
}
