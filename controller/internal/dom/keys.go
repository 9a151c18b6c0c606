package dom

import (
	"fmt"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// The bits of CDP's modifiers.
const (
	altBit = 1 << iota
	controlBit
	metaBit
	shiftBit
)

const (
	onTheLeft = 1 + iota
	onTheRight
	onTheNumpad
)

// key is a key of a US keyboard, or a character that is on none.
type key struct {
	name    string // KeyboardEvent.key
	code    string // KeyboardEvent.code
	keyCode int
	text    string
	// shifted is the character that the key gives with Shift. needsShift marks that character's own entry.
	shifted    string
	needsShift bool
	modifier   int
	location   int // KeyboardEvent.location
}

// layout holds characters as they are, and names and codes in lower case.
var layout = sync.OnceValue(func() map[string]key {
	keys := map[string]key{}
	printable := func(plain, shifted, code string, keyCode int) {
		keys[plain] = key{name: plain, code: code, keyCode: keyCode, text: plain, shifted: shifted}
		keys[shifted] = key{name: shifted, code: code, keyCode: keyCode, text: shifted, needsShift: true}
		keys[strings.ToLower(code)] = keys[plain]
	}
	for c := 'A'; c <= 'Z'; c++ {
		printable(strings.ToLower(string(c)), string(c), "Key"+string(c), int(c))
	}
	for i, shifted := range ")!@#$%^&*(" {
		digit := fmt.Sprint(i)
		printable(digit, string(shifted), "Digit"+digit, '0'+i)
		keys["numpad"+digit] = key{name: digit, code: "Numpad" + digit, keyCode: 96 + i, text: digit, location: onTheNumpad}
	}
	for pair, k := range map[string]key{
		";:": {code: "Semicolon", keyCode: 186}, "=+": {code: "Equal", keyCode: 187}, ",<": {code: "Comma", keyCode: 188},
		"-_": {code: "Minus", keyCode: 189}, ".>": {code: "Period", keyCode: 190}, "/?": {code: "Slash", keyCode: 191},
		"`~": {code: "Backquote", keyCode: 192}, "[{": {code: "BracketLeft", keyCode: 219}, `\|`: {code: "Backslash", keyCode: 220},
		"]}": {code: "BracketRight", keyCode: 221}, `'"`: {code: "Quote", keyCode: 222},
	} {
		printable(pair[:1], pair[1:], k.code, k.keyCode)
	}
	named := map[string]int{
		"Backspace": 8, "Tab": 9, "Pause": 19, "CapsLock": 20, "Escape": 27, "PageUp": 33, "PageDown": 34, "End": 35, "Home": 36,
		"ArrowLeft": 37, "ArrowUp": 38, "ArrowRight": 39, "ArrowDown": 40, "PrintScreen": 44, "Insert": 45, "Delete": 46,
		"ContextMenu": 93, "NumLock": 144, "ScrollLock": 145, "Clear": 12, "Help": 47,
		"BrowserBack": 166, "BrowserForward": 167, "BrowserRefresh": 168, "BrowserStop": 169, "BrowserSearch": 170, "BrowserFavorites": 171,
		"BrowserHome": 172, "AudioVolumeMute": 173, "AudioVolumeDown": 174, "AudioVolumeUp": 175, "MediaTrackNext": 176,
		"MediaTrackPrevious": 177, "MediaStop": 178, "MediaPlayPause": 179,
	}
	for n := 1; n <= 24; n++ {
		named[fmt.Sprint("F", n)] = 111 + n
	}
	for name, keyCode := range named {
		keys[strings.ToLower(name)] = key{name: name, code: name, keyCode: keyCode}
	}
	keys["enter"] = key{name: "Enter", code: "Enter", keyCode: 13, text: "\r"}
	keys["numpadenter"] = key{name: "Enter", code: "NumpadEnter", keyCode: 13, text: "\r", location: onTheNumpad}
	for text, k := range map[string]key{
		"*": {code: "NumpadMultiply", keyCode: 106}, "+": {code: "NumpadAdd", keyCode: 107}, ",": {code: "NumpadComma", keyCode: 108},
		"-": {code: "NumpadSubtract", keyCode: 109}, ".": {code: "NumpadDecimal", keyCode: 110}, "/": {code: "NumpadDivide", keyCode: 111},
		"=": {code: "NumpadEqual", keyCode: 187},
	} {
		k.name, k.text, k.location = text, text, onTheNumpad
		keys[strings.ToLower(k.code)] = k
	}
	keys[" "] = key{name: " ", code: "Space", keyCode: 32, text: " "}
	keys["altgraph"] = key{name: "AltGraph", code: "AltRight", keyCode: 225, location: onTheRight}
	for _, k := range []key{
		{name: "Shift", keyCode: 16, modifier: shiftBit}, {name: "Control", keyCode: 17, modifier: controlBit},
		{name: "Alt", keyCode: 18, modifier: altBit}, {name: "Meta", keyCode: 91, modifier: metaBit},
	} {
		k.code, k.location = k.name+"Left", onTheLeft
		keys[strings.ToLower(k.name)], keys[strings.ToLower(k.code)] = k, k
		if k.code, k.location = k.name+"Right", onTheRight; k.name == "Meta" {
			k.keyCode++
		}
		keys[strings.ToLower(k.code)] = k
	}
	for alias, name := range map[string]string{
		"esc": "escape", "return": "enter", "\n": "enter", "del": "delete", "ctrl": "control", "cmd": "meta", "command": "meta",
		"option": "alt", "space": " ", "spacebar": " ", "plus": "+", "up": "arrowup", "down": "arrowdown", "left": "arrowleft",
		"right": "arrowright", "pgup": "pageup", "pgdn": "pagedown", "\r": "enter",
	} {
		keys[alias] = keys[name]
	}
	return keys
})

// keyOf finds a key by its character, name, code or alias.
func keyOf(name string) (key, error) {
	if utf8.RuneCountInString(name) == 1 {
		return keyOfCharacter(name), nil
	}
	if k, ok := layout()[strings.ToLower(strings.TrimSpace(name))]; ok {
		return k, nil
	}
	return key{}, action.Errorf(action.InvalidRequest,
		"key must be one character or a name such as Enter, Tab, Escape, Backspace, ArrowDown, PageDown or F2, after any "+
			"of Control+, Shift+, Alt+, Meta+ and ControlOrMeta+; to enter text use type")
}

func keyOfCharacter(character string) key {
	if k, ok := layout()[character]; ok {
		return k
	}
	return key{name: character, text: character}
}

// splitChord splits "Control+Shift+a" into its modifiers and its key. The key may itself be "+".
func splitChord(chord string) (modifiers []string, last string) {
	for {
		i := strings.Index(chord[min(1, len(chord)):], "+") + 1
		if i == 0 {
			return modifiers, chord
		}
		modifiers, chord = append(modifiers, chord[:i]), chord[i+1:]
	}
}
