//go:build integration

package dom_test

import (
	"bytes"
	"context"
	"net"
	"sync"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/pagetest"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// overheard keeps what the browser sends on a connection.
type overheard struct {
	net.Conn
	mu       sync.Mutex
	received []byte
}

func (c *overheard) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.received = append(c.received, p[:n]...)
	return n, err
}

// scriptAnswers counts the answers to script since it was last called.
func (c *overheard) scriptAnswers() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	defer func() { c.received = nil }()
	return bytes.Count(c.received, []byte(`"result":{"result":`))
}

func TestAClickAndATypeAskThePageTwice(t *testing.T) {
	var d *pagetest.Direct
	var conn *overheard
	d = pagetest.NewDirect(t, func(o *browser.Options) {
		o.Dial = func(ctx context.Context) (*cdp.Conn, error) {
			return cdp.Dial(ctx, cdp.Endpoint{URL: d.Chromium.URL, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
				plain, err := new(net.Dialer).DialContext(ctx, network, address)
				conn = &overheard{Conn: plain}
				return conn, err
			}})
		}
	})
	w := widgets{t, d.OpenHTML(t, `<button onclick="out.value++">Add</button><input aria-label=Name><output id=out>0</output>`)}
	for _, params := range []action.Params{action.Click{Ref: w.ref("Add")}, action.Type{Ref: w.ref("Name"), Text: "Ada"}} {
		// A page that is slow to answer is asked again, so this takes the best of several.
		fewest := 99
		for range 5 {
			conn.scriptAnswers()
			w.tab.Do(t, params)
			fewest = min(fewest, conn.scriptAnswers())
		}
		if fewest != 2 {
			t.Errorf("%T asked the page %d times", params, fewest)
		}
	}
}
