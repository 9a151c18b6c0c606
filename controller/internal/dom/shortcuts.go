package dom

import "context"

// Shortcut is a navigation that a key asks of the browser.
type Shortcut int

// The shortcuts. The zero value is none.
const (
	Reload Shortcut = 1 + iota
	Back
	Forward
)

// chord is a key's code with the bits of its modifiers. On macOS, Meta counts as Control.
type chord struct {
	bits int
	code string
}

var navigatingKeys = map[chord]Shortcut{
	{0, "F5"}: Reload, {controlBit, "F5"}: Reload, {shiftBit, "F5"}: Reload, {0, "BrowserRefresh"}: Reload,
	{controlBit, "KeyR"}: Reload, {controlBit | shiftBit, "KeyR"}: Reload,
	{altBit, "ArrowLeft"}: Back, {0, "BrowserBack"}: Back, {metaBit, "BracketLeft"}: Back,
	{altBit, "ArrowRight"}: Forward, {0, "BrowserForward"}: Forward, {metaBit, "BracketRight"}: Forward,
}

// windowKeys are the shortcuts of the browser's window, with what to use for each.
var windowKeys = map[chord]string{
	{controlBit, "KeyT"}: "open", {controlBit, "KeyN"}: "open", {controlBit | shiftBit, "KeyT"}: "open", {controlBit | shiftBit, "KeyN"}: "open",
	{controlBit, "KeyW"}: "close", {controlBit, "F4"}: "close", {altBit, "F4"}: "close",
	{controlBit, "KeyL"}: "navigate", {altBit, "KeyD"}: "navigate", {0, "F6"}: "navigate", {altBit, "Home"}: "navigate", {0, "BrowserHome"}: "navigate",
	{controlBit, "Tab"}: "tabs and focus", {controlBit | shiftBit, "Tab"}: "tabs and focus",
	{controlBit, "KeyF"}: "snapshot with query", {0, "F3"}: "snapshot with query",
	{controlBit, "KeyP"}: "pdf", {controlBit, "KeyS"}: "pdf", {0, "F12"}: "console", {controlBit | shiftBit, "KeyI"}: "console",
	{controlBit, "Equal"}: "resize", {controlBit, "Minus"}: "resize", {controlBit, "Digit0"}: "resize", {0, "F11"}: "resize",
}

// noteShortcut deals with a key that the page has left to the browser.
func (in Keyboard) noteShortcut(ctx context.Context, modifiers []key, k key, inText bool) error {
	pressed := chord{code: k.code}
	for _, modifier := range modifiers {
		pressed.bits |= modifier.modifier
	}
	if in.Shortcut = navigatingKeys[pressed]; in.Shortcut == 0 && pressed.bits&metaBit != 0 {
		pressed.bits ^= metaBit | controlBit
		in.Shortcut = navigatingKeys[pressed]
	}
	if instead, known := windowKeys[pressed]; known {
		in.call.Note("The page left that key to the browser's window, which keys do not reach. If you meant the browser's shortcut, use %s.", instead)
	}
	if in.Shortcut == 0 || pressed.bits != altBit || !inText {
		return nil
	}
	// On macOS those keys move the caret by a word.
	err := in.page.findCommandKey(ctx)
	if err != nil || in.page.commandKey == "Meta" {
		in.Shortcut = 0
	}
	return err
}
