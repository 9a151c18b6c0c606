package browser

import (
	"context"

	protocol "github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// useHiddenTab lends a blank tab of a browser context. Nobody sees it, and no service worker answers its requests.
func (b *Browser) useHiddenTab(ctx context.Context, conn *cdp.Conn, in protocol.BrowserContextID, use func(*cdp.Session) error) error {
	params := cdptarget.CreateTargetParams{URL: blankURL, Hidden: new(true), Background: new(true)}
	if read(b, func() bool { return b.tabs.isOutsideMainLocked(in) }) {
		params.BrowserContextID = in
	}
	hidden, err := cdp.Call(ctx, conn.Browser(), cdptarget.CreateTarget, params)
	if err != nil {
		return err
	}
	defer cdp.Post(conn.Browser(), cdptarget.CloseTarget, cdptarget.CloseTargetParams(hidden))
	s, err := conn.Attach(ctx, hidden.TargetID)
	if err != nil {
		return err
	}
	cdp.Post(s, network.Enable, network.EnableParams{})
	// The renderer answers this. A navigation that overtakes its blank page can crash it.
	if err := cdp.Run(ctx, s, network.SetBypassServiceWorker, network.SetBypassServiceWorkerParams{Bypass: true}); err != nil {
		return err
	}
	return use(s)
}
