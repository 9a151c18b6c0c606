package dom

import (
	"context"
	"image"
	"image/color"
	"image/draw"
	"math"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// Labels are drawn on the picture and not in the page, which therefore never sees them.

const (
	maxLabels = 150
	// labelBudget bounds the controls that are considered, in characters of a snapshot.
	labelBudget = 2_000_000
)

// label is an annotation whose box is in CSS pixels from the picture's corner.
type label action.Annotation

// labelsIn lists the controls within an area of the page, and counts in reply those that it leaves out.
func (p *Page) labelsIn(ctx context.Context, area action.Box, v view, reply *action.ScreenshotReply) ([]label, error) {
	var labels []label
	var skipped int
	err := p.readTop(ctx, func(top *document) error {
		labels, skipped = nil, 0
		o := &outline{options: walkOptions{Budget: labelBudget, Interactive: true}}
		if err := o.gather(ctx, top, 0, 0, 0); err != nil {
			return err
		}
		ids := map[*document][]int{}
		for _, l := range o.lines {
			if l.Control {
				ids[l.doc] = append(ids[l.doc], l.ID)
			}
		}
		boxes := map[*document][]*action.Box{}
		for doc := range ids {
			var err error
			if boxes[doc], err = doc.measure(ctx, ids[doc], contains(v.Visible, area)); ignoreStale(err) != nil {
				return err
			}
		}
		for _, l := range o.lines {
			if !l.Control || len(boxes[l.doc]) == 0 {
				continue
			}
			box := boxes[l.doc][0]
			boxes[l.doc] = boxes[l.doc][1:]
			if box != nil {
				box.X, box.Y = box.X+v.Scroll.X-area.X, box.Y+v.Scroll.Y-area.Y
			}
			if box == nil || len(labels) == maxLabels || box.X >= area.Width || box.Y >= area.Height || box.X+box.Width <= 0 || box.Y+box.Height <= 0 {
				skipped++
				continue
			}
			labels = append(labels, label{Ref: l.element().ref(), Number: int(l.element().number()), Role: l.Role, Name: l.Name, Box: *box})
		}
		return nil
	})
	reply.Labels, reply.LabelsCount, reply.LabelsSkipped = true, new(len(labels)), &skipped
	return labels, err
}

var (
	labelInk   = image.NewUniform(color.RGBA{0xd0, 0x20, 0x00, 0xff})
	labelPaper = image.White
)

// drawLabels returns a copy of source with each label's box outlined and its ref beside it. scale is pixels to the CSS pixel.
func (p *Picture) drawLabels(source image.Image, labels []label, scale float64) *image.RGBA {
	canvas := image.NewRGBA(source.Bounds())
	draw.Draw(canvas, canvas.Rect, source, image.Point{}, draw.Src)
	fill := func(r image.Rectangle, with image.Image) { draw.Draw(canvas, r, with, image.Point{}, draw.Src) }

	p.Reply.Annotations = make([]action.Annotation, len(labels))
	frames := make([]image.Rectangle, len(labels))
	for i, l := range labels {
		l.Box = action.Box{X: math.Round(l.Box.X * scale), Y: math.Round(l.Box.Y * scale), Width: math.Round(l.Box.Width * scale), Height: math.Round(l.Box.Height * scale)}
		p.Reply.Annotations[i] = action.Annotation(l)
		r := image.Rect(int(l.Box.X), int(l.Box.Y), int(l.Box.X+l.Box.Width), int(l.Box.Y+l.Box.Height))
		frames[i] = r
		fill(image.Rect(r.Min.X, r.Min.Y, r.Max.X, r.Min.Y+1), labelInk)
		fill(image.Rect(r.Min.X, r.Max.Y-1, r.Max.X, r.Max.Y), labelInk)
		fill(image.Rect(r.Min.X, r.Min.Y, r.Min.X+1, r.Max.Y), labelInk)
		fill(image.Rect(r.Max.X-1, r.Min.Y, r.Max.X, r.Max.Y), labelInk)
	}
	taken := frames
	for i, l := range labels {
		tag := placeTag(image.Pt(len(l.Ref)*(glyphWidth+1)+3, glyphHeight+4), frames[i], canvas.Rect, taken)
		taken = append(taken, tag)
		fill(tag, labelInk)
		for n, character := range l.Ref {
			for y, row := range glyphs[character] {
				for x := range glyphWidth {
					if row>>(glyphWidth-1-x)&1 == 1 {
						canvas.Set(tag.Min.X+2+n*(glyphWidth+1)+x, tag.Min.Y+2+y, labelPaper.C)
					}
				}
			}
		}
	}
	return canvas
}

// placeTag returns the place at a box's edge where a tag hides the least of other boxes and tags.
func placeTag(size image.Point, box, bounds image.Rectangle, taken []image.Rectangle) image.Rectangle {
	var best image.Rectangle
	least := math.MaxInt
	for _, corner := range []image.Point{
		{box.Min.X, box.Min.Y - size.Y}, {box.Min.X - size.X, box.Min.Y}, {box.Max.X, box.Min.Y}, {box.Min.X, box.Max.Y}, box.Min,
	} {
		corner = image.Pt(max(0, min(corner.X, bounds.Max.X-size.X)), max(0, min(corner.Y, bounds.Max.Y-size.Y)))
		tag := image.Rectangle{corner, corner.Add(size)}
		hidden := 0
		for _, other := range taken {
			if box == other || !box.In(other) {
				hidden += tag.Intersect(other).Dx() * tag.Intersect(other).Dy()
			}
		}
		if hidden < least {
			best, least = tag, hidden
		}
	}
	return best
}

const glyphWidth, glyphHeight = 7, 10

// glyphs holds the characters of refs, a byte for each row.
var glyphs = map[rune][glyphHeight]byte{
	'0': {0x3e, 0x63, 0x63, 0x63, 0x63, 0x63, 0x63, 0x63, 0x63, 0x3e},
	'1': {0x0c, 0x1c, 0x3c, 0x0c, 0x0c, 0x0c, 0x0c, 0x0c, 0x0c, 0x3f},
	'2': {0x3e, 0x63, 0x03, 0x03, 0x06, 0x0c, 0x18, 0x30, 0x60, 0x7f},
	'3': {0x3e, 0x63, 0x03, 0x03, 0x1e, 0x03, 0x03, 0x03, 0x63, 0x3e},
	'4': {0x06, 0x0e, 0x1e, 0x36, 0x66, 0x66, 0x7f, 0x06, 0x06, 0x06},
	'5': {0x7f, 0x60, 0x60, 0x60, 0x7e, 0x03, 0x03, 0x03, 0x63, 0x3e},
	'6': {0x1e, 0x30, 0x60, 0x60, 0x7e, 0x63, 0x63, 0x63, 0x63, 0x3e},
	'7': {0x7f, 0x03, 0x03, 0x06, 0x06, 0x0c, 0x0c, 0x18, 0x18, 0x18},
	'8': {0x3e, 0x63, 0x63, 0x63, 0x3e, 0x63, 0x63, 0x63, 0x63, 0x3e},
	'9': {0x3e, 0x63, 0x63, 0x63, 0x63, 0x3f, 0x03, 0x03, 0x06, 0x3c},
	'e': {0x00, 0x00, 0x00, 0x3e, 0x63, 0x63, 0x7f, 0x60, 0x63, 0x3e},
	'f': {0x0f, 0x18, 0x18, 0x7e, 0x18, 0x18, 0x18, 0x18, 0x18, 0x18},
}
