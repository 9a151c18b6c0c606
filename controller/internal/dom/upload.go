package dom

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	// maxSentBytes bounds the files of one upload that cross CDP as bytes.
	maxSentBytes = 256 << 20
	// armedLifetime is how long an upload waits for a file chooser that a later action opens.
	armedLifetime = 2 * time.Minute
	// chooserWait is how long a click has to open a file chooser. The browser honours a click for about as long.
	chooserWait = 5 * time.Second
)

// File is one file of an upload.
type File struct {
	// Name starts with that of its folder if a folder is uploaded, as in album/a.txt.
	Name     string
	Size     int64
	Modified time.Time
	// BrowserPath is where the browser can read the file, or that folder. If any file has none, all are read with Open and sent as bytes.
	BrowserPath string
	Open        func() (io.ReadCloser, error)
}

// Upload gives files to a file input, a drop zone, or the chooser that a click opens. With no element in params it answers
// the chooser that the last action opened, or arms the next; the files must stay readable for armedLifetime.
func (in Form) Upload(ctx context.Context, params action.Upload, files []File) error {
	if !haveBrowserPaths(files) && !fitAsBytes(files) {
		return action.Errorf(action.TooLarge, "this browser shares no files with us, and at most %d MiB can be sent to it at once", maxSentBytes>>20)
	}
	open := in.page.openChooser
	in.page.disarm()
	at := locator{ref: cmp.Or(params.InputRef, params.Ref), selector: params.Element}
	if at.ref == "" && at.selector == "" {
		// A chooser whose page has gone cannot be answered, and the upload is then for the next one.
		if open != nil {
			if err := open.answer(ctx, files); !cdp.IsRefusal(err) {
				return explain(in.markUnlessRefused(err), openChooserName)
			}
		}
		target.MarkStarted(in.call)
		in.call.Note("The next file chooser that opens in this tab within %v gets the files.", armedLifetime)
		return in.page.arm(ctx, files)
	}

	var el element
	var takes struct {
		Input int  `json:"input"`
		Zone  bool `json:"zone"`
	}
	err := in.page.withElement(ctx, at, func(found element) error {
		el = found
		return found.call(ctx, &takes, "fileInput")
	})
	if err != nil {
		return err
	}
	switch at = at.pinned(el); {
	case takes.Input != 0:
		object, err := el.doc.object(ctx, "element", argument{Value: takes.Input})
		if err == nil {
			err = in.markUnlessRefused(fileTarget{session: el.doc.session, object: object}.attach(ctx, files))
		}
		return explain(err, at)
	case params.InputRef != "":
		return action.Errorf(action.NotActionable, "%s is not a file input: pass it as ref, to fill the chooser that it opens or to drop the files on it", at)
	case takes.Zone:
		return in.dropFiles(ctx, at, files)
	}

	c := intercept(el.doc.session)
	defer c.stop()
	if err := in.mouse().click(ctx, at, clickOptions{opens: true}); err != nil {
		return err
	}
	select {
	case <-c.caught:
		return explain(c.opened.answer(ctx, files), at)
	case <-time.After(min(chooserWait, timeLeft(ctx)/2)):
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := in.dropFiles(ctx, at, files); err != nil {
		return action.Errorf(action.NotActionable, "%s was clicked, but opened no file chooser, and took no dropped files: pass the file input as inputRef or element", at)
	}
	in.call.Note("The click opened no file chooser, so the files were dropped on %s. Check that the page took them.", at)
	return nil
}

func (in Form) dropFiles(ctx context.Context, at locator, files []File) error {
	var zone hitPoint
	aiming, stop := context.WithTimeout(ctx, chooserWait)
	defer stop()
	err := in.page.withElement(aiming, at, func(el element) (err error) {
		zone, err = el.aim(ctx, aimOptions{})
		return err
	})
	if err != nil {
		return err
	}
	object, err := at.el.doc.object(ctx, "element", argument{Value: at.el.ID})
	if err != nil {
		return explain(err, at)
	}
	target.MarkStarted(in.call)
	pointer := in.mouse().letGo()
	pointer.at = zone.Point
	return explain(fileTarget{session: at.el.doc.session, object: object, dropper: pointer}.attach(ctx, files), at)
}

func haveBrowserPaths(files []File) bool {
	return !slices.ContainsFunc(files, func(file File) bool { return file.BrowserPath == "" })
}

func fitAsBytes(files []File) bool {
	var total int64
	for _, file := range files {
		total += file.Size
	}
	return total <= maxSentBytes
}
