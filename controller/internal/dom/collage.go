package dom

import (
	"bytes"
	"context"
	"fmt"
	"image"
	"image/color"
	"math"
	"slices"
	"time"

	"golang.org/x/image/draw"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	// maxScreenfuls bounds the captures of one subject, which a very small pane would need hundreds of.
	maxScreenfuls = 64
	// composeMargin is kept back from a deadline to join and save what has been captured.
	composeMargin = 3 * time.Second
)

// piece is a part of one capture of the viewport. Its boxes are in CSS pixels.
type piece struct {
	data []byte
	// viewport is what the capture shows, and from the part to use, in the viewport's coordinates.
	viewport, from action.Box
	to             point
}

func (p piece) place() action.Box { return boxAt(p.from, p.to) }

// collage is a picture that is made of screenfuls. Its coordinates are CSS pixels from its subject's corner.
type collage struct {
	pieces []piece
	// covered is what the pieces show of the whole.
	covered, whole action.Box
	// gap is where a pane has grown, beside which the page has nothing to show. gapFrom is where that pane starts.
	gap     action.Box
	gapFrom float64

	// skipped is how much of the start of that pane's content is left out.
	skipped float64

	// labels is nil unless they are wanted. controls counts those that could have had one.
	labels   []label
	controls int
}

// collect captures a subject from a height, for at most room CSS pixels down.
func (p *Page) collect(ctx context.Context, t *tour, s subject, startY, room float64, withLabels bool) (*collage, error) {
	c := &collage{}
	next, rowEnd := point{Y: startY}, math.Inf(1)
	for range maxScreenfuls {
		place, err := t.show(ctx, s, next, true)
		if err != nil {
			return nil, err
		}
		c.whole = action.Box{Width: place.Box.Width, Height: place.Box.Height}
		if place.Shown == nil {
			break
		}
		shown := boxAt(*place.Shown, point{place.Shown.X - place.Box.X, place.Shown.Y - place.Box.Y})
		part := intersect(shown, action.Box{X: next.X, Y: next.Y, Width: maxCapturedSide - next.X, Height: startY + room - next.Y})
		if part.Width < 1 || part.Height < 1 {
			if next.X == 0 {
				break
			}
			next, rowEnd = point{Y: rowEnd}, math.Inf(1) // The rest of the row cannot be scrolled to.
			continue
		}
		if above := part.Y - max(bottom(shown)-place.Footer, startY); above > 0 {
			part.Y, part.Height = part.Y-above, part.Height+above
		}
		if err := p.addScreenful(ctx, c, boxAt(part, point{part.X + place.Box.X, part.Y + place.Box.Y}), point{part.X, part.Y}, withLabels); err != nil {
			return nil, err
		}
		next.X, rowEnd = part.X+part.Width, min(rowEnd, bottom(part))
		if next.X > min(c.whole.Width, maxCapturedSide)-1 {
			next, rowEnd = point{Y: rowEnd}, math.Inf(1)
		}
		if next.Y > min(c.whole.Height, startY+room)-1 || timeLeft(ctx) < composeMargin {
			break
		}
	}
	if len(c.pieces) == 0 {
		return nil, &refusal{Kind: retry, Message: "is not visible: no scrolling brings it into view"}
	}
	return c, nil
}

// addScreenful captures the viewport, and puts a part of it at a point.
func (p *Page) addScreenful(ctx context.Context, c *collage, from action.Box, to point, withLabels bool) error {
	v, err := p.view(ctx)
	if err != nil {
		return err
	}
	data, err := p.capture(ctx, "png")
	if err != nil {
		return err
	}
	c.add(piece{data, boxAt(v.Visible, point{v.Visible.X - v.Scroll.X, v.Visible.Y - v.Scroll.Y}), from, to})
	if !withLabels {
		return nil
	}
	var counts action.ScreenshotReply
	labels, err := p.labelsIn(ctx, intersect(boxAt(from, point{from.X + v.Scroll.X, from.Y + v.Scroll.Y}), v.Visible), v, &counts)
	if err != nil {
		return err
	}
	c.controls = max(c.controls, len(labels)+*counts.LabelsSkipped)
	for _, l := range labels {
		l.Box.X, l.Box.Y = l.Box.X+to.X, l.Box.Y+to.Y
		c.addLabel(l)
	}
	return nil
}

func (c *collage) add(p piece) {
	if c.pieces = append(c.pieces, p); len(c.pieces) == 1 {
		c.covered = p.place()
	}
	c.covered = union(c.covered, p.place())
}

// addLabel joins the parts of a control that two screenfuls share.
func (c *collage) addLabel(l label) {
	i := slices.IndexFunc(c.labels, func(old label) bool { return old.Ref == l.Ref })
	switch {
	case i < 0 && len(c.labels) < maxLabels:
		c.labels = append(c.labels, l)
	case i >= 0 && l.Box.Y <= bottom(c.labels[i].Box)+1:
		c.labels[i].Box = union(c.labels[i].Box, l.Box)
	}
}

// withPane returns the page's collage with a pane's content in place of the part of it that showed at a box.
func (c *collage) withPane(at action.Box, pane *collage) *collage {
	seam, grown := bottom(at), max(pane.covered.Height-at.Height, 0)
	out := &collage{whole: c.whole, controls: max(c.controls, pane.controls), gapFrom: at.Y, skipped: pane.covered.Y}
	out.whole.Height += max(pane.whole.Height-at.Height, 0)
	out.gap = action.Box{X: c.covered.X, Y: seam, Width: c.covered.Width, Height: grown}
	for _, p := range c.pieces {
		above := max(min(seam-p.to.Y, p.from.Height), 0)
		upper, lower := p, p
		upper.from.Height = above
		lower.from.Y, lower.from.Height, lower.to.Y = p.from.Y+above, p.from.Height-above, p.to.Y+above+grown
		for _, half := range []piece{upper, lower} {
			if half.from.Height > 0 {
				out.add(half)
			}
		}
	}
	for _, l := range c.labels {
		if l.Box.Y >= seam {
			l.Box.Y += grown
		} else if inside := intersect(l.Box, at); inside.Width > 0 && inside.Height > 0 {
			continue
		}
		out.addLabel(l)
	}
	for _, p := range pane.pieces {
		p.to = point{at.X + p.to.X - pane.covered.X, at.Y + p.to.Y - pane.covered.Y}
		out.add(p)
	}
	for _, l := range pane.labels {
		l.Box.X, l.Box.Y = at.X+l.Box.X-pane.covered.X, at.Y+l.Box.Y-pane.covered.Y
		out.addLabel(l)
	}
	return out
}

// paint joins the pieces, at the screen's density or as near as maxSide allows.
func (c *collage) paint() (*image.RGBA, error) {
	var canvas *image.RGBA
	var scale float64
	pixels := func(b action.Box) image.Rectangle {
		return scaled(boxAt(b, point{b.X - c.covered.X, b.Y - c.covered.Y}), scale)
	}
	filled := c.gap.Height == 0
	for _, p := range c.pieces {
		source, _, err := image.Decode(bytes.NewReader(p.data))
		if err != nil {
			return nil, fmt.Errorf("reading the browser's picture: %w", err)
		}
		density := float64(source.Bounds().Dx()) / p.viewport.Width
		if canvas == nil {
			scale = min(density, maxSide/max(c.covered.Width, c.covered.Height))
			size := pixels(c.covered).Max
			canvas = image.NewRGBA(image.Rect(0, 0, max(size.X, 1), max(size.Y, 1)))
			draw.Draw(canvas, canvas.Rect, image.White, image.Point{}, draw.Src)
		}
		from, to := scaled(boxAt(p.from, point{p.from.X - p.viewport.X, p.from.Y - p.viewport.Y}), density), pixels(p.place())
		if scale == density {
			draw.Draw(canvas, to, source, from.Min, draw.Src)
		} else {
			draw.BiLinear.Scale(canvas, to, source, from.Intersect(source.Bounds()), draw.Src, nil)
		}
		if !filled && bottom(p.place()) >= c.gap.Y-0.5 {
			continueColumns(canvas, pixels(action.Box{Y: c.gapFrom}).Min.Y, pixels(c.gap))
			filled = true
		}
	}
	return canvas, nil
}

// continueColumns fills a gap with each column's commonest colour from a row down to it, so that a sidebar goes on.
func continueColumns(canvas *image.RGBA, fromY int, gap image.Rectangle) {
	for x := gap.Min.X; x < gap.Max.X; x++ {
		counts := map[color.RGBA]int{}
		var commonest color.RGBA
		for y := fromY; y < gap.Min.Y; y++ {
			here := canvas.RGBAAt(x, y)
			if counts[here]++; counts[here] > counts[commonest] {
				commonest = here
			}
		}
		for y := gap.Min.Y; y < gap.Max.Y; y++ {
			canvas.SetRGBA(x, y, commonest)
		}
	}
}

func boxAt(b action.Box, corner point) action.Box {
	return action.Box{X: corner.X, Y: corner.Y, Width: b.Width, Height: b.Height}
}

func bottom(b action.Box) float64 { return b.Y + b.Height }

// intersect has no positive size if the boxes are apart.
func intersect(a, b action.Box) action.Box {
	x, y := max(a.X, b.X), max(a.Y, b.Y)
	return action.Box{X: x, Y: y, Width: min(a.X+a.Width, b.X+b.Width) - x, Height: min(bottom(a), bottom(b)) - y}
}

func union(a, b action.Box) action.Box {
	x, y := min(a.X, b.X), min(a.Y, b.Y)
	return action.Box{X: x, Y: y, Width: max(a.X+a.Width, b.X+b.Width) - x, Height: max(bottom(a), bottom(b)) - y}
}

func scaled(b action.Box, scale float64) image.Rectangle {
	round := func(v float64) int { return int(math.Round(v * scale)) }
	return image.Rect(round(b.X), round(b.Y), round(b.X+b.Width), round(bottom(b)))
}
