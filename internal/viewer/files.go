package viewer

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
)

const (
	maxFiles     = 64
	maxNameBytes = 255
)

type chooserEvent struct {
	Mode string `json:"mode"`
	Node int    `json:"backendNodeId"`
}

// askForFiles stands in for the file chooser, which would show the files of the browser's machine.
func (s *stage) askForFiles(session *cdp.Session, target string, e *chooserEvent) {
	defer contain.Panic()
	ctx, cancel := context.WithTimeout(s.v.life, browserTimeout)
	defer cancel()
	var described struct {
		Node struct {
			Attributes []string `json:"attributes"`
		} `json:"node"`
	}
	err := session.Call(ctx, "DOM.describeNode", params{"backendNodeId": e.Node}, &described)
	attributes := map[string]string{}
	for pair := range slices.Chunk(described.Node.Attributes, 2) {
		attributes[pair[0]] = pair[len(pair)-1]
	}
	s.v.update(func() {
		if _, wantsFolder := attributes["webkitdirectory"]; err != nil || wantsFolder {
			s.tellHolderLocked(Output{Notice: "The page asked for a folder or for lasting access to a file, which cannot be given from here."})
			return
		}
		q := &question{target: target, session: session, Question: Question{
			Kind: "file", Origin: secret.OriginOf(s.frontLocked().URL),
			Field: Field{Type: "file", Accept: clip(attributes["accept"], maxMessageBytes), Multiple: e.Mode == "selectMultiple"},
		}}
		q.accept = func(context.Context, Input) error {
			if files := read(s.v, func() []string { return q.files }); len(files) > 0 {
				session.Post("DOM.setFileInputFiles", params{"backendNodeId": e.Node, "files": files})
			}
			return nil
		}
		s.askLocked(q)
	})
}

// receiveFile takes one of the person's files, for the question that is open. Their answer then gives them to the page.
func (v *Viewer) receiveFile(w http.ResponseWriter, r *http.Request, session *pass) {
	query := r.URL.Query()
	name := query.Get("name")
	var q *question
	var tab string
	v.mu.Lock()
	if s := v.stage; s != nil && v.control.holder.session == session && len(s.questions) > 0 && s.questions[0].Kind == "file" && s.questions[0].ID == query.Get("question") {
		q, tab = s.questions[0], s.frontLocked().ID
		if query.Has("first") { // The person chose again after a failure.
			q.files = nil
		}
		v.noteInputLocked()
	}
	isFull := q != nil && len(q.files) >= maxFiles
	v.mu.Unlock()
	switch {
	case q == nil:
		http.Error(w, "The page no longer asks you for a file.", http.StatusConflict)
	case isFull || r.ContentLength < 0 || r.ContentLength > admin.MaxFileSize:
		http.Error(w, fmt.Sprintf("Choose at most %d files, of at most %d MiB each.", maxFiles, admin.MaxFileSize>>20), http.StatusRequestEntityTooLarge)
	case strings.Trim(name, ".") == "" || len(name) > maxNameBytes || strings.ContainsAny(name, "/\\\x00"):
		http.Error(w, fmt.Sprintf("A file's name must have 1 to %d bytes, and no slash.", maxNameBytes), http.StatusBadRequest)
	default:
		path, err := v.options.Stage(staging.HeldBy(tab), name, r.ContentLength, r.Body)
		if err != nil {
			http.Error(w, sentence(err), http.StatusInsufficientStorage)
			return
		}
		v.update(func() { q.files = append(q.files, path) })
	}
}
