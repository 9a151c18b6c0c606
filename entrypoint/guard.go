//go:build linux

package entrypoint

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/adminserver"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
	"github.com/sandboxbrowser/sandbox-browser/vnc"
)

const (
	// moveTimeout is short, because a press goes through whatever is found.
	moveTimeout   = 500 * time.Millisecond
	reloadTimeout = time.Minute
)

var errNoControl = errors.New("the agent has control")

// secretGuard keeps what a person types during a handoff from the agent. It lives here because no controller is connected
// meanwhile, and none may be running.
type secretGuard struct {
	tools  devtools
	log    *slog.Logger
	ledger *adminserver.Secrets
	open   atomic.Bool

	// mu serialises keys, answers and the end of a handoff, and guards the fields below.
	mu      sync.Mutex
	watcher *focusWatcher // nil until the person's first input
	// held is the focus that the person has been asked about, and kept the documents that they chose not to reload.
	held focus
	kept []string
	// moving is a kept document that has yet to get a press which may move its focus.
	moving *watched
}

func newSecretGuard(tools devtools, profileVolume string, log *slog.Logger) *secretGuard {
	return &secretGuard{tools: tools, log: log, ledger: &adminserver.Secrets{Dir: profileVolume}}
}

func (g *secretGuard) begin() { g.open.Store(true) }

// locate needs the lock.
func (g *secretGuard) locate(ctx context.Context) (_ []focus, err error) {
	if !g.open.Load() {
		return nil, errNoControl
	}
	if g.watcher == nil {
		w, err := newFocusWatcher(ctx, g.tools)
		if err != nil {
			return nil, err
		}
		g.watcher = w
	}
	return g.watcher.locate(ctx)
}

// admitText returns nil if text may go where the focus is, and inserts it unless it is empty.
//
// It asks about every field of a scripted page, since script can make any of them look like a password's.
func (g *secretGuard) admitText(ctx context.Context, text string, show func(*vnc.Hold)) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, browserTimeout)
	defer cancel()
	g.awaitMove(ctx)
	candidates, err := g.locate(ctx)
	if errors.Is(err, errNoControl) {
		return err
	} else if err != nil {
		// The page may have navigated during the first try.
		if candidates, err = g.locate(ctx); err != nil {
			show(&vnc.Hold{Silent: true})
			return vnc.ErrHeld
		}
	}
	for _, f := range candidates {
		if scripted := g.scriptedOf(f); scripted != nil && (f.secret || !slices.Contains(g.kept, f.id())) {
			_, host, _ := strings.Cut(scripted[0], "://")
			g.held = f
			show(&vnc.Hold{ID: f.id(), Host: host, Secret: f.secret})
			return vnc.ErrHeld
		}
	}
	show(nil)
	if text == "" {
		return nil
	}
	if candidates[0].session == "" {
		return errors.New("a dialog is open; type into it with the keyboard")
	}
	return g.watcher.Call(ctx, candidates[0].session, "Input.insertText", params{"text": text}, nil)
}

// id names a tab's dialog if that has the keyboard.
func (f focus) id() string { return f.tab + f.document }

func (g *secretGuard) scriptedOf(f focus) (scripted []string) {
	for _, origin := range f.origins {
		if g.ledger.Scripted(origin) {
			scripted = append(scripted, origin)
		}
	}
	return scripted
}

// beforeMove learns which fields are for passwords, in case the press is on "Show password".
func (g *secretGuard) beforeMove(ctx context.Context) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.awaitMove(ctx)
	ctx, cancel := context.WithTimeout(ctx, moveTimeout)
	defer cancel()
	candidates, _ := g.locate(ctx)
	if len(candidates) > 0 && slices.Contains(g.kept, candidates[0].id()) {
		if d, watched := g.watcher.documents[candidates[0].document]; watched && d.Call(ctx, nil, "function () { typing.expectMove() }", nil) == nil {
			g.moving = &d
		}
	}
}

// awaitMove keeps a key from being judged by the field that the person has just left. Their input reaches Chromium by
// another way than our questions, and the next field of a page that they kept may be a password's.
func (g *secretGuard) awaitMove(ctx context.Context) {
	if g.moving == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, tabTimeout)
	defer cancel()
	_ = g.moving.Call(ctx, nil, "function () { return typing.moved }", nil) // The press may have gone elsewhere.
	g.moving = nil
}

func (g *secretGuard) answer(id string, reload bool, show func(*vnc.Hold)) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch held := g.held; {
	case g.watcher == nil || held.tab == "" || id != held.id():
		return errors.New("the page has changed since; type again")
	case reload:
		if err := g.reload(g.scriptedOf(held)); err != nil {
			return err
		}
	case held.secret:
		return errors.New("a password or a code needs a reload first")
	default:
		g.kept = append(g.kept, id)
	}
	g.held = focus{}
	show(nil)
	return nil
}

// reload does not end with the person's request, which would leave tabs blank.
func (g *secretGuard) reload(origins []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), reloadTimeout)
	defer cancel()
	if session, open := g.watcher.sessionOf(g.held.tab); open {
		g.watcher.closeDialog(session)
	}
	g.watcher.acceptsDialogs.Store(true)
	defer g.watcher.acceptsDialogs.Store(false)
	if err := secret.Reload(ctx, g.watcher, origins); err != nil {
		return err
	}
	g.ledger.NoteReload(origins)
	if err := g.ledger.Save(); err != nil {
		g.log.Warn("the next sandbox of this profile will ask for a reload again", "error", err)
	}
	return nil
}

// end returns once nothing that the person typed into a field for a secret is left in the agent's reach. It reports
// whether they typed any.
func (g *secretGuard) end() (sealed bool) {
	g.open.Store(false)
	g.mu.Lock()
	defer g.mu.Unlock()
	w := g.watcher
	g.watcher, g.held, g.kept, g.moving = nil, focus{}, nil, nil
	if w == nil {
		return false
	}
	failed := w.emptyFields()
	entries := w.secretEntries()
	var tabs []string
	for _, e := range entries {
		d := w.documents[e.Document]
		g.ledger.Enter(d.origin, e.Value, e.At)
		tabs = append(tabs, d.tab)
	}
	if len(entries) > 0 {
		g.ledger.Release(secret.Time(time.Now().UnixMilli()))
		if err := errors.Join(g.cleanUpTabs(w, tabs, failed), emptyClipboard()); err != nil {
			g.log.Error("cannot remove all that a person typed", "error", err)
		}
	}
	w.Close()
	return len(entries) > 0
}

// cleanUpTabs deals with the tabs that were given a secret. One whose fields could not be emptied is closed.
func (g *secretGuard) cleanUpTabs(w *focusWatcher, given, failed []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), browserTimeout)
	defer cancel()
	open, err := g.tools.tabs(ctx)
	for i, t := range open {
		if i == 0 || slices.Contains(given, t.ID) {
			g.ledger.Suspect(secret.OriginOf(t.URL))
		}
		if slices.Contains(given, t.ID) && (slices.Contains(failed, t.ID) || secret.ForgetHistory(ctx, w, t.ID) != nil) {
			g.log.Warn("closing a tab that holds a password and does not answer")
			// Chromium would exit with its last tab.
			err = errors.Join(err, w.Call(ctx, "", "Target.createTarget", params{"url": "about:blank"}, nil),
				w.Call(ctx, "", "Target.closeTarget", params{"targetId": t.ID}, nil))
		}
	}
	return err
}
