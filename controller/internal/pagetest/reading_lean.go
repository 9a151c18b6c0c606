package pagetest

import (
	"encoding/csv"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	registerPage("a lean snapshot starts with the main content and folds the rest", leanFolds)
	registerPage("a lean snapshot of a long page loses nothing", leanGoesOn)
	registerPage("a lean snapshot keeps the titles of busy rows and starts with a tray", leanKeepsTitles)
	registerPage("a lean snapshot says things once and folds a side pane", leanSaysThingsOnce)
	registerPage("text as Markdown", textAsMarkdown)
	register("text saves a table as CSV", textAsCSV)
}

func numbered(format string, count int) string {
	var html strings.Builder
	for i := range count {
		fmt.Fprintf(&html, format, i)
	}
	return html.String()
}

func leanFolds(t *testing.T, b *Browser) {
	page := b.Site.Page(`<nav aria-label=Site><input aria-label=Search>` + numbered(`<a href="/s%d">Section %[1]d</a> `, 40) + `</nav>
		<main><h1>Orders</h1><div><p>Newest first.</p><p>Prices include tax.</p></div><select aria-label=Sort><option>Date<option>Price</select>
		<ul>` + numbered(`<li style="height:200px"><a href="#o%d">Order %[1]d</a>`, 60) + `<li><a href=#mine aria-current=true>Mine</a></ul><button>More</button></main>
		<footer>` + numbered(`<a href="/f%d">Legal %[1]d</a> `, 9) + `</footer>`)
	tab := withModelDefaults(b).Open(t, page)
	s := look(t, tab, action.Snapshot{})
	want := `- heading "Orders"
- text: Newest first. · Prices include tax.
- combobox "Sort" value="Date": Date | Price
` + numbered("- link \"Order %d\"\n", 10) + `- list [folded]: 50 more items, "Order 10" to "Order 59"
- link "Mine" [current]
- button "More"
- navigation "Site" [folded]: 40 links: ` + numbered("Section %d, ", 18) + `…
- textbox "Search"
- contentinfo [folded]: 9 links: ` + numbered("Legal %d, ", 7) + `…
To unfold, snapshot with its ref as selector.`
	if diff := cmp.Diff(want, s.plain()); diff != "" {
		t.Error(diff)
	}
	for fold, inside := range map[string]string{"list [folded]": "Order 41", "navigation": "Section 39", "contentinfo": "Legal 8"} {
		look(t, tab, action.Snapshot{Selector: s.ref(t, fold)}).has(t, fmt.Sprintf("link %q", inside))
	}
	tab.Do(t, action.Click{Ref: look(t, tab, action.Snapshot{Query: "order 41"}).ref(t, "Order 41")})
	tab.Expect(t, "location.hash", "#o41")
	// What is on screen is never folded.
	look(t, tab, action.Snapshot{}).has(t, `link "Order 41"`, `link "Order 42"`, `"Order 10" to`, `to "Order 59"`)
	for _, whole := range []snapshot{look(t, tab, action.Snapshot{Mode: "full"}), look(t, tab, action.Snapshot{MaxChars: 100_000}), look(t, b.Tab(tab.ID), action.Snapshot{})} {
		whole.has(t, `link "Section 39"`, `link "Order 20"`)
		whole.lacks(t, "[folded]")
	}
}

func leanGoesOn(t *testing.T, b *Browser) {
	tab := withModelDefaults(b).OpenHTML(t, `<header><button>Sign in</button></header><main>`+
		numbered(`<p>Paragraph %d. It has enough words to take up some room, and <a href="#%[1]d">a link</a></p>`, 300)+`</main><p>Afterword</p>`)
	first := look(t, tab, action.Snapshot{})
	first.has(t, "Paragraph 0.", "main [folded]", `button "Sign in"`, "Afterword", "cursor="+first.Cursor)
	all := first.Snapshot
	for s, pages := first, 0; s.Cursor != ""; pages++ {
		if s.Stats.Chars > 8000 || s.Stats.Chars < 6000 || pages > 9 {
			t.Fatalf("page %d has %d characters", pages, s.Stats.Chars)
		}
		s = look(t, tab, action.Snapshot{Cursor: s.Cursor})
		all += s.Snapshot
	}
	text := Reply[*action.TextReply](t, tab, action.Text{})
	rest := Reply[*action.TextReply](t, tab, action.Text{Cursor: text.Cursor})
	if len(text.Text) != 12_000 || rest.Truncated || text.Text+rest.Text != textHas(t, b.Tab(tab.ID)) {
		t.Errorf("text gave %d characters, then %d", len(text.Text), len(rest.Text))
	}
	for i := range 300 {
		if count := strings.Count(all, fmt.Sprintf("Paragraph %d.", i)); count != 1 {
			t.Fatalf("paragraph %d is listed %d times", i, count)
		}
	}
	tab.FailWith(t, action.Text{Cursor: "e5"}, action.InvalidRequest, "cursor")
}

func textAsMarkdown(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<nav><a href=/home>Home</a></nav><div role=main><h1>Fish <a href="/a (b)">&amp; chips</a></h1>
		<p>Use <code>a*b</code>, not [x](y) or <s>2*3</s> in snake_case.</p><p># no heading</p><p>1. no list</p>
		<ol start=3><li>Mix<ul><li>flour<li><a href=https://example.com/><img alt=Eggs></a></ul><li><p>Fry</p><p>Serve</p></ol>
		<blockquote><p>Hot</p><p>Crisp</p></blockquote><pre>a
  `+"```"+` b
</pre><table><tr><th>Size<th>Price<tr><td>S|M<td><a href=/buy>4</a><tr><td colspan=2>Sold<br>out</table></div><footer>Legal</footer>`)
	want := strings.NewReplacer("´", "`", "SITE", b.Site.Main).Replace(`# Fish [& chips](SITE/a%20%28b%29)

Use ´a*b´, not \[x\](y) or ~~2\*3~~ in snake_case.

\# no heading

1\. no list

3. Mix
   - flour
   - [Eggs](https://example.com/)

4. Fry

   Serve

> Hot
>
> Crisp

´´´´
a
  ´´´ b
´´´´

| Size | Price |
| --- | --- |
| S\|M | [4](SITE/buy) |
| Sold out | ← |`)
	if diff := cmp.Diff(want, Reply[*action.TextReply](t, tab, action.Text{Format: "markdown", Main: true}).Text); diff != "" {
		t.Error(diff)
	}
	whole := "[Home](" + b.Site.Main + "/home)\n\n" + want + "\n\nLegal"
	if diff := cmp.Diff(whole, Reply[*action.TextReply](t, tab, action.Text{Format: "markdown"}).Text); diff != "" {
		t.Error(diff)
	}
	tab.Eval(t, "document.querySelector('[role=main]').removeAttribute('role')")
	if diff := cmp.Diff(want, Reply[*action.TextReply](t, tab, action.Text{Format: "markdown", Main: true}).Text); diff != "" {
		t.Errorf("with no main landmark: %s", diff)
	}
}

// SavedTable saves a table as CSV, and returns the file's rows and the call's notes.
func SavedTable(t testing.TB, tab *Tab, selector string) ([][]string, string) {
	t.Helper()
	result := tab.Do(t, action.Text{Format: "csv", Selector: selector})
	file, err := os.Open(result.Reply.(*action.TextReply).Path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	rows, err := csv.NewReader(file).ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows, fmt.Sprint(result.Notes)
}

func textAsCSV(t *testing.T, b *Browser) {
	tab := b.OpenHTML(t, `<table id=stock aria-rowcount=90><tr><th>Name<th>Note<th hidden>Key<th>Sum
		<tr><td rowspan=2>Zoë, "Z"<td>two<br>lines<td hidden>7<td>-1,200.50
		<tr><td>=HYPERLINK("x")<td><input value=12>
		<tr hidden><td>filtered out
		<tr><td>@a<td><td>-2+3</table>
		<div id=pane style="height:100px; overflow:auto"><div role=table id=list style="height:800px; position:relative"></div></div><script>
		(pane.onscroll = () => {
			const first = Math.floor(pane.scrollTop / 20);
			list.innerHTML = Array.from({length: Math.min(7, 40 - first)}, (_, i) => first + i).map(n =>
				'<div role=row style="position:absolute; height:20px; top:' + n * 20 + 'px"><span role=cell>' + n + '</span> <span role=cell>same</span></div>').join('');
		})()</script>`)
	rows, notes := SavedTable(t, tab, "#stock")
	want := [][]string{{"Name", "Note", "Sum"}, {`Zoë, "Z"`, "two\nlines", "-1,200.50"}, {`Zoë, "Z"`, `'=HYPERLINK("x")`, "12"}, {"'@a", "", "'-2+3"}}
	if diff := cmp.Diff(want, rows); diff != "" || !strings.Contains(notes, "has 90 rows") {
		t.Errorf("%s\nnotes: %s", diff, notes)
	}
	tab.FailWith(t, action.Text{Format: "csv"}, action.InvalidRequest, "several tables", "table [ref=", "Name Note")
	tab.FailWith(t, action.Text{Format: "csv", Selector: "script"}, action.ElementNotFound, "no table")

	tab.Eval(t, "pane.scrollTop = 60")
	rows, _ = SavedTable(t, tab, "#list")
	if len(rows) != 40 {
		t.Fatalf("the list that draws only its rows in view gave %v", rows)
	}
	for i, row := range rows {
		if row[0] != fmt.Sprint(i) || row[1] != "same" {
			t.Fatalf("row %d is %q", i, row)
		}
	}
	tab.Expect(t, "pane.scrollTop", "60")
}

func leanKeepsTitles(t *testing.T, b *Browser) {
	tab := withModelDefaults(b).OpenHTML(t, `<div>`+
		numbered(`<div class=post style="height:300px"><a href=#a>ada</a> wrote <a href=#p%d>A post numbered %[1]d</a> <a href=#r>Reply</a></div>`, 20)+`</div>
		<div style="position:fixed; inset:30% 0 0 0"><div style="position:absolute; inset:0; background:#0004"></div>
		<div style="position:absolute; right:0"><input aria-label=Title id=field></div></div><script>field.focus()</script>`)
	s := look(t, tab, action.Snapshot{})
	s.has(t, "[folded]: 15 more items, of which only the titles follow\n- link \"A post numbered 5\"\n- link \"A post numbered 6\"")
	if !strings.HasPrefix(s.Snapshot, `- textbox "Title"`) {
		t.Errorf("the tray is not first:\n%s", s.Snapshot)
	}
}

func leanSaysThingsOnce(t *testing.T, b *Browser) {
	tab := withModelDefaults(b).OpenHTML(t, `<h2>Activity <a href=#activity><svg width=9 height=9></svg></a></h2>`+
		numbered(`<div><a href=/ada>ada</a> opened <a href=/t%d>Ticket %[1]d</a> as <a href=/t%[1]d>#%[1]d</a>. Or <a href=#>close</a></div>`, 2)+
		`<h3>Notes on the second release <button>Copy the address</button> <button>Edit</button></h3>
		<div style="width:200px; height:40px; overflow:auto">`+
		numbered(`<div><button style="display:block; height:40px">Tool %d</button><button style="display:block; height:40px">Part %[1]d</button></div>`, 13)+`</div>`)
	s := look(t, tab, action.Snapshot{})
	s.has(t, `- heading "Activity"
- link "ada"
- text: opened
- link "Ticket 0"
- text: as #0. Or
- link "close"
- text: ada opened
- link "Ticket 1"
- text: as #1. Or
- link "close"
- heading "Notes on the second release":
  - button "Copy the address"`, `button "Tool 0"`, "[folded]: 25 more: Part 0, Tool 1, ", "Tool 12, Part 12\n")
	look(t, tab, action.Snapshot{Selector: s.ref(t, "[folded]")}).has(t, `button "Part 12"`)
	tab.Do(t, clickNamed(`button "Part 12"`))
	look(t, tab, action.Snapshot{}).has(t, `button "Part 12"`)
}
