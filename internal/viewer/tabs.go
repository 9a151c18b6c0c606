package viewer

import (
	"context"
	"errors"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	maxListedTabs = 100
	blankURL      = "about:blank"
)

type targetInfo struct {
	ID      string `json:"targetId"`
	Type    string `json:"type"`
	Subtype string `json:"subtype"`
	Title   string `json:"title"`
	URL     string `json:"url"`
	Opener  string `json:"openerId"`
	// IsPopup is true of one that can talk to its opener, as a sign-in window does.
	IsPopup bool `json:"canAccessOpener"`
}

func (t targetInfo) isTab() bool {
	return t.Type == "page" && t.Subtype == "" && !strings.HasPrefix(t.URL, "devtools://")
}

type tab struct {
	targetInfo
	session          *cdp.Session
	loading, crashed bool
	// fitted was last sent at fittedAt, and has had to be sent again refits times since it held.
	fitted   Screen
	fittedAt time.Time
	refits   int
	// rerouted is set once clicks follow the last fit.
	rerouted bool
	// pageScale is how many of the person's pixels one of the page's takes. The turn guards it.
	pageScale float64
}

func (s *stage) tabLocked(id string) *tab {
	if i := slices.IndexFunc(s.tabs, func(t *tab) bool { return t.ID == id }); i >= 0 {
		return s.tabs[i]
	}
	return nil
}

func (s *stage) frontLocked() Tab {
	if s.shown == nil {
		return Tab{}
	}
	return Tab{ID: s.shown.ID, URL: s.shown.URL}
}

func (s *stage) addTabLocked(info targetInfo, session *cdp.Session) {
	t := &tab{targetInfo: info, session: session, pageScale: 1}
	s.tabs = append(s.tabs, t)
	type frameEvent struct {
		ID    string `json:"frameId"`
		Frame struct {
			ID string `json:"id"`
		} `json:"frame"`
	}
	on(s, session, "Page.frameStartedLoading", func(e *frameEvent) {
		if e.ID == t.ID {
			t.loading, t.crashed = true, false
		}
	})
	on(s, session, "Page.frameStoppedLoading", func(e *frameEvent) { t.loading = t.loading && e.ID != t.ID })
	on(s, session, "Page.frameNavigated", func(e *frameEvent) {
		if e.Frame.ID == t.ID {
			s.withdrawLocked(func(q *question) bool { return q.target == t.ID && q.Kind != "lost" })
			s.inspectSoon()
		}
	})
	on(s, session, "Inspector.targetCrashed", func(*struct{}) { t.crashed, t.loading = true, false })
	on(s, session, "Inspector.targetReloadedAfterCrash", func(*struct{}) { t.crashed = false })
	session.Post("Inspector.enable", nil)
	s.watchPictures(t)
	control := &s.v.control
	if s.listed && !control.ending && (s.shown == nil || control.active || t.IsPopup && t.Opener == s.shown.ID || t.ID == s.v.agentTab) {
		s.showLocked(t)
	}
}

func (s *stage) describeTabLocked(info targetInfo) {
	if t := s.tabLocked(info.ID); t != nil {
		t.Title, t.URL = info.Title, info.URL
	}
}

// dropClosedLocked goes back to the opener of a tab that was shown, as after a sign-in in a popup.
func (s *stage) dropClosedLocked() {
	s.tabs = slices.DeleteFunc(s.tabs, func(t *tab) bool { return t.session.Err() != nil })
	s.withdrawLocked(func(q *question) bool { return q.session.Err() != nil })
	if s.shown == nil || s.shown.session.Err() == nil {
		return
	}
	next := s.tabLocked(s.shown.Opener)
	if next == nil && len(s.tabs) > 0 {
		next = s.tabs[len(s.tabs)-1]
	}
	s.showLocked(next)
}

// followAgentLocked shows the agent's tab, or the popup that waits over it.
func (s *stage) followAgentLocked() {
	t := s.tabLocked(s.v.agentTab)
	if t == nil && len(s.tabs) > 0 {
		t = s.tabs[len(s.tabs)-1]
	}
	for _, other := range s.tabs {
		if other.IsPopup && other.Opener == t.ID {
			t = other
		}
	}
	s.showLocked(t)
}

func (s *stage) showLocked(t *tab) {
	if t == s.shown {
		return
	}
	s.shown, s.focus, s.trouble = t, Focus{}, ""
	if t != nil { // A tab at the back is not drawn.
		s.Browser().Post("Target.activateTarget", params{"targetId": t.ID})
		s.inspectSoon()
	}
}

// openTab returns once the tab's renderer answers. An address that overtakes the blank page can crash it.
func (s *stage) openTab(ctx context.Context) error {
	var created targetInfo
	if err := s.Call(ctx, "", "Target.createTarget", params{"url": blankURL}, &created); err != nil {
		return err
	}
	session, err := s.Attach(ctx, created.ID)
	if err != nil {
		return err
	}
	return s.Call(ctx, session, "Page.getFrameTree", nil, nil)
}

// closeTab never leaves the browser without a tab, which would end it. A popup does not count, as it may close itself.
func (s *stage) closeTab(ctx context.Context, id string) error {
	var isLast bool
	s.v.update(func() {
		isLast = !slices.ContainsFunc(s.tabs, func(t *tab) bool { return t.ID != id && t.Opener == "" })
		// Chromium crashes if a tab closes while a session holds a dialog of one of its frames.
		s.declineLocked(func(q *question) bool { return q.target == id })
	})
	if isLast {
		if err := s.openTab(ctx); err != nil {
			return err
		}
	}
	if err := s.Call(ctx, "", "Target.closeTarget", params{"targetId": id}, nil); err != nil {
		return err
	}
	// The next close must not count on this tab.
	s.v.await(ctx, func() bool { return s.tabLocked(id) == nil || len(s.questions) > 0 })
	return nil
}

var errNotAnAddress = errors.New("that is not a web address; give one such as example.com or https://example.com/login")

// webAddress reads what a person typed in the address bar. It never makes a search of it, which could send a password to
// a search engine, and it takes no scheme that reaches this machine's files or the browser's settings.
func webAddress(typed string) (string, error) {
	typed = strings.TrimSpace(typed)
	hasScheme := strings.Contains(typed, "://")
	if !hasScheme {
		typed = "https://" + typed
	}
	address, err := url.Parse(typed)
	if err != nil || address.Scheme != "https" && address.Scheme != "http" || address.Hostname() == "" {
		return "", errNotAnAddress
	}
	if _, notNumeric := netip.ParseAddr(address.Hostname()); !hasScheme {
		switch {
		case address.User != nil:
			return "", errNotAnAddress
		case notNumeric == nil || address.Hostname() == "localhost":
			address.Scheme = "http"
		case !strings.Contains(address.Hostname(), "."):
			return "", errNotAnAddress
		}
	}
	return address.String(), nil
}

// navigate does not wait for the page: its progress and its error are on the screen.
func (t *tab) navigate(typed string) error {
	address, err := webAddress(typed)
	if err == nil {
		t.session.Post("Page.navigate", params{"url": address, "transitionType": "typed"})
	}
	return err
}

func (t *tab) travel(ctx context.Context, steps int) error {
	var history struct {
		Current int `json:"currentIndex"`
		Entries []struct {
			ID int `json:"id"`
		} `json:"entries"`
	}
	if err := t.session.Call(ctx, "Page.getNavigationHistory", nil, &history); err != nil {
		return err
	}
	to := history.Current + steps
	if to < 0 || to >= len(history.Entries) {
		return errors.New("this tab has no page to go to in that direction")
	}
	return t.session.Call(ctx, "Page.navigateToHistoryEntry", params{"entryId": history.Entries[to].ID}, nil)
}

// reload also frees a tab from a script that never ends, and from a dialog that opened before the stage did.
func (s *stage) reload(t *tab) {
	if read(s.v, func() bool { return s.trouble == "page" && !t.loading }) {
		t.session.Post("Runtime.terminateExecution", nil)
	}
	t.session.Post("Page.reload", nil)
}
