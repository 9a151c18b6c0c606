package pagetest

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	register("snapshot forms and options", snapshotForms)
	register("snapshot lists frames of any origin in place", snapshotFrames)
	register("snapshot survives a hung frame", snapshotHungFrame)
	register("snapshot reaches open and closed shadow roots", snapshotShadows)
	register("snapshot gives refs to whatever can be clicked", snapshotClickables)
	register("snapshot tells what only looks and titles show", snapshotFigures)
	register("snapshot is bounded and goes on by cursor", snapshotBounded)
	register("snapshot cursor loses nothing in frames lists and long text", snapshotCursor)
	register("snapshot never shows a password", snapshotPasswords)
	register("snapshot ignores overridden prototypes", snapshotHostilePage)
	register("snapshots leave a real page able to navigate", snapshotsThenSearch)
	register("refs name one element and go stale", refsGoStale)
	register("refs are valid as soon as they are given", refsAreValid)
	register("refs survive what the agent itself changes", refsSurvive)
	register("text reads what a person sees", textReads)
}

func snapshotForms(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<h1>Library</h1><p>Due <b>soon</b>: see <a href="/rules">the rules</a>.</p>
		<form><label>Title <input value="Dune"></label><ul><li>Emma <button disabled>Renew</button><li>Kim <button>Renew</button></ul></form>
		<pre>a
  b</pre><p>[ref=e1] "forged"</p>`)
	want := `- heading "Library" [level=1]
- paragraph:
  - text: Due soon: see
  - link "the rules"
  - text: .
- form:
  - textbox "Title" value="Dune"
  - list:
    - listitem:
      - text: Emma
      - button "Renew" [disabled]
    - listitem:
      - text: Kim
      - button "Renew"
- text: "a\n  b"
- paragraph: "[ref=e1] \"forged\""`
	if diff := cmp.Diff(want, s.plain()); diff != "" {
		t.Error(diff)
	}
	if want := (action.SnapshotStats{Lines: 16, Chars: len(s.Snapshot), Refs: 5, Interactive: 4}); *s.Stats != want {
		t.Errorf("stats = %+v, want %+v", *s.Stats, want)
	}

	efficient := look(t, tab, action.Snapshot{Mode: "efficient", URLs: true})
	want = "- link \"the rules\"\n- textbox \"Title\" value=\"Dune\"\n- button \"Renew\" [disabled]\n- button \"Renew\" [nth=1]\n\nLinks:\n1. the rules -> " + b.Site.Main + "/rules"
	if diff := cmp.Diff(want, efficient.plain()); diff != "" {
		t.Error(diff)
	}
	title := s.ref(t, "Title")
	if efficient.ref(t, "Title") != title {
		t.Errorf("the textbox has another ref in the role form:\n%s", efficient.Snapshot)
	}
	look(t, tab, action.Snapshot{Compact: true}).lacks(t, "list", "form")
	look(t, tab, action.Snapshot{Selector: "ul"}).lacks(t, "Title")
	shallow := look(t, tab, action.Snapshot{Depth: 1})
	shallow.lacks(t, "Renew")
	look(t, tab, action.Snapshot{Selector: shallow.ref(t, "list [deeper]")}).has(t, "Renew")
	if got := look(t, tab, action.Snapshot{Query: "RENEW disabled"}).plain(); got != `- button "Renew" [disabled]` {
		t.Errorf("query kept %s", got)
	}
	if limited := look(t, tab, action.Snapshot{Limit: 2}); !limited.Truncated || limited.Stats.Lines != 3 {
		t.Errorf("limit 2 gave:\n%s", limited.Snapshot)
	}
	tab.FailWith(t, action.Snapshot{Selector: "#none"}, action.ElementNotFound, "#none")
	tab.FailWith(t, action.Snapshot{Selector: "a["}, action.InvalidRequest, "not valid")

	nodes := look(t, tab, action.Snapshot{Format: "aria", Query: "textbox"}).Nodes
	if want := []action.AriaNode{{Ref: "ax" + title[1:], Role: "textbox", Name: "Title", Value: "Dune"}}; !cmp.Equal(nodes, want) {
		t.Fatal(cmp.Diff(want, nodes))
	}
	tab.Do(t, action.Type{Ref: nodes[0].Ref, Text: "Emma"})
	tab.Expect(t, "document.querySelector('input').value", "Emma")

	tab.Eval(t, "document.body.insertAdjacentHTML('afterbegin', '<button>Fresh</button>')")
	next := look(t, tab, action.Snapshot{})
	next.has(t, `- button "Fresh" [new]`, "1 new element(s) since last snapshot")
	look(t, tab, action.Snapshot{}).lacks(t, "[new]", "new element")
}

func snapshotFrames(t *testing.T, b *Browser) {
	button := func(name string) string {
		return fmt.Sprintf(`<div style="height:400px"></div><button onclick="fetch('/seen?%s')">%[1]s</button><input aria-label="%[1]s field" oninput="fetch('/seen?'+value)">`, name)
	}
	deep := b.Site.Page(button("deep"))
	tab, s := openAndLook(t, b, `<style>iframe{margin:30px 70px;border:9px solid;padding:7px}</style>
		<iframe title="Other port" src="{{other}}`+b.Site.Page(button("other"))+`"></iframe>
		<iframe sandbox srcdoc="<label><input type=checkbox>no scripts</label>"></iframe><div style="height:1500px"></div>
		<iframe id="cross" style="transform:rotate(20deg) scale(.7)" src="{{cross}}`+b.Site.Page(button("cross")+`<iframe src="{{main}}`+deep+`"></iframe>`)+`"></iframe><p>After</p>`)
	s.has(t, "- iframe \"Other port\":\n  - button \"other\"", "  - iframe:\n    - button \"deep\"\n    - textbox \"deep field\"\n- paragraph: After")
	for _, name := range []string{"deep", "other", "cross"} {
		ref := s.ref(t, `button "`+name)
		if !strings.HasPrefix(ref, "f") {
			t.Errorf("the ref %s does not name its frame", ref)
		}
		tab.Do(t, action.Click{Ref: ref})
		b.Site.AwaitSeen(t, name)
		tab.Do(t, action.Type{Ref: s.ref(t, name+" field"), Text: name + "-typed"})
		b.Site.AwaitSeen(t, name+"-typed")
	}
	tab.Do(t, action.InsertText{Text: "-more"})
	b.Site.AwaitSeen(t, "cross-typed-more")
	tab.Do(t, action.Click{Ref: s.ref(t, "no scripts")})
	look(t, tab, action.Snapshot{}).has(t, `checkbox "no scripts" [checked]`)

	scoped := look(t, tab, action.Snapshot{Frame: "#cross"})
	scoped.has(t, "cross", "deep")
	scoped.lacks(t, "other")
	tab.Eval(t, "new Promise(loaded => { cross.onload = loaded; cross.src = '/plain.html' }).then(() => 1)")
	tab.FailWith(t, action.Click{Ref: s.ref(t, `button "deep`)}, action.StaleRef, "new snapshot")
	look(t, tab, action.Snapshot{}).lacks(t, "deep", "unreadable")
}

func snapshotHungFrame(t *testing.T, b *Browser) {
	// A synchronous request holds the frame's process for as long as the server likes, and costs no CPU.
	release := make(chan struct{})
	defer close(release)
	slow := b.Site.Handle(func(http.ResponseWriter, *http.Request) { b.Site.record("hung"); <-release })
	frame := b.Site.Page(`<script>onmessage = () => { const r = new XMLHttpRequest; r.open('GET', '` + slow + `', false); r.send() }</script>`)
	tab := b.OpenHTML(t, `<iframe src="{{cross}}`+frame+`"></iframe><button>Still here</button>`)
	tab.Eval(t, "frames[0].postMessage('', '*')")
	b.Site.AwaitSeen(t, "hung")
	look(t, tab.Within(8000), action.Snapshot{}).has(t, "iframe [unreadable]", "Still here")
	tab.Within(500).FailWith(t, action.Wait{TextGone: "what the frame may show"}, action.Timeout)
}

func snapshotShadows(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<div id="a"></div><x-box><span>light</span></x-box><p id="late"></p><script>
		const fill = (host, mode, name) => {
			const root = host.attachShadow({mode});
			root.innerHTML = '<input aria-label="' + name + '"><button>press <slot></slot></button><section></section>';
			root.firstChild.oninput = e => fetch('/seen?' + name + '=' + e.target.value);
			root.children[1].onclick = () => fetch('/seen?pressed-' + name);
			return root;
		};
		fill(a, 'open', 'open');
		fill(fill(document.querySelector('x-box'), 'closed', 'closed').lastChild, 'closed', 'nested');
	</script>`)
	tab.Do(t, action.Click{Ref: s.ref(t, `button "press light"`)})
	b.Site.AwaitSeen(t, "pressed-closed")
	tab.Eval(t, "void fill(late, 'closed', 'late')")
	s = look(t, tab, action.Snapshot{})
	for _, name := range []string{"open", "closed", "nested", "late"} {
		tab.Do(t, action.Type{Ref: s.ref(t, `textbox "`+name), Text: "x"})
		b.Site.AwaitSeen(t, name+"=x")
	}
	tab.Do(t, action.Type{Selector: "[aria-label=nested]", Text: "y"})
	b.Site.AwaitSeen(t, "nested=y")
}

func snapshotClickables(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<p>Some <span id="heard">listener</span> and <span style="cursor:pointer" id="pointer">pointer</span> and <span>inert words</span>.</p>
		<div id="property">property</div><i id="bin" class="icon-trash" aria-hidden="true" style="display:inline-block;width:12px;height:12px"></i>
		<ul id="menu"><li id="entry">delegated<li>second</ul>
		<svg id="drawing" width="90" height="60"><circle id="dot" cx="20" cy="20" r="15" fill="red"/><text id="digit" x="50" y="30">7</text></svg>
		<label id="styled"><input type="checkbox" hidden>styled box</label>
		<div><b>Nickname</b><input></div>
		<script>
			const hear = () => {};
			for (const el of [heard, bin, menu, drawing]) el.addEventListener('click', hear);
			property.onclick = hear;
			const clicks = [];
			document.addEventListener('click', e => e.target.id && clicks.push(e.target.id));
		</script>`)
	s := look(t, tab, action.Snapshot{Interactive: true})
	s.lacks(t, "inert words")
	s.has(t, `textbox [hint="Nickname"]`)
	for _, text := range []string{`"listener"`, `"pointer"`, `"property"`, "icon-trash", `listitem "delegated"`, "circle red", `generic "7"`, `checkbox "styled box"`} {
		tab.Do(t, action.Click{Ref: s.ref(t, text)})
	}
	tab.Expect(t, "clicks.join()", "heard,pointer,property,bin,entry,dot,digit,styled")
	look(t, tab, action.Snapshot{}).has(t, `checkbox "styled box" [checked]`, `"pointer" [cursor=pointer]`, `"listener" [clickable]`)
}

func snapshotFigures(t *testing.T, b *Browser) {
	_, s := openAndLook(t, b, `<body style="margin:0"><svg width="90" height="60" style="display:block"><rect x="5" y="6" width="20" height="30" fill="blue"/></svg>
		<p>Pick <span style="display:inline-block;width:9px;height:9px;background:olive"></span> <i title="Closed"></i> <time title="2 May 2023">last year</time></p>
		<iframe role="presentation" srcdoc="framed"></iframe><button aria-expanded="false">More</button>`)
	s.has(t, `[hint="rect blue"] [box=5,6,20,30]`, `[hint="olive"]`, `"Closed"`, `time "2 May 2023": last year`, "framed", `"More" [collapsed]`)
}

func snapshotBounded(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<table id="t" style="table-layout:fixed;width:400px"></table><script>
		t.innerHTML = Array.from({length: 5000}, (_, i) => '<tr><td>Row ' + i + '.<td><a href="#' + i + '">Open</a>').join('')</script>`)
	whole, _ := json.Marshal(s.SnapshotReply)
	if !s.Truncated || s.Stats.Chars > 40_000 || s.Stats.Chars < 38_000 || len(whole) > 120_000 {
		t.Fatalf("truncated %v, %d characters, %d bytes in all", s.Truncated, s.Stats.Chars, len(whole))
	}
	s.has(t, "[...TRUNCATED - page too large] Go on with cursor="+s.Cursor)
	look(t, tab, action.Snapshot{Cursor: s.Cursor}).lacks(t, "Row 0.")

	found := look(t, tab, action.Snapshot{Query: "row 4998."})
	rest := look(t, tab, action.Snapshot{Cursor: found.ref(t, "Row 4998.")})
	result := tab.Do(t, action.Click{Ref: rest.ref(t, "Open")})
	tab.Expect(t, "location.hash", "#4998")
	if len(result.Text()) > 400 {
		t.Errorf("a click answered with %s", result.Text())
	}
	if all := look(t, tab, action.Snapshot{MaxChars: 5_000_000}); all.Truncated || all.Stats.Interactive != 5000 {
		t.Errorf("with maxChars: truncated %v, stats %+v", all.Truncated, all.Stats)
	}
	if aria := look(t, tab, action.Snapshot{Format: "aria"}); len(aria.Nodes) != 500 || aria.Cursor == "" {
		t.Errorf("aria: %d nodes, cursor %q", len(aria.Nodes), aria.Cursor)
	}
	if tiny := look(t, tab, action.Snapshot{MaxChars: 50}); tiny.Stats.Chars > 50 || !strings.Contains(tiny.Snapshot, "TRUNCATED") {
		t.Errorf("maxChars 50 gave %q", tiny.Snapshot)
	}
}

func snapshotCursor(t *testing.T, b *Browser) {
	frame := b.Site.Page(numbered("<button>framed %d</button>", 90))
	tab, whole := openAndLook(t, b, "<p>"+numbered("語%d😀 ", 900)+`</p><iframe src="{{cross}}`+frame+`"></iframe><select>`+
		numbered("<option>a rather long label for option %d", 45)+"</select><ul>"+numbered("<li>item %d <a href=#>go</a>", 40))
	var pieces []string
	for cursor := ""; len(pieces) == 0 || cursor != ""; {
		s := look(t, tab, action.Snapshot{MaxChars: 1400, Cursor: cursor})
		if utf8.RuneCountInString(s.Snapshot) > 1400 || len(pieces) > 50 {
			t.Fatalf("piece %d has %d characters", len(pieces), s.Stats.Chars)
		}
		text, _, _ := strings.Cut(s.Snapshot, "[...TRUNCATED")
		pieces, cursor = append(pieces, text), s.Cursor
	}
	// A cut changes the indentation, and whether a line's children follow it.
	content := func(text string) []string {
		return strings.Fields(strings.NewReplacer(":", "", "- text", "").Replace(text))
	}
	if diff := cmp.Diff(content(whole.Snapshot), content(strings.Join(pieces, ""))); diff != "" {
		t.Error(diff)
	}
}

func snapshotPasswords(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<label><input type="checkbox">Keep <input id="p" type="password" aria-label="Password" maxlength="9"></label>
		<button aria-labelledby="p" onclick="p.type = 'text'">Show</button>`)
	said := tab.Do(t, action.Type{Ref: s.ref(t, "textbox"), Text: "canary-77-and-more"}).Text()
	tab.Expect(t, "p.value", "canary-77")
	if !strings.Contains(said, "changed the password") {
		t.Errorf("the result does not say that the page cut the password: %s", said)
	}
	for range 2 {
		for _, params := range []action.Params{action.Snapshot{}, action.Snapshot{Format: "aria"}, action.Text{}, action.Text{Selector: "#p"}} {
			all, _ := json.Marshal(tab.Do(t, params))
			said += string(all)
		}
		look(t, tab, action.Snapshot{Query: "canary"}).lacks(t, "textbox")
		tab.Do(t, action.Click{Selector: "button"})
	}
	if strings.Contains(said, "canary") || !strings.Contains(said, "[filled]") {
		t.Error(said)
	}
}

func snapshotHostilePage(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<form><input name="parentNode" aria-label="Name"><input name="firstChild" hidden><input name="getAttribute" hidden>
		<input name="matches" hidden><input name="checkVisibility" hidden><input name="hasAttributes" hidden><input name="shadowRoot" hidden><input name="nodeType" hidden>
		<button type="button">Send</button></form><script>
		const [field, button, send] = [document.querySelector('input'), document.querySelector('button'), fetch.bind(window)];
		const value = Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, 'value').get.bind(field);
		let mutations = 0;
		new MutationObserver(() => mutations++).observe(document, {subtree: true, childList: true, attributes: true});
		const globals = Object.keys(window).length;
		button.onclick = () => send('/seen?' + value() + '-' + mutations + '-' + (Object.keys(window).length - globals));
		for (const type of [Node, Element, HTMLElement, HTMLInputElement, Document, EventTarget]) {
			for (const name of Object.getOwnPropertyNames(type.prototype)) {
				try { Object.defineProperty(type.prototype, name, {get() { throw new Error('overridden') }}) } catch {}
			}
		}
		JSON.stringify = Array.prototype.map = getComputedStyle = requestAnimationFrame = () => { throw new Error('overridden') };
	</script>`)
	tab.Do(t, action.Type{Ref: s.ref(t, `textbox "Name"`), Text: "Ada"})
	tab.Do(t, action.Highlight{Ref: s.ref(t, "Send")})
	tab.Do(t, action.Screenshot{Labels: true})
	tab.Do(t, action.Click{Ref: s.ref(t, "Send")})
	b.Site.AwaitSeen(t, "Ada-0-0")
}

func refsGoStale(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<button id="save">Save</button><button id="gone">Gone</button><button id="turns">Follow</button>
		<table><tr><td>1<td id="who">Alice<td><button>Delete</button></table>
		<div><div class="row"><span id="bill">Invoice 1001</span><button>Pay</button></div><div class="row"><span>Invoice 7</span><button>Pay</button></div></div>
		<script>const clicks = []; onclick = e => clicks.push(e.target.id)</script>`)
	tab.Eval(t, `() => { save.insertAdjacentHTML('beforebegin', '<button id="twin">Save</button>'); gone.remove();
		turns.textContent = 'Block'; who.textContent = 'Bob'; bill.textContent = 'Invoice 1002' }`)
	for range 2 {
		for _, text := range []string{"Gone", "Follow", `button "Delete`, "Pay"} {
			tab.FailWith(t, action.Click{Ref: s.ref(t, text)}, action.StaleRef, "new snapshot")
		}
		look(t, tab, action.Snapshot{})
	}
	tab.Do(t, action.Click{Ref: s.ref(t, "Save")})
	tab.Do(t, action.Click{Ref: look(t, tab, action.Snapshot{}).ref(t, "Block")})
	tab.Expect(t, "clicks.join()", "save,turns")

	other, _ := openAndLook(t, b, "<button>Save</button>")
	other.FailWith(t, action.Click{Ref: s.ref(t, "Save")}, action.StaleRef)
	tab.Do(t, action.Navigate{URL: s.URL})
	tab.FailWith(t, action.Click{Ref: s.ref(t, "Save")}, action.StaleRef)
	tab.FailWith(t, action.Click{Ref: "#save"}, action.InvalidRequest, "e5")
}

// A snapshot and an action work out an element's meaning by different paths, which must agree.
func refsAreValid(t *testing.T, b *Browser) {
	tab := b.Open(t, "/roles.html")
	tab.Eval(t, "() => { for (const el of document.querySelectorAll('td, li, h1, p, label, section')) el.onclick = () => {} }")
	for _, params := range []action.Snapshot{{}, {Interactive: true}} {
		for ref := range look(t, tab, params).Refs {
			tab.Do(t, action.Text{Selector: ref})
		}
	}
	look(t, tab, action.Snapshot{Format: "aria"})
	look(t, tab, action.Snapshot{}).lacks(t, "[new]")
}

func refsSurvive(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<button id="count" onclick="textContent = 'Count ' + ++n">Count 0</button>
		<ul><li>Apples <b id="amount">1</b> at <i id="price">1.20</i> <button onclick="amount.textContent++">More</button></ul><script>let n = 0</script>`)
	tab.Eval(t, "price.textContent = '1.35'")
	for range 3 {
		tab.Do(t, action.Click{Ref: s.ref(t, "Count")})
		tab.Do(t, action.Click{Ref: s.ref(t, "More")})
	}
	tab.Expect(t, "[n, amount.textContent].join()", "3,4")
}

func textReads(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<h1>Title</h1><p>One <b>bold</b>
		word<span hidden>hidden</span></p><table><tr><td>a<td>b<tr><td>c<td>d</table><div><template shadowrootmode="closed">shadow</template></div>
		<iframe src="{{cross}}`+b.Site.Page("framed")+`"></iframe><pre id="code">x
  y😀z</pre>`)
	want := "Title\n\nOne bold word\n\na\tb\nc\td\nshadow\nframed\nx\n  y😀z"
	if got := Reply[*action.TextReply](t, tab, action.Text{}); got.Text != want || got.Truncated {
		t.Errorf("got %q, want %q", got.Text, want)
	}
	if got := Reply[*action.TextReply](t, tab, action.Text{Selector: "#code", MaxChars: 6}); got.Text != "x\n  y😀" || !got.Truncated {
		t.Errorf("got %q, truncated %v", got.Text, got.Truncated)
	}
}

// Asking for listeners in the wrong world crashed this page's renderer, and only at the navigation after two snapshots.
func snapshotsThenSearch(t *testing.T, b *Browser) {
	tab := b.Open(t, b.Site.Debian(t, "python3.11-doc", "doc/python3.11/html")+"/")
	look(t, tab, action.Snapshot{})
	tab.Do(t, action.Type{Ref: look(t, tab, action.Snapshot{}).ref(t, `"Quick search"`), Text: "json", Submit: true})
	tab.Expect(t, "new URLSearchParams(location.search).get('q')", "json")
}
