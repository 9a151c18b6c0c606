package pagetest

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func init() {
	register("upload takes folders and keeps times and drops on a zone", uploadFoldersAndDrops)
}

func uploadFoldersAndDrops(t *testing.T, b *Browser) {
	modified := time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)
	for name, content := range map[string]string{"album/a.txt": "first", "album/2019/.b.txt": "second", "früh/ü.txt": "third"} {
		path := filepath.Join(b.UploadsDir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(content), 0o600), os.Chtimes(path, modified, modified)); err != nil {
			t.Fatal(err)
		}
	}
	const zone = `<div id=zone style="padding:40px" ondragover="return false" ondrop="take(event.dataTransfer.files); return false">Drop here</div><script>
		const take = files => void Promise.all([...files].map(async file => [file.webkitRelativePath || file.name, new Date(file.lastModified).getUTCFullYear(), await file.text()].join(' ')))
			.then(lines => fetch('/seen', {method: 'POST', body: window.name + lines.sort().join()}))</script>`
	tab, s := openAndLook(t, b, zone+`<input id=one type=file onchange="take(files)"><input id=folder type=file webkitdirectory onchange="take(files)">
		<button onclick="folder.click()">Choose</button><p id=wall>Wall</p><iframe name="framed " src="{{cross}}`+b.Site.Page(zone)+`"></iframe>`)
	for _, c := range []struct {
		params action.Upload
		want   string
	}{
		{action.Upload{Paths: []string{"album/a.txt"}, Element: "#one"}, "a.txt 2020 first"},
		{action.Upload{Paths: []string{"album"}, Element: "#folder"}, "album/2019/.b.txt 2020 second,album/a.txt 2020 first"},
		{action.Upload{Paths: []string{"früh/"}, Ref: s.ref(t, `"Choose"`)}, "früh/ü.txt 2020 third"},
		{action.Upload{Paths: []string{"album/a.txt", "früh/ü.txt"}, Element: "#zone"}, "a.txt 2020 first,ü.txt 2020 third"},
		{action.Upload{Paths: []string{"album/a.txt"}, Ref: look(t, tab, action.Snapshot{Frame: "iframe"}).ref(t, "Drop here")}, "framed a.txt 2020 first"},
	} {
		quietly(t, tab, c.params)
		b.Site.AwaitSeen(t, c.want)
	}
	tab.FailWith(t, action.Upload{Paths: []string{"album/a.txt"}, Element: "#folder"}, action.NotActionable, "takes one folder")
	tab.FailWith(t, action.Upload{Paths: []string{"album"}, Element: "#one"}, action.NotActionable, "not a folder")
	tab.Within(2*soonMs).FailWith(t, action.Upload{Paths: []string{"album/a.txt"}, Element: "#wall"}, action.NotActionable, "took no dropped files")
	if reply := tab.Act(t, action.Hover{Selector: "#wall"}); reply.Navigated || len(reply.NewTabs) > 0 {
		t.Errorf("the browser opened a file that the page refused: %+v", reply)
	}
}
