package dom

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"image"
	"image/jpeg"
	"image/png"
	"math"

	"golang.org/x/image/draw"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	maxSide         = 2000
	maxPictureBytes = 5 << 20
	// maxCapturedSide cuts what would have to shrink to less than a quarter, where no text can be read.
	maxCapturedSide = 4 * maxSide
	jpegQuality     = 85
)

// Picture is a screenshot that is yet to be saved.
type Picture struct {
	Data []byte
	// Extension is ".png" or ".jpg".
	Extension string
	Notes     []string
	// Reply lacks its PageReply and Path.
	Reply *action.ScreenshotReply
}

// PictureOptions are what a screenshot needs besides its parameters.
type PictureOptions struct {
	// MaxBytes is zero for the usual limit.
	MaxBytes   int
	AwaitLoads AwaitLoads
}

// view is the answer of view in script/geometry.js.
type view struct {
	Scroll  point      `json:"scroll"`
	Visible action.Box `json:"visible"`
}

func (p *Page) view(ctx context.Context) (v view, err error) {
	err = p.readTop(ctx, func(top *document) error { return top.call(ctx, &v, "view") })
	return v, err
}

// measure returns the bounds of elements in the tab's viewport, with nil for those that are not to be seen.
func (d *document) measure(ctx context.Context, ids []int, onScreen bool) (boxes []*action.Box, err error) {
	err = d.call(ctx, &boxes, "measure", ids, onScreen)
	for ; d.parent != nil && err == nil; d = d.parent {
		var outer []*action.Box
		err = d.parent.call(ctx, &outer, "measureThrough", d.owner, boxes)
		boxes = outer
	}
	return boxes, err
}

// Screenshot takes a picture of the viewport, the whole page or an element. It leaves the page as it was.
func (p *Page) Screenshot(ctx context.Context, params action.Screenshot, options PictureOptions) (*Picture, error) {
	picture := &Picture{Extension: ".png", Reply: &action.ScreenshotReply{}}
	format, limit := cmp.Or(params.Type, "png"), cmp.Or(options.MaxBytes, maxPictureBytes)
	var c *collage
	var err error
	switch {
	case params.FullPage:
		err = p.readTop(ctx, func(top *document) (err error) {
			c, picture.Notes, err = p.collectPage(ctx, top, params.Labels, options.AwaitLoads)
			return err
		})
		err = explain(err, locator{selector: "html"})
	case params.Ref != "" || params.Element != "":
		err = p.withElement(ctx, locator{ref: params.Ref, selector: params.Element, first: true}, func(el element) (err error) {
			if err := el.call(ctx, nil, "checkSubject"); err != nil {
				return err
			}
			t := newTour(options.AwaitLoads)
			defer t.end(ctx)
			c, err = p.collect(ctx, t, subject{doc: el.doc, ID: el.ID}, 0, maxCapturedSide, params.Labels)
			picture.Notes = t.notes(0)
			return err
		})
	default:
		c, err = p.collectViewport(ctx, format, params.Labels)
	}
	if err != nil {
		return nil, err
	}
	if err := picture.render(c, params, format, limit); err != nil {
		return nil, err
	}
	picture.describe(c, params.FullPage)
	return picture, nil
}

func (p *Page) collectViewport(ctx context.Context, format string, withLabels bool) (*collage, error) {
	v, err := p.view(ctx)
	if err != nil {
		return nil, err
	}
	c := &collage{whole: boxAt(v.Visible, point{})}
	if withLabels {
		var counts action.ScreenshotReply
		if c.labels, err = p.labelsIn(ctx, v.Visible, v, &counts); err != nil {
			return nil, err
		}
		c.controls = len(c.labels) + *counts.LabelsSkipped
	}
	data, err := p.capture(ctx, format)
	c.add(piece{data: data, viewport: c.whole, from: c.whole})
	return c, err
}

// collectPage captures the document and, if its content scrolls inside a pane, all of that.
func (p *Page) collectPage(ctx context.Context, top *document, withLabels bool, awaitLoads AwaitLoads) (*collage, []string, error) {
	t := newTour(awaitLoads)
	defer t.end(ctx)
	pane, others, err := top.mainPane(ctx, 0)
	if err != nil {
		return nil, nil, err
	}
	// Starting where a very long subject is scrolled to lets a caller reach all of it.
	collectRest := func(s subject, room float64) (*collage, error) {
		var place placement
		if err := s.doc.call(ctx, &place, "placeSubject", s, false); err != nil {
			return nil, err
		}
		scrolled := cmp.Or(place.Shown, &place.Box).Y - place.Box.Y
		return p.collect(ctx, t, s, max(min(scrolled, place.Box.Height-room), 0), room, withLabels)
	}
	page := subject{top, 0, true}
	if pane == nil {
		c, err := collectRest(page, maxCapturedSide)
		if top.isPDF {
			return c, []string{"The picture has only the part of the PDF that is in view. Scroll for more, or read it with text."}, err
		}
		return c, t.notes(others), err
	}

	c, err := p.collect(ctx, t, page, 0, maxCapturedSide, withLabels)
	if err != nil {
		return nil, nil, err
	}
	at, err := t.windowOf(ctx, page, *pane)
	if err != nil {
		return nil, nil, err
	}
	content, err := collectRest(*pane, maxCapturedSide-c.covered.Height+at.Height)
	if err != nil {
		return nil, nil, err
	}
	return c.withPane(at, content), t.notes(others), nil
}

// capture takes no clip, which would have the browser lay the view out anew.
func (p *Page) capture(ctx context.Context, format string) ([]byte, error) {
	params := struct {
		Format   string `json:"format"`
		Quality  int    `json:"quality,omitzero"`
		ForSpeed bool   `json:"optimizeForSpeed"`
	}{Format: format, ForSpeed: true}
	if format == "jpeg" {
		params.Quality = jpegQuality
	}
	var shot struct {
		Data []byte `json:"data"`
	}
	err := p.tab.Session().Call(ctx, "Page.captureScreenshot", params, &shot)
	return shot.Data, err
}

// render makes the file's bytes. The browser's own serve where they can.
func (p *Picture) render(c *collage, params action.Screenshot, format string, limit int) error {
	first := c.pieces[0]
	size, given, err := image.DecodeConfig(bytes.NewReader(first.data))
	if err != nil {
		return fmt.Errorf("reading the browser's picture: %w", err)
	}
	if format == "jpeg" {
		p.Extension = ".jpg"
	}
	if len(c.pieces) == 1 && first.from == first.viewport && given == format && !params.Labels && max(size.Width, size.Height) <= maxSide && len(first.data) <= limit {
		p.Data, p.Reply.Width, p.Reply.Height = first.data, size.Width, size.Height
		return nil
	}
	canvas, err := c.paint()
	if err != nil {
		return err
	}
	for {
		p.Reply.Width, p.Reply.Height = canvas.Rect.Dx(), canvas.Rect.Dy()
		shown := canvas
		if params.Labels {
			shown = p.label(canvas, c)
		}
		var out bytes.Buffer
		if p.Extension == ".jpg" {
			err = jpeg.Encode(&out, shown, &jpeg.Options{Quality: jpegQuality})
		} else {
			err = (&png.Encoder{CompressionLevel: png.BestSpeed}).Encode(&out, shown)
		}
		if p.Data = out.Bytes(); err != nil || len(p.Data) <= limit {
			return err
		}
		if p.Extension == ".png" {
			p.Extension = ".jpg"
			p.Notes = append(p.Notes, fmt.Sprintf("The picture is a JPEG, because as a PNG it is over %d KiB.", limit>>10))
			continue
		}
		shrink := 0.95 * math.Sqrt(float64(limit)/float64(len(p.Data)))
		smaller := image.NewRGBA(scaled(action.Box{Width: float64(p.Reply.Width), Height: float64(p.Reply.Height)}, shrink))
		draw.BiLinear.Scale(smaller, smaller.Rect, canvas, canvas.Rect, draw.Src, nil)
		canvas = smaller
	}
}

// label returns a copy of the canvas with the collage's labels on it.
func (p *Picture) label(canvas *image.RGBA, c *collage) *image.RGBA {
	labels := make([]label, len(c.labels))
	for i, l := range c.labels {
		l.Box.X, l.Box.Y = l.Box.X-c.covered.X, l.Box.Y-c.covered.Y
		labels[i] = l
	}
	p.Reply.Labels, p.Reply.LabelsCount, p.Reply.LabelsSkipped = true, new(len(labels)), new(max(c.controls-len(labels), 0))
	return p.drawLabels(canvas, labels, float64(canvas.Rect.Dx())/c.covered.Width)
}

// describe says how the picture differs from its subject.
func (p *Picture) describe(c *collage, wholePage bool) {
	if c.covered.Width < c.whole.Width-2 || c.covered.Height < c.whole.Height-2 {
		note := fmt.Sprintf("The picture is cut: it shows %.0f by %.0f CSS pixels of %.0f by %.0f, from y=%.0f.",
			c.covered.Width, c.covered.Height, c.whole.Width, c.whole.Height, c.covered.Y+c.skipped)
		if wholePage {
			note += " Scroll and take another for the rest."
		}
		p.Notes, p.Reply.Truncated = append(p.Notes, note), true
	}
	if math.Abs(float64(p.Reply.Width)-c.covered.Width) > 2 {
		p.Reply.Scale = math.Round(float64(p.Reply.Width)/c.covered.Width*1000) / 1000
		p.Notes = append(p.Notes, fmt.Sprintf("The picture is scaled: divide its coordinates by %g to get CSS pixels.", p.Reply.Scale))
	}
}

func contains(outer, inner action.Box) bool {
	const slack = 0.01 // of arithmetic
	return inner.X >= outer.X-slack && inner.Y >= outer.Y-slack && inner.X+inner.Width <= outer.X+outer.Width+slack && bottom(inner) <= bottom(outer)+slack
}
