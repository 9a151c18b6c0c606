//go:build linux

package entrypoint

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
)

const (
	// maxTracked is above the controller's own limit, so it is met only while no controller is connected.
	maxTracked        = 4096
	maxTrackedText    = 1024
	maxTabsOfDownload = 8
)

// downloadTracker follows every download from its start to its end. Chromium reports one only to the connections that were
// open when it began, and a controller's ends with each handoff and restart.
type downloadTracker struct {
	dir string

	mu    sync.Mutex
	known map[string]*staging.Download
}

// downloadEvent has the fields of Browser.downloadWillBegin and Browser.downloadProgress.
type downloadEvent struct {
	GUID     string  `json:"guid"`
	Frame    string  `json:"frameId"`
	URL      string  `json:"url"`
	Name     string  `json:"suggestedFilename"`
	State    string  `json:"state"`
	Received float64 `json:"receivedBytes"`
}

// trackDownloads runs until the container ends.
func (c *container) trackDownloads(ctx context.Context) {
	closesWithin(c.ready, c.settings.startTimeout)
	err := c.files.downloads.follow(ctx, c.tools, func() bool { return c.state.Status().Handoff.Active() })
	c.log.Debug("stopped following downloads", "error", err)
	c.files.downloads.forgetUnfinished()
}

func (w *downloadTracker) follow(ctx context.Context, tools devtools, personHasControl func() bool) error {
	conn, err := tools.dial(ctx, tools.url())
	if err != nil {
		return err
	}
	defer conn.Close()
	browser := conn.Browser()
	cdp.OnAs(browser, "Browser.downloadProgress", w.progress)
	cdp.OnAs(browser, "Browser.downloadWillBegin", func(e *downloadEvent) {
		download := staging.Download{ID: e.GUID, State: staging.Underway, Began: time.Now(), Frame: e.Frame, URL: e.URL, Name: shorten(e.Name)}
		if personHasControl() {
			download.URL, download.Shown = withoutSecrets(e.URL), shownTabs(ctx, tools)
		}
		if download.URL = shorten(download.URL); !w.begin(download) {
			browser.Post("Browser.cancelDownload", params{"guid": e.GUID}) // If it ends anyway, its file is removed.
		}
	})
	// Each connection to the browser as a whole is a target of this type. When a controller's ends, Chromium goes back to
	// its own folder, and to holding files until a person approves them.
	setBehavior := func([]byte) {
		browser.Post("Browser.setDownloadBehavior", params{"behavior": "allowAndName", "downloadPath": w.dir, "eventsEnabled": true})
	}
	browser.Listen("Target.targetInfoChanged", setBehavior)
	browser.Listen("Target.targetDestroyed", setBehavior)
	browser.Post("Target.setDiscoverTargets", params{"discover": true, "filter": []params{{"type": "browser"}}})
	setBehavior(nil)
	select {
	case <-conn.Done():
		return conn.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

func shorten(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), maxTrackedText)], ""))
}

// withoutSecrets leaves out the parts of a URL in which a form puts what a person typed.
func withoutSecrets(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return (&url.URL{Scheme: parsed.Scheme, Host: parsed.Host, Path: parsed.Path}).String()
}

func shownTabs(ctx context.Context, tools devtools) (ids []string) {
	ctx, cancel := context.WithTimeout(ctx, tabTimeout)
	defer cancel()
	tabs, _ := tools.tabs(ctx) // The controller has the frame to go by, too.
	for _, t := range tabs[:min(len(tabs), maxTabsOfDownload)] {
		ids = append(ids, t.ID)
	}
	return ids
}

// begin reports whether there is room for another download.
func (w *downloadTracker) begin(download staging.Download) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	hasRoom := len(w.known) < maxTracked
	if !hasRoom {
		download.ID, download.State = staging.TooManyID, staging.Failed
	}
	w.known[download.ID] = &download
	return hasRoom
}

func (w *downloadTracker) progress(e *downloadEvent) {
	w.mu.Lock()
	defer w.mu.Unlock()
	record := w.known[e.GUID]
	if record == nil && e.State != "inProgress" {
		_ = staging.RemoveDownload(w.dir, e.GUID) // It was discarded before it ended.
	}
	if record == nil || record.State != staging.Underway {
		return
	}
	record.Received = int64(e.Received)
	switch e.State {
	case "completed":
		record.State = staging.Done
	case "canceled":
		record.State = staging.Failed
	}
}

// forgetUnfinished leaves the downloads under way to be judged by their files.
func (w *downloadTracker) forgetUnfinished() {
	w.mu.Lock()
	defer w.mu.Unlock()
	maps.DeleteFunc(w.known, func(_ string, record *staging.Download) bool { return record.State == staging.Underway })
}

func (w *downloadTracker) discard(id string) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.known, id)
	return staging.RemoveDownload(w.dir, id)
}

// list gives the oldest first.
func (w *downloadTracker) list() ([]staging.Download, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	downloads, err := staging.Downloads(w.dir)
	downloads = slices.DeleteFunc(downloads, func(d staging.Download) bool { return w.known[d.ID] != nil })
	for _, record := range w.known {
		downloads = append(downloads, *record)
	}
	slices.SortFunc(downloads, func(x, y staging.Download) int { return x.Began.Compare(y.Began) })
	return downloads, err
}
