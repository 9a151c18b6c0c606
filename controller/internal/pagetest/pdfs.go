package pagetest

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	registerPage("a PDF in a tab or a frame gives its words and its file", pdfInTab)
	registerPage("a printed PDF has all of a pane, and what loads on scrolling", printedWhole)
}

func printTab(t *testing.T, tab *Tab) []byte {
	t.Helper()
	return mustRead(t, Reply[*action.PDFReply](t, tab, action.PDF{}).Path)
}

func mustRead(t *testing.T, path string) []byte {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// servePDF answers only a POST, so that fetching the address again cannot pass.
func servePDF(b *Browser, file []byte) string {
	return b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			writes(string(file), "Content-Type", "application/pdf", "Cache-Control", "no-store")(w, r)
		}
	}) + "/bill.pdf"
}

func pdfInTab(t *testing.T, b *Browser) {
	file := printTab(t, b.OpenHTML(t, `<p>Amount due 418 EUR<p style="break-before:page">Payable in Zürich`))
	mustBeFile := func(what string, got []byte) {
		t.Helper()
		if !bytes.Equal(got, file) {
			t.Errorf("%s gave %d bytes that are not the file's %d", what, len(got), len(file))
		}
	}
	download := func(tab *Tab, ref string) []byte {
		t.Helper()
		return mustRead(t, Reply[*action.DownloadReply](t, tab, action.Download{Ref: ref}).Download.Path)
	}
	form := `<form method=post action="` + servePDF(b, file) + `"><button>Here</button><button formtarget=_blank>Apart</button><button formtarget=pane>Below</button></form><iframe name=pane></iframe>`
	tab, s := openAndLook(t, b, form)

	apart := Reply[*action.DownloadReply](t, tab, action.Download{Ref: s.ref(t, "Apart")})
	b.Adopt(t, only(t, "new tab", apart.NewTabs).TargetID)
	mustBeFile("a link to a new tab", mustRead(t, apart.Download.Path))

	tab.Do(t, action.Click{Ref: s.ref(t, "Below")})
	tab.Do(t, action.Wait{Text: "418 EUR"})
	mustBeFile("a frame", download(tab, look(t, tab, action.Snapshot{}).ref(t, "[PDF")))

	mustBeFile("a link", download(tab, s.ref(t, "Here")))
	mustEqual(t, "text", Reply[*action.TextReply](t, tab, action.Text{}).Text, "Amount due 418 EUR\nPayable in Zürich")
	shown := look(t, tab, action.Snapshot{})
	shown.has(t, "2 page(s)", "Amount due 418 EUR", "Payable in Zürich")
	shown.lacks(t, "button")
	rest := look(t, tab, action.Snapshot{Cursor: look(t, tab, action.Snapshot{Limit: 2}).Cursor})
	rest.has(t, "Payable")
	rest.lacks(t, "Amount")
	mustBeFile("pdf", printTab(t, tab))

	stalled := b.Site.Handle(func(w http.ResponseWriter, r *http.Request) {
		writes(string(file[:len(file)/2]), "Content-Type", "application/pdf")(w, r)
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	tab.Do(t, action.Navigate{URL: b.Site.Main + stalled})
	tab.Within(soonMs).FailWith(t, action.PDF{}, action.Timeout)
	tab.Within(soonMs).FailWith(t, action.Wait{TextGone: "418 EUR"}, action.Timeout)

	embedded := b.OpenHTML(t, `<embed type="application/pdf" src="`+b.Site.Handle(writes(string(file), "Content-Type", "application/pdf"))+`">`)
	embedded.Do(t, action.Wait{Text: "418 EUR"})
	look(t, embedded, action.Snapshot{}).has(t, "Payable in Zürich")
}

func printedWhole(t *testing.T, b *Browser) {
	for name, c := range map[string]struct {
		html, word string
		count      int
	}{
		"a pane": {paneLayout, "Panel", 8}, "a frame": {framed(b, bands), "Panel", 8}, "a lazy page": {lazyPage(b), "Loaded s", 4},
	} {
		tab := b.OpenHTML(t, c.html)
		const state = "[scrollY, document.querySelector('main')?.scrollTop, document.adoptedStyleSheets.length, window.resized].join()"
		before := tab.Eval(t, "scrollTo(0, 40); document.querySelector('main')?.scrollTo(0, 700); onresize = () => window.resized = true; "+state)
		file := printTab(t, tab)
		tab.Expect(t, state, before)
		tab.Do(t, action.Navigate{URL: b.Site.Main + b.Site.Handle(writes(string(file), "Content-Type", "application/pdf"))})
		text := strings.Join(strings.Fields(Reply[*action.TextReply](t, tab, action.Text{}).Text), "")
		for i := 1; i <= c.count; i++ {
			if !strings.Contains(text, strings.ReplaceAll(fmt.Sprint(c.word, i), " ", "")) {
				t.Errorf("the print of %s lacks %s%d: %s", name, c.word, i, text)
			}
		}
	}
}
