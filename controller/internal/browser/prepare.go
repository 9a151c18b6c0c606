package browser

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/chromedp/cdproto/runtime"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// setUpTimeout bounds the wait for a new session's set-up, for an action that can do without the renderer.
const setUpTimeout = 2 * time.Second

// prepare attaches to the run's tab, and waits until it is fit for the run's mode.
func (r runner) prepare(ctx context.Context) error {
	// Attaching would put a person's tab under the policy, only for the agent to be refused it.
	if !r.mode.leaves && !read(r.browser, func() bool { return r.tab.driven }) {
		if err := r.checkReadable(ctx); err != nil {
			return err
		}
	}
	if err := r.attach(ctx); err != nil {
		return err
	}
	if err := read(r.browser, r.blockerLocked); err != nil {
		return err
	}
	if err := r.awaitSetUp(ctx); err != nil {
		return err
	}
	if err := r.takeAllowances(ctx); err != nil {
		return err
	}
	if r.mode.needsRenderer {
		r.emulation().keepRegion(ctx)
	}
	if !r.mode.readsPage {
		return nil
	}
	if r.mode.needsRenderer {
		if err := cmp.Or(r.checkGuarded(ctx), r.awaitDocument(ctx)); err != nil {
			return err
		}
	}
	if r.mode.settles {
		r.watchExistingDocument(ctx)
	}
	if r.mode.needsRenderer {
		r.settler().dismissHiddenPrompt(ctx)
	}
	return r.checkReadable(ctx)
}

// awaitSetUp also holds back a navigation, whose first events would be lost if it overtook the set-up.
func (r runner) awaitSetUp(ctx context.Context) error {
	// A blank tab of ours is slow only because its renderer is starting.
	isNew := read(r.browser, func() bool {
		return r.tab.url == blankURL && r.tab.opener == nil && (r.tab.owner != nobody || r.browser.options.Launched)
	})
	if r.mode.needsRenderer && !r.mode.leaves || isNew {
		return answered(ctx, r.attachment.ready)
	}
	if read(r.browser, r.tab.dialogHolderLocked) != nil {
		return nil
	}
	brief, cancel := context.WithTimeout(ctx, min(setUpTimeout, r.Timeout/4))
	defer cancel()
	if answered(brief, r.attachment.ready) != nil {
		r.browser.locked(func() { r.tab.unresponsive = true })
	}
	return context.Cause(ctx)
}

// watchExistingDocument gives the scripts of announcements.go to a document that was there before we attached.
func (r runner) watchExistingDocument(ctx context.Context) {
	if read(r.browser, func() bool { return r.attachment.watched }) {
		return
	}
	cdp.Post(r.attachment.session, runtime.Evaluate, runtime.EvaluateParams{Expression: pageWatcher()})
	if _, err := r.attachment.evaluateIsolated(ctx, r.attachment.session, r.attachment.mainFrameID(), r.attachment.isolatedWatcher()); err == nil {
		r.browser.locked(func() { r.attachment.watched = true })
	}
}

func (r runner) attach(ctx context.Context) error {
	t := r.tab
	r.browser.locked(func() {
		t.driven, r.attachment = true, t.attachment
		r.current().useLocked(t)
	})
	if r.attachment != nil {
		return nil
	}
	// The event that comes before the answer sets the session up.
	_, err := r.conn.Attach(ctx, t.id)
	if r.attachment = read(r.browser, func() *attachment { return t.attachment }); r.attachment != nil {
		return nil
	}
	if _, refused := errors.AsType[*cdp.Error](err); err == nil || refused && read(r.browser, func() bool { return t.closed }) {
		return cdp.ErrDetached
	}
	return err
}

// blockerLocked returns the handoff, detachment, dialog or crash that already keeps the run from going on.
func (r *run) blockerLocked() error {
	switch {
	case r.browser.paused:
		return errHandedOff()
	case r.browser.signIns.excludesLocked(r):
		return errSigningIn()
	case r.tab.attachment != r.attachment:
		return cmp.Or(r.conn.Err(), cdp.ErrDetached)
	case !r.mode.needsRenderer:
		return nil
	case r.tab.dialogHolderLocked() != nil:
		return errDialog
	case r.tab.crashed && !r.mode.leaves:
		return cdp.ErrCrashed
	}
	return nil
}

// answered waits for a command that other runs also wait for, and so never abandons it.
func answered(ctx context.Context, p *cdp.Pending) error {
	select {
	case <-p.Done():
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// awaitDocument lets a navigation that began between two actions arrive, so that this one meets a whole page.
func (r runner) awaitDocument(ctx context.Context) error {
	main := r.attachment.main
	if read(r.browser, func() phase { return main.phase }) == started {
		// The browser holds every command for the renderer until the navigation has its answer.
		if cdp.Run(ctx, r.attachment.session, runtime.Evaluate, noopScript) != nil && ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
	limit := time.Now().Add(r.Timeout / 2)
	_, err := r.browser.awaitUntil(ctx, func() time.Time {
		if main.phase != committed {
			return time.Time{}
		}
		return earlier(main.deadline(), limit)
	})
	return err
}
