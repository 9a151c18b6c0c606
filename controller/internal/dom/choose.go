package dom

import (
	"context"
	"errors"
	"slices"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// maxUnticked bounds the chosen options that one select takes away.
const maxUnticked = 200

// Select chooses options of a list, and no others.
func (in Form) Select(ctx context.Context, params action.Select) error {
	return in.choose(ctx, locator{ref: params.Ref, selector: params.Selector}, params.Values)
}

func (in Form) choose(ctx context.Context, at locator, values []string) error {
	var chosen struct {
		readBack
		// Drawn is the id of the control of a list that the page draws itself.
		Drawn int `json:"drawn"`
	}
	var doc *document
	err := in.page.withElement(ctx, at, func(el element) error {
		doc = el.doc
		err := el.call(ctx, &chosen, "choose", values)
		if chosen.Drawn == 0 {
			err = in.markUnlessRefused(err)
		}
		return markSent(err)
	})
	if err != nil {
		return err
	}
	if chosen.Drawn == 0 {
		in.record(at, chosen.readBack)
		return nil
	}
	defer doc.start(context.WithoutCancel(ctx), "drawnList", "close")
	list := drawnList{in, at.pinned(element{doc: doc, ID: chosen.Drawn})}
	values = slices.DeleteFunc(slices.Clone(values), func(value string) bool { return value == "" })
	if len(values) == 0 {
		err = list.clear(ctx)
	}
	for _, value := range values {
		if err := list.pick(ctx, value); err != nil {
			return explain(err, at)
		}
	}
	if len(values) > 0 {
		err = list.untickOthers(ctx)
	}
	if err == nil {
		err = list.shut(ctx)
	}
	return explain(ignoreStale(err), at)
}

// drawnList does the clicking and typing for a DrawnList of script/choose.js.
type drawnList struct {
	Form
	at locator
}

func (l drawnList) ask(ctx context.Context, result any, method string, args ...any) error {
	return l.at.el.doc.call(ctx, result, "drawnList", append([]any{method}, args...)...)
}

func (l drawnList) element(id int) element { return element{l.at.el.doc, id, true} }

func (l drawnList) open(ctx context.Context) error {
	var isOpen bool
	if err := l.ask(ctx, &isOpen, "begin"); err != nil || isOpen {
		return err
	}
	if err := l.mouse().click(ctx, l.at, clickOptions{opens: true}); err != nil {
		return err
	}
	// Some lists open only for a key.
	if err := l.ask(ctx, &isOpen, "opened"); err != nil || isOpen {
		return err
	}
	return l.keyboard().pressChord(ctx, l.at.el.doc.session, "ArrowDown")
}

func (l drawnList) shut(ctx context.Context) error {
	var needsEscape bool
	if err := l.ask(ctx, &needsEscape, "shut"); err != nil || !needsEscape {
		return err
	}
	return l.keyboard().pressChord(ctx, l.at.el.doc.session, "Escape")
}

// pick clicks one option, which it finds by scrolling or by the list's search box.
func (l drawnList) pick(ctx context.Context, value string) error {
	if err := l.open(ctx); err != nil {
		return err
	}
	var filter int
	var clicked bool
	err := l.page.withElement(ctx, l.at, func(element) error {
		var found struct {
			Option int `json:"option"`
			Filter int `json:"filter"`
		}
		err := l.ask(ctx, &found, "find", value)
		if err == nil && found.Filter != 0 {
			if filter, err = found.Filter, l.search(ctx, found.Filter, value); err == nil {
				err = l.ask(ctx, &found, "find", value)
			}
		}
		if err != nil || found.Option == 0 {
			return err
		}
		clicked = true
		if err = l.mouse().clickOnce(ctx, l.element(found.Option), clickOptions{opens: true}); isRefusal(err, stale) {
			return &refusal{Kind: retry, Message: "keeps drawing its options anew"}
		}
		return err
	})
	if err != nil && filter != 0 && ctx.Err() == nil {
		_ = l.search(ctx, filter, "") // The first failure is the one to report.
	}
	if err != nil || !clicked {
		return err
	}
	var shown bool
	if err = l.ask(ctx, &shown, "confirm"); err == nil && !shown {
		l.call.Note("The option %.60q was clicked, but %s does not show it as chosen. Check the result.", value, l.at)
	}
	return ignoreStale(err)
}

func (l drawnList) search(ctx context.Context, id int, text string) error {
	var f field
	err := l.element(id).call(ctx, &f, "beginEdit", entry{Text: text, Clicked: true})
	if err == nil && f.Kind == "text" {
		_, err = l.enterText(ctx, l.at.el.doc, f, text)
	}
	return err
}

// untickOthers takes away what is chosen and was not asked for.
func (l drawnList) untickOthers(ctx context.Context) error {
	for range maxUnticked {
		var id int
		if err := l.ask(ctx, &id, "surplus"); err != nil || id == 0 {
			return err
		}
		if err := l.mouse().click(ctx, l.at.pinned(l.element(id)), clickOptions{opens: true}); err != nil && !errors.Is(err, action.StaleRef) {
			return err
		}
	}
	return action.Errorf(action.TooLarge, "%s has more than %d other options chosen, and only that many were taken away: select again", l.at, maxUnticked)
}

// clear uses the list's own buttons, then its options, and then Backspace, until one of them has left nothing chosen.
func (l drawnList) clear(ctx context.Context) error {
	type state struct {
		Marked int    `json:"marked"`
		Shown  string `json:"shown"`
	}
	var before, now state
	if err := l.ask(ctx, &before, "state"); err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{
		l.untickOthers,
		func(ctx context.Context) error {
			if err := l.open(ctx); err != nil {
				return err
			}
			return l.untickOthers(ctx)
		},
		func(ctx context.Context) error { return l.keyboard().pressChord(ctx, l.at.el.doc.session, "Backspace") },
	} {
		if err := step(ctx); err != nil {
			return err
		}
		if err := l.ask(ctx, &now, "state"); err != nil || now.Marked == 0 && (now != before || now.Shown == "") {
			return err
		}
	}
	l.record(l.at, readBack{Value: now.Shown})
	return nil
}
