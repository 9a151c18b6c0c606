package viewer

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	cdptarget "github.com/chromedp/cdproto/target"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// maxDismissals is how many dialogs in a row a page may open at the end of a handoff.
const maxDismissals = 5

// clearAway ends a handoff in the browser. It returns once no question is open, and nothing that the person typed into a
// field for a secret is left in the agent's reach. It reports whether they typed any.
func (s *stage) clearAway() (sealed bool) {
	s.dismissQuestions()
	failed := s.emptyFields()
	given := s.enterSecrets()
	if len(given) > 0 {
		s.v.options.Secrets.Release(secret.Time(time.Now().UnixMilli()))
		if err := errors.Join(s.cleanUpTabs(given, failed), s.overwriteClipboard()); err != nil {
			s.v.options.Log.Error("cannot remove all that a person typed", "error", err)
		}
	}
	s.v.update(func() {
		for _, t := range s.tabs {
			if t.fitted.Touch { // A pinch would outlast the fit.
				t.session.Post("Emulation.setPageScaleFactor", params{"pageScaleFactor": 1})
			}
		}
	})
	return len(given) > 0
}

// dismissQuestions leaves no dialog open, because the agent's next connection could neither see nor answer it.
func (s *stage) dismissQuestions() {
	var held []*tab
	s.v.update(func() {
		for _, q := range s.questions {
			if t := s.tabLocked(q.target); t != nil && q.isDialog() {
				held = append(held, t)
			}
		}
		s.guard.clearing = true
		s.declineLocked(func(*question) bool { return true })
	})
	for _, t := range held {
		if s.insists(t) {
			s.replace(t)
		}
	}
}

// insists reports whether a page asks again for as long as it is refused.
func (s *stage) insists(t *tab) bool {
	ctx, cancel := context.WithTimeout(s.v.life, browserTimeout)
	defer cancel()
	limit := read(s.v, func() int { return s.guard.unasked }) + maxDismissals
	go func() {
		defer contain.Panic()
		defer cancel()
		_ = t.session.Call(ctx, "Runtime.evaluate", params{"expression": "0"}, nil) // It ends when the page is free.
	}()
	return s.v.await(ctx, func() bool { return s.guard.unasked >= limit })
}

// replace opens a tab's address in a new one, and closes it.
func (s *stage) replace(t *tab) {
	ctx, cancel := context.WithTimeout(s.v.life, browserTimeout)
	defer cancel()
	address, err := webAddress(read(s.v, func() string { return t.URL }))
	if err != nil {
		address = blankURL
	}
	t.session.Post("Runtime.terminateExecution", nil) // Other tabs may share its process.
	if err := errors.Join(s.Call(ctx, "", "Target.createTarget", params{"url": address}, nil), s.closeTab(ctx, t.ID)); err != nil {
		s.v.options.Log.Warn("cannot replace a tab that keeps opening dialogs", "error", err)
	}
}

// emptyFields returns the tabs with a document that did not answer. One that is gone refuses at once.
func (s *stage) emptyFields() (failed []string) {
	ctx, cancel := context.WithTimeout(s.v.life, browserTimeout)
	defer cancel()
	brief, cancel := context.WithTimeout(ctx, troubleAfter)
	defer cancel()
	if t := read(s.v, func() *tab { return s.shown }); t != nil && read(s.v, func() bool { return s.controlled }) {
		_, _ = s.locate(brief, t) // The page that a form led to may not be watched yet.
	}
	s.v.mu.Lock()
	documents, typed, typedIn := maps.Clone(s.guard.documents), map[string][]string{}, map[string]bool{}
	for _, e := range s.guard.entries {
		origin := documents[e.Document].origin
		typed[origin], typedIn[e.Document] = append(typed[origin], e.Value), true
	}
	s.v.mu.Unlock()
	var emptying sync.WaitGroup
	for id, d := range documents {
		emptying.Go(func() {
			defer contain.Panic(func(error) { s.v.update(func() { failed = append(failed, d.tab) }) })
			limit, cancel := context.WithTimeout(ctx, briefTimeout)
			defer cancel()
			if typedIn[id] {
				limit = ctx
			}
			err := d.Call(limit, nil, "function ({id, typed}) { if (typing.id === id) typing.leave(typed) }", params{"id": id, "typed": typed[d.origin]})
			if errors.Is(err, context.DeadlineExceeded) && typedIn[id] {
				s.v.update(func() { failed = append(failed, d.tab) })
			}
		})
	}
	emptying.Wait()
	return failed
}

// cleanUpTabs deals with the tabs that were given a secret. One whose fields could not be emptied is closed.
func (s *stage) cleanUpTabs(given, failed []string) (err error) {
	ctx, cancel := context.WithTimeout(s.v.life, browserTimeout)
	defer cancel()
	var open []string
	s.v.update(func() {
		for _, t := range s.tabs {
			if slices.Contains(given, t.ID) {
				open = append(open, t.ID)
			} else if t != s.shown {
				continue
			}
			s.v.options.Secrets.Suspect(secret.OriginOf(t.URL))
		}
	})
	for _, id := range open {
		if slices.Contains(failed, id) || secret.ForgetHistory(ctx, s, id) != nil {
			s.v.options.Log.Warn("closing a tab that holds a password and does not answer")
			err = errors.Join(err, s.closeTab(ctx, id))
		}
	}
	return err
}

// overwriteClipboard copies a space, in a tab of its own. That replaces what the page or the person put on the
// clipboard, and what was last selected, which a middle click would paste.
func (s *stage) overwriteClipboard() error {
	ctx, cancel := context.WithTimeout(s.v.life, browserTimeout)
	defer cancel()
	created, err := cdp.Call(ctx, s.Browser(), cdptarget.CreateTarget, cdptarget.CreateTargetParams{URL: blankURL, Background: new(true)})
	if err != nil {
		return err
	}
	id := string(created.TargetID)
	session, err := s.Attach(ctx, id)
	if err == nil {
		err = errors.Join(
			s.Call(ctx, session, "Emulation.setFocusEmulationEnabled", params{"enabled": true}, nil),
			s.Call(ctx, session, "Runtime.evaluate", params{"expression": `document.body.appendChild(Object.assign(document.createElement("input"), {value: " "})).focus()`}, nil),
			s.Call(ctx, session, "Input.dispatchKeyEvent", params{"type": "rawKeyDown", "commands": []string{"selectAll", "copy"}}, nil),
		)
	}
	return errors.Join(err, s.closeTab(ctx, id))
}
