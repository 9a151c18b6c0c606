package pagetest

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	registerPage("reading breaks words where the page does", readingWordBreaks)
	registerPage("reading keeps figures in their columns", readingColumns)
	registerPage("reading leaves out what is not drawn", readingUndrawn)
	registerPage("reading lists what is drawn whatever ARIA says", readingDespiteARIA)
	registerPage("reading starts with an open modal", readingModalFirst)
	registerPage("reading gives one control one line", readingControls)
	registerPage("reading reaches deep elements and frames", readingDepths)
}

// filler makes a page large enough for its style sheets to be surveyed, in place of each element being asked.
var filler = "<p>" + strings.Repeat("<span></span>", 300) + "</p>"

// inBothWays runs check on a page as it is, and with filler.
func inBothWays(t *testing.T, b *Browser, html string, check func(*Tab, snapshot)) {
	t.Helper()
	for _, extra := range []string{"", filler} {
		check(openAndLook(t, b, html+extra))
	}
}

func readingWordBreaks(t *testing.T, b *Browser) {
	inBothWays(t, b, `<style>.was { text-decoration: line-through } .owed::before { content: '-' } .cents { position: relative; top: -.6em; font-size: 60% }
		.badge { padding: 0 6px } .row { display: flex } .letter { display: inline-block } .steps { counter-reset: step 4; list-style: none }
		.steps li::before { counter-increment: step; content: 'Step ' counter(step, upper-roman) ': ' }</style>
		<div><span>&nbsp;&nbsp;&nbsp;&nbsp;</span><span>return</span><span>&nbsp;msg;</span></div>
		<p><b>Total:</b><span>&nbsp;5&nbsp;EUR</span></p><p>Page<span>&nbsp;</span><span>1</span><span>&nbsp;2</span></p>
		<p><a href=#lamp>Lamp $12<sup>99</sup></a></p><p>Fan $19<span class=cents>95</span></p><p>Kettle <span class=was><b>$50</b> each</span> $30</p>
		<p><a href=#mixer>Mixer <s>$90</s> $70</a></p><p>Balance <span class=owed>120.00</span></p>
		<p>Inbox<span class=badge>3</span></p><div class=row><span>$</span><span>7</span><span>.25</span></div>
		<p><span class=letter>H</span><span class=letter>i</span> un<b>believ</b>ab&shy;le &#8203;now</p>
		<ol start=3><li>Mix<li hidden>Skip<li><p>Bake</p><ol type=a reversed><li>top<li>bottom</ol><li value=9><a href=#cool>Cool</a></ol>
		<style>.glyph::before { content: '\f015' }</style><a href=#home class=glyph>Home</a> <a href=#kg><b>5</b>&thinsp;kg</a>
		<svg height=40><text y=12><tspan>upper</tspan><tspan x=0 dy=20>lower</tspan></text></svg><p style="-webkit-text-security:disc">pin</p>
		<ul class=steps><li>Pay<li>Leave</ul>`, func(tab *Tab, s snapshot) {
		both := []string{
			"return msg;", "Total: 5 EUR", "Page 1 2", "Lamp $12^99", "Fan $19^95", "Kettle ~~$50 each~~ $30", "Mixer ~~$90~~ $70", "Balance -120.00",
			"Inbox 3", "upper lower", "•••", "$7.25", "Hi unbelievable now", "3. Mix", "4. Bake", "b. top", "a. bottom", "9.", "Step V: Pay", "Step VI: Leave",
		}
		s.has(t, both...)
		textHas(t, tab, append(both, "    return msg;", "9. Cool")...)
		for _, text := range []string{"kettle $50 each $30", "~~$90~~ $70", "-120.00"} {
			tab.Do(t, action.Wait{Text: text})
		}
		tab.Do(t, action.Click{Ref: s.ref(t, "Lamp")})
		tab.Expect(t, "location.hash", "#lamp")
		// These names differ from what is drawn, and their refs must hold all the same.
		for _, name := range []string{`link "Home"`, `link "5 kg"`} {
			tab.Do(t, action.Click{Ref: s.ref(t, name)})
		}
	})
}

func readingColumns(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<table><tr><th>Route<th>Mon<th>Tue<th>Wed
		<tr><td>North<td rowspan=2>Closed<td><p>08:00</p><p>express</p><td>09:00
		<tr><td>South<td>10:00<td>11:00
		<tr><td>East<td colspan=2>Closed<td>12:00
		<tr><td><td><td style="visibility:hidden">no<td>13:00</table>
		<div role=grid><div role=row aria-rowindex=2><div role=gridcell aria-colindex=3>c2</div><div role=gridcell aria-colindex=1>a2</div></div>
		<div role=row aria-rowindex=1><div role=gridcell aria-colindex=1>a1</div><div role=gridcell aria-colindex=2>b1</div></div></div>`)
	textHas(t, tab, "Route\tMon\tTue\tWed\nNorth\tClosed\t08:00 express\t09:00\nSouth\t↑\t10:00\t11:00\nEast\tClosed\t←\t12:00\n\t\t\t13:00", "a1\tb1\na2\t\tc2")
	s.has(t, `"Closed" [rowspan=2]`, `"10:00" [col=3]`, `"Closed" [colspan=2]`, `"c2" [col=3]`)
	look(t, tab, action.Snapshot{Mode: "lean"}).has(t, "row: South | ↑ | 10:00 | 11:00", "row: East | Closed | ← | 12:00", "row: |  |  | 13:00")
}

func readingUndrawn(t *testing.T, b *Browser) {
	ways := []string{
		"opacity: 0", "position: fixed; bottom: 0; opacity: 0", "max-height: 0; overflow: hidden", "width: 0; overflow: hidden", "position: absolute; left: -9999px",
		"position: absolute; width: 1px; height: 1px; overflow: hidden", "position: absolute; clip: rect(0 0 0 0)", "clip-path: inset(50%)", "transform: scale(0)",
		"position: fixed; top: 0; left: 100%", "position: fixed; top: 0; transform: translateY(-200%)", "font-size: 0", "color: transparent", "text-indent: -9999px",
		"content-visibility: hidden", "visibility: hidden",
	}
	html := "<style>p, div { margin: 0 } .tip::after { content: 'secret tip'; opacity: 0 } @keyframes in { from, 99% { opacity: 0 } }"
	body := ""
	for i, way := range ways {
		html += fmt.Sprintf(".way%d { %s }", i, way)
		body += fmt.Sprintf("<div class=way%d>secret <p><b>secret %[1]d</b></p></div>", i)
	}
	html += `</style><p>Row <button style="opacity:0">Edit</button><button style="opacity:0; pointer-events:none">secret button</button></p>
		<label><input type=checkbox style="position:absolute; left:-9999px">Agree</label><input aria-label="secret trap" style="position:absolute; left:-9999px">
		<p class=tip>Tipped</p><svg width=90 height=20><g style="display:none"><text y=9>secret label</text></g></svg>
		<div style="height:0; overflow:hidden"><p style="position:absolute; right:0">Escaped</p></div>
		<p style="font-size:0"><span style="font-size:12px">Resized</span></p>
		<p style="color:transparent; background:linear-gradient(red, blue) text">Gradient</p>
		<div style="width:200px; overflow:hidden"><div style="display:flex; transform:translateX(-100%)">
			<p style="flex:0 0 100%">Slide one</p><p style="flex:0 0 100%">Slide two</p></div></div>
		<div id=log style="height:30px; overflow:auto"><p>Scrolled past</p><p style="height:900px"></p></div><script>log.scrollTop = 900</script>
		<iframe style="opacity:0; height:9px" srcdoc="secret frame"></iframe>` + body + `<p style="margin-top:2000px; opacity:0">Fades in</p>`
	inBothWays(t, b, html, func(tab *Tab, s snapshot) {
		drawn := []string{"Escaped", "Resized", "Gradient", "Slide two", "Scrolled past"}
		s.has(t, append(drawn, `button "Edit" [invisible]`, `checkbox "Agree"`+"\n", "[invisible]: Slide one", "[invisible]: Fades in")...)
		s.lacks(t, "secret", "[invisible]: Slide two")
		if text := textHas(t, tab, append(drawn, "[invisible: Slide one]\n", "\nSlide two", "[invisible: Fades in]")...); strings.Contains(text, "secret") {
			t.Errorf("the text is:\n%s", text)
		}
		for _, gone := range []string{"secret", "Slide one", "Fades in"} {
			tab.Within(10_000).Do(t, action.Wait{TextGone: gone})
		}
	})
	tab := b.OpenHTML(t, `<p id=toast style="opacity:0">Saved</p>`)
	tab.Within(300).FailWith(t, action.Wait{Text: "Saved"}, action.Timeout)
	tab.Within(300).FailWith(t, action.Wait{Selector: "#toast"}, action.Timeout)
	// What has begun to fade in is read at once. The rate holds it at its first frame.
	tab.Eval(t, "toast.animate({opacity: [0, 0]}, 1000).playbackRate = 1e-6")
	textHas(t, tab, "Saved")
}

func readingDespiteARIA(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<div aria-hidden=true><p>Remove order 17?</p><button onclick="fetch('/seen?removed')">Yes, remove</button></div>
		<div inert><button>Later</button></div><button><span aria-hidden=true>4 new</span><span style="position:absolute; clip:rect(0 0 0 0)">Inbox</span></button>
		<div role=tree><div role=treeitem aria-checked=true>Photos</div></div><div role=listbox><div role=option aria-checked=mixed>Urgent</div></div>
		<div><label for=reason>Reason:</label><select id=reason hidden><option>Spam</select></div>
		<div role=combobox aria-expanded=true tabindex=0><span>Labels</span><div role=listbox><a href=#>bug</a></div></div>
		<svg width=200 height=50><g style="cursor:pointer" onclick="void 0"><g class=port-output><rect class=port width=10 height=10 fill=#ddd /></g></g></svg>`)
	s.has(t, "Remove order 17?", `button "Later" [inert]`, `button "Inbox": 4 new`, `treeitem "Photos" [checked]`, `option "Urgent" [checked=mixed]`,
		"Reason:", `value="Labels":`, `link "bug"`, `[hint="rect port-output"]`)
	tab.Do(t, action.Click{Ref: s.ref(t, "Yes, remove")})
	b.Site.AwaitSeen(t, "removed")
}

func readingModalFirst(t *testing.T, b *Browser) {
	const content = `Your session expired. <button>Sign in again</button>`
	for _, modal := range []string{
		`<div role=dialog aria-modal=true style="position:fixed; inset:0; background:#0008"><div style="margin:200px">` + content + `</div></div>`,
		`<div style="position:fixed; inset:0; background:#000; opacity:.5"></div><div style="position:fixed; top:0; right:0; width:200px">` + content + `</div>`,
		`<dialog id=ask>` + content + `</dialog><script>ask.showModal()</script>`,
	} {
		tab := b.OpenHTML(t, strings.Repeat("<a href=#>A row of the list</a><br>", 300)+modal)
		for _, mode := range []string{"full", "efficient", "lean"} {
			s := look(t, tab, action.Snapshot{Mode: mode})
			if before, _, found := strings.Cut(s.Snapshot, "Sign in again"); !found || strings.Contains(before, "A row") {
				t.Errorf("%s does not start with the modal %s:\n%.600s", mode, modal, s.Snapshot)
			}
		}
		if text := textHas(t, tab, "A row"); !strings.HasPrefix(text, "Your session expired.") || strings.Count(text, "expired") != 1 {
			t.Errorf("the text starts with %.80q", text)
		}
		lean := look(t, tab, action.Snapshot{Mode: "lean"})
		lean.lacks(t, "A row")
		look(t, tab, action.Snapshot{Mode: "lean", Selector: lean.ref(t, "[folded]: the page behind")}).has(t, "A row")
		// Going on from the modal reaches the page, and never the modal again.
		first := look(t, tab, action.Snapshot{Limit: 3})
		rest := look(t, tab, action.Snapshot{Cursor: first.Cursor})
		if all := first.Snapshot + rest.Snapshot; strings.Count(all, "A row") != 300 || strings.Count(all, "Sign in again") != 1 {
			t.Errorf("two pages of the snapshot hold:\n%.900s", all)
		}
	}
}

func readingControls(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<style>.wide::before { content: attr(data-text); visibility: hidden; display: block; height: 0 }</style>
		<x-button title=Save style="display:inline-flex; cursor:pointer"><svg width=16 height=16><path d="M0 0h16v16z"/></svg></x-button>
		<a href=#><span class=wide data-text=Issues>Issues</span></a>
		<button><span>Send</span><span style="opacity:0">Sending</span></button>
		<div role=tab style="width:200px">Notes<i title=Close onclick="void 0" style="float:right; width:9px; height:9px"></i></div><script>
		customElements.define('x-button', class extends HTMLElement { connectedCallback() {
			const root = this.attachShadow({mode: 'open'});
			root.innerHTML = '<button aria-label=Save style="display:inline-flex"><span><slot name=start></slot></span><span><slot></slot></span><span></span></button>';
			for (const part of root.querySelectorAll('span')) part.addEventListener('click', () => {});
			root.firstChild.onclick = () => fetch('/seen?saved');
		}})</script>`)
	for _, mode := range []string{"full", "efficient", "lean"} {
		s := look(t, tab, action.Snapshot{Mode: mode})
		s.has(t, "- button \"Save\"\n- link \"Issues\"\n- button \"Send\"\n- tab \"Notes\"", `generic "Close"`)
		if s.Stats.Lines != 5 {
			t.Errorf("%s:\n%s", mode, s.Snapshot)
		}
	}
	tab.Do(t, action.Click{Ref: look(t, tab, action.Snapshot{}).ref(t, "Save")})
	b.Site.AwaitSeen(t, "saved")
}

func readingDepths(t *testing.T, b *Browser) {
	tab, s := openAndLook(t, b, `<body><script>let at = document.body;
		for (let i = 0; i < 900; i++) at = at.appendChild(document.createElement('div'));
		at.attachShadow({mode: 'open'}).innerHTML = '<p>Still saving</p><button>Deep button</button>'</script>`)
	s.has(t, "[deeper]", "Still saving")
	look(t, tab, action.Snapshot{Selector: s.ref(t, "[deeper]")}).has(t, `button "Deep button"`)
	textHas(t, tab, "Still saving")
	tab.Within(300).FailWith(t, action.Wait{TextGone: "Still saving"}, action.Timeout)

	nested := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
		if left, _ := strconv.Atoi(r.URL.RawQuery); left > 0 {
			b.Site.WritePage(w, fmt.Sprintf(`<body style="margin:0"><iframe style="border:0" src="?%d"></iframe>`, left-1))
			return
		}
		b.Site.WritePage(w, "Innermost<script>fetch('/seen?innermost')</script>")
	})
	tab = b.Open(t, nested+"?34")
	b.Site.AwaitSeen(t, "innermost")
	textHas(t, tab, "Innermost")
	tab.Within(1000).FailWith(t, action.Wait{TextGone: "Innermost"}, action.Timeout)
}
