package pagetest

import (
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	registerPage("a form in a frame of the same origin", formInSameOriginFrame)
}

// Each field has a listener, so the parent's document is the first to ask for it.
func formInSameOriginFrame(t *testing.T, b *Browser) {
	tab, page := openAndLook(t, b, `<iframe title=Form srcdoc="<p>Pick a size</p>
		<input id=news type=checkbox aria-label=Newsletter checked onclick='void 0'>
		<input id=who aria-label=Name value=Ann onclick='void 0'>
		<input type=password aria-label=Secret value=hunter2 onclick='void 0'>
		<select id=size aria-label=Size onmousedown='void 0'><option>S<option>M</select>"></iframe>`)
	page.has(t, `checkbox "Newsletter" [checked]`, `textbox "Name" value="Ann"`, `combobox "Size" value="S"`, `[filled]`)
	page.lacks(t, "hunter2")
	textHas(t, tab, "Pick a size")

	tab.Do(t, action.Type{Ref: page.ref(t, `"Name"`), Text: "Bob"})
	tab.Do(t, action.Select{Ref: page.ref(t, `"Size"`), Values: []string{"M"}})
	tab.Expect(t, "frames[0].who.value + frames[0].size.value", "BobM")
	for _, ticked := range []string{"true", "false", "true"} {
		tab.Do(t, action.Fill{Fields: []action.FillField{{Ref: page.ref(t, "Newsletter"), Value: ticked}}})
		tab.Expect(t, "frames[0].news.checked", ticked)
	}
	tab.Expect(t, "[frames[0].document.querySelector('p').firstChild, new frames[0].Error('no'), new frames[0].RegExp('a')]", `["Pick a size","Error: no","/a/"]`)
}
