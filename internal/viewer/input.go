package viewer

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

var errNoTab = errors.New("the browser does not answer, or has no tab")

// applyAll is the one way in. Each input is dealt with by the page before the next is looked at.
func (v *Viewer) applyAll(c *client, queue <-chan Input) {
	for in := range queue {
		if in.Phase == "move" && len(queue) > 0 && in.Type == "mouse" {
			continue // The next says where the mouse is.
		}
		if err := v.apply(c, in); err != nil {
			c.tell(Output{Notice: sentence(err)})
		}
	}
}

// sentence is for a person, who has no use for the name of a CDP command.
func sentence(err error) string {
	text := []rune(err.Error())
	if refusal, ok := errors.AsType[*cdp.Error](err); ok {
		text = []rune("the browser refused that: " + refusal.Message)
	} else if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, cdp.ErrClosed) {
		text = []rune("the browser did not answer")
	}
	return string(unicode.ToUpper(text[0])) + string(text[1:]) + "."
}

func (v *Viewer) apply(c *client, in Input) error {
	switch in.Type {
	case "takeOver":
		return v.takeOver(c)
	case "fit":
		v.update(func() {
			if c.screen = in.Screen.bounded(); v.control.heldBy(c) {
				v.control.screen = c.screen
			}
		})
	}
	v.turn.Lock()
	defer v.turn.Unlock()
	if !v.admit(c, in) {
		return nil
	}
	if in.Type == "handBack" {
		v.end(admin.OutcomeReturned)
		return nil
	}
	ctx, cancel := context.WithTimeout(v.life, browserTimeout)
	defer cancel()
	s := v.awaitStage(ctx)
	if s == nil {
		return errNoTab
	}
	defer s.inspectSoon()
	return s.apply(ctx, in)
}

// admit reports whether an input is the holder's, and new. Nothing else that a page sends reaches the browser.
func (v *Viewer) admit(c *client, in Input) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	c.ack = max(c.ack, in.Seq)
	if !v.control.heldBy(c) || in.Seq != 0 && in.Seq <= v.control.applied {
		return false
	}
	v.control.applied = max(v.control.applied, in.Seq)
	if in.Type != "fit" {
		v.noteInputLocked()
	}
	return true
}

func (s *stage) apply(ctx context.Context, in Input) error {
	t := read(s.v, func() *tab { return s.shown })
	switch in.Type {
	case "active": // The person types in the viewer's own fields.
		return nil
	case "answer":
		return s.answer(ctx, in)
	case "newTab":
		return s.openTab(ctx)
	case "closeTab":
		return s.closeTab(ctx, in.ID)
	case "showTab":
		s.v.update(func() {
			if chosen := s.tabLocked(in.ID); chosen != nil {
				s.showLocked(chosen)
			}
		})
		return nil
	}
	if t == nil {
		return errNoTab
	}
	switch in.Type {
	case "navigate":
		return t.navigate(in.Text)
	case "back":
		return t.travel(ctx, -1)
	case "forward":
		return t.travel(ctx, 1)
	case "reload":
		s.reload(t)
	case "fit":
		s.revealFocus(t)
	case "mouse", "touch", "wheel":
		s.point(t, in)
	case "key", "text", "paste", "pasteCopied", "copy", "cut":
		return s.typeInto(t, in)
	default:
		return fmt.Errorf("this browser's viewer does not know %q; reload the page", strings.ToValidUTF8(clip(in.Type, 40), ""))
	}
	return nil
}
