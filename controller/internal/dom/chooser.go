package dom

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

// File choosers are caught only while the agent acts or has armed an upload, so a person who takes over gets the real one.

const interceptChooser = "Page.setInterceptFileChooserDialog"

// openChooserName is how errors refer to a file chooser, which has no ref or selector.
var openChooserName = locator{}

type openedChooser struct {
	FrameID string `json:"frameId"`
	Node    int64  `json:"backendNodeId"`
	session *cdp.Session
}

func (o *openedChooser) answer(ctx context.Context, files []File) error {
	if o.Node == 0 {
		return &refusal{Kind: failed, Message: "uses the File System Access API, which cannot be given files"}
	}
	world, err := isolatedWorld(ctx, o.session, o.FrameID)
	if err != nil {
		return err
	}
	input, err := resolveNode(ctx, o.session, o.Node, world)
	if err != nil {
		return err
	}
	return fileTarget{session: o.session, object: input}.attach(ctx, files)
}

// interception catches the first file chooser of some sessions.
type interception struct {
	sessions []*cdp.Session
	// caught is closed when opened has been set.
	caught chan struct{}
	opened *openedChooser
	stop   func()
}

func intercept(sessions ...*cdp.Session) *interception {
	c := &interception{sessions: sessions, caught: make(chan struct{})}
	var unlisten []func()
	for _, session := range sessions {
		unlisten = append(unlisten, cdp.OnAs(session, "Page.fileChooserOpened", func(event *openedChooser) {
			if !isClosed(c.caught) {
				event.session, c.opened = session, event
				close(c.caught)
			}
		}))
		session.Post(interceptChooser, switchParams{true})
	}
	c.stop = sync.OnceFunc(func() {
		for i, session := range sessions {
			unlisten[i]()
			session.Post(interceptChooser, switchParams{false})
		}
	})
	return c
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// sessions lists the tab's session, and those of the frames that have been read.
func (p *Page) sessions() []*cdp.Session {
	sessions := []*cdp.Session{p.tab.Session()}
	var add func(*document)
	add = func(doc *document) {
		if !slices.Contains(sessions, doc.session) {
			sessions = append(sessions, doc.session)
		}
		for _, child := range doc.frames {
			add(child)
		}
	}
	if p.top != nil {
		add(p.top)
	}
	return sessions
}

// armedUpload gives its files to the next chooser, whenever that opens.
type armedUpload struct {
	*interception
	cancel func()
	// done is closed when err has been set.
	done chan struct{}
	err  error
}

func (p *Page) arm(ctx context.Context, files []File) error {
	waiting, cancel := context.WithTimeout(context.WithoutCancel(ctx), armedLifetime)
	a := &armedUpload{interception: intercept(p.sessions()...), cancel: cancel, done: make(chan struct{})}
	p.armed = a
	go func() {
		defer close(a.done)
		defer contain.Into(&a.err)
		defer a.stop()
		defer cancel()
		select {
		case <-a.caught:
			a.err = a.opened.answer(waiting, files)
		case <-waiting.Done():
		case <-a.sessions[0].Done():
		}
	}()
	// An answer from the page shows that it has had the earlier command.
	_, err := p.view(ctx)
	return err
}

func (p *Page) disarm() {
	if p.armed != nil {
		p.armed.cancel()
		<-p.armed.done
	}
	p.armed, p.openChooser = nil, nil
}

// watchChooser is called before an action that may open a file chooser. Finish then tells what became of one.
func (in *Input) watchChooser() {
	if a := in.page.armed; a != nil && !isClosed(a.done) {
		in.pending = append(in.pending, func(ctx context.Context) { a.report(ctx, in.call) })
		return
	}
	in.page.disarm()
	c := intercept(in.page.sessions()...)
	in.pending = append(in.pending, func(context.Context) {
		defer c.stop()
		if isClosed(c.caught) {
			in.page.openChooser = c.opened
			in.call.Note("A file chooser opened. Answer it with upload, giving only paths.")
		}
	})
}

func (a *armedUpload) report(ctx context.Context, call *target.Call) {
	if !isClosed(a.caught) {
		return
	}
	select {
	case <-a.done:
		if a.err != nil {
			call.Note("A file chooser opened, but the armed upload failed: %s", action.AsError(explain(a.err, openChooserName)).Message)
		} else {
			call.Note("A file chooser opened and got the files of the armed upload.")
		}
	case <-time.After(timeLeft(ctx) - reportMargin):
		call.Note("A file chooser opened, and the files of the armed upload are still being sent.")
	case <-ctx.Done():
	}
}
