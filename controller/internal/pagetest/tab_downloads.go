package pagetest

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func (s *Site) attachment(name, content string) string {
	return s.Handle(writes(content, "Content-Disposition", `attachment; filename="`+name+`"`))
}

func mustHold(t testing.TB, file action.DownloadedFile, content string) {
	t.Helper()
	saved, err := os.ReadFile(file.Path)
	if err != nil {
		t.Fatal(err)
	}
	mustEqual(t, "content", string(saved), content)
	mustEqual(t, "size", file.Size, int64(len(content)))
	mustEqual(t, "hash", file.SHA256, fmt.Sprintf("%x", sha256.Sum256(saved)))
}

// firstRef is the ref of the page's only control.
func firstRef(t testing.TB, tab *Tab) string {
	t.Helper()
	refs := Reply[*action.SnapshotReply](t, tab, action.Snapshot{Interactive: true}).Refs
	return only(t, "ref", slices.Collect(maps.Keys(refs)))
}

// registerDownload runs a case where downloads can be fetched, and elsewhere checks that the caller is told they cannot.
func registerDownload(name string, run func(*testing.T, *Browser)) {
	register(name, func(t *testing.T, b *Browser) {
		if !b.Remote {
			run(t, b)
			return
		}
		tab := b.OpenHTML(t, `<a href=`+b.Site.attachment("a.txt", "text")+`>get</a>`)
		mustNote(t, tab.Do(t, clickOn("a")), "stay on its own machine")
		tab.FailWith(t, action.Download{Ref: firstRef(t, tab)}, action.Unsupported, "remote")
	})
}

func init() {
	registerDownload("a download keeps a name that is not ASCII", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<a download="résumé 报告.txt" href=`+b.Site.Page("text")+`>get</a>`)
		saved := only(t, "download", tab.Act(t, clickOn("a")).Downloads)
		if !b.Attached { // A browser that we did not start spells names as its own locale can.
			mustEqual(t, "name", filepath.Base(saved.Path), "résumé 报告.txt")
		}
	})

	registerDownload("a download is reported however it starts", func(t *testing.T, b *Browser) {
		file := b.Site.attachment("report.txt", "the report")
		start := b.Site.Main + b.Site.Page(`<a id=link href=`+file+`>link</a> <a id=tab target=_blank href=`+file+`>tab</a>
			<a id=attribute download=report.txt href=`+b.Site.slowPage("the report")+`>attribute</a>
			<button id=blob onclick="Object.assign(document.createElement('a'), {download: 'report.txt', href: window.URL.createObjectURL(new Blob(['the report']))}).click()">blob</button>`)
		tab := b.Open(t, start)
		paths := map[string]bool{}
		for _, id := range []string{"link", "tab", "attribute", "blob"} {
			reply := tab.Act(t, clickOn("#"+id))
			saved := only(t, "download by "+id, reply.Downloads)
			mustHold(t, saved, "the report")
			mustEqual(t, id+" navigated or opened a tab", reply.Navigated || len(reply.NewTabs) > 0, false)
			paths[saved.Path] = true
		}
		mustEqual(t, "distinct paths", len(paths), 4)

		navigated := Reply[*action.NavigateReply](t, tab, action.Navigate{URL: b.Site.Main + file})
		if navigated.Download == nil {
			t.Fatalf("navigate gave no download: %+v", navigated)
		}
		mustHold(t, *navigated.Download, "the report")
		mustEqual(t, "the tab stayed at", navigated.URL, start)
		opened := Reply[*action.OpenReply](t, tab, action.Open{URL: b.Site.Main + file})
		b.Adopt(t, opened.TargetID)
		mustHold(t, only(t, "download by open", opened.Downloads), "the report")
	})

	registerDownload("a download is saved inside the folder, under the name asked for", func(t *testing.T, b *Browser) {
		tab := b.OpenHTML(t, `<a href=`+b.Site.attachment("../../.profile", "text")+`>get</a>`)
		ref := firstRef(t, tab)
		tab.FailWith(t, action.Download{Ref: ref, Path: "../escape.txt"}, action.InvalidRequest, "outside")
		named := Reply[*action.DownloadReply](t, tab, action.Download{Ref: ref, Path: "named.txt"}).Download
		mustHold(t, named, "text")
		mustEqual(t, "name", strings.HasPrefix(filepath.Base(named.Path), "named"), true)

		suggested := only(t, "download", tab.Act(t, action.Click{Ref: ref}).Downloads)
		mustEqual(t, "folder", filepath.Dir(suggested.Path), filepath.Dir(named.Path))
		mustHold(t, Reply[*action.DownloadReply](t, tab, action.WaitForDownload{Path: "again.txt"}).Download, "text")
		tab.Within(500).FailWith(t, action.WaitForDownload{}, action.Timeout, "no download began")
	})

	registerDownload("a slow download is announced, and a broken one is not saved", func(t *testing.T, b *Browser) {
		head := strings.Repeat("x", 4096)
		start := writes(head, "Content-Disposition", "attachment; filename=slow.bin", "Content-Length", "4100", "Content-Type", "application/octet-stream")
		slow, finish := b.Site.held(t, start, writes("tail"))
		broken, breakOff := b.Site.held(t, start, func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		tab := b.Open(t, "/plain.html")
		mustNote(t, tab.Within(2500).Do(t, action.Evaluate{Fn: "location = '" + slow + "'"}), "under way")
		finish()
		mustHold(t, Reply[*action.DownloadReply](t, tab, action.WaitForDownload{}).Download, head+"tail")

		time.AfterFunc(4*lag, breakOff)
		result := tab.Do(t, action.Evaluate{Fn: "location = '" + broken + "'"})
		mustNote(t, result, "the download failed")
		mustEqual(t, "files", len(result.Files()), 0)
	})

	register("pdf saves the page", func(t *testing.T, b *Browser) {
		saved, err := os.ReadFile(Reply[*action.PDFReply](t, b.Open(t, "/plain.html"), action.PDF{}).Path)
		if err != nil || !bytes.HasPrefix(saved, []byte("%PDF")) || !bytes.Contains(saved, []byte("%%EOF")) || !bytes.Contains(saved, []byte("(Plain)")) {
			t.Fatalf("%v: %.200q", err, saved)
		}
	})
}
