package dom

import (
	"context"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

// subject is what a picture is of: an element's box or, with Content, all that it scrolls. The ID 0 is the document.
type subject struct {
	doc     *document
	ID      int  `json:"id"`
	Content bool `json:"content"`
}

// placement says where a subject is in the tab's viewport.
type placement struct {
	Box action.Box `json:"box"`
	// Shown is nil if none of it shows.
	Shown *action.Box `json:"shown"`
	// Footer is how much of the end of Shown is taken by what is pinned there.
	Footer float64 `json:"footer"`
}

// AwaitLoads waits briefly for the tab's requests that began after a time. It says whether it waited, and whether any is still open.
type AwaitLoads func(ctx context.Context, since time.Time) (waited, open bool)

// tour scrolls through a page's subjects, and then puts back what it moved.
type tour struct {
	awaitLoads AwaitLoads
	began      time.Time
	touched    map[*document]bool
	// loading is set if the last wait ended with a request open.
	loading bool
}

func newTour(awaitLoads AwaitLoads) *tour {
	return &tour{awaitLoads: awaitLoads, began: time.Now(), touched: map[*document]bool{}}
}

// show scrolls to a point of a subject, and waits for what that loads. With uncover, nothing pinned hides the subject.
func (t *tour) show(ctx context.Context, s subject, from point, uncover bool) (place placement, err error) {
	var wanted action.Box
	t.touched[s.doc] = true
	requested, stop := watchRequests([]*cdp.Session{s.doc.session}, requestSent)
	defer stop()
	err = s.doc.call(ctx, &wanted, "bringSubject", s, from)
	for d := s.doc; d.parent != nil && err == nil; d = d.parent {
		t.touched[d.parent] = true
		err = d.parent.call(ctx, &wanted, "bringFrame", d.owner, wanted)
	}
	// What has loaded may ask for more, as a list does for its pictures.
	for round, waited := 0, true; round < 3 && waited && err == nil; round++ {
		if err = s.doc.call(ctx, nil, "awaitDrawn"); round < 2 {
			waited, t.loading = t.awaitLoads(ctx, t.began)
			waited = waited || round == 0 && requested() // An answer that came at once has yet to be drawn too.
		}
	}
	if err == nil {
		place, err = s.place(ctx, uncover)
	}
	if err == nil && s.doc.parent != nil {
		err = s.doc.call(ctx, nil, "awaitDrawn") // A frame in another process draws apart from the capture.
	}
	return place, err
}

func (s subject) place(ctx context.Context, uncover bool) (place placement, err error) {
	err = s.doc.call(ctx, &place, "placeSubject", s, uncover)
	for d := s.doc; d.parent != nil && err == nil; d = d.parent {
		err = d.parent.call(ctx, &place, "placeFrame", d.owner, place, uncover)
	}
	return place, err
}

// windowOf returns where in the page a pane shows its content, and readies the page for a tour of the pane.
func (t *tour) windowOf(ctx context.Context, page, pane subject) (action.Box, error) {
	var box action.Box
	if err := page.doc.call(ctx, nil, "resetPinned"); err != nil {
		return box, err
	}
	whole, err := t.show(ctx, page, point{}, false)
	if err == nil {
		err = pane.doc.call(ctx, &box, "paneWindow", pane)
	}
	place := placement{Box: box}
	for d := pane.doc; d.parent != nil && err == nil; d = d.parent {
		err = d.parent.call(ctx, &place, "placeFrame", d.owner, place, false)
	}
	return intersect(boxAt(place.Box, point{place.Box.X - whole.Box.X, place.Box.Y - whole.Box.Y}), boxAt(whole.Box, point{})), err
}

// end restores the page even if the call has been cancelled.
func (t *tour) end(ctx context.Context) {
	for d := range t.touched {
		_ = d.finish(ctx, d.start(context.WithoutCancel(ctx), "endPicture"), nil) // A document that has gone needs nothing.
	}
}

// mainPane returns what scrolls in place of a document, if anything does, and counts the other panes that hide content.
func (d *document) mainPane(ctx context.Context, nesting int) (pane *subject, others int, err error) {
	var found struct {
		ID      int  `json:"id"`
		Frame   bool `json:"frame"`
		Scrolls bool `json:"scrolls"`
		Others  int  `json:"others"`
	}
	if err := d.call(ctx, &found, "mainPane"); err != nil {
		return nil, 0, err
	}
	switch {
	case found.Frame && nesting < maxFrameDepth:
		// A frame that cannot be read is pictured as it stands.
		_ = d.readFrame(ctx, found.ID, func(ctx context.Context, child *document) (err error) {
			pane, others, err = child.mainPane(ctx, nesting+1)
			return err
		})
	case found.ID != 0 && !found.Frame:
		pane = &subject{d, found.ID, true}
	}
	if pane == nil && found.Scrolls && d.parent != nil {
		pane = &subject{d, 0, true}
	}
	return pane, others + found.Others, nil
}
