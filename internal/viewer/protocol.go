package viewer

import (
	"strings"
)

// Input is a message from a page. Type says which of the fields count.
type Input struct {
	Type string `json:"type"`
	// Seq numbers what a page sends again after it reconnects, so that nothing is applied twice. Zero is for the rest.
	Seq uint64 `json:"seq,omitempty"`

	// Page names the open page in a hello, and JustOpened says that this is its first socket.
	Page       string `json:"page,omitempty"`
	JustOpened bool   `json:"justOpened,omitempty"`
	Screen     Screen `json:"screen,omitzero"`

	Text string `json:"text,omitempty"`
	// Key, Code and KeyCode are those of a KeyboardEvent. Modifiers are CDP's bits, with Control for a Mac's Command.
	Key       string `json:"key,omitempty"`
	Code      string `json:"code,omitempty"`
	KeyCode   int    `json:"keyCode,omitempty"`
	Modifiers int    `json:"modifiers,omitempty"`

	// Phase is down, move or up. Points are on the Screen: the mouse, or the fingers that the phase is about.
	Phase  string  `json:"phase,omitempty"`
	Points []Point `json:"points,omitempty"`
	Clicks int     `json:"clicks,omitempty"`
	Scroll Point   `json:"scroll,omitzero"`

	// ID names a tab or a question. Accept, Text and Password answer the question.
	ID       string `json:"id,omitempty"`
	Accept   bool   `json:"accept,omitempty"`
	Password string `json:"password,omitempty"`
}

// Point is in CSS pixels. ID tells fingers apart.
type Point struct {
	X  float64 `json:"x"`
	Y  float64 `json:"y"`
	ID int     `json:"id,omitempty"`
}

// Screen is the room that a page has for the picture.
type Screen struct {
	Width  int `json:"width"`
	Height int `json:"height"`
	// Scale is its devicePixelRatio.
	Scale float64 `json:"scale"`
	Touch bool    `json:"touch,omitempty"`
}

// Output is a message to a page, with one field set. A picture is a binary message instead.
type Output struct {
	State *State `json:"state,omitempty"`
	Beat  *Beat  `json:"beat,omitempty"`
	// Notice is for the person to read.
	Notice string `json:"notice,omitempty"`
	// Copied answers each copy and cut, with no text if nothing was selected.
	Copied *string `json:"copied,omitempty"`
}

// Beat comes each second, so that a page knows a still picture from a stalled one.
type Beat struct {
	// Ack is the Seq of the last input that was dealt with.
	Ack uint64 `json:"ack"`
	// SecondsLeft is the time until control goes back by itself.
	SecondsLeft int `json:"secondsLeft,omitempty"`
}

// State is all that a page shows around the picture.
type State struct {
	// Control is agent, you, other, nobody (the holder has left) or returning.
	Control string `json:"control"`
	Reason  string `json:"reason,omitempty"`
	// TimedOut is true if the last handoff was abandoned.
	TimedOut bool `json:"timedOut,omitempty"`
	// Trouble is browser or page for one that does not answer, or crashed.
	Trouble string `json:"trouble,omitempty"`

	Tabs     []Tab     `json:"tabs"`
	Question *Question `json:"question,omitempty"`
	Focus    Focus     `json:"focus"`
}

// Tab is a tab or a popup.
type Tab struct {
	ID      string `json:"id"`
	Title   string `json:"title"`
	URL     string `json:"url"`
	Shown   bool   `json:"shown,omitempty"`
	Loading bool   `json:"loading,omitempty"`
}

// Focus is what would get the holder's typing.
type Focus struct {
	// Origin is that of the field's own document, which may be a frame of another site.
	Origin   string `json:"origin,omitempty"`
	Editable bool   `json:"editable,omitempty"`
	Secret   bool   `json:"secret,omitempty"`
	// Keyboard is the field's inputmode.
	Keyboard string `json:"keyboard,omitempty"`
	// Fields are the boxes in which a tap needs a keyboard: left, top, right and bottom. A phone shows its keyboard only
	// during the tap, so its page must know them before.
	Fields [][4]int `json:"fields,omitempty"`
}

// Question stands in for a piece of the browser's own interface, which no picture shows, or is one of ours.
type Question struct {
	ID string `json:"id"`
	// Kind is alert, confirm, prompt, beforeunload, login, file, list or picker, or else hold (the agent's script could
	// record the typing) or lost (typing did not arrive).
	Kind    string `json:"kind"`
	Origin  string `json:"origin,omitempty"`
	Message string `json:"message,omitempty"`
	// Value is what a prompt, list or picker starts with.
	Value string `json:"value,omitempty"`
	// Secret is set for a hold in a field for a password or a code, whose page cannot be kept.
	Secret  bool     `json:"secret,omitempty"`
	Options []Option `json:"options,omitempty"`
	// Field has the attributes for the page's own picker of a file, a date or a colour.
	Field Field `json:"field,omitzero"`
}

// Option is an entry of a list. Its value is its position.
type Option struct {
	Label    string `json:"label"`
	Group    string `json:"group,omitempty"`
	Value    string `json:"value"`
	Disabled bool   `json:"disabled,omitempty"`
}

// Field describes an input element.
type Field struct {
	Type     string `json:"type,omitempty"`
	Min      string `json:"min,omitempty"`
	Max      string `json:"max,omitempty"`
	Step     string `json:"step,omitempty"`
	Accept   string `json:"accept,omitempty"`
	Multiple bool   `json:"multiple,omitempty"`
}

func clip(text string, bytes int) string {
	if len(text) <= bytes {
		return text
	}
	return strings.ToValidUTF8(text[:bytes], "")
}
