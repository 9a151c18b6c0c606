package dom

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"path"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

var (
	//go:embed upload.js
	uploadScript string
	//go:embed upload_paths.js
	relativePathsScript string
)

const (
	chunkBytes = 1 << 20
	// folderWaitMs is how long the browser may take to list a folder, and dropWaitMs to deliver a drop.
	folderWaitMs = 10_000
	dropWaitMs   = 1000
)

// errWrongSize says that the files did not reach the element whole, and were kept from the page.
var errWrongSize = errors.New("the browser did not read the files at their full size, so the page was not given them")

// fileTarget is a file input, or a drop zone if it has a dropper.
type fileTarget struct {
	session *cdp.Session
	object  string
	// dropper is over the zone.
	dropper *pointer
}

// uploadShape is the second argument of upload.js.
type uploadShape struct {
	Drops   bool `json:"drops"`
	Folders int  `json:"folders"`
	// Loose counts the files that are in no folder.
	Loose int `json:"loose"`
}

// attach gives the files to the element, and releases its object.
func (t fileTarget) attach(ctx context.Context, files []File) error {
	defer release(t.session, t.object)
	if haveBrowserPaths(files) {
		// A browser may be confined to its own folders, or run in a locale that cannot spell the path.
		if err := t.give(ctx, files, false); !errors.Is(err, errWrongSize) {
			return err
		}
		if !fitAsBytes(files) {
			return action.Errorf(action.Failed, "%w, and they are over the %d MiB that can be sent as bytes: use a browser that is not confined as a snap is, in a UTF-8 locale", errWrongSize, maxSentBytes>>20)
		}
	}
	return t.give(ctx, files, true)
}

// give hands the files over, by their paths or as bytes, and checks their sizes.
func (t fileTarget) give(ctx context.Context, files []File, asBytes bool) error {
	shape := uploadShape{Drops: t.dropper != nil}
	var sizes []int64
	var paths, folders []string
	for _, file := range files {
		sizes, paths = append(sizes, file.Size), append(paths, file.BrowserPath)
		if folder, _, inFolder := strings.Cut(file.Name, "/"); inFolder {
			folders = append(folders, folder)
		} else {
			shape.Loose++
		}
	}
	paths, shape.Folders = slices.Compact(paths), len(slices.Compact(folders))
	create := functionCall{Function: uploadScript, ObjectID: t.object, Arguments: []argument{{Value: sizes}, {Value: shape}}}
	object, err := awaitObject(ctx, t.session.Start(ctx, callFunctionOn, create))
	if err != nil {
		return err
	}
	a := fileTransfer{t.session, object.ObjectID}
	defer release(t.session, a.object)
	var problem string
	if err := a.call(ctx, &problem, "begin"); err != nil {
		return err
	}
	if problem != "" {
		return &refusal{Kind: failed, Message: problem}
	}

	waitMs := min(shape.Folders, 1) * folderWaitMs
	switch {
	case asBytes:
		if waitMs, err = 0, a.send(ctx, files); err == nil && shape.Folders > 0 && !shape.Drops {
			err = t.setRelativePaths(ctx, files)
		}
		if err == nil {
			err = a.call(ctx, nil, "announce")
		}
	case shape.Drops:
		waitMs, err = dropWaitMs, t.dropper.dropFiles(ctx, paths)
	default:
		err = t.session.Call(ctx, "DOM.setFileInputFiles", struct {
			Files    []string `json:"files"`
			ObjectID string   `json:"objectId"`
		}{paths, t.object}, nil)
	}
	if err != nil {
		t.session.Post(callFunctionOn, method(a.object, "end"))
		return err
	}
	var outcome string
	switch err := a.call(ctx, &outcome, "end", argument{Value: waitMs}); {
	case IsDocumentLost(err):
		return nil // The page sees the files only if they are whole, and it has left because of them.
	case err != nil || outcome == "whole":
		return err
	case outcome == "":
		return &refusal{Kind: failed, Message: "refused the dropped files: it may take only other types, or have a file input to use"}
	}
	return errWrongSize
}

func (t fileTarget) setRelativePaths(ctx context.Context, files []File) error {
	var described struct {
		Node describedNode `json:"node"`
	}
	if err := t.session.Call(ctx, "DOM.describeNode", objectParams{t.object}, &described); err != nil {
		return err
	}
	own, err := resolveNode(ctx, t.session, described.Node.BackendNodeID, 0)
	if err != nil {
		return err
	}
	defer release(t.session, own)
	var names []string
	for _, file := range files {
		names = append(names, file.Name)
	}
	_, err = awaitObject(ctx, t.session.Start(ctx, callFunctionOn, functionCall{Function: relativePathsScript, ObjectID: own, Arguments: []argument{{Value: names}}}))
	return err
}

// dropFiles drags files in from outside the browser, and drops them where the pointer is.
func (p *pointer) dropFiles(ctx context.Context, paths []string) (err error) {
	const copyOperation = 1
	p.touch = false
	defer func() { p.data = nil }()
	p.data, err = json.Marshal(struct {
		Items      [0]string `json:"items"`
		Files      []string  `json:"files"`
		Operations int       `json:"dragOperationsMask"`
	}{Files: paths, Operations: copyOperation})
	return cmp.Or(err, p.sendDrag(ctx, "dragEnter"), p.sendDrag(ctx, "dragOver"), p.release(ctx))
}

// fileTransfer is the object that upload.js returns.
type fileTransfer struct {
	session *cdp.Session
	object  string
}

func (a fileTransfer) call(ctx context.Context, result any, name string, args ...argument) error {
	call := method(a.object, name, args...)
	call.ReturnByValue = true
	answer, err := awaitObject(ctx, a.session.Start(ctx, callFunctionOn, call))
	if err != nil || result == nil {
		return err
	}
	return cdp.Decode(answer.Value, result)
}

func (a fileTransfer) send(ctx context.Context, files []File) error {
	type named struct {
		Name     string `json:"name"`
		Type     string `json:"type"`
		Modified int64  `json:"lastModified"`
	}
	var names []named
	for i, file := range files {
		if err := a.sendFile(ctx, i, file); err != nil {
			return fmt.Errorf("sending %s: %w", file.Name, err)
		}
		mediaType, _, _ := strings.Cut(mime.TypeByExtension(path.Ext(file.Name)), ";")
		names = append(names, named{path.Base(file.Name), mediaType, file.Modified.UnixMilli()})
	}
	return a.call(ctx, nil, "attach", argument{Value: names})
}

func (a fileTransfer) sendFile(ctx context.Context, index int, file File) error {
	content, err := file.Open()
	if err != nil {
		return err
	}
	defer content.Close()
	chunk := make([]byte, chunkBytes)
	for {
		n, err := io.ReadFull(content, chunk)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		if err := a.call(ctx, nil, "append", argument{Value: index}, argument{Value: base64.StdEncoding.EncodeToString(chunk[:n])}); err != nil {
			return err
		}
	}
}
