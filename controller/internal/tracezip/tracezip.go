// Package tracezip writes the zip that Playwright's trace viewer opens, in version 8 of its format.
package tracezip

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"image/jpeg"
	"runtime"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/har"
)

// MaxBytes bounds a trace, before it is compressed. It is kept in memory until it is stopped.
const MaxBytes = 64 << 20

// Options say in which of the viewer's panes the pictures are shown.
type Options struct {
	// Filmstrip is the timeline's, and Snapshots are the tabs Before and After.
	Filmstrip, Snapshots bool
}

// Trace is safe for concurrent use. Once it is full, it takes nothing more.
type Trace struct {
	Options
	Began time.Time

	mu              sync.Mutex
	events, network bytes.Buffer
	pictures        map[string][]byte
	size, actions   int
	full            bool
}

// event is one line of the trace. The viewer has a shape for each type.
type event = map[string]any

// New begins a trace.
func New(title string, options Options) *Trace {
	t := &Trace{Options: options, Began: time.Now(), pictures: map[string][]byte{}}
	t.add(&t.events, event{
		"type": "context-options", "version": 8, "origin": "library", "browserName": "chromium", "platform": runtime.GOOS, "title": title,
		"options": event{}, "wallTime": t.Began.UnixMilli(), "monotonicTime": t.clock(t.Began), "sdkLanguage": "javascript",
	})
	return t
}

// clock starts above zero, which the viewer takes for no time at all.
func (t *Trace) clock(at time.Time) float64 {
	return 1000 + float64(at.Sub(t.Began).Microseconds())/1000
}

func (t *Trace) takeRoom(size int) bool {
	t.size += size
	t.full = t.size > MaxBytes
	return !t.full
}

func (t *Trace) add(to *bytes.Buffer, e any) {
	if line, _ := json.Marshal(e); t.takeRoom(len(line)) { // Events are plain data.
		to.Write(append(line, '\n'))
	}
}

// WantsPictures is false once taking them would be in vain.
func (t *Trace) WantsPictures() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	return (t.Filmstrip || t.Snapshots) && !t.full
}

// Moment is a tab before or after an action. Picture is a JPEG, and may be nil.
type Moment struct {
	At      time.Time
	URL     string
	Picture []byte
}

// Action is one that has ended.
type Action struct {
	Tab, Name, Title string
	Params           map[string]string
	Before, After    Moment
	Failure          string
}

// AddAction adds an action with its pictures.
func (t *Trace) AddAction(a Action) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.full {
		return
	}
	t.actions++
	id := fmt.Sprintf("call@%d", t.actions)
	before := event{"type": "before", "callId": id, "startTime": t.clock(a.Before.At), "title": a.Title, "class": "Browser", "method": a.Name, "params": a.Params, "pageId": a.Tab}
	after := event{"type": "after", "callId": id, "endTime": t.clock(a.After.At)}
	if a.Failure != "" {
		after["error"] = event{"name": "Error", "message": a.Failure}
	}
	if t.Snapshots && a.Before.Picture != nil {
		before["beforeSnapshot"] = "before@" + id
	}
	if t.Snapshots && a.After.Picture != nil {
		after["afterSnapshot"] = "after@" + id
	}
	t.add(&t.events, before)
	t.add(&t.events, after)
	t.addMoment(a.Tab, id, "before@"+id, a.Before)
	t.addMoment(a.Tab, id, "after@"+id, a.After)
}

// addMoment gives the viewer a document that is only the picture. The page's own would hold hidden fields and tokens.
func (t *Trace) addMoment(tab, call, name string, m Moment) {
	size, err := jpeg.DecodeConfig(bytes.NewReader(m.Picture))
	if err != nil {
		return
	}
	if file := fmt.Sprintf("%x.jpeg", sha256.Sum256(m.Picture)); t.Filmstrip && (t.pictures[file] != nil || t.takeRoom(len(m.Picture))) {
		t.pictures[file] = m.Picture
		t.add(&t.events, event{"type": "screencast-frame", "pageId": tab, "sha1": file, "width": size.Width, "height": size.Height, "timestamp": t.clock(m.At)})
	}
	if t.Snapshots {
		image := []any{"IMG", event{"style": "display:block", "src": "data:image/jpeg;base64," + base64.StdEncoding.EncodeToString(m.Picture)}}
		t.add(&t.events, event{"type": "frame-snapshot", "snapshot": event{
			"callId": call, "snapshotName": name, "pageId": tab, "frameId": tab, "frameUrl": m.URL, "isMainFrame": true, "doctype": "html",
			"html":     []any{"HTML", event{}, []any{"BODY", event{"style": "margin:0"}, image}},
			"viewport": event{"width": size.Width, "height": size.Height}, "resourceOverrides": []any{},
			"timestamp": t.clock(m.At), "wallTime": m.At.UnixMilli(), "collectionTime": 0,
		}})
	}
}

// AddConsole adds a line of a tab's console.
func (t *Trace) AddConsole(tab string, m action.ConsoleMessage) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.add(&t.events, event{"type": "console", "pageId": tab, "time": t.clock(m.Timestamp), "messageType": m.Type, "text": m.Text, "location": m.Location})
}

// AddRequest adds one of a tab's requests.
func (t *Trace) AddRequest(tab string, entry har.Entry) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.add(&t.network, event{"type": "resource-snapshot", "snapshot": struct {
		har.Entry
		Page string  `json:"pageref"`
		At   float64 `json:"_monotonicTime"`
	}{entry, tab, t.clock(entry.Started)}})
}

// Zip returns the file, with the number of its actions. full means that later ones did not fit.
func (t *Trace) Zip() (file *bytes.Buffer, actions int, full bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	file = &bytes.Buffer{}
	archive := zip.NewWriter(file)
	add := func(name string, method uint16, content []byte) { // Memory takes every write.
		entry, _ := archive.CreateHeader(&zip.FileHeader{Name: name, Method: method, Modified: t.Began})
		_, _ = entry.Write(content)
	}
	add("trace.trace", zip.Deflate, t.events.Bytes())
	add("trace.network", zip.Deflate, t.network.Bytes())
	for name, picture := range t.pictures {
		add("resources/"+name, zip.Store, picture)
	}
	_ = archive.Close()
	return file, t.actions, t.full
}
