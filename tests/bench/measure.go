//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"slices"
	"time"
)

// roundTimeout bounds one side's turn, so that a tool that hangs costs one cell and not the run.
const roundTimeout = 2 * time.Minute

// samples are one side's measurements for one row.
type samples []float64

// quantile interpolates between the two nearest samples.
func (s samples) quantile(q float64) float64 {
	sorted := slices.Sorted(slices.Values(s))
	position := q * float64(len(sorted)-1)
	below := int(position)
	above := min(below+1, len(sorted)-1)
	return sorted[below] + (sorted[above]-sorted[below])*(position-float64(below))
}

func (s samples) median() float64 { return s.quantile(0.5) }

// String is the median, then the quartiles.
func (s samples) String() string {
	if len(s) == 1 {
		return number(s[0])
	}
	return fmt.Sprintf("%s (%s–%s)", number(s.median()), number(s.quantile(0.25)), number(s.quantile(0.75)))
}

func number(value float64) string {
	switch {
	case value < 1:
		return fmt.Sprintf("%.3f", value)
	case value < 100:
		return fmt.Sprintf("%.1f", value)
	default:
		return fmt.Sprintf("%.0f", value)
	}
}

// A turn is one side's part in a round. It fails if what it measured did not take effect.
type turn struct {
	side string
	take func(context.Context) (float64, error)
}

// interleave gives each side one turn in every round, and rotates who goes first. A first round warms up and is not
// counted. A side that fails is reported and has no samples.
func (b *bench) interleave(ctx context.Context, title string, rounds int, turns []turn) map[string]samples {
	log.Print(title)
	measured, failed := map[string]samples{}, map[string]bool{}
	for round := range 1 + cmp.Or(b.rounds, rounds) {
		for i := range turns {
			turn := turns[(i+round)%len(turns)]
			if failed[turn.side] || ctx.Err() != nil {
				continue
			}
			turnCtx, cancel := context.WithTimeout(ctx, roundTimeout)
			value, err := turn.take(turnCtx)
			cancel()
			if err != nil {
				b.report.fail(title, turn.side, err)
				failed[turn.side] = true
				delete(measured, turn.side)
			} else if round > 0 {
				measured[turn.side] = append(measured[turn.side], value)
			}
		}
	}
	return measured
}

// timed returns how long work took, in milliseconds.
func timed(work func() error) (float64, error) {
	began := time.Now()
	err := work()
	return float64(time.Since(began)) / float64(time.Millisecond), err
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// poll tries until ready succeeds, for peers that announce nothing.
func poll(ctx context.Context, gap time.Duration, ready func() error) error {
	for {
		err := ready()
		if err == nil || pause(ctx, gap) != nil {
			return err
		}
	}
}
