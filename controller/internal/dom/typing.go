package dom

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"unicode/utf8"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// attempt is an Attempt of script/typing.js: one way to send a text.
type attempt struct {
	Way string `json:"way"`
	// Text is empty for all of it.
	Text      string `json:"text"`
	SelectAll bool   `json:"selectAll"`
}

// typingResult is a read-back, unless the page has not taken the text and there is another way to try.
type typingResult struct {
	readBack
	Untaken bool            `json:"untaken"`
	Empty   bool            `json:"empty"`
	Barrier json.RawMessage `json:"barrier"`
}

// composing is what an input method presses before it inserts text.
var composing = key{name: "Process", keyCode: 229}

// enterText types over a field that beginEdit has made ready, in each way that the script names until one works.
func (in Form) enterText(ctx context.Context, doc *document, f field, text string) (read readBack, err error) {
	if f.Idle {
		err = doc.call(ctx, &read, "endTyping")
		return read, err
	}
	defer func() {
		if err != nil {
			doc.start(context.WithoutCancel(ctx), "abandon")
		}
	}()
	requested, stop := watchRequests([]*cdp.Session{doc.session}, requestSent, frameSent)
	defer stop()
	for next := f.Attempt; ; {
		if next.Text == "" {
			next.Text = text
		}
		result, err := in.try(ctx, doc, next)
		if err != nil || !result.Untaken {
			in.page.barrier = earlyBarrier{in.call, result.Barrier}
			return result.readBack, err
		}
		// A page that has emptied the field and told its server has used the text, and must not get it twice.
		if result.Empty && requested() {
			err = doc.call(ctx, &read, "endTyping")
			return read, err
		}
		next = attempt{}
		if err := doc.call(ctx, &next, "tryNextWay"); err != nil {
			return read, err
		}
	}
}

func (in Form) try(ctx context.Context, doc *document, a attempt) (result typingResult, err error) {
	if err := context.Cause(ctx); err != nil {
		return result, err
	}
	target.MarkStarted(in.call)
	if a.SelectAll {
		selectAll := func() error { return in.keyboard().pressChord(ctx, doc.session, "ControlOrMeta+a") }
		if err := doc.witness(ctx, nil, selectAll, arrivalWait, "afterSelectAll"); err != nil {
			return result, err
		}
	}
	keys := &keySender{call: in.call, session: doc.session}
	switch {
	case a.Text == "":
		err = doc.witness(ctx, &result, func() error { return keys.stroke(ctx, layout()["backspace"], 0) }, arrivalWait, "typed", true)
	case a.Way == "insert":
		err = doc.witness(ctx, &result, func() error { return keys.compose(ctx, a.Text, !a.SelectAll) }, arrivalWait, "typed", true)
	case a.Way == "paste":
		err = doc.call(ctx, &result, "pasteTyping")
	default:
		if err = keys.typeEach(ctx, doc, a.Text); err == nil {
			err = doc.call(ctx, &result, "typed", false)
		}
	}
	return result, err
}

// compose inserts text between key events, as an input method does, for the pages that look at a field when a key moves.
// An editor gets no press, which it would take for the start of a composition.
func (kb *keySender) compose(ctx context.Context, text string, press bool) error {
	var sent []*cdp.Pending
	if press {
		sent = append(sent, kb.send(ctx, "rawKeyDown", composing))
	}
	last, _ := utf8.DecodeLastRuneInString(text)
	released := keyOfCharacter(string(last))
	if released.name == "Enter" {
		released = composing
	}
	return waitAll(ctx, append(sent, insert(ctx, kb.session, text), kb.send(ctx, "keyUp", released)))
}

// typeEach presses a key for each character, for as long as the field keeps the focus.
func (kb *keySender) typeEach(ctx context.Context, doc *document, text string) error {
	characters := strings.Split(text, "")
	for i, character := range characters {
		more := i+1 < len(characters)
		err := doc.witness(ctx, nil, func() error { return kb.stroke(ctx, keyOfCharacter(character), 0) }, arrivalWait, "afterKey", more)
		if more && errors.Is(err, errDocumentGone) {
			return &refusal{Kind: failed, Message: "went with its page before all of the text was typed"}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

const requestSent, frameSent = "Network.requestWillBeSent", "Network.webSocketFrameSent"

// watchRequests tells whether a page has asked its server for anything since, in the ways that the events name.
func watchRequests(sessions []*cdp.Session, events ...string) (requested func() bool, stop func()) {
	var seen atomic.Bool
	var unlisten []func()
	for _, session := range sessions {
		for _, event := range events {
			unlisten = append(unlisten, session.Listen(event, func([]byte) { seen.Store(true) }))
		}
	}
	return seen.Load, func() {
		for _, each := range unlisten {
			each()
		}
	}
}
