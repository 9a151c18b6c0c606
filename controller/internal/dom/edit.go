package dom

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// maxSliderSteps bounds the key presses that move one slider.
const maxSliderSteps = 1000

// entry is a value to enter. It is the second argument of beginEdit in script/edit.js.
type entry struct {
	Text   string `json:"text"`
	Slowly bool   `json:"slowly,omitzero"`
	// Commit has the browser send its change event at once, which otherwise waits for Enter or for the focus to leave.
	Commit bool `json:"commit,omitzero"`
	// final makes the text the field's value, where it could also be a search of its options.
	final bool
	// keepsOpen leaves its suggestions on show even so.
	keepsOpen bool
	// Last marks typing that ends the action.
	Last bool `json:"last,omitzero"`
	// Clicked is set once the field has had the click that it asked for.
	Clicked bool `json:"clicked,omitzero"`
}

// field is the answer of beginEdit.
type field struct {
	ID      int     `json:"id"`
	Kind    string  `json:"kind"`
	Attempt attempt `json:"attempt"`
	// Suggests marks a combobox that takes text.
	Suggests bool `json:"suggests"`
	// Idle marks a field that is to be emptied, and is empty.
	Idle bool `json:"idle"`
}

// readBack is how a field compares with what was entered.
type readBack struct {
	Same   bool   `json:"same"`
	Secret bool   `json:"secret"`
	Value  string `json:"value"`
}

func (in Form) record(at locator, read readBack) {
	switch {
	case read.Secret:
		in.call.Note("The page changed the password that was entered in %s.", at)
	case !read.Same:
		in.Changed = slices.DeleteFunc(in.Changed, func(earlier action.ChangedValue) bool { return earlier.Ref == at.ref })
		in.Changed = append(in.Changed, action.ChangedValue{Ref: at.ref, Value: read.Value})
	}
}

// recheckLater reads a field again once the page has settled, since what follows may undo it.
func (in Form) recheckLater(ctx context.Context, at locator, el element) {
	remembered := el.doc.start(ctx, "remember", el)
	in.pending = append(in.pending, func(ctx context.Context) {
		if el.doc.finish(ctx, remembered, nil) != nil {
			return // That it had gone has been said.
		}
		ctx, cancel := context.WithTimeout(ctx, min(time.Second, timeLeft(ctx)/2)) // A navigation holds the call back.
		defer cancel()
		var read readBack
		switch err := el.call(ctx, &read, "recheck"); {
		case err == nil:
			in.record(at, read)
		case isRefusal(err, stale) && !errors.Is(err, errDocumentGone):
			in.call.Note("The page has replaced %s since it was set, so it may have lost its value. Take a snapshot.", at)
		}
	})
}

// Type replaces the content of a field.
func (in Form) Type(ctx context.Context, params action.Type) error {
	at := locator{ref: params.Ref, selector: params.Selector}
	// An action waits for no answer on a WebSocket, so a second look would come too early for that.
	requested, stop := watchRequests(in.page.sessions(), requestSent)
	defer stop()
	el, err := in.set(ctx, at, entry{Text: params.Text, Slowly: params.Slowly, Commit: !params.Submit, Last: !params.Submit})
	if err == nil && !params.Submit && requested() {
		in.recheckLater(ctx, at, el)
	}
	if err != nil || !params.Submit {
		return err
	}
	var invalidForm bool
	if err := el.call(ctx, &invalidForm, "invalidForm"); errors.Is(err, errDocumentGone) {
		in.call.Note("The page navigated as the text went in, so Enter was not pressed.")
		return nil
	} else if ignoreStale(err) != nil {
		return err
	}
	if err = in.keyboard().pressChord(ctx, el.doc.session, "Enter"); err == nil && invalidForm {
		in.noteInvalidField(ctx, el.doc)
	}
	return err
}

// noteInvalidField says why the browser stopped a form. It shows a person a bubble, which no snapshot holds.
func (in *Input) noteInvalidField(ctx context.Context, doc *document) {
	// If the page sent the form by script after all, the navigation holds this call back.
	ctx, cancel := context.WithTimeout(ctx, min(time.Second, timeLeft(ctx)/2))
	defer cancel()
	var stopped struct {
		ID     int    `json:"id"`
		Reason string `json:"reason"`
	}
	if doc.call(ctx, &stopped, "invalidField") == nil && stopped.ID != 0 {
		in.call.Note("The browser did not send the form: the field %s %s.", element{doc: doc, ID: stopped.ID}.ref(), stopped.Reason)
	}
}

// Fill sets fields in order, and then leaves the last.
func (in Form) Fill(ctx context.Context, params action.Fill) error {
	var el element
	for i, each := range params.Fields {
		at := locator{ref: each.Ref}
		var err error
		el, err = in.set(ctx, at, entry{Text: each.Value, Commit: true, final: true, keepsOpen: i == len(params.Fields)-1})
		if failure, ok := errors.AsType[*action.Error](err); ok && i > 0 && ctx.Err() == nil {
			failure.Message = fmt.Sprintf("fields[%d]: %s. The %d before it were set", i, failure.Message, i)
		}
		if err != nil {
			return err
		}
		in.recheckLater(ctx, at, el)
	}
	el.doc.start(ctx, "leave", el)
	return nil
}

// set gives a field a value in the way that its kind needs, reads it back, and returns the field.
func (in Form) set(ctx context.Context, at locator, value entry) (element, error) {
	var f field
	var el element
	err := in.page.withElement(ctx, at, func(found element) error {
		err := found.call(ctx, &f, "beginEdit", value)
		if el = (element{found.doc, f.ID, true}); err != nil || f.Kind != "click" {
			return err
		}
		// A field that the mouse does not reach can still take the keyboard.
		err = in.mouse().clickOnce(ctx, el, clickOptions{opens: true})
		if _, refused := errors.AsType[*refusal](err); err != nil && !refused {
			return err
		}
		value.Clicked, value.Last = true, false
		err = found.call(ctx, &f, "beginEdit", value)
		el.ID = f.ID
		return err
	})
	if err != nil {
		return el, err
	}
	at = at.pinned(el)
	var read readBack
	switch f.Kind {
	case "check":
		return el, in.check(ctx, at, value.Text)
	case "choice":
		return el, in.choose(ctx, at, []string{value.Text})
	case "slider":
		return el, explain(in.slide(ctx, at, value.Text), at)
	case "widget":
		err = in.markUnlessRefused(el.call(ctx, &read, "setWidget", value.Text))
	default:
		read, err = in.enterText(ctx, el.doc, f, value.Text)
	}
	if err == nil && f.Suggests && value.final {
		var onlySearches bool
		if err = el.call(ctx, &onlySearches, "onlySearches"); onlySearches {
			return el, in.choose(ctx, at, []string{value.Text})
		}
		if value.final, value.Clicked = false, false; err == nil && value.keepsOpen {
			return in.set(ctx, at, value)
		}
	}
	switch {
	case err == nil:
		in.record(at, read)
	case isRefusal(err, stale):
		in.call.Note("The page replaced %s as it was filled, so its value could not be read back.", at)
	default:
		return el, explain(err, at)
	}
	return el, nil
}

// check clicks a checkbox, a radio button or a switch if it is not as wanted.
func (in Form) check(ctx context.Context, at locator, value string) error {
	var wanted string
	switch strings.ToLower(strings.TrimSpace(value)) {
	case "true", "1", "on", "yes", "checked":
		wanted = "true"
	case "false", "0", "off", "no", "unchecked", "":
		wanted = "false"
	default:
		return action.Errorf(action.InvalidRequest, "%s is a checkbox or a radio button, so its value must be true or false", at)
	}
	var state struct {
		Checked string `json:"checked"`
		Radio   bool   `json:"radio"`
	}
	if err := at.el.call(ctx, &state, "checkState"); err != nil {
		return explain(err, at)
	}
	if state.Radio && wanted == "false" && state.Checked == "true" {
		return action.Errorf(action.NotActionable, "%s is a radio button, which cannot be cleared: choose another of its group", at)
	}
	// A mixed box may need a second click.
	for clicks := 0; state.Checked != wanted && clicks < 2; clicks++ {
		before := state.Checked
		if err := in.mouse().click(ctx, at, clickOptions{}); err != nil {
			return err
		}
		for looks := 0; state.Checked == before && looks < 3; looks++ {
			if err := at.el.call(ctx, &state, "checkState", looks > 0); err != nil {
				return ignoreStale(err)
			}
		}
		if before != "mixed" {
			break
		}
	}
	in.record(at, readBack{Same: state.Checked == wanted, Value: state.Checked})
	return nil
}

// slide moves an ARIA slider with the arrow keys until it reaches a value, passes it or stops.
func (in Form) slide(ctx context.Context, at locator, value string) error {
	wanted, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
	if err != nil || math.IsNaN(wanted) {
		return action.Errorf(action.InvalidRequest, "%s is a slider, so its value must be a number", at)
	}
	var now float64
	if err := at.el.call(ctx, &now, "sliderValue", nil); err != nil {
		return err
	}
	up := wanted > now
	arrow := map[bool]string{true: "ArrowUp", false: "ArrowDown"}[up]
	for steps := 0; now != wanted && (wanted > now) == up && steps < maxSliderSteps; steps++ {
		before := now
		if err := cmp.Or(in.keyboard().pressChord(ctx, at.el.doc.session, arrow), at.el.call(ctx, &now, "sliderValue", before)); err != nil {
			return err
		}
		if now == before {
			break
		}
	}
	in.record(at, readBack{Same: now == wanted, Value: strconv.FormatFloat(now, 'f', -1, 64)})
	return nil
}
