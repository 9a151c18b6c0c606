package dom

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/cdp"
)

//go:embed upload.js
var attachmentScript string

const (
	// MaxSentBytes bounds the files of one upload that cross CDP as bytes.
	MaxSentBytes = 256 << 20
	chunkBytes   = 1 << 20
	// ArmedFor is how long an upload waits for a file chooser that a later action opens.
	ArmedFor = 2 * time.Minute
	// chooserWait is how long a click has to open a file chooser. The browser honours a click for about as long.
	chooserWait      = 5 * time.Second
	interceptChooser = "Page.setInterceptFileChooserDialog"
)

// File is one file of an upload.
type File struct {
	Name string
	Size int64
	// BrowserPath is where the browser can read the file. If any file has none, all are read with Open and sent as bytes.
	BrowserPath string
	Open        func() (io.ReadCloser, error)
}

// Upload gives files to a file input, or to the chooser that a click opens. With no element in params it arms the next
// chooser, and the files must stay readable for [ArmedFor].
func (p *Page) Upload(ctx context.Context, params action.Upload, files []File) (Outcome, error) {
	var out Outcome
	var total int64
	for _, file := range files {
		total += file.Size
	}
	if asBytes(files) && total > MaxSentBytes {
		return out, action.Errorf(action.TooLarge, "this browser shares no files with us, and at most %d MiB can be sent to it at once", MaxSentBytes>>20)
	}
	p.chooser.disarm()
	p.chooser = nil
	at := locator{ref: cmp.Or(params.InputRef, params.Ref), selector: params.Element}
	if at.ref == "" && at.selector == "" {
		out.note("The next file chooser that opens in this tab within %v gets the files.", ArmedFor)
		return out, p.arm(ctx, files)
	}

	var el, input element
	err := p.on(ctx, at, func(found element) error {
		el, input.doc = found, found.doc
		return found.call(ctx, &input.ID, "fileInput")
	})
	if err != nil {
		return out, err
	}
	if input.ID != 0 {
		object, err := input.doc.object(ctx, "element", argument{Value: input.ID})
		if err == nil {
			err = attach(ctx, input.doc.session, object, files)
		}
		return out, explain(err, at)
	}
	if params.InputRef != "" {
		return out, action.Errorf(action.NotActionable, "%s is not a file input: pass it as ref to click it and fill the chooser that opens", at)
	}

	c, err := intercept(ctx, el.doc.session)
	defer c.disarm()
	if err == nil {
		err = p.click(ctx, at.pinned(el), press{}, &Outcome{})
	}
	if err != nil {
		return out, err
	}
	select {
	case opened := <-c.opened:
		return out, explain(opened.answer(ctx, files), at)
	case <-time.After(min(chooserWait, timeLeft(ctx)-reportMargin)):
		return out, action.Errorf(action.NotActionable, "%s was clicked, but opened no file chooser: pass the file input as inputRef or element", at)
	case <-ctx.Done():
		return out, context.Cause(ctx)
	}
}

func asBytes(files []File) bool {
	return slices.ContainsFunc(files, func(file File) bool { return file.BrowserPath == "" })
}

// chooser catches the file choosers of some sessions.
type chooser struct {
	opened chan openedChooser
	// armed ends when the chooser is disarmed.
	armed context.Context
	stop  func()
	// taken is closed when a chooser has opened. For an armed upload, answered then gets the outcome.
	taken    chan struct{}
	answered chan error
}

type openedChooser struct {
	FrameID string `json:"frameId"`
	Node    int64  `json:"backendNodeId"`
	session *cdp.Session
}

// intercept starts catching. The caller disarms the result, after an error too.
func intercept(ctx context.Context, sessions ...*cdp.Session) (*chooser, error) {
	armed, cancel := context.WithTimeout(context.WithoutCancel(ctx), ArmedFor)
	c := &chooser{opened: make(chan openedChooser, 1), armed: armed, taken: make(chan struct{}), answered: make(chan error, 1)}
	var unlisten []func()
	var sent []*cdp.Pending
	for _, session := range sessions {
		unlisten = append(unlisten, cdp.OnAs(session, "Page.fileChooserOpened", func(event *openedChooser) {
			event.session = session
			select {
			case <-c.taken:
			default:
				close(c.taken)
				c.opened <- *event
			}
		}))
		sent = append(sent, session.Start(ctx, interceptChooser, switchParams{true}))
	}
	c.stop = sync.OnceFunc(func() {
		cancel()
		for i, session := range sessions {
			unlisten[i]()
			session.Post(interceptChooser, switchParams{false})
		}
	})
	// A frame that has hung or gone must not hold up the others, so only the first session is waited for.
	return c, sent[0].Wait(ctx, nil)
}

func (c *chooser) disarm() {
	if c != nil {
		c.stop()
	}
}

func (p *Page) arm(ctx context.Context, files []File) error {
	sessions := []*cdp.Session{p.tab.Session()}
	var addFrames func(*document)
	addFrames = func(doc *document) {
		if !slices.Contains(sessions, doc.session) {
			sessions = append(sessions, doc.session)
		}
		for _, child := range doc.frames {
			addFrames(child)
		}
	}
	if p.top != nil {
		addFrames(p.top)
	}
	c, err := intercept(ctx, sessions...)
	if err != nil {
		c.disarm()
		return err
	}
	p.chooser = c
	go func() {
		defer c.disarm()
		select {
		case opened := <-c.opened:
			c.answered <- opened.answer(c.armed, files)
		case <-c.armed.Done():
			c.answered <- c.armed.Err()
		case <-sessions[0].Done():
			c.answered <- sessions[0].Err()
		}
	}()
	return nil
}

// reportChooser tells what became of an armed upload, if the action before has opened its chooser.
func (p *Page) reportChooser(ctx context.Context, out *Outcome) {
	c := p.chooser
	if c == nil {
		return
	}
	select {
	case <-c.taken:
	default:
		return
	}
	select {
	case err := <-c.answered:
		p.chooser = nil
		if err != nil {
			out.note("A file chooser opened, but the armed upload failed: %s", action.AsError(explain(err, locator{selector: "input[type=file]"})).Message)
		} else {
			out.note("A file chooser opened and got the files of the armed upload.")
		}
	case <-time.After(timeLeft(ctx) - reportMargin):
		out.note("A file chooser opened, and the files of the armed upload are still being sent.")
	case <-ctx.Done():
	}
}

func (o openedChooser) answer(ctx context.Context, files []File) error {
	if o.Node == 0 {
		return &refusal{Kind: failed, Message: "opened a picker of the File System Access API, which cannot be given files"}
	}
	world, err := isolatedWorld(ctx, o.session, o.FrameID)
	if err != nil {
		return err
	}
	input, err := resolveNode(ctx, o.session, o.Node, world)
	if err != nil {
		return err
	}
	return attach(ctx, o.session, input, files)
}

// attach gives files to the input that an object id names, checks their sizes, and releases the object.
func attach(ctx context.Context, session *cdp.Session, input string, files []File) error {
	defer release(session, input)
	var sizes []int64
	var paths []string
	for _, file := range files {
		sizes, paths = append(sizes, file.Size), append(paths, file.BrowserPath)
	}
	create := functionCall{Function: attachmentScript, ObjectID: input, Arguments: []argument{{Value: sizes}}}
	object, err := awaitObject(ctx, session.Start(ctx, callFunctionOn, create))
	if err != nil {
		return err
	}
	a := attachment{session, object.ObjectID}
	defer release(session, a.object)
	var problem string
	if err := a.call(ctx, &problem, "begin"); err != nil {
		return err
	}
	if problem != "" {
		return &refusal{Kind: failed, Message: problem}
	}

	if asBytes(files) {
		err = a.send(ctx, files)
	} else {
		err = session.Call(ctx, "DOM.setFileInputFiles", struct {
			Files    []string `json:"files"`
			ObjectID string   `json:"objectId"`
		}{paths, input}, nil)
	}
	if err != nil {
		session.Post(callFunctionOn, method(a.object, "end"))
		return err
	}
	var attached []int64
	if err := a.call(ctx, &attached, "end"); isContextGone(err) {
		return nil // The page sees the files only if they are whole, and it has left because of them.
	} else if err != nil {
		return err
	}
	if !slices.Equal(attached, sizes) {
		return action.Errorf(action.Failed, "the browser read %v bytes where the files have %v, so the page was not given them: it cannot read the uploads folder", attached, sizes)
	}
	return nil
}

// attachment is the object that upload.js returns.
type attachment struct {
	session *cdp.Session
	object  string
}

func (a attachment) call(ctx context.Context, result any, name string, args ...argument) error {
	call := method(a.object, name, args...)
	call.ReturnByValue = true
	answer, err := awaitObject(ctx, a.session.Start(ctx, callFunctionOn, call))
	if err != nil || result == nil {
		return err
	}
	return cdp.Decode(answer.Value, result)
}

func (a attachment) send(ctx context.Context, files []File) error {
	type named struct {
		Name string `json:"name"`
		Type string `json:"type"`
	}
	var names []named
	for i, file := range files {
		if err := a.sendFile(ctx, i, file); err != nil {
			return fmt.Errorf("sending %s: %w", file.Name, err)
		}
		mediaType, _, _ := strings.Cut(mime.TypeByExtension(filepath.Ext(file.Name)), ";")
		names = append(names, named{file.Name, mediaType})
	}
	return a.call(ctx, nil, "attach", argument{Value: names})
}

func (a attachment) sendFile(ctx context.Context, index int, file File) error {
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
