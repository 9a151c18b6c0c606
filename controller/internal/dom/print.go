package dom

import (
	"context"
	"fmt"
	"time"
)

const (
	// maxPrintedScreens and maxPrintTour bound the scrolling before a print, since a feed has no end.
	maxPrintedScreens = 40
	maxPrintTour      = 15 * time.Second
	// virtualRemovals is how many pieces of text a list must drop as it scrolls to count as one that keeps only what shows.
	virtualRemovals = 10
)

// Print calls printPage once the page has loaded what waits for scrolling, and with its main pane set to print whole. It
// returns notes on what the print lacks.
func (p *Page) Print(ctx context.Context, awaitLoads AwaitLoads, printPage func() error) (notes []string, err error) {
	err = p.readTop(ctx, func(top *document) error {
		notes = nil
		t := newTour(awaitLoads)
		defer t.end(ctx)
		pane, others, err := top.mainPane(ctx, 0)
		if err != nil {
			return err
		}
		main := subject{top, 0, true}
		if pane != nil {
			main = *pane
		}
		if err := main.doc.call(ctx, nil, "watchRemovals", main); err != nil {
			return err
		}
		ended, err := t.scrollThrough(ctx, main)
		var removals, height int
		if err == nil {
			err = main.doc.call(ctx, &removals, "countRemovals")
		}
		for d, id := main.doc, main.ID; d != nil && err == nil; d, id = d.parent, d.owner {
			err = d.call(ctx, &height, "printWhole", id, height)
		}
		if err != nil {
			return err
		}
		if top.isPDF {
			notes = append(notes, "The tab's own PDF could not be read, so this is a print of its viewer. Take a snapshot: it may want a password.")
		}
		if !ended {
			notes = append(notes, "The page was too long to scroll through, so far down the PDF lacks what loads only on scrolling.")
		}
		if removals >= virtualRemovals {
			notes = append(notes, "The page drops content as it scrolls, so the PDF has only a part. A screenshot with fullPage has more.")
		}
		notes = append(notes, t.notes(others)...)
		return printPage()
	})
	return notes, err
}

// scrollThrough shows each screenful of a subject, and reports whether it came to the end.
func (t *tour) scrollThrough(ctx context.Context, s subject) (ended bool, err error) {
	var from point
	for range maxPrintedScreens {
		place, err := t.show(ctx, s, from, false)
		if err != nil || place.Shown == nil {
			return true, err
		}
		reached := place.Shown.Y + place.Shown.Height - place.Box.Y
		if reached > place.Box.Height-1 || reached < from.Y+1 {
			return true, nil
		}
		if from.Y = reached; time.Since(t.began) > min(maxPrintTour, timeLeft(ctx)) {
			break
		}
	}
	return false, nil
}

// notes say what a picture or a print of the whole page lacks.
func (t *tour) notes(otherPanes int) (notes []string) {
	if otherPanes > 0 {
		notes = append(notes, fmt.Sprintf("%d pane(s) scroll by themselves, and show only the part that they are scrolled to.", otherPanes))
	}
	if t.loading {
		notes = append(notes, "The page was still loading what scrolling had asked for.")
	}
	return notes
}
