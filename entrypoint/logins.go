//go:build linux

package entrypoint

import (
	"context"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
)

// saveLogins puts a lasting profile's cookies out of a kill's reach at once.
func (c *container) saveLogins(ctx context.Context) {
	if c.settings.profileVolume == "" || !c.state.Status().Ready {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, browserTimeout)
	defer cancel()
	if err := c.tools.flushCookies(ctx); err != nil {
		c.log.Warn("cannot write the cookies to disk ahead of Chromium's own schedule", "error", err)
	}
}

func (d devtools) flushCookies(ctx context.Context) error {
	tabs, err := d.tabs(ctx)
	if err != nil {
		return err
	}
	tab, err := d.dial(ctx, tabs[0].Socket)
	if err != nil {
		return err
	}
	defer tab.Close()
	return chromium.WriteCookies(ctx, tab.Call, "")
}

// keepCookiesSaved runs until ctx ends. It connects again if its connection does not last.
func (d devtools) keepCookiesSaved(ctx context.Context) {
	var browser cdp.ByID
	chromium.KeepCookiesSaved(ctx, func(ctx context.Context, session, method string, arguments, result any) (err error) {
		if browser.Conn == nil || browser.Err() != nil {
			if browser, err = d.dial(ctx, d.url()); err != nil {
				return err
			}
		}
		return browser.Call(ctx, session, method, arguments, result)
	})
	if browser.Conn != nil {
		browser.Close()
	}
}
