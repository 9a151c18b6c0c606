package dom

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// On macOS the menu bar, not the page, turns these chords into edits, so CDP has to name them.
var editingCommands = map[string]string{
	"KeyA": "selectAll", "KeyC": "copy", "KeyV": "paste", "KeyX": "cut", "KeyZ": "undo", "Shift+KeyZ": "redo",
}

type keyEvent struct {
	Type      string   `json:"type"`
	Key       string   `json:"key"`
	Code      string   `json:"code,omitzero"`
	KeyCode   int      `json:"windowsVirtualKeyCode,omitzero"`
	Text      string   `json:"text,omitzero"`
	Modifiers int      `json:"modifiers,omitzero"`
	Location  int      `json:"location,omitzero"`
	IsKeypad  bool     `json:"isKeypad,omitzero"`
	Commands  []string `json:"commands,omitzero"`
}

// keySender sends key events with some modifiers held.
type keySender struct {
	call      *target.Call
	session   *cdp.Session
	modifiers []key
	bits      int
}

func (in Keyboard) newKeySender(ctx context.Context, session *cdp.Session, modifiers []string) (*keySender, error) {
	keys := &keySender{call: in.call, session: session}
	for _, name := range modifiers {
		if strings.EqualFold(strings.TrimSpace(name), "ControlOrMeta") {
			if err := in.page.findCommandKey(ctx); err != nil {
				return nil, err
			}
			name = in.page.commandKey
		}
		k, err := keyOf(name)
		if err != nil || k.modifier == 0 {
			return nil, action.Errorf(action.InvalidRequest, "only Control, Shift, Alt, Meta and ControlOrMeta can stand before + in a key; press other keys one at a time")
		}
		keys.modifiers = append(keys.modifiers, k)
	}
	return keys, nil
}

func (p *Page) findCommandKey(ctx context.Context) error {
	if p.commandKey != "" {
		return nil
	}
	var version struct {
		UserAgent string `json:"userAgent"`
	}
	if err := p.tab.Session().Conn().Browser().Call(ctx, "Browser.getVersion", cdp.Empty{}, &version); err != nil {
		return err
	}
	p.commandKey = "Control"
	if strings.Contains(version.UserAgent, "Macintosh") {
		p.commandKey = "Meta"
	}
	return nil
}

func (kb *keySender) send(ctx context.Context, kind string, k key, commands ...string) *cdp.Pending {
	event := keyEvent{Type: kind, Key: k.name, Code: k.code, KeyCode: k.keyCode, Modifiers: kb.bits, Commands: commands}
	if kind == "keyDown" {
		event.Text = k.text
	}
	if k.needsShift {
		event.Modifiers |= shiftBit
	}
	if event.IsKeypad = k.location == onTheNumpad; !event.IsKeypad {
		event.Location = k.location
	}
	return kb.session.Start(ctx, "Input.dispatchKeyEvent", event)
}

func (kb *keySender) holdModifiers(ctx context.Context) (sent []*cdp.Pending) {
	for _, k := range kb.modifiers {
		kb.bits |= k.modifier
		sent = append(sent, kb.send(ctx, "rawKeyDown", k))
	}
	return sent
}

func (kb *keySender) releaseModifiers(ctx context.Context) (sent []*cdp.Pending) {
	for _, k := range slices.Backward(kb.modifiers) {
		kb.bits &^= k.modifier
		sent = append(sent, kb.send(ctx, "keyUp", k))
	}
	return sent
}

// stroke presses and releases a key, with the modifiers held.
func (kb *keySender) stroke(ctx context.Context, k key, delayMs int) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	target.MarkStarted(kb.call)
	// What goes down must come up, even if a dialog or the deadline ends ctx in between.
	sending := context.WithoutCancel(ctx)
	sent := kb.holdModifiers(sending)
	shortcut := kb.bits&^shiftBit != 0
	switch {
	case kb.bits&shiftBit != 0 && k.shifted != "":
		k = layout()[k.shifted]
	case shortcut && kb.bits&shiftBit == 0 && strings.HasPrefix(k.code, "Key"):
		k = layout()[strings.ToLower(k.name)] // Control+A is written for Control+a.
	}
	kb.bits |= k.modifier
	var err error
	switch {
	case shortcut || k.text == "":
		sent = append(sent, kb.send(sending, "rawKeyDown", k, kb.commands(k)...))
	case k.code == "":
		// No key gives this character. It goes in as an input method would put it, between key events.
		err = kb.send(sending, "rawKeyDown", k).Wait(ctx, nil)
		sent = append(sent, insert(ctx, kb.session, k.text))
	default:
		sent = append(sent, kb.send(sending, "keyDown", k))
	}
	err = cmp.Or(err, holdDown(ctx, sent[len(sent)-1], delayMs))
	kb.bits &^= k.modifier
	sent = append(append(sent, kb.send(sending, "keyUp", k)), kb.releaseModifiers(sending)...)
	return cmp.Or(err, waitAll(ctx, sent))
}

func (kb *keySender) commands(k key) []string {
	if kb.bits&^shiftBit != metaBit {
		return nil
	}
	if kb.bits&shiftBit != 0 {
		k.code = "Shift+" + k.code
	}
	if command, ok := editingCommands[k.code]; ok {
		return []string{command}
	}
	return nil
}

// Press presses a key, with any modifiers that stand before it. A key from CDP never reaches the browser's own
// shortcuts, so if the page leaves one of those alone, Shortcut says what the browser would have done.
func (in Keyboard) Press(ctx context.Context, params action.Press) error {
	keys, k, err := in.parseChord(ctx, in.page.tab.Session(), params.Key)
	if err != nil {
		return err
	}
	in.watchChooser()
	var expected struct {
		Frame   int  `json:"frame"`
		Watched bool `json:"watched"`
		InText  bool `json:"inText"`
	}
	doc, err := in.page.focusedDocument(ctx, func(doc *document) (int, error) {
		expected.Frame = 0
		err := doc.call(ctx, &expected, "expectKey")
		return expected.Frame, err
	})
	if _, unreadableFrame := errors.AsType[*refusal](err); err != nil && !unreadableFrame {
		return err
	}
	send := func() error { return keys.stroke(ctx, k, params.DelayMs) }
	var seen struct {
		Arrived   bool `json:"arrived"`
		Prevented bool `json:"prevented"`
	}
	if !expected.Watched {
		err = send()
	} else if err = doc.witness(ctx, &seen, send, arrivalWait, "keyResult"); err == nil && !seen.Arrived {
		in.call.Note("The key was sent, but the page was not seen to get it. Click where it should go, and check the result.")
	}
	if err != nil || seen.Prevented {
		return ignoreStale(err)
	}
	return in.noteShortcut(ctx, keys.modifiers, k, expected.InText)
}

// focusedDocument follows the focus down through frames. ask returns the id of the frame element that has it, or 0.
func (p *Page) focusedDocument(ctx context.Context, ask func(*document) (int, error)) (focused *document, err error) {
	var find func(*document) error
	find = func(doc *document) error {
		focused = doc
		frame, err := ask(doc)
		if err != nil || frame == 0 {
			return err
		}
		return doc.inFrame(ctx, frame, find)
	}
	err = p.readTop(ctx, find)
	return focused, err
}

func (in Keyboard) parseChord(ctx context.Context, session *cdp.Session, chord string) (*keySender, key, error) {
	modifiers, last := splitChord(chord)
	keys, err := in.newKeySender(ctx, session, modifiers)
	if err != nil {
		return nil, key{}, err
	}
	k, err := keyOf(last)
	return keys, k, err
}

func (in Keyboard) pressChord(ctx context.Context, session *cdp.Session, chord string) error {
	keys, k, err := in.parseChord(ctx, session, chord)
	if err != nil {
		return err
	}
	return keys.stroke(ctx, k, 0)
}

func insert(ctx context.Context, session *cdp.Session, text string) *cdp.Pending {
	return session.Start(ctx, "Input.insertText", struct {
		Text string `json:"text"`
	}{text})
}

// InsertText inserts text at the caret, in whichever frame that is.
func (in Keyboard) InsertText(ctx context.Context, params action.InsertText) error {
	var caret struct {
		closedRootCount
		Frame    int  `json:"frame"`
		Editable bool `json:"editable"`
		Plain    bool `json:"plain"`
	}
	doc, err := in.page.focusedDocument(ctx, func(doc *document) (int, error) {
		caret.Frame = 0
		err := doc.read(ctx, &caret, "caret")
		return caret.Frame, err
	})
	if err != nil {
		return err
	}
	if !caret.Editable {
		return action.Errorf(action.NotActionable, "no text field has the focus: click one first, or use type")
	}
	target.MarkStarted(in.call)
	text := params.Text
	if strings.Contains(text, "\n") {
		if err := doc.call(ctx, &text, "insertLines", text); err != nil || text == "" {
			return ignoreStale(err)
		}
	}
	send := func() error { return insert(ctx, doc.session, text).Wait(ctx, nil) }
	if !caret.Plain {
		return send() // An editor takes text in a way of its own, with no input event.
	}
	var arrived bool
	if err = doc.witness(ctx, &arrived, send, arrivalWait, "arrived"); err == nil && !arrived {
		return action.Errorf(action.NotActionable, "the field that has the focus did not take the text: it is full, or the page refuses insertion. Use type")
	}
	return ignoreStale(err)
}
