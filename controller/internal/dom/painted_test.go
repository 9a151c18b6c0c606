//go:build integration

package dom_test

import (
	"encoding/json"
	"math"
	"slices"
	"strings"
	"testing"
	"unicode"
	"unicode/utf16"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// What Chromium paints, worked out from DOMSnapshot alone. It shares no code with the scripts that it judges.

var paintStyles = []string{"display", "visibility", "opacity", "overflow-x", "overflow-y", "position", "clip", "clip-path", "font-size", "-webkit-text-fill-color"}

type rareStrings struct{ Index, Value []int }

type capturedDocument struct {
	Nodes struct {
		ParentIndex, NodeName []int
		Attributes            [][]int
		InputValue            rareStrings
		NodeValue             []int
	}
	Layout struct {
		NodeIndex, Text []int
		Styles          [][]int
		Bounds          []rect
	}
	TextBoxes struct {
		LayoutIndex, Start, Length []int
		Bounds                     []rect
	}

	strings  []string
	layoutOf map[int]int
}

// rect is x, y, width and height.
type rect [4]float64

// meets reports whether two rectangles share more than a pixel along an axis.
func (r rect) meets(other rect, axis int) bool {
	return math.Min(r[axis]+r[axis+2], other[axis]+other[axis+2])-math.Max(r[axis], other[axis]) > 1
}

// paintedWords counts words. Those in sure are painted. Those in maybe are too, or lie in a block that is partly cut off,
// or are drawn by a form's control, of which DOMSnapshot has no text boxes.
type paintedWords struct{ sure, maybe map[string]int }

func capturePaint(t *testing.T, session *cdp.Session) paintedWords {
	var capture struct {
		Documents []*capturedDocument
		Strings   []string
	}
	params := struct {
		Styles []string `json:"computedStyles"`
	}{paintStyles}
	var raw json.RawMessage
	if err := session.Call(t.Context(), "DOMSnapshot.captureSnapshot", params, &raw); err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(raw, &capture); err != nil {
		t.Fatal(err)
	}
	var sure, maybe strings.Builder
	for _, d := range capture.Documents {
		d.strings, d.layoutOf = capture.Strings, map[int]int{}
		for layout, node := range slices.Backward(d.Layout.NodeIndex) {
			d.layoutOf[node] = layout
		}
		d.writeBoxes(&sure, true)
		d.writeBoxes(&maybe, false)
		for node, parent := range d.Nodes.ParentIndex {
			if parent >= 0 && d.text(d.Nodes.NodeName[parent]) == "OPTION" {
				maybe.WriteString(" " + d.text(d.Nodes.NodeValue[node]))
			}
		}
		for _, value := range d.Nodes.InputValue.Value {
			maybe.WriteString(" " + d.text(value))
		}
	}
	return paintedWords{countWords(sure.String()), countWords(maybe.String())}
}

func (d *capturedDocument) text(index int) string {
	if index < 0 {
		return ""
	}
	return d.strings[index]
}

func (d *capturedDocument) style(layout int, name string) string {
	if len(d.Layout.Styles[layout]) == 0 {
		return ""
	}
	return d.text(d.Layout.Styles[layout][slices.Index(paintStyles, name)])
}

// writeBoxes writes the painted text, with a space wherever two boxes do not touch on one baseline.
func (d *capturedDocument) writeBoxes(out *strings.Builder, strictly bool) {
	last := -1
	for box, layout := range d.TextBoxes.LayoutIndex {
		bounds, start := d.TextBoxes.Bounds[box], d.TextBoxes.Start[box]
		if !d.paints(layout, bounds, strictly) {
			continue
		}
		joined := false
		if last >= 0 {
			before := d.TextBoxes.Bounds[last]
			wrapped := d.TextBoxes.LayoutIndex[last] == layout && d.TextBoxes.Start[last]+d.TextBoxes.Length[last] == start
			joined = wrapped || math.Abs(bounds[0]-before[0]-before[2]) < 2.5 && math.Abs(bounds[1]+bounds[3]-before[1]-before[3]) < before[3]/4
		}
		if !joined {
			out.WriteByte(' ')
		}
		units := utf16.Encode([]rune(d.text(d.Layout.Text[layout])))
		out.WriteString(string(utf16.Decode(units[min(start, len(units)):min(start+d.TextBoxes.Length[box], len(units))])))
		last = box
	}
	out.WriteByte(' ')
}

func (d *capturedDocument) paints(layout int, box rect, strictly bool) bool {
	if d.style(layout, "visibility") != "visible" || d.style(layout, "font-size") == "0px" || d.style(layout, "-webkit-text-fill-color") == "rgba(0, 0, 0, 0)" {
		return false
	}
	position, inBlock := "static", false
	var scrolls [2]bool
	for node := d.Layout.NodeIndex[layout]; node >= 0; node = d.Nodes.ParentIndex[node] {
		up, hasBox := d.layoutOf[node]
		if name := d.text(d.Nodes.NodeName[node]); !hasBox || name[0] == '#' || name == "BODY" || name == "HTML" {
			continue
		}
		// An editor is read as the text that it holds, which has no line numbers.
		isGutter := slices.ContainsFunc(d.Nodes.Attributes[node], func(value int) bool {
			return strings.Contains(d.text(value), "cm-gutters") || strings.Contains(d.text(value), "margin-view-overlays")
		})
		clip := d.style(up, "clip")
		if isGutter || d.style(up, "opacity") == "0" || d.style(up, "clip-path") == "inset(50%)" ||
			d.style(up, "position") == "absolute" && (clip == "rect(0px, 0px, 0px, 0px)" || clip == "rect(1px, 1px, 1px, 1px)") {
			return false
		}
		if position == "fixed" || position == "absolute" && d.style(up, "position") == "static" || d.style(up, "display") == "inline" {
			continue
		}
		bounds := d.Layout.Bounds[up]
		if !inBlock && !strictly && bounds[2] > 1 && bounds[3] > 1 {
			box = bounds
		}
		position, inBlock = d.style(up, "position"), true
		for axis, overflow := range []string{d.style(up, "overflow-x"), d.style(up, "overflow-y")} {
			scrolls[axis] = scrolls[axis] || (overflow == "auto" || overflow == "scroll") && bounds[axis+2] > 1
			if overflow != "visible" && (bounds[axis+2] <= 1 || !scrolls[axis] && !box.meets(bounds, axis)) {
				return false
			}
		}
	}
	return (scrolls[0] || box[0]+box[2] > 0) && (scrolls[1] || box[1]+box[3] > 0)
}

// countWords takes a run of letters and digits for a word, and each character of a script that has no spaces.
func countWords(text string) map[string]int {
	words := map[string]int{}
	var word strings.Builder
	for _, r := range text + " " {
		alone := unicode.In(r, unicode.Han, unicode.Hiragana, unicode.Katakana) || r == 'ー'
		switch {
		case r == '\u00ad' || r == '\u200b':
		case !alone && (unicode.IsLetter(r) || unicode.IsDigit(r)):
			word.WriteRune(r)
		default:
			words[word.String()]++
			word.Reset()
			if alone {
				words[string(r)]++
			}
		}
	}
	delete(words, "")
	return words
}
