package pagetest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	registerPage("input: type is heard as a person's typing", typeIsHeard)
	registerPage("input: type finds the way that a field takes", typeFindsWay)
	registerPage("input: type never gives a page its text twice", typeOnce)
	registerPage("input: type spreads a code over boxes", typeBoxes)
	registerPage("input: type stays in its field", typeStays)
	registerPage("input: type replaces code exactly", typeCode)
	registerPage("input: many lines go in at once", typeManyLines)
	registerPage("input: fill commits and reads every field again", fillCommits)
	registerPage("input: every key arrives", keysArrive)
	registerPage("input: the browser's keys navigate", keysNavigate)
}

// saw checks what a fixture has logged.
func saw(t *testing.T, tab *Tab, events ...string) {
	t.Helper()
	tab.Expect(t, "out.textContent", strings.Join(append(events, ""), "; "))
}

// says runs an action, and checks that its result has some words.
func says(t *testing.T, tab *Tab, params action.Params, words string) {
	t.Helper()
	if said := tab.Do(t, params).Text(); !strings.Contains(said, words) {
		t.Errorf("%T%+v answered %s\nwant %q", params, params, said, words)
	}
}

// quietly runs an action that must have nothing to remark.
func quietly(t *testing.T, tab *Tab, params action.Params) {
	t.Helper()
	result := tab.Do(t, params)
	if reply, setsFields := result.Reply.(*action.InputReply); len(result.Notes) > 0 || setsFields && len(reply.Changed) > 0 {
		t.Errorf("%T%.200v answered %s", params, params, result.Text())
	}
}

func typeIsHeard(t *testing.T, b *Browser) {
	tab := b.Open(t, "/keyup-missed.html")
	quietly(t, tab, action.Type{Selector: "#filter", Text: "pear"})
	quietly(t, tab, action.Type{Selector: "#code", Text: "AB12"})
	quietly(t, tab, action.Type{Selector: "#city", Text: "Osl"})
	saw(t, tab, "filtered by pear", "checked AB12", "suggested for Osl")

	tab, s := openAndLook(t, b, `<input id=counted><script>let keys = ''; counted.oninput = () => {}; counted.onkeypress = e => keys += e.key</script>`)
	quietly(t, tab, action.Type{Ref: s.ref(t, "textbox"), Text: "abc"})
	tab.Expect(t, "keys", "abc")

	tab = b.OpenHTML(t, `<input id=field onchange="seen.push('change ' + event.isTrusted)" onblur="seen.push('blur')" onfocus="seen.push('focus')"><input><script>const seen = []</script>`)
	quietly(t, tab, action.Type{Selector: "#field", Text: "ab"})
	tab.Expect(t, "[seen, document.activeElement.id, field.selectionStart].join()", "focus,change true,field,2")
	tab.Do(t, action.Press{Key: "Tab"})
	tab.Expect(t, "seen.join()", "focus,change true,blur")
}

func typeFindsWay(t *testing.T, b *Browser) {
	for _, slowly := range []bool{false, true} {
		enter(t, b.Open(t, "/mask-moves-caret.html"), action.Type{Selector: "#phone", Text: "5550104477", Slowly: slowly}, action.ChangedValue{Value: "555-010-4477"})
	}
	tab := b.Open(t, "/readonly-until-focus.html")
	quietly(t, tab, action.Type{Selector: "#user", Text: "ann"})
	tab.Do(t, action.Click{Selector: "text=Edit"})
	quietly(t, tab, action.Type{Selector: "#late", Text: "x"})
	tab.Expect(t, "user.value + late.value", "annx")

	tab = b.OpenHTML(t, `<input id=keyed onbeforeinput="return false" onkeydown="if (event.key.length == 1) value += event.key">
		<input id=pasted oninput="value = ''" onpaste="value = event.clipboardData.getData('text'); return false">
		<input id=locked readonly onmousedown="readOnly = false"><input id=short maxlength=5>`)
	for _, selector := range []string{"#keyed", "#pasted", "#locked"} {
		quietly(t, tab, action.Type{Selector: selector, Text: "Ab 1"})
	}
	enter(t, tab, action.Type{Selector: "#short", Text: "1234567"}, action.ChangedValue{Value: "12345"})
	tab.Expect(t, "[keyed.value, pasted.value, locked.value].join()", "Ab 1,Ab 1,Ab 1")
	tab.FailWith(t, action.InsertText{Text: "8"}, action.NotActionable, "did not take")
}

func typeOnce(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<input id=tags oninput="chips.append(value); value = ''"><p id=chips></p>
		<input id=scanner oninput="if (value.length == 4) { scans++; fetch('/seen?' + value); value = '' }"><script>let scans = 0</script>`)
	enter(t, tab, action.Type{Selector: "#tags", Text: "red,"}, action.ChangedValue{})
	enter(t, tab, action.Type{Selector: "#scanner", Text: "4711"}, action.ChangedValue{})
	tab.Expect(t, "chips.textContent + scans", "red,1")
}

func typeBoxes(t *testing.T, b *Browser) {
	tab := b.Open(t, "/otp-boxes.html")
	const code = "[...boxes.children].map(box => box.value).join('')"
	quietly(t, tab, action.Type{Selector: "#boxes > :first-child", Text: "482913"})
	tab.Expect(t, code, "482913")
	quietly(t, tab, action.Type{Selector: "#boxes > :first-child", Text: "107-566", Slowly: true})
	tab.Expect(t, code, "107566")
	for i, handler := range []string{"null", "() => setTimeout(() => box.nextSibling?.focus())"} {
		tab.Eval(t, "for (const box of boxes.children) box.oninput = "+handler)
		text := fmt.Sprint(123450 + i)
		quietly(t, tab, action.Type{Selector: "#boxes > :first-child", Text: text})
		tab.Expect(t, code, text)
	}
	tab = b.OpenHTML(t, `<input id=cell size=2><input size=2 value=7><input size=2><input size=2>`)
	quietly(t, tab, action.Type{Selector: "#cell", Text: "1.5", Slowly: true})
	tab.Expect(t, "cell.value", "1.5")
}

func typeStays(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<input id=first oninput="value.length == 3 && second.focus()"><input id=second aria-label=Notes>`)
	tab.FailWith(t, action.Type{Selector: "#first", Text: "abcdef", Slowly: true}, action.NotActionable, "after 3 of 6", "Notes")
	tab.Do(t, action.Press{Key: "z"})
	tab.Expect(t, "first.value + '|' + second.value", "abc|z")
}

func typeCode(t *testing.T, b *Browser) {
	const code = "if x:\n    a()\n    b()\nc()"
	tab := b.Open(t, "/code-editor-monaco.html")
	quietly(t, tab, action.Type{Ref: look(t, tab, action.Snapshot{}).ref(t, "Editor content"), Text: code})
	tab.Do(t, action.InsertText{Text: "\n  d\ne"})
	tab.Expect(t, "model", code+"\n  d\ne")

	tab = b.Open(t, "/editcontext-type.html")
	quietly(t, tab, action.Type{Ref: look(t, tab, action.Snapshot{}).ref(t, "Editor content"), Text: "hello"})
	tab.Expect(t, "v.textContent", "hello")
}

func typeManyLines(t *testing.T, b *Browser) {
	text := strings.Repeat("  a <line> of  text\n", 2000) + "😀"
	tab := b.OpenHTML(t, `<textarea id=area>old</textarea><div id=rich contenteditable>old</div>
		<script>let inputs = 0, last; oninput = e => { inputs++; last = e.isTrusted && (e.target.value ?? e.target.innerText.replaceAll('\xa0', ' ')) }</script>`)
	for _, selector := range []string{"#area", "#rich"} {
		quietly(t, tab, action.Type{Selector: selector, Text: text})
		tab.Expect(t, fmt.Sprintf("last === %q", text), "true")
	}
	tab.Expect(t, "inputs", "2")
}

func fillCommits(t *testing.T, b *Browser) {
	tab := b.Open(t, "/change-never-fires.html")
	s := look(t, tab, action.Snapshot{})
	quietly(t, tab, action.Fill{Fields: []action.FillField{{Ref: s.ref(t, `"Adults"`), Value: "2"}, {Ref: s.ref(t, `"Children"`), Value: "3"}}})
	saw(t, tab, "saved adults 2", "saved children 3")

	tab, s = openAndLook(t, b, `<form action=/seen><input aria-label=City id=city>
		<select aria-label=Country onchange="fetch('/plain.html').then(r => r.text()).then(() => city.value = '')"><option>Chile<option>Peru</select>
		<input aria-label=Street name=street onblur="left = true"><button>Go</button></form>
		<div role=tree><div role=treeitem id=item aria-checked=false onclick="this.ariaChecked = this.ariaChecked !== 'true'">Photos</div></div>
		<iframe srcdoc="<input type=checkbox aria-label=News checked><input aria-label=Name value=Ann>"></iframe>`)
	enter(t, tab, action.Fill{Fields: []action.FillField{
		{Ref: s.ref(t, "Photos"), Value: "true"}, {Ref: s.ref(t, "News"), Value: "true"}, {Ref: s.ref(t, "Name"), Value: "Bob"},
		{Ref: s.ref(t, "City"), Value: "Lima"}, {Ref: s.ref(t, "Country"), Value: "Peru"}, {Ref: s.ref(t, "Street"), Value: "Quay"},
	}}, action.ChangedValue{Ref: s.ref(t, "City")})
	tab.Expect(t, "[left, item.ariaChecked, ...[...frames[0].document.body.children].map(el => el.checked || el.value)].join()", "true,true,true,Bob")
	tab.Do(t, action.Press{Key: "Enter"})
	b.Site.AwaitSeen(t, "street=Quay")
}

func keysArrive(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<script>let last; onkeydown = e => last = [e.key, e.code, e.keyCode, e.location].join()</script>`)
	for key, want := range map[string]string{
		"NumpadSubtract": "-,NumpadSubtract,109,3", "Numpad5": "5,Numpad5,101,3", "NumpadEnter": "Enter,NumpadEnter,13,3", "\r": "Enter,Enter,13,0",
		"ControlRight": "Control,ControlRight,17,2", "Shift": "Shift,ShiftLeft,16,1", "MediaPlayPause": "MediaPlayPause,MediaPlayPause,179,0",
	} {
		quietly(t, tab, action.Press{Key: key})
		tab.Expect(t, "last", want)
	}
	says(t, tab, action.Press{Key: "Control+t"}, "use open")
	says(t, b.OpenHTML(t, `<script>for (const type of ['keydown', 'keyup']) addEventListener(type, e => e.stopImmediatePropagation(), true)</script>`), action.Press{Key: "a"}, "not seen")
}

func keysNavigate(t *testing.T, b *Browser) {
	tab := b.Open(t, "/reload-and-back-keys.html")
	says(t, tab, action.Press{Key: "F5"}, "navigated")
	tab.Do(t, action.Press{Key: "Control+r"})
	tab.Do(t, action.Click{Selector: "#next"})
	tab.Do(t, action.Press{Key: "Alt+ArrowLeft"})
	tab.Do(t, action.Wait{Text: "at the start"})
	tab.Eval(t, "void (onkeydown = () => false)")
	quietly(t, tab, action.Press{Key: "F5"})
	saw(t, tab, "load number 3", "at #step2", "at the start")
}
