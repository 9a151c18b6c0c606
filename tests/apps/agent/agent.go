// Package agent is a scripted agent that does the same steps with any browser tool. It uses only the refs and text that
// replies have shown it, and looks at the page only when it lacks one. docs/performance.md gives its rules.
package agent

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Call is one turn of a model.
type Call struct {
	Name string
	Args any
	// Rides marks a look that the tool can return with the action before it, and that so takes no turn.
	Rides bool
}

// Need is what the agent lacks.
type Need struct {
	// Steps begins with the step that it cannot take, and ends with the last on this page.
	Steps []Step
	// Last is its latest call, and Reply what that returned.
	Last  Call
	Reply string
}

// Tool is how one browser tool is used.
type Tool interface {
	// Act returns the fewest calls for the first move, and how many of the moves those calls make.
	Act(moves []Move) (calls []Call, made int)
	// Looks returns ways to read the page. The agent tries each in turn until it has what it needs.
	Looks(Need) []Call
	// Send returns the text that a model would get.
	Send(context.Context, Call) (string, error)
}

// Cost is what a model would pay.
type Cost struct {
	Calls, Characters int
	// Time is spent in the tool, or waiting for a page that was not ready.
	Time time.Duration
}

// Add adds other to c.
func (c *Cost) Add(other Cost) {
	c.Calls, c.Characters, c.Time = c.Calls+other.Calls, c.Characters+other.Characters, c.Time+other.Time
}

// thinking stands for the model's turn after an action. It is short, so that a run does not take long.
const thinking = 400 * time.Millisecond

// patience is how long it looks for one thing.
const patience = 50 * time.Second

type run struct {
	tool       Tool
	transcript io.Writer
	cost       Cost
	answers    []string
	// seen holds the replies about this page, oldest first. Those from fresh on came with or after the last action.
	seen  [][]Line
	fresh int
	last  Call
	reply string
}

// Run takes the steps, and returns what each Read with a group captured. It gives up on a step when ctx ends.
func Run(ctx context.Context, tool Tool, steps []Step, transcript io.Writer) (answers []string, _ Cost, err error) {
	r := &run{tool: tool, transcript: transcript}
	for len(steps) > 0 {
		made, err := r.advance(ctx, steps)
		if err != nil {
			return nil, r.cost, fmt.Errorf("%v: %w", steps[0], err)
		}
		steps = steps[made:]
	}
	return r.answers, r.cost, nil
}

func (r *run) advance(ctx context.Context, steps []Step) (made int, err error) {
	if leaving := slices.IndexFunc(steps, leaves); leaving >= 0 {
		steps = steps[:leaving+1]
	}
	if !r.canTake(steps[0]) {
		if err := r.look(ctx, steps); err != nil {
			return 0, err
		}
	}
	if steps[0].Verb == Read {
		r.answers = append(r.answers, r.read(steps[0])[1:]...)
		return 1, nil
	}
	var moves []Move
	for _, step := range steps {
		if step.Verb == Read || !r.canTake(step) {
			break
		}
		if len(r.answers) > 0 {
			step.Text = strings.ReplaceAll(step.Text, Answer, r.answers[len(r.answers)-1])
		}
		ref := r.ref(step.On)
		if moves = append(moves, Move{step, ref, r.ref(step.To), len(moves) == 0 && r.focused(ref)}); step.Pauses {
			break
		}
	}
	calls, made := r.tool.Act(moves)
	if leaves(moves[made-1].Step) {
		r.seen = nil
	}
	r.fresh = len(r.seen)
	for _, call := range calls {
		cost, err := r.send(ctx, call)
		r.cost.Add(cost)
		if err != nil {
			return 0, err
		}
	}
	return made, pause(ctx, thinking)
}

func leaves(s Step) bool { return s.Leaves || s.Verb == Open }

func (r *run) canTake(s Step) bool {
	if s.Verb == Read {
		return r.read(s) != nil
	}
	return (!s.On.given() || r.ref(s.On) != "") && (!s.To.given() || r.ref(s.To) != "")
}

func (r *run) ref(e Element) string {
	for _, lines := range slices.Backward(r.seen) {
		if ref := e.in(lines); ref != "" && e.given() {
			return ref
		}
	}
	return ""
}

var focusMark = regexp.MustCompile(`\[active\]| focused\b`)

func (r *run) focused(ref string) bool {
	return len(r.seen) > 0 && slices.ContainsFunc(r.seen[len(r.seen)-1], func(l Line) bool { return l.Ref == ref && focusMark.MatchString(l.Raw) })
}

func (r *run) read(s Step) []string {
	pattern := regexp.MustCompile(s.Text)
	for _, lines := range slices.Backward(r.seen[r.fresh:]) {
		if match := pattern.FindStringSubmatch(words(lines)); match != nil {
			return match
		}
	}
	return nil
}

// look reads the page until the first step can be taken. A real model's turn takes seconds, in which the page gets
// ready. So a round of looks that came too early costs its time, but no calls or characters.
func (r *run) look(ctx context.Context, steps []Step) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	looks := r.tool.Looks(Need{steps, r.last, r.reply})
	for gap := thinking; ; gap += gap / 2 {
		var round Cost
		var failure error
		for i, call := range looks {
			var cost Cost
			cost, failure = r.send(ctx, call)
			round.Add(cost)
			if !r.canTake(steps[0]) {
				continue
			}
			if i > 0 {
				round = r.recount(ctx, looks[0], steps[0], round)
			}
			r.cost.Add(round)
			return nil
		}
		r.cost.Time += round.Time + gap
		fmt.Fprintf(r.transcript, "=== too early: not counted\n\n")
		if pause(ctx, gap) != nil {
			return fmt.Errorf("no reply showed it (last error: %w)", cmp.Or(failure, ctx.Err()))
		}
	}
}

// recount asks again for the first look of a round. If that suffices now, it had only come too early.
func (r *run) recount(ctx context.Context, first Call, step Step, round Cost) Cost {
	again := &run{tool: r.tool, transcript: r.transcript}
	cost, _ := again.send(ctx, first) // A look that fails shows nothing.
	r.seen = append(r.seen, again.seen...)
	if !again.canTake(step) {
		fmt.Fprintf(r.transcript, "=== asked again: not counted\n\n")
		return round
	}
	fmt.Fprintf(r.transcript, "=== only the last look is counted\n\n")
	cost.Time += round.Time
	return cost
}

func (r *run) send(ctx context.Context, call Call) (Cost, error) {
	began := time.Now()
	reply, err := r.tool.Send(ctx, call)
	cost := Cost{Calls: 1, Characters: utf8.RuneCountInString(reply), Time: time.Since(began)}
	if call.Rides {
		cost.Calls = 0
	}
	fmt.Fprintf(r.transcript, "=== %s %v: %d call, %d characters, %d ms\n%s\n\n", call.Name, call.Args, cost.Calls, cost.Characters, cost.Time.Milliseconds(), reply)
	if err == nil {
		r.seen, r.last, r.reply = append(r.seen, parse(reply)), call, reply
	}
	return cost, err
}

func pause(ctx context.Context, duration time.Duration) error {
	select {
	case <-time.After(duration):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
