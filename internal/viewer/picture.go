package viewer

import (
	"bytes"
	"context"
	"image/jpeg"
	"math"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const (
	pictureQuality = 80
	// The browser draws up to three pictures ahead of their acknowledgements, so this allows about 25 a second.
	ackDelay = 120 * time.Millisecond
	// restDelay is when a page that has stopped moving is asked for one more picture. The browser skips those that it has
	// no room for, and the last may have been one.
	restDelay = 300 * time.Millisecond

	refitDelay        = 500 * time.Millisecond
	maxRefitDoublings = 6
	// nudge is the pixels by which rerouteLocked makes the view higher for a moment.
	nudge = 1

	minScreenSide, maxScreenSide = 100, 4096
	maxScale                     = 2
	maxPixels                    = 4 << 20
)

type picture struct{ jpeg []byte }

// cast is the stream of pictures.
type cast struct {
	tab    *tab
	newest *picture
	rest   *time.Timer
	// asked is the latest command to start it.
	asked *cdp.Pending
}

func (s *stage) pictureLocked() *picture {
	if s == nil {
		return nil
	}
	return s.cast.newest
}

// castLocked has pictures made of the shown tab, and only while someone looks.
func (s *stage) castLocked() {
	wanted := s.shown
	if len(s.v.clients) == 0 {
		wanted = nil
	}
	if was := s.cast.tab; was != wanted {
		if was != nil {
			was.session.Post("Page.stopScreencast", nil)
		}
		if s.cast.tab, s.cast.newest = wanted, nil; wanted != nil {
			// The last tab's picture must not stand under this one's address.
			s.cast.newest = &picture{}
			s.startCastLocked()
		}
	}
}

// startCastLocked stops a stream that runs, so that a picture comes even if nothing moves.
func (s *stage) startCastLocked() {
	session := s.cast.tab.session
	session.Post("Page.stopScreencast", nil)
	s.cast.asked = session.Start(s.v.life, "Page.startScreencast", params{"format": "jpeg", "quality": pictureQuality, "maxWidth": maxScreenSide, "maxHeight": maxScreenSide})
}

// checkCast starts a stream that the browser refused, as it does while a tab changes documents.
func (s *stage) checkCast(ctx context.Context) {
	s.v.mu.Lock()
	defer s.v.mu.Unlock()
	if s.cast.tab == nil {
		return
	}
	select {
	case <-s.cast.asked.Done():
		if s.cast.asked.Wait(ctx, nil) != nil {
			s.startCastLocked()
		}
	default:
	}
}

func (s *stage) watchPictures(t *tab) {
	on(s, t.session, cdp.ScreencastFrame, func(frame *struct {
		JPEG []byte `json:"data"`
		Cast int    `json:"sessionId"`
	}) {
		time.AfterFunc(ackDelay, func() {
			defer contain.Panic()
			t.session.Post("Page.screencastFrameAck", params{"sessionId": frame.Cast})
		})
		if s.cast.tab != t || bytes.Equal(frame.JPEG, s.cast.newest.jpeg) {
			return
		}
		s.cast.newest = &picture{frame.JPEG}
		if s.cast.rest == nil {
			s.cast.rest = time.AfterFunc(restDelay, s.castAgain)
		}
		s.cast.rest.Reset(restDelay)
	})
}

func (s *stage) castAgain() {
	defer contain.Panic()
	s.v.mu.Lock()
	defer s.v.mu.Unlock()
	if s.cast.tab != nil {
		s.startCastLocked()
	}
}

// bounded is never the zero Screen.
func (s Screen) bounded() Screen {
	s.Width, s.Height = min(max(s.Width, minScreenSide), maxScreenSide), min(max(s.Height, minScreenSide), maxScreenSide)
	s.Scale = max(1, min(s.Scale, maxScale, math.Sqrt(maxPixels/float64(s.Width*s.Height))))
	return s
}

// fitLocked lays the tab out for the person's screen.
func (t *tab) fitLocked(screen Screen) {
	if t.fitted == screen {
		return
	}
	if t.fitted == (Screen{}) {
		// Otherwise the browser's own address bar may have the focus, and the page shows no caret.
		t.session.Post("Emulation.setFocusEmulationEnabled", params{"enabled": true})
	}
	if t.fitted.Touch != screen.Touch {
		t.session.Post("Emulation.setTouchEmulationEnabled", params{"enabled": screen.Touch, "maxTouchPoints": maxFingers})
	}
	t.fitted, t.fittedAt = screen, time.Now()
	t.applyMetrics(screen)
}

func (s Screen) pixels() (width, height int) {
	return int(math.Round(float64(s.Width) * s.Scale)), int(math.Round(float64(s.Height) * s.Scale))
}

// checkFit fits the shown tab again if its picture has another size. The browser undoes a fit without a word, as when
// its window is laid out anew.
func (s *stage) checkFit() {
	s.v.mu.Lock()
	defer s.v.mu.Unlock()
	t := s.cast.tab
	if t == nil || t.fitted == (Screen{}) || s.v.control.ending || s.trouble != "" || len(s.questions) > 0 || time.Since(t.fittedAt) < refitDelay<<t.refits {
		return
	}
	drawn, _ := jpeg.DecodeConfig(bytes.NewReader(s.cast.newest.jpeg)) // With no picture yet it is zero.
	if width, height := t.fitted.pixels(); drawn.Width == width && (drawn.Height == height || drawn.Height == height+nudge) {
		t.refits = 0
		t.rerouteLocked()
		return
	}
	if t.refits > 0 { // The same metrics twice would do nothing.
		t.session.Post("Emulation.clearDeviceMetricsOverride", nil)
	}
	t.fittedAt, t.refits = time.Now(), min(t.refits+1, maxRefitDoublings)
	t.applyMetrics(t.fitted)
	s.startCastLocked()
}

// rerouteLocked follows a fit that has been drawn. The browser may go on sending clicks to where another site's frame was
// before, until something moves. A nudge to the view is enough, and the page does not notice it.
func (t *tab) rerouteLocked() {
	if t.rerouted {
		return
	}
	t.rerouted = true
	width, height := t.fitted.pixels()
	t.resizeView(width, height+nudge)
	t.resizeView(width, height)
}

func (t *tab) applyMetrics(screen Screen) {
	t.rerouted = false
	// A screencast ignores deviceScaleFactor, so the page is also drawn that much larger, in a view to match.
	t.session.Post("Emulation.setDeviceMetricsOverride", params{
		"width": screen.Width, "height": screen.Height, "mobile": screen.Touch,
		"deviceScaleFactor": screen.Scale, "scale": screen.Scale, "dontSetVisibleSize": true,
	})
	t.resizeView(screen.pixels())
}

func (t *tab) resizeView(width, height int) {
	t.session.Post("Emulation.setVisibleSize", params{"width": width, "height": height})
}
