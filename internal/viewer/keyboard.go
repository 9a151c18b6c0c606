package viewer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	maxTextBytes = 256 << 10
	// maxKeyedRunes is the longest text that is typed key by key. A longer one is pasted.
	maxKeyedRunes = 256

	// CDP's modifiers.
	altKey, controlKey, metaKey, shiftKey = 1, 2, 4, 8
)

var (
	errNoField = errors.New("no field is selected, so that went nowhere. Select a field first")
	// errHeld means that the person has been asked about the agent's script instead.
	errHeld = errors.New("the typing was held back")
)

// typeInto applies what comes from the keyboard. Once part of it has failed to arrive, a question stops the rest: a
// password that lacks a letter must not be followed by its Enter.
func (s *stage) typeInto(t *tab, in Input) (err error) {
	ctx, cancel := s.pageContext(browserTimeout)
	defer cancel()
	asking := read(s.v, func() (kind string) {
		if len(s.questions) > 0 {
			kind = s.questions[0].Kind
		}
		return kind
	})
	switch {
	case in.Type == "copy" || in.Type == "cut":
		var text string
		if asking == "" {
			text, err = s.copy(ctx, t, in.Type == "cut")
		}
		s.giveCopy(text)
		return err
	case asking == "hold" || asking == "lost":
		return nil
	case asking != "":
		err = errAsked
	case len(in.Text) > maxTextBytes:
		return fmt.Errorf("nothing was pasted: the limit is %d KiB of text at a time", maxTextBytes>>10)
	case in.Type == "key":
		err = s.pressKey(ctx, t, in)
	case in.Type == "pasteCopied":
		err = s.paste(ctx, t, read(s.v, func() string { return s.v.control.copied }))
	case in.Type == "paste" || utf8.RuneCountInString(in.Text) > maxKeyedRunes:
		err = s.paste(ctx, t, in.Text)
	default:
		err = s.typeText(ctx, t, in)
	}
	switch {
	case err == nil, errors.Is(err, errHeld):
		return nil
	case errors.Is(err, errNoField), errors.Is(err, errAsked):
		return err
	}
	s.v.update(func() { s.askLocked(&question{Question: Question{Kind: "lost"}, target: t.ID, session: t.session}) })
	return nil
}

// typeText types what the person's own keyboard, layout and input method have produced, one key for each character.
func (s *stage) typeText(ctx context.Context, t *tab, in Input) (err error) {
	for _, r := range in.Text {
		if r == '\n' {
			if err := s.pressKey(ctx, t, Input{Key: "Enter", Code: "Enter", KeyCode: 13}); err != nil {
				return err
			}
			continue
		}
		// For each, since a page may move the focus as it is typed in.
		f, failure := s.admitText(ctx, t)
		if failure != nil {
			return failure
		}
		if f.Nothing && r != ' ' {
			err = errNoField // The page gets the key all the same, as it may have shortcuts.
		}
		key := params{"key": string(r), "text": string(r), "unmodifiedText": string(r), "modifiers": in.Modifiers & shiftKey}
		if key["code"], key["windowsVirtualKeyCode"] = in.Code, in.KeyCode; in.Code == "" || in.Text != string(r) {
			key["code"], key["windowsVirtualKeyCode"] = usualKey(r)
		}
		if err := stroke(ctx, t, key); err != nil {
			return err
		}
	}
	return err
}

// usualKey is for a character that came from no key, as on a phone. Some pages take a digit only by its key.
func usualKey(r rune) (code string, keyCode int) {
	switch upper := unicode.ToUpper(r); {
	case r == ' ':
		return "Space", ' '
	case '0' <= r && r <= '9':
		return "Digit" + string(r), int(r)
	case r < utf8.RuneSelf && unicode.IsLetter(r):
		return "Key" + string(upper), int(upper)
	}
	return "", 0
}

// editingCommands are needed by a browser on a Mac, where the menu bar would run them.
var editingCommands = map[string]string{"a": "selectAll", "z": "undo", "Z": "redo", "y": "redo"}

// pressKey presses a key that enters no text.
func (s *stage) pressKey(ctx context.Context, t *tab, in Input) error {
	command := in.Modifiers&^shiftKey == controlKey
	// These would use the clipboard of the browser's machine, or open its menu.
	if in.Key == "Insert" || in.Key == "ContextMenu" || in.Modifiers&(controlKey|metaKey) != 0 && strings.ContainsRune("CVX", rune(in.KeyCode)) {
		return nil
	}
	key := params{"key": in.Key, "code": in.Code, "windowsVirtualKeyCode": in.KeyCode, "modifiers": in.Modifiers}
	if name := editingCommands[in.Key]; command && name != "" {
		key["commands"] = []string{name}
	}
	if command && runtime.GOOS == "darwin" {
		key["modifiers"] = in.Modifiers&shiftKey | metaKey
	}
	if in.Key == "Enter" && in.Modifiers&^shiftKey == 0 {
		key["text"] = "\r"
	}
	brief, cancel := context.WithTimeout(ctx, pressTimeout)
	defer cancel()
	_, _ = s.locate(brief, t) // The key may be on "Show password".
	return stroke(ctx, t, key)
}

// stroke presses and releases together, so that no lost connection can leave a key down.
func stroke(ctx context.Context, t *tab, key params) error {
	if key["type"] = "rawKeyDown"; key["text"] != nil {
		key["type"] = "keyDown"
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	down := t.session.Start(ctx, "Input.dispatchKeyEvent", key)
	key["type"] = "keyUp"
	delete(key, "commands")
	up := t.session.Start(ctx, "Input.dispatchKeyEvent", key)
	err := errors.Join(down.Wait(ctx, nil), up.Wait(ctx, nil))
	if errors.Is(err, errAsked) || errors.Is(err, cdp.ErrDetached) {
		return nil // The key opened a dialog, or closed the tab.
	}
	return err
}

// paste gives the page a paste event, and inserts the text unless the page takes it. No clipboard ever holds it.
func (s *stage) paste(ctx context.Context, t *tab, text string) error {
	f, err := s.admitText(ctx, t)
	if err != nil {
		return err
	}
	var outcome struct {
		Taken bool   `json:"taken"`
		Text  string `json:"text"`
	}
	switch err := f.world.Call(ctx, &outcome, "function (text) { return typing.paste(text) }", text); {
	case cdp.IsRefusal(err), errors.Is(err, errAsked), outcome.Taken:
		return nil // A page that has a whole code may leave at once.
	case err != nil:
		return err
	case !f.Editable:
		return errNoField
	}
	if _, err := s.admitText(ctx, t); err != nil { // The event may have moved the focus.
		return err
	}
	return t.session.Call(ctx, "Input.insertText", params{"text": outcome.Text}, nil)
}

// giveCopy passes text to the holder's own clipboard.
func (s *stage) giveCopy(text string) {
	s.v.update(func() {
		s.v.control.copied = cmp.Or(text, s.v.control.copied)
		s.tellHolderLocked(Output{Copied: &text})
	})
}

func (s *stage) copy(ctx context.Context, t *tab, cut bool) (text string, err error) {
	f, err := s.locate(ctx, t)
	if err == nil {
		err = f.world.Call(ctx, &text, "function (order) { return typing.copy(order) }", params{"cut": cut, "maxLength": maxTextBytes / 3})
	}
	return text, err
}
