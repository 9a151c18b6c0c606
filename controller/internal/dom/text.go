package dom

import (
	"cmp"
	"context"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	// frameMark is FRAME_MARK of script/text.js.
	frameMark = "\ufdd0"
	// maxTextChars bounds the text that is read, for a search or up to a cursor.
	maxTextChars = 20_000_000
)

// textOptions are those of pageText in script/text.js.
type textOptions struct {
	Root int    `json:"root,omitzero"`
	Max  int    `json:"max"`
	As   string `json:"as"`
	Main bool   `json:"main,omitzero"`
}

// Text reads the text that is drawn, of frames and shadow roots too. It leaves the reply's PageReply to the caller.
func (p *Page) Text(ctx context.Context, params action.Text) (*action.TextReply, error) {
	limit := cmp.Or(params.MaxChars, defaultChars)
	start, err := strconv.Atoi(cmp.Or(params.Cursor, "0"))
	if err != nil || start < 0 || start > maxTextChars {
		return nil, action.Errorf(action.InvalidRequest, "cursor must be the one that a cut text gave")
	}
	var text string
	err = p.readTop(ctx, func(top *document) error {
		doc, root, err := p.scope(ctx, top, "", params.Selector)
		if err == nil {
			// The script counts UTF-16 units, of which a character may take two.
			options := textOptions{Root: root, Max: 2*(start+limit) + 64, As: cmp.Or(params.Format, "text"), Main: params.Main}
			text, err = new(textReader).read(ctx, doc, options, 0)
		}
		return err
	})
	if err != nil {
		return nil, explain(err, refOrSelector(params.Selector))
	}
	text = text[len(FirstChars(text, start)):]
	reply := &action.TextReply{Text: FirstChars(text, limit)}
	if reply.Truncated = len(reply.Text) < len(text); reply.Truncated {
		reply.Cursor = strconv.Itoa(start + limit)
	}
	return reply, nil
}

// Presence is what a search for a text found.
type Presence int

// A text is Unknown when it was not found, but a part of the page could not be read.
const (
	Unknown Presence = iota
	Shown
	Absent
)

// textMarks are what reading puts round struck text and before raised digits. An agent may give a text with or without them.
var textMarks = strings.NewReplacer("~~", "", "^", "")

// FindText says whether the page draws a text, whatever its case and spacing.
func (p *Page) FindText(ctx context.Context, wanted string) (Presence, error) {
	var text string
	var reader textReader
	err := p.readTop(ctx, func(top *document) (err error) {
		reader = textReader{}
		text, err = reader.read(ctx, top, textOptions{Max: maxTextChars, As: "words"}, 0)
		return err
	})
	plain := func(s string) string { return strings.ToLower(strings.Join(strings.Fields(textMarks.Replace(s)), " ")) }
	switch {
	case err == nil && strings.Contains(plain(text), cmp.Or(plain(wanted), wanted)):
		return Shown, nil
	case err != nil || reader.incomplete || utf8.RuneCountInString(text) >= maxTextChars/2:
		return Unknown, err
	}
	return Absent, nil
}

// textReader puts the text of frames in place.
type textReader struct {
	frames int
	// incomplete is set once a frame has been marked in place of being read.
	incomplete bool
}

func (r *textReader) read(ctx context.Context, doc *document, options textOptions, nesting int) (string, error) {
	if pdf, err := doc.readPDF(ctx); err != nil {
		return "", err
	} else if pdf != nil {
		r.incomplete = r.incomplete || pdf.loading
		return pdf.Text, nil
	}
	var read struct {
		closedRootCount
		Text string `json:"text"`
	}
	if err := doc.read(ctx, &read, "pageText", options); err != nil {
		return "", err
	}
	var out strings.Builder
	inner := textOptions{Max: options.Max, As: options.As}
	pieces := strings.Split(read.Text, frameMark)
	for i, piece := range pieces {
		if i%2 == 1 {
			// The script's cut may fall inside the last id.
			if inner.Max <= 0 || i == len(pieces)-1 {
				break
			}
			id, _ := strconv.Atoi(piece) // An id that is none names no frame.
			piece = r.readFrame(ctx, doc, id, inner, nesting+1)
		}
		out.WriteString(piece)
		inner.Max -= utf8.RuneCountInString(piece)
	}
	return out.String(), context.Cause(ctx)
}

// readFrame gives a mark for a frame that it cannot read, which spoils nothing else.
func (r *textReader) readFrame(ctx context.Context, doc *document, id int, options textOptions, nesting int) string {
	if r.frames++; r.frames > maxFrames || nesting > maxFrameDepth {
		r.incomplete = true
		return "[frame not read: too many, or too deep]"
	}
	var text string
	err := doc.readFrame(ctx, id, func(ctx context.Context, child *document) (err error) {
		text, err = r.read(ctx, child, options, nesting)
		return err
	})
	if err != nil {
		r.incomplete = true
		return "[unreadable frame]"
	}
	return text
}
