//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"slices"
	"time"
)

func (b *bench) measureGrowth(ctx context.Context) error {
	var failures []error
	onHost := func(row string, measure func(context.Context, *tool) error) {
		if !b.wants(row) {
			return
		}
		t, err := b.startOursOnHost(ctx)
		if err == nil {
			err = measure(ctx, t)
			t.stop()
		}
		failures = append(failures, err)
	}
	onHost("elements", b.growElements)
	onHost("tabs", b.growTabs)
	onHost("actions", b.growActions)
	if b.wants("sandboxes") {
		failures = append(failures, b.growSandboxes(ctx))
	}
	return errors.Join(failures...)
}

// alone measures our side by itself.
func (b *bench) alone(ctx context.Context, title string, rounds int, take func(context.Context) (float64, error)) string {
	return cell(b.interleave(ctx, title, rounds, []turn{{ours, take}})[ours])
}

func (b *bench) growElements(ctx context.Context, t *tool) error {
	results := b.report.table("Growth with the page", "Elements", "Full snapshot, ms", "Default snapshot, ms")
	for _, elements := range []int{1_000, 10_000, 100_000} {
		s, err := b.seat(ctx, t, generatedPage(elements))
		if err != nil {
			return err
		}
		title := fmt.Sprintf("Snapshot of %d elements", elements)
		results.add(fmt.Sprint(elements), b.alone(ctx, title, 3, s.fullSnapshot()), b.alone(ctx, title+", default", 3, s.usualSnapshot()))
	}
	return nil
}

func (b *bench) growTabs(ctx context.Context, t *tool) error {
	results := b.report.table("Growth with tabs", "Tabs", "CLI list of tabs, ms", "Snapshot, ms", "Click, ms", "Controller, MiB")
	s, err := b.seat(ctx, t, generatedPage(100))
	if err != nil {
		return err
	}
	open := 1
	for _, tabs := range []int{1, 10, 100} {
		for ; open < tabs; open++ {
			s.visit = b.site.visit(t.host, generatedPage(100))
			if err := t.open(ctx, s.visit.url); err != nil {
				return err
			}
			if err := s.visit.loaded(ctx); err != nil {
				return fmt.Errorf("tab %d: %w", open+1, err)
			}
		}
		title := fmt.Sprintf(" among %d tabs", tabs)
		cells := []string{fmt.Sprint(tabs), b.alone(ctx, "List"+title, 9, s.command()), b.alone(ctx, "Snapshot"+title, 9, s.fullSnapshot()), b.alone(ctx, "Click"+title, 9, s.clicking())}
		size, err := t.home.memory()
		if err != nil {
			return err
		}
		results.add(append(cells, number(size))...)
	}
	return nil
}

func (b *bench) growActions(ctx context.Context, t *tool) error {
	results := b.report.table("Growth with use: clicks, typing and snapshots in turn", "Actions", "Controller, MiB")
	s, err := b.seat(ctx, t, generatedPage(100))
	if err != nil {
		return err
	}
	snapshot := func(ctx context.Context) (float64, error) {
		a, err := s.usual(ctx)
		return 0, cmp.Or(err, holds(a, "Probe button"))
	}
	actions := []func(context.Context) (float64, error){s.clicking(), s.typing(), snapshot}
	done := 0
	for _, total := range []int{100, 1_000, 5_000, 10_000} {
		log.Printf("Up to %d actions", total)
		for ; done < total; done++ {
			if err := only(actions[done%len(actions)](ctx)); err != nil {
				return fmt.Errorf("action %d: %w", done, err)
			}
		}
		size, err := t.home.memory()
		if err != nil {
			return err
		}
		results.add(fmt.Sprint(total), number(size))
	}
	return nil
}

func (b *bench) growSandboxes(ctx context.Context) error {
	s, err := b.startService(ctx, object{"warmPool": 0})
	if err != nil {
		return err
	}
	defer s.stop()
	results := b.report.table("Growth with sandboxes", "Sandboxes", "Each, MiB", "Snapshot, ms", "Slowest snapshot, ms", "Controller, MiB")
	var sessions []string
	for _, count := range []int{1, 10, 50} {
		log.Printf("Up to %d sandboxes", count)
		for len(sessions) < count {
			session, v := newSession(), b.site.visit(b.engine.gateway, b.article)
			if err := s.api.call(ctx, inSandbox("POST /tabs/open", session), object{"url": v.url}, nil); err != nil {
				return err
			}
			if err := v.loaded(ctx); err != nil {
				return err
			}
			sessions = append(sessions, session)
		}
		if err := pause(ctx, 2*time.Second); err != nil {
			return err
		}
		sizes, sizeErr := b.sandboxSizes(ctx, s, count)
		times, timeErr := s.snapshotEach(ctx, sessions)
		controller, err := s.home.memory()
		if err := errors.Join(sizeErr, timeErr, err); err != nil {
			return err
		}
		results.add(fmt.Sprint(count), sizes.String(), times.String(), number(slices.Max(times)), number(controller))
	}
	return nil
}

func (b *bench) sandboxSizes(ctx context.Context, s *service, want int) (samples, error) {
	sandboxes, err := s.sandboxes(ctx)
	if err != nil || len(sandboxes) != want {
		return nil, errors.Join(err, fmt.Errorf("there are %d sandboxes, not %d", len(sandboxes), want))
	}
	var sizes samples
	for _, sandbox := range sandboxes {
		size, err := b.engine.memory(ctx, sandbox.Name)
		if err != nil {
			return nil, err
		}
		sizes = append(sizes, size)
	}
	return sizes, nil
}

// snapshotEach goes round the sessions three times. The first round is not counted.
func (s *service) snapshotEach(ctx context.Context, sessions []string) (samples, error) {
	var times samples
	for _, session := range slices.Repeat(sessions, 3) {
		var reply struct{ Snapshot string }
		took, err := timed(func() error { return s.api.call(ctx, inSandbox("GET /snapshot", session), nil, &reply) })
		if err := cmp.Or(err, holds(answer{text: reply.Snapshot}, "Probe button")); err != nil {
			return nil, err
		}
		times = append(times, took)
	}
	return times[len(sessions):], nil
}
