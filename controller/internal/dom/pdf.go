package dom

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// A PDF's own document is empty. Chromium draws it in a frame of its viewer, which has the words and the file.

//go:embed pdfviewer.js
var pdfViewerScript string

const (
	// pdfLoadTimeout bounds the wait for the viewer.
	pdfLoadTimeout = 15 * time.Second
	// pdfBlockBytes is the size of block that the viewer works in.
	pdfBlockBytes = 16_000_000
)

// ErrNoPDF means that a document is no PDF, or one that the viewer cannot show, such as one that wants a password.
var ErrNoPDF = errors.New("no readable PDF")

var errPDFLoading = action.Errorf(action.Timeout, "the PDF is still loading; try again")

type pdfRequest struct {
	Words  bool `json:"words"`
	Offset int  `json:"offset"`
	Size   int  `json:"size"`
}

type pdfAnswer struct {
	State string `json:"state"`
	Text  string `json:"text"`
	Pages int    `json:"pages"`
	Title string `json:"title"`
	Data  []byte `json:"data"`
	Total int    `json:"total"`
	Name  string `json:"name"`
}

// pdfWords is what a PDF says. anchor is the id of the element that stands for it.
type pdfWords struct {
	pdfAnswer
	anchor int
	// loading is set while Text only says that it is.
	loading bool
}

// askViewer waits for the viewer to have loaded the document. No event tells of that.
func (d *document) askViewer(ctx context.Context, request pdfRequest) (answer pdfAnswer, err error) {
	if !d.isPDF {
		return answer, ErrNoPDF
	}
	arguments, _ := json.Marshal(request) // It has only numbers and a flag.
	for giveUp := time.Now().Add(min(pdfLoadTimeout, timeLeft(ctx)*3/4)); time.Now().Before(giveUp); {
		viewer, err := d.viewerSession(ctx)
		if err != nil {
			return answer, err
		}
		var reply struct {
			Result struct {
				Value pdfAnswer `json:"value"`
			} `json:"result"`
		}
		if viewer != nil {
			err = viewer.Call(ctx, "Runtime.evaluate", struct {
				Expression    string `json:"expression"`
				AwaitPromise  bool   `json:"awaitPromise"`
				ReturnByValue bool   `json:"returnByValue"`
			}{"(" + pdfViewerScript + ")(" + string(arguments) + ")", true, true}, &reply)
		}
		switch state := reply.Result.Value.State; {
		case err != nil && !IsDocumentLost(err) && !errors.Is(err, cdp.ErrDetached):
			return answer, err
		case state == "ready":
			return reply.Result.Value, nil
		case state != "loading" && viewer != nil && err == nil:
			return answer, ErrNoPDF
		}
		if err := pause(ctx, longestPause/2); err != nil {
			return answer, err
		}
	}
	return answer, errPDFLoading
}

// piercedNode is a node of DOM.describeNode with all that is inside it.
type piercedNode struct {
	FrameID     string        `json:"frameId"`
	Children    []piercedNode `json:"children"`
	ShadowRoots []piercedNode `json:"shadowRoots"`
}

// frameOtherThan returns the first frame inside the node, whose own frame is given.
func (n piercedNode) frameOtherThan(own string) (id string) {
	if n.FrameID != "" && n.FrameID != own {
		return n.FrameID
	}
	for _, inner := range slices.Concat(n.ShadowRoots, n.Children) {
		id = cmp.Or(id, inner.frameOtherThan(own))
	}
	return id
}

// viewerSession is nil until the viewer's frame has its process.
func (d *document) viewerSession(ctx context.Context) (*cdp.Session, error) {
	object, err := d.object(ctx, "document")
	if err != nil {
		return nil, err
	}
	defer release(d.session, object)
	var reply struct {
		Node piercedNode `json:"node"`
	}
	err = d.session.Call(ctx, "DOM.describeNode", struct {
		ObjectID string `json:"objectId"`
		Depth    int    `json:"depth"`
		Pierce   bool   `json:"pierce"`
	}{object, 6, true}, &reply)
	if err != nil {
		return nil, d.dropIfLost(err)
	}
	return d.page.tab.FrameSession(ctx, reply.Node.frameOtherThan(d.frameID))
}

// readPDF returns nil for a document that is no readable PDF.
func (d *document) readPDF(ctx context.Context) (*pdfWords, error) {
	if !d.isPDF || d.pdf != nil && !d.pdf.loading {
		return d.pdf, nil
	}
	answer, err := d.askViewer(ctx, pdfRequest{Words: true})
	words := &pdfWords{pdfAnswer: answer, loading: errors.Is(err, errPDFLoading)}
	switch {
	case words.loading:
		words.Text = "[This PDF is still loading.]"
	case errors.Is(err, ErrNoPDF):
		d.pdf = nil
		return nil, nil
	case err != nil:
		return nil, err
	}
	words.Text = cmp.Or(strings.TrimSpace(strings.ReplaceAll(words.Text, "\r\n", "\n")), "[This PDF has no text that can be copied. A screenshot shows it.]")
	if err := d.call(ctx, &words.anchor, "find", ":root", true); err != nil {
		return nil, err
	}
	d.pdf = words
	return words, nil
}

// gatherPDF is gather for a PDF: a line that stands for its file, and then its words.
func (o *outline) gatherPDF(doc *document, options walkOptions, depth int) {
	pdf := doc.pdf
	lines := []*line{{Role: "document", Name: pdf.Title, ID: pdf.anchor, States: fmt.Sprintf(" [PDF, %d page(s); download saves it]", pdf.Pages)}}
	if pdf.loading {
		lines[0].States = " [PDF]"
	}
	for text := range strings.Lines(pdf.Text) {
		lines = append(lines, &line{Role: "text", Text: strings.TrimSpace(text), Depth: 1})
	}
	for i, l := range lines {
		lacks := func(word string) bool { return !strings.Contains(strings.ToLower(l.Text), word) }
		if i < options.Skip || i > 0 && (options.Interactive || l.Text == "" || slices.ContainsFunc(options.Query, lacks)) {
			continue
		}
		if o.more = o.more || o.full(); o.more {
			return
		}
		l.doc, l.index, l.Depth = doc, i, l.Depth+depth
		o.lines, o.chars = append(o.lines, l), o.chars+l.leastChars()
	}
}

// PDFFile is the file of a PDF that a tab shows.
type PDFFile struct {
	io.Reader
	// Name is the page's choice.
	Name string
}

// PDFFile opens the PDF that holds the element of a ref or, with no ref, the tab's own. It can be read until ctx ends.
func (p *Page) PDFFile(ctx context.Context, ref string) (file *PDFFile, err error) {
	open := func(d *document) error {
		first, err := d.askViewer(ctx, pdfRequest{})
		file = &PDFFile{&pdfReader{first.Data, len(first.Data), first.Total, func(request pdfRequest) (pdfAnswer, error) { return d.askViewer(ctx, request) }}, first.Name}
		return err
	}
	if ref == "" {
		err = p.readTop(ctx, open)
		return file, err
	}
	el, err := p.locate(ctx, locator{ref: ref})
	if err != nil {
		return nil, ErrNoPDF // Whatever uses the ref next says what is wrong with it.
	}
	err = open(el.doc)
	return file, err
}

type pdfReader struct {
	block         []byte
	offset, total int
	ask           func(pdfRequest) (pdfAnswer, error)
}

func (r *pdfReader) Read(p []byte) (int, error) {
	if len(r.block) == 0 && r.offset < r.total {
		next, err := r.ask(pdfRequest{Offset: r.offset, Size: min(r.total-r.offset, pdfBlockBytes)})
		if err != nil || len(next.Data) == 0 {
			return 0, cmp.Or(err, error(action.Errorf(action.Failed, "the PDF viewer gave only a part of the file; load the page again")))
		}
		r.block, r.offset = next.Data, r.offset+len(next.Data)
	}
	if len(r.block) == 0 {
		return 0, io.EOF
	}
	n := copy(p, r.block)
	r.block = r.block[n:]
	return n, nil
}
