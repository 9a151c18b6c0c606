package browser

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/runtime"
	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/dom"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

const (
	maxNotedOrigins = 64
	// maxWorldTries bounds how often a document may be replaced between the check of its origin and the script.
	maxWorldTries = 3
)

// mainWorld is the page's own world in one document.
type mainWorld struct {
	session *cdp.Session
	id      string
	origin  string
	frame   *dom.SecretFrame
}

func newMainWorld(s *cdp.Session, id, origin string) *mainWorld {
	return &mainWorld{session: s, id: id, origin: cmp.Or(secret.OriginOf(origin), secret.Opaque)}
}

// scriptRunner decides where a caller's script may run, and stops one that outlasts its call.
type scriptRunner struct{ *run }

// runUnlessSealed refuses a caller's script in a sealed origin, and otherwise has it noted and calls send. Script with
// no element must run in the world that it is given, if any: the tab may be at another origin by then.
func (r scriptRunner) runUnlessSealed(ctx context.Context, on dom.Object, send func(world string) error) error {
	if !r.browser.options.TakesSecrets {
		return send("")
	}
	for try := 1; ; try++ {
		var top, own *mainWorld
		r.browser.locked(func() {
			if top, own = r.attachment.main.own, r.attachment.main.own; on.ID != "" {
				own = r.attachment.frameLocked(on.FrameID).own
			}
		})

		var err error = &cdp.Error{Method: runtime.Evaluate.Method, Message: "Cannot find context"}
		if top != nil && own != nil {
			// A frame with no origin of its own is known by its tab's.
			origin := own.origin
			if origin == secret.Opaque {
				origin = top.origin
			}
			if err = read(r.browser, func() error { return r.browser.signIns.refuseScriptLocked(origin) }); err == nil {
				err = r.checkSeal(ctx, origin)
			}
			if err == nil {
				err = r.browser.noteScript(ctx, r.conn, origin)
			}
			if err == nil {
				err = read(r.browser, func() error { return r.browser.signIns.refuseScriptLocked(origin) })
			}
			if err == nil {
				err = send(own.id)
			}
		}
		if !dom.NeverRan(err) || try == maxWorldTries {
			return err
		}
		// The page announces its new world before it answers this.
		if err := cdp.Run(ctx, on.Session, runtime.Evaluate, noopScript); err != nil && !dom.IsDocumentLost(err) {
			return err
		}
	}
}

func (b *Browser) noteScript(ctx context.Context, conn *cdp.Conn, origin string) error {
	if read(b, func() bool { return slices.Contains(b.secrets.noted, origin) }) {
		return nil
	}
	if err := b.options.Secrets.NoteScript(ctx, origin); err != nil {
		return err
	}
	b.locked(func() {
		if b.secrets.conn == conn && b.signIns.refuseScriptLocked(origin) == nil {
			b.secrets.noted = keepLast(b.secrets.noted, origin, maxNotedOrigins)
		}
	})
	return nil
}

// checkSeal lifts an origin's seal if it can, and otherwise says what would.
func (r scriptRunner) checkSeal(ctx context.Context, origin string) error {
	held := read(r.browser, func() connectionSecrets { return r.browser.secrets })
	sealedAt, sealed := held.record.Seals[origin]
	if !sealed {
		return nil
	}
	// The lasting connection drops each session that is not a driven tab's own.
	second, err := r.browser.options.Dial(ctx)
	if err != nil {
		return err
	}
	defer second.Close()
	holders, err := secret.Unseal(ctx, cdp.ByID{Conn: second}, held.record, held.mask, origin)
	if err != nil {
		return err
	}
	if holders != nil {
		return read(r.browser, func() error { return r.sealedErrorLocked(holders) })
	}
	if err := r.browser.options.Secrets.Lift(ctx, origin, sealedAt); err != nil {
		return err
	}
	r.browser.locked(func() {
		// The map is replaced, because others read it without the lock.
		if seals := maps.Clone(r.browser.secrets.record.Seals); seals[origin] == sealedAt {
			delete(seals, origin)
			r.browser.secrets.record.Seals = seals
		}
	})
	return nil
}

func (r scriptRunner) sealedErrorLocked(holders *secret.Holders) error {
	names := func(targets []string) string {
		var names []string
		for _, id := range targets {
			if t := r.browser.tabs.byID[cdptarget.ID(id)]; t != nil {
				names = append(names, t.name())
			}
		}
		slices.Sort(names)
		return cmp.Or(strings.Join(slices.Compact(names), ", "), "that site")
	}
	const sealed = "the script did not run: a password or a code was entered on this site, and "
	if holders.Documents != nil {
		return action.Errorf(action.Forbidden, sealed+"a page that could have seen it is still open. Other actions work. To run script, first reload, navigate or close each of these tabs: %s", names(holders.Documents))
	}
	return action.Errorf(action.Forbidden, sealed+"the site has stored it. Other actions work. To run script, first overwrite or clear the storage key or cookie whose value shows as %s in: %s", secret.Hidden, names(holders.Storage))
}
