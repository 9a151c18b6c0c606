package action

import (
	"encoding/base64"
	"strings"
)

var inputSpecs = []*Spec{
	declare[Click](Spec{Name: "click", Help: "Click an element", Kind: "click", CLI: "click <ref>", Example: "e5 --double"}),
	declare[ClickCoords](Spec{Name: "clickCoords", Help: "Click a point of the viewport", Kind: "clickCoords", CLI: "click-coords <x> <y>", Example: "120 340"}),
	declare[Type](Spec{Name: "type", Help: "Replace a field's text", Kind: "type", CLI: "type <ref> <text>", Example: "e3 'hello' --submit"}),
	declare[InsertText](Spec{Name: "insertText", Help: "Insert text at the caret", Kind: "insertText"}),
	declare[Press](Spec{Name: "press", Help: "Press a key or a chord", Kind: "press", CLI: "press <key>", Example: "Control+a"}),
	declare[Hover](Spec{Name: "hover", Help: "Move the mouse over an element", Kind: "hover", CLI: "hover <ref>", Example: "e5"}),
	declare[ScrollIntoView](Spec{Name: "scrollIntoView", Help: "Scroll an element into view", Kind: "scrollIntoView", CLI: "scrollintoview <ref>", Example: "e5"}),
	declare[Scroll](Spec{Name: "scroll", Help: "Turn the mouse wheel, over an element or the page", Kind: "scroll", CLI: "scroll [ref]", Example: "--delta-y 600"}),
	declare[Select](Spec{Name: "select", Help: "Choose options by label or value", Kind: "select", CLI: "select <ref> <values...>", Example: "e7 Red Green"}),
	declare[Drag](Spec{Name: "drag", Help: "Drag one element onto another, or to x and y", Kind: "drag", CLI: "drag <startRef> [endRef]", Example: "e5 e9"}),
	declare[Pointer](Spec{Name: "mouse", Help: "Press, move along a path and release the mouse", Kind: "mouse", CLI: "mouse <event> [points...]", Example: "drag 40 40 120 90 200 40", Timeout: waiting}),
	declare[Fill](Spec{Name: "fill", Help: "Set several fields of a form", Kind: "fill", CLI: "fill", Example: `--fields '[{"ref":"e3","value":"Ada"}]'`}),
	declare[Highlight](Spec{Name: "highlight", Help: "Outline an element for a moment", HTTP: "POST /highlight", CLI: "highlight <ref>", Example: "e5", readOnly: true}),
	declare[Upload](Spec{Name: "upload", Help: "Give files or a folder to a file input, a drop zone, or the next file chooser", Tool: "upload", HTTP: "POST /hooks/file-chooser", CLI: "upload [paths...]", Example: "report.pdf --ref e4", Timeout: transfer}),
}

// Click clicks the element that Ref or Selector names.
type Click struct {
	Returns[*PageReply]
	Ref         string   `json:"ref,omitempty" is:"ref" help:"Element's ref from a snapshot"`
	Selector    string   `json:"selector,omitempty" help:"CSS selector"`
	DoubleClick bool     `json:"doubleClick,omitempty" flag:"double" help:"Click twice"`
	Button      string   `json:"button,omitempty" enum:"left,right,middle" help:"Mouse button"`
	Modifiers   []string `json:"modifiers,omitempty" enum:"Alt,Control,ControlOrMeta,Meta,Shift" help:"Keys to hold"`
	DelayMs     int      `json:"delayMs,omitempty" min:"0" max:"5000" help:"How long to hold it down"`
}

// ClickCoords clicks a point, in CSS pixels of the viewport.
type ClickCoords struct {
	Returns[*PageReply]
	X           float64 `json:"x" is:"given" min:"0" help:"CSS pixels from the left"`
	Y           float64 `json:"y" is:"given" min:"0" help:"CSS pixels from the top"`
	DoubleClick bool    `json:"doubleClick,omitempty" flag:"double" help:"Click twice"`
	Button      string  `json:"button,omitempty" enum:"left,right,middle" help:"Mouse button"`
	DelayMs     int     `json:"delayMs,omitempty" min:"0" max:"5000" help:"How long to hold it down"`
}

// Type replaces the content of the element that Ref or Selector names. Empty Text clears it.
type Type struct {
	Returns[*InputReply]
	Ref      string `json:"ref,omitempty" is:"ref" help:"Element's ref from a snapshot"`
	Selector string `json:"selector,omitempty" help:"CSS selector"`
	Text     string `json:"text" is:"given" help:"The text; dates and times in ISO form"`
	Submit   bool   `json:"submit,omitempty" help:"Then press Enter"`
	Slowly   bool   `json:"slowly,omitempty" help:"Press a key for each character"`
}

// InsertText inserts text where the focus is.
type InsertText struct {
	Returns[*PageReply]
	Text string `json:"text" is:"required" help:"The text"`
}

// Press presses a key where the focus is.
type Press struct {
	Returns[*PageReply]
	Key     string `json:"key" is:"required" max:"128" help:"Such as Enter or Control+a"`
	DelayMs int    `json:"delayMs,omitempty" min:"0" max:"5000" help:"How long to hold it down"`
}

// Hover moves the mouse to the element that Ref or Selector names.
type Hover struct {
	Returns[*PageReply]
	Ref      string `json:"ref,omitempty" is:"ref" help:"Element's ref from a snapshot"`
	Selector string `json:"selector,omitempty" help:"CSS selector"`
}

// ScrollIntoView scrolls to the element that Ref or Selector names.
type ScrollIntoView Hover

// Scroll turns the mouse wheel over the element that Ref or Selector names, or over the middle of the viewport.
type Scroll struct {
	Returns[*PageReply]
	Ref      string  `json:"ref,omitempty" is:"ref" help:"Element's ref from a snapshot"`
	Selector string  `json:"selector,omitempty" help:"CSS selector"`
	DeltaX   float64 `json:"deltaX,omitempty" min:"-1000000" max:"1000000" help:"Pixels to the right"`
	DeltaY   float64 `json:"deltaY,omitempty" min:"-1000000" max:"1000000" help:"Pixels down"`
}

// Select chooses options of the list that Ref or Selector names. Values that is empty, and not nil, clears it.
type Select struct {
	Returns[*InputReply]
	Ref      string   `json:"ref,omitempty" is:"ref" help:"Element's ref from a snapshot"`
	Selector string   `json:"selector,omitempty" help:"CSS selector"`
	Values   []string `json:"values" is:"given" help:"Options' labels or values; [] clears"`
}

// Drag drags one element onto another. Each is named by a ref or a selector. With no end, X and Y say where to drop.
type Drag struct {
	Returns[*PageReply]
	StartRef      string   `json:"startRef,omitempty" is:"ref" help:"What to drag"`
	EndRef        string   `json:"endRef,omitempty" is:"ref" help:"Where to drop it"`
	StartSelector string   `json:"startSelector,omitempty" tool:"-" help:"What to drag, by CSS selector"`
	EndSelector   string   `json:"endSelector,omitempty" tool:"-" help:"Where to drop it, by CSS selector"`
	X             *float64 `json:"x,omitempty" min:"0" help:"CSS pixels from the left"`
	Y             *float64 `json:"y,omitempty" min:"0" help:"CSS pixels from the top"`
	DelayMs       int      `json:"delayMs,omitempty" min:"0" max:"5000" help:"How long to hold it before it moves"`
}

// Pointer moves the mouse through Points, in CSS pixels of the viewport. The event down presses at the first, up
// releases at the last, and drag does both. A button stays down from one call to the next.
type Pointer struct {
	Returns[*PageReply]
	Event  string    `json:"event" is:"required" enum:"down,move,up,drag" help:"drag is down, move and up"`
	Points []float64 `json:"points,omitempty" min:"0" max:"1000" help:"The mouse's path: x,y,x,y"`
	Button string    `json:"button,omitempty" enum:"left,right,middle" help:"Mouse button"`
}

// FillField is one field of a [Fill].
type FillField struct {
	Ref  string `json:"ref" is:"required,ref"`
	Type string `json:"type,omitempty" tool:"-" max:"64"`
	// Value is "true" or "false" for a checkbox or a radio button. JSON booleans and numbers are read as text.
	Value string `json:"value" is:"given"`
}

// Fill sets fields in order.
type Fill struct {
	Returns[*InputReply]
	Fields []FillField `json:"fields" is:"required" help:"A checkbox or radio takes true or false"`
}

// Highlight outlines an element.
type Highlight struct {
	Returns[*PageReply]
	Ref string `json:"ref" is:"required,ref" help:"Element's ref from a snapshot"`
}

// Upload attaches files. With no Ref, InputRef or Element it arms the tab's next file chooser.
type Upload struct {
	Returns[*InputReply]
	Paths    []string `json:"paths" is:"uploads" max:"256" help:"Files or folders in the uploads folder"`
	Ref      string   `json:"ref,omitempty" is:"ref" help:"Element that opens a file chooser, or a drop zone"`
	InputRef string   `json:"inputRef,omitempty" is:"ref" help:"Ref of a file input"`
	Element  string   `json:"element,omitempty" help:"CSS selector of a file input"`
	// FileName and Content give a small file in the call itself.
	FileName string `json:"fileName,omitempty" max:"255" help:"Name of a file that is given as content"`
	Content  string `json:"content,omitempty" max:"700000" help:"That file's text"`
	Base64   bool   `json:"base64,omitempty" help:"content is in base64"`
}

// Bytes returns the file that is given as Content.
func (p Upload) Bytes() ([]byte, error) {
	if !p.Base64 {
		return []byte(p.Content), nil
	}
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.Join(strings.Fields(p.Content), ""), "="))
	if err != nil {
		return nil, mustBe("content", "base64, since base64 is set")
	}
	return data, nil
}

func (p Upload) check() error {
	switch {
	case p.FileName == "" && p.Content != "":
		return Errorf(InvalidRequest, "fileName is required with content, such as notes.txt")
	case p.FileName == "" && len(p.Paths) == 0:
		return Errorf(InvalidRequest, "give paths in the uploads folder, or fileName and content")
	case strings.ContainsAny(p.FileName, `/\`):
		return mustBe("fileName", "a name with no folder; a file that exists goes in paths")
	}
	_, err := p.Bytes()
	return err
}

func (p Upload) traits() Traits {
	return Traits{Changes: true, KeepsFiles: p.Ref == "" && p.InputRef == "" && p.Element == ""}
}

func (p Click) check() error          { return oneOf("ref", p.Ref, "selector", p.Selector) }
func (p Type) check() error           { return oneOf("ref", p.Ref, "selector", p.Selector) }
func (p Hover) check() error          { return oneOf("ref", p.Ref, "selector", p.Selector) }
func (p ScrollIntoView) check() error { return Hover(p).check() }

func (p Select) check() error {
	if p.Values == nil {
		return Errorf(InvalidRequest, "values is required; an empty list clears")
	}
	return oneOf("ref", p.Ref, "selector", p.Selector)
}

func (p Pointer) check() error {
	if len(p.Points)%2 != 0 {
		return mustBe("points", "pairs of numbers: x, y, x, y")
	}
	if least := map[string]int{"down": 1, "move": 1, "drag": 2}[p.Event]; len(p.Points) < 2*least {
		return Errorf(InvalidRequest, "points is required: %s takes at least %d numbers, as x, y, x, y", p.Event, 2*least)
	}
	return nil
}

func (p Scroll) check() error {
	if p.DeltaX == 0 && p.DeltaY == 0 {
		return Errorf(InvalidRequest, "deltaY or deltaX is required, in pixels; a negative one scrolls up or left")
	}
	return nil
}

func (p Drag) check() error {
	if err := oneOf("startRef", p.StartRef, "startSelector", p.StartSelector); err != nil {
		return err
	}
	if p.X != nil && p.Y != nil {
		return nil
	}
	return oneOf("endRef", p.EndRef, "endSelector", p.EndSelector)
}

// ChangedValue is a field whose value, read back, is not the one that was entered.
type ChangedValue struct {
	Ref   string `json:"ref,omitempty"`
	Value string `json:"value"`
}

// InputReply answers an action that sets fields.
type InputReply struct {
	PageReply
	Changed []ChangedValue `json:"changed,omitempty"`
}

func (r *InputReply) describe(p *prose) {
	if len(r.Changed) == 0 {
		r.PageReply.describe(p)
		return
	}
	defer r.describeEffects(p)
	for _, field := range r.Changed {
		p.say("The page changed what was entered. It now holds:")
		p.quote("%s %q", field.Ref, field.Value)
	}
}
