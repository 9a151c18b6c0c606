package pagetest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	register("React sees what is typed filled and selected", reactSeesInput)
	register("editors with their own model take text", editorsTakeText)
	register("type keeps any Unicode text", typeUnicode)
	register("press sends keys and editing chords", pressChords)
	register("a form that fails validation is reported", invalidFormReported)
	register("type presses keys for a field that hears only keys", typeKeyDriven)
	register("type refuses what takes no text", typeRefuses)
}

// enter runs an action that sets fields, and checks which values the page is said to have changed.
func enter(t *testing.T, tab *Tab, params action.Params, changed ...action.ChangedValue) {
	t.Helper()
	if diff := cmp.Diff(changed, Reply[*action.InputReply](t, tab, params).Changed); diff != "" {
		t.Errorf("%+v: %s", params, diff)
	}
}

func reactSeesInput(t *testing.T, b *Browser) {
	tab := b.Open(t, b.Site.WithLibraries(t, "react.html"))
	s := look(t, tab, action.Snapshot{})
	ref := func(name string) string { return s.ref(t, `"`+name+`"`) }
	enter(t, tab, action.Type{Ref: ref("name"), Text: "Ada"})
	enter(t, tab, action.Type{Ref: ref("code"), Text: "ab1", Slowly: true}, action.ChangedValue{Ref: ref("code"), Value: "AB1"})
	enter(t, tab, action.Fill{Fields: []action.FillField{
		{Ref: ref("day"), Value: "2024-02-29"}, {Ref: ref("time"), Value: "14:30"}, {Ref: ref("level"), Value: "12"},
		{Ref: ref("agree"), Value: "true"}, {Ref: ref("agree"), Value: "true"}, {Ref: ref("paid"), Value: "true"}, {Ref: ref("size"), Value: "Large"},
	}}, action.ChangedValue{Ref: ref("level"), Value: "10"})
	enter(t, tab, action.Select{Ref: ref("tags"), Values: []string{"a", "c"}})
	enter(t, tab, action.Select{Ref: ref("size"), Values: []string{"x"}}, action.ChangedValue{Ref: ref("size"), Value: "Large"})
	tab.Do(t, action.Click{Ref: ref("Like")})
	tab.Expect(t, "JSON.stringify(state)",
		`{"name":"Ada","code":"AB1","day":"2024-02-29","time":"14:30","level":"10","agree":true,"size":"l","tags":["a","c"],"plan":"paid","likes":1}`)

	tab.FailWith(t, action.Fill{Fields: []action.FillField{{Ref: ref("name")}, {Ref: ref("day"), Value: "29/02/2024"}}}, action.InvalidRequest, "2024-03-31", "fields[1]")
	tab.Expect(t, "state.name + state.day", "2024-02-29")
	tab.Within(soonMs).FailWith(t, action.Select{Ref: ref("size"), Values: []string{"Huge"}}, action.NotActionable, `"Small", "Large"`)
	tab.FailWith(t, action.Select{Ref: ref("size"), Values: []string{"s", "l"}}, action.InvalidRequest, "one value")
}

func editorsTakeText(t *testing.T, b *Browser) {
	tab := b.Open(t, b.Site.WithLibraries(t, "editors.html"))
	s := look(t, tab, action.Snapshot{})
	s.has(t, `textbox "Hidden textarea" value="old line one\nold line two"`)
	for name, model := range map[string]string{"Hidden textarea": "hidden.getValue()", "Editable": "editable.getValue()", "Composer": "model"} {
		ref := s.ref(t, name)
		tab.Do(t, action.Click{Ref: ref})
		for _, params := range []action.Type{{Ref: ref, Text: "héllo 世界"}, {Ref: ref, Text: "key by key", Slowly: true}, {Ref: ref}} {
			enter(t, tab, params)
			// CodeMirror reads an editable element's changes from a timer.
			tab.Do(t, action.Wait{Fn: fmt.Sprintf("%s === %q", model, params.Text)})
		}
	}
	enter(t, tab, action.Type{Selector: "#first .CodeMirror", Text: "if x:\n  y"})
	tab.Expect(t, "hidden.getValue()", "if x:\n  y")
}

func typeUnicode(t *testing.T, b *Browser) {
	const text = "Zoë A+b 漢字\u3000👩‍👩‍👧 Enter"
	tab := b.OpenHTML(t, `<form action="/seen"><input id="field" name="q" value="old" onkeydown="keys.push(event.key)"></form><textarea id="area"></textarea><script>const keys = []</script>`)
	for _, slowly := range []bool{false, true} {
		enter(t, tab, action.Type{Selector: "#field", Text: text, Slowly: slowly})
		tab.Expect(t, "field.value", text)
		enter(t, tab, action.Type{Selector: "#area", Text: "one\r\ntwo", Slowly: slowly})
		tab.Expect(t, "area.value", "one\ntwo")
	}
	tab.Expect(t, "keys.join('')", "Process"+text)
	look(t, tab, action.Snapshot{}).has(t, `value="`+text+`"`)
	tab.Do(t, action.Type{Selector: "#field", Text: "sent", Submit: true})
	b.Site.AwaitSeen(t, "q=sent")
}

func pressChords(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<input id="from" value="copied"><input id="to" onkeydown="last = [event.key, event.code, event.keyCode, event.ctrlKey].join()">`)
	tab.Do(t, action.Click{Selector: "#from"})
	for _, key := range []string{"Ctrl+A", "ControlOrMeta+x", "Tab", "Control+v", "Control+v", "Backspace", "Shift+a", "+", "Space", "é", "Home", "Del"} {
		tab.Do(t, action.Press{Key: key})
	}
	tab.Expect(t, "from.value + '|' + to.value", "|opiedcopieA+ é")
	tab.Do(t, action.Press{Key: "Esc"})
	tab.Expect(t, "last", "Escape,Escape,27,false")
	tab.FailWith(t, action.Press{Key: "hello"}, action.InvalidRequest, "use type")
}

func typeRefuses(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<button>Go</button><input id="off" disabled><input id="behind"><dialog id="modal"><input id="front"></dialog>`)
	tab.FailWith(t, action.InsertText{Text: "x"}, action.NotActionable, "focus")
	tab.FailWith(t, action.Type{Selector: "button", Text: "x"}, action.NotActionable, "takes no text")
	tab.Within(soonMs).FailWith(t, action.Type{Selector: "#off", Text: "x"}, action.NotActionable, "disabled")
	tab.Eval(t, "modal.showModal()")
	tab.Within(soonMs).FailWith(t, action.Type{Selector: "#behind", Text: "x"}, action.NotActionable, "focus")
	tab.Expect(t, "behind.value + front.value", "")
	look(t, tab, action.Snapshot{Interactive: true}).lacks(t, "Go")
}

func invalidFormReported(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<form action="/seen"><input aria-label="Mail" name="m" type="email" required><button>Send</button></form>`)
	mail := s.ref(t, "Mail")
	for reason, params := range map[string]action.Params{
		" is required and empty":  action.Type{Ref: mail, Submit: true},
		" is not a valid address": action.Type{Ref: mail, Text: "ada", Submit: true},
	} {
		for _, params := range []action.Params{params, action.Click{Ref: s.ref(t, "Send")}} {
			if said := tab.Do(t, params).Text(); !strings.Contains(said, mail+reason) {
				t.Errorf("%+v answered %s", params, said)
			}
		}
	}
	if seen := b.Site.Seen(); len(seen) > 0 {
		t.Errorf("the server saw %q", seen)
	}
}

func typeKeyDriven(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<input onkeyup="filter = value"><script>let filter</script>`)
	enter(t, tab, action.Type{Ref: s.ref(t, "textbox"), Text: "ls -a"})
	tab.Expect(t, "filter", "ls -a")
}
