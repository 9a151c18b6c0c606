//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"image/png"
	"log"
	"math/rand/v2"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"
)

// A seat is a tool with a page open.
type seat struct {
	*tool
	visit *visit
}

func (b *bench) compareTools(ctx context.Context) error {
	var tools []*tool
	for _, name := range b.sides {
		log.Print("Starting ", name)
		t, err := toolStarters[name](b, ctx)
		if err != nil {
			b.report.fail("Starting", name, err)
			continue
		}
		t.name = name
		defer t.stop()
		tools = append(tools, t)
	}

	everyTool := b.report.table("Every tool", append([]string{"Measure"}, b.sides...)...)
	record := func(c comparison) {
		c.against = peerNames
		b.report.compare(c)
		cells := []string{c.title + ", " + c.unit}
		for _, side := range b.sides {
			cells = append(cells, cell(c.measured[side]))
		}
		everyTool.add(cells...)
	}
	var seats []seat
	row := func(name, title string, atMost float64, rounds int, prepare func(seat) func(context.Context) (float64, error)) {
		if !b.wants(name) {
			return
		}
		var turns []turn
		for _, s := range seats {
			if take := prepare(s); take != nil {
				turns = append(turns, turn{s.name, take})
			}
		}
		record(comparison{title: title, unit: "ms", atMost: atMost, measured: b.interleave(ctx, title, rounds, turns)})
	}

	if b.wants("article", "click", "type", "changes", "screenshot", "cli", "footprint", "characters") {
		seats = b.seatAll(ctx, tools, b.article)
		row("article", "Full snapshot of an article"+elementsIn(seats), 0.5, 15, seat.fullSnapshot)
		row("click", "Click", 0.6, 15, seat.clicking)
		row("type", "Type", 0.6, 15, seat.typing)
		row("changes", "Click with its changes, against a click and a snapshot", 0.3, 15, seat.clickingToSee)
		row("screenshot", "Screenshot", 0.9, 15, seat.capturing)
		row("cli", "One CLI command, start to exit", 1, 30, seat.command)
		if b.wants("characters") {
			b.countCharacters(ctx, seats)
		}
	}
	if b.wants("large", "bounded") {
		seats = b.seatAll(ctx, tools, b.large)
		row("large", "Full snapshot of a large page"+elementsIn(seats), 0.3, 5, seat.fullSnapshot)
		row("bounded", "Default snapshot of the large page", 0.1, 5, seat.usualSnapshot)
	}
	if b.wants("footprint") {
		record(b.footprints(tools))
	}
	return nil
}

func (b *bench) seat(ctx context.Context, t *tool, page string) (seat, error) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	s := seat{t, b.site.visit(t.host, page)}
	if err := t.navigate(ctx, s.visit.url); err != nil {
		return s, err
	}
	return s, s.visit.loaded(ctx)
}

func (b *bench) seatAll(ctx context.Context, tools []*tool, page string) []seat {
	var seats []seat
	for _, t := range tools {
		if s, err := b.seat(ctx, t, page); err != nil {
			b.report.fail("Opening "+page, t.name, err)
		} else {
			seats = append(seats, s)
		}
	}
	// New browsers go on working for a while, which would fall on whichever row came first.
	_ = pause(ctx, 3*time.Second)
	return seats
}

func elementsIn(seats []seat) string {
	if len(seats) == 0 {
		return ""
	}
	return fmt.Sprintf(" (%d elements)", seats[0].visit.elements)
}

// observing times an operation on a newly marked page, then checks that its answer shows the mark.
func (s seat) observing(observe operation, check func(answer, mark) error) func(context.Context) (float64, error) {
	if observe == nil {
		return nil
	}
	return func(ctx context.Context) (float64, error) {
		m, err := s.visit.mark(ctx)
		if err != nil {
			return 0, err
		}
		// An agent thinks between steps, so the page has painted by the time it looks.
		if err := pause(ctx, 40*time.Millisecond); err != nil {
			return 0, err
		}
		var a answer
		took, err := timed(func() (err error) { a, err = observe(ctx); return err })
		if err != nil {
			return 0, err
		}
		return took, check(a, m)
	}
}

func holds(a answer, text string) error {
	if !strings.Contains(a.text, text) {
		return fmt.Errorf("an answer of %d bytes lacks %q: %.300s", len(a.text), text, a.text)
	}
	return nil
}

func (s seat) fullSnapshot() func(context.Context) (float64, error) {
	return s.observing(s.full, func(a answer, m mark) error { return errors.Join(holds(a, "Top"+m.Token), holds(a, "End"+m.Token)) })
}

func (s seat) usualSnapshot() func(context.Context) (float64, error) {
	return s.observing(s.usual, func(a answer, m mark) error { return holds(a, "Top"+m.Token) })
}

func (s seat) command() func(context.Context) (float64, error) {
	return s.observing(s.listTabs, func(a answer, _ mark) error { return holds(a, s.visit.url) })
}

func (s seat) capturing() func(context.Context) (float64, error) {
	return s.observing(s.screenshot, func(a answer, m mark) error {
		picture, err := png.Decode(bytes.NewReader(a.image))
		if err != nil {
			return err
		}
		// A tool may leave out the scroll bar.
		if size := picture.Bounds().Size(); size.X < viewportWidth-20 || size.X > viewportWidth || size.Y != viewportHeight {
			return fmt.Errorf("the picture is %v", size)
		}
		r, g, b, _ := picture.At(5, 5).RGBA()
		if corner := [3]int{int(r >> 8), int(g >> 8), int(b >> 8)}; corner != m.RGB {
			return fmt.Errorf("the picture's corner is %v, not %v", corner, m.RGB)
		}
		return nil
	})
}

// acting times an action on one of the probe's controls. The action returns the event that the page must report.
func (s seat) acting(control string, act func(ctx context.Context, ref string) (event, error)) func(context.Context) (float64, error) {
	var ref string
	return func(ctx context.Context) (took float64, err error) {
		if ref == "" {
			if ref, err = s.ref(ctx, control); err != nil {
				return 0, err
			}
		}
		var want event
		if took, err = timed(func() (err error) { want, err = act(ctx, ref); return err }); err != nil {
			return 0, err
		}
		return took, s.visit.saw(ctx, want.Kind, want.Value)
	}
}

func (s seat) clicking() func(context.Context) (float64, error) {
	return s.acting("button", func(ctx context.Context, ref string) (event, error) {
		return event{"click", "true"}, s.click(ctx, ref)
	})
}

func (s seat) clickingToSee() func(context.Context) (float64, error) {
	var ref string
	see := s.clickAndSee
	if see == nil && s.usual == nil {
		return nil
	} else if see == nil {
		see = func(ctx context.Context, ref string) (answer, error) {
			if err := s.click(ctx, ref); err != nil {
				return answer{}, err
			}
			return s.usual(ctx)
		}
	}
	take := s.observing(func(ctx context.Context) (answer, error) { return see(ctx, ref) },
		func(a answer, m mark) error { return holds(a, "Clicked"+m.Token) })
	return func(ctx context.Context) (_ float64, err error) {
		if ref == "" {
			if ref, err = s.ref(ctx, "button"); err != nil {
				return 0, err
			}
		}
		return take(ctx)
	}
}

func (s seat) typing() func(context.Context) (float64, error) {
	return s.acting("field", func(ctx context.Context, ref string) (event, error) {
		text := fmt.Sprintf("order number %06d", rand.IntN(1e6))
		return event{"input", text}, s.fill(ctx, ref, text)
	})
}

func (b *bench) footprints(tools []*tool) comparison {
	c := comparison{title: "Controller's memory after the run", unit: "MiB", atMost: 0.3, measured: map[string]samples{}}
	for _, t := range tools {
		if t.home == nil {
			continue
		}
		if size, err := t.home.memory(); err != nil {
			b.report.fail(c.title, t.name, err)
		} else {
			c.measured[t.name] = samples{size}
		}
	}
	return c
}

// listedControl matches a control that an agent can act on, in any tool's format.
var listedControl = regexp.MustCompile(`uid=\S+ (` + controlRoles + `)\b|- '?(` + controlRoles + `)\b.*ref=`)

const controlRoles = "link|button|textbox|searchbox|checkbox|radio|combobox"

func (b *bench) countCharacters(ctx context.Context, seats []seat) {
	t := b.report.table("Characters returned for the article", "Tool", "Full snapshot", "Controls in it", "Controls only", "Controls in it")
	sizes := []comparison{
		{"Full snapshot of the article", "characters", peerNames, 1, map[string]samples{}},
		{"Controls of the article", "characters", peerNames, 1, map[string]samples{}},
	}
	for _, s := range seats {
		if s.name == bareCDP || s.name == oursInSandbox {
			continue
		}
		cells := []string{s.name, "", "", "", ""}
		for i, snapshot := range []operation{s.full, s.controls} {
			if snapshot == nil {
				continue
			}
			a, err := snapshot(ctx)
			if err != nil {
				b.report.fail(t.title, s.name, err)
				continue
			}
			characters := utf8.RuneCountInString(a.text)
			sizes[i].measured[s.name] = samples{float64(characters)}
			cells[1+2*i], cells[2+2*i] = fmt.Sprint(characters), fmt.Sprint(len(listedControl.FindAllString(a.text, -1)))
		}
		t.add(cells...)
	}
	for _, c := range sizes {
		b.report.compare(c)
	}
}
