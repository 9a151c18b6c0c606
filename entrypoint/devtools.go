//go:build linux

package entrypoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	maxTabListBytes = 16 << 20
	// browserTimeout bounds what is asked of Chromium as a whole.
	browserTimeout = 15 * time.Second
	// tabTimeout bounds the wait for one tab, which may be frozen.
	tabTimeout = 2 * time.Second
)

// devtools makes the entrypoint's own few CDP calls, straight to Chromium. Nothing
// stays attached to a page, except for the viewer and to save a lasting profile's cookies.
type devtools struct {
	address netip.AddrPort
	connect dialFunc
}

// dialFunc connects to one fixed port. So no address that Chromium names, in a list of tabs or a redirect, can make the
// entrypoint connect elsewhere for it.
type dialFunc func(context.Context) (net.Conn, error)

func (f dialFunc) anyAddress(ctx context.Context, _, _ string) (net.Conn, error) { return f(ctx) }

func (f dialFunc) client() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: f.anyAddress, DisableKeepAlives: true}}
}

// params are the arguments of one CDP call, written where it is made.
type params map[string]any

type tab struct {
	ID     string `json:"id"`
	Type   string `json:"type"`
	URL    string `json:"url"`
	Socket string `json:"webSocketDebuggerUrl"`
}

func (d devtools) url() string { return "http://" + d.address.String() }

func (d devtools) endpoint(url string) cdp.Endpoint {
	return cdp.Endpoint{URL: url, DialContext: d.connect.anyAddress}
}

func (d devtools) dialBrowser(ctx context.Context) (*cdp.Conn, error) {
	return cdp.Dial(ctx, d.endpoint(d.url()))
}

func (d devtools) version(ctx context.Context) (cdp.Version, error) {
	version, err := cdp.Discover(ctx, d.endpoint(d.url()))
	if err != nil {
		err = fmt.Errorf("no answer from Chromium: %w", err)
	}
	return version, err
}

// dial connects to a tab's socket, or to the browser as a whole for [devtools.url].
func (d devtools) dial(ctx context.Context, url string) (cdp.ByID, error) {
	conn, err := cdp.Dial(ctx, d.endpoint(url))
	return cdp.ByID{Conn: conn}, err
}

// tabs lists the pages, the last one to have been shown first.
func (d devtools) tabs(ctx context.Context) ([]tab, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.url()+"/json/list", nil)
	if err != nil {
		return nil, err
	}
	response, err := d.connect.client().Do(request)
	if err != nil {
		return nil, fmt.Errorf("no answer from Chromium: %w", err)
	}
	defer response.Body.Close()
	var targets []tab
	if err := json.NewDecoder(io.LimitReader(response.Body, maxTabListBytes)).Decode(&targets); err != nil {
		return nil, fmt.Errorf("read Chromium's list of tabs: %w", err)
	}
	if targets = slices.DeleteFunc(targets, func(t tab) bool { return t.Type != "page" }); len(targets) == 0 {
		return nil, errors.New("no tab is open")
	}
	return targets, nil
}

func (d devtools) closeBrowser(ctx context.Context) error {
	conn, err := d.dial(ctx, d.url())
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.Call(ctx, "", "Browser.close", nil, nil) // Chromium may drop the connection before it answers.
	return nil
}
