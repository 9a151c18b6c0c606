//go:build linux

package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
	"github.com/sandboxbrowser/sandbox-browser/tests/apps/agent"
	"github.com/sandboxbrowser/sandbox-browser/tests/apps/tasks"
)

// The peers that play the tasks. A side with this suffix is one of them in its most frugal mode.
var taskPeers = []string{"agent-browser", "playwright-mcp", "chrome-devtools-mcp"}

const frugalSuffix = ", frugal"

func appNames() []string {
	var names []string
	for _, app := range tasks.Apps {
		names = append(names, strings.ToLower(app.Name))
	}
	return names
}

// costs holds what each task cost one side. A task that it did not finish is absent.
type costs map[string]agent.Cost

func (b *bench) compareTasks(ctx context.Context) error {
	if err := os.MkdirAll(b.transcripts, 0o755); err != nil {
		return err
	}
	var suites []tasks.Suite
	var names []string
	for _, app := range tasks.Apps {
		if !slices.Contains(b.apps, strings.ToLower(app.Name)) {
			continue
		}
		suite, err := app.Start(ctx, apps.Options{})
		if err != nil {
			return err
		}
		defer suite.Stop()
		suite.Tasks = slices.DeleteFunc(suite.Tasks, func(t tasks.Task) bool { return t.OnlyOurs })
		for i := range suite.Tasks {
			suite.Tasks[i].Name = app.Name + ": " + suite.Tasks[i].Name
			names = append(names, suite.Tasks[i].Name)
		}
		suites = append(suites, suite)
	}

	var sides []string
	for _, side := range b.sides {
		isPeer := slices.Contains(taskPeers, side)
		if side == ours || isPeer && b.wants("tasks") {
			sides = append(sides, side)
		}
		if isPeer && b.wants("frugal") {
			sides = append(sides, side+frugalSuffix)
		}
	}
	measured := map[string]costs{}
	for _, side := range sides {
		log.Print("Tasks with ", side)
		measured[side] = costs{}
		if err := b.play(ctx, side, suites, measured[side]); err != nil {
			b.report.fail("Tasks", side, err)
		}
	}
	b.reportTasks(names, sides, measured)
	return nil
}

// play has one side do every task, in a new browser and on apps that were reset.
func (b *bench) play(ctx context.Context, side string, suites []tasks.Suite, finished costs) error {
	t, err := b.startPlayer(ctx, side)
	if err != nil {
		return err
	}
	defer t.stop()
	// This starts the browser, and sets its size.
	if err := t.navigate(ctx, "about:blank"); err != nil {
		return err
	}
	transcript, err := os.Create(filepath.Join(b.transcripts, strings.ReplaceAll(side, ", ", "-")+".txt"))
	if err != nil {
		return err
	}
	defer transcript.Close()
	for _, suite := range suites {
		if err := suite.Reset(ctx); err != nil {
			return err
		}
		for _, task := range suite.Tasks {
			fmt.Fprintf(transcript, "##### %s\n\n", task.Name)
			if cost, err := task.Do(ctx, t.player, transcript); err != nil {
				b.report.failTask(task.Name, side, err)
			} else {
				finished[task.Name] = cost
			}
		}
	}
	return nil
}

func (b *bench) startPlayer(ctx context.Context, side string) (t *tool, err error) {
	name, frugal := strings.CutSuffix(side, frugalSuffix)
	if frugal && name == "playwright-mcp" {
		t, err = b.startPlaywrightWith(ctx, "--codegen", "none", "--snapshot-mode", "none")
	} else {
		t, err = toolStarters[name](b, ctx)
	}
	if err != nil {
		return nil, err
	}
	switch p := t.player.(type) {
	case agentBrowserPlayer:
		t.player = agentBrowserPlayer{p.home, p.program, frugal}
	case playwrightPlayer:
		t.player = playwrightPlayer{p.MCP, frugal}
	case devToolsPlayer:
		t.player = devToolsPlayer{p.MCP, frugal}
	}
	return t, nil
}

// over sums the tasks that both sides finished.
func (c costs) over(other costs) (sum agent.Cost) {
	for name, cost := range c {
		if _, both := other[name]; both {
			sum.Add(cost)
		}
	}
	return sum
}

func (b *bench) reportTasks(names, sides []string, measured map[string]costs) {
	each := b.report.table("Each task: calls / characters / seconds", append([]string{"Task"}, sides...)...)
	for _, name := range names {
		cells := []string{name}
		for _, side := range sides {
			if c, finished := measured[side][name]; finished {
				cells = append(cells, fmt.Sprintf("%d / %d / %.1f", c.Calls, c.Characters, c.Time.Seconds()))
			} else {
				cells = append(cells, "failed")
			}
		}
		each.add(cells...)
	}

	all := b.report.table("All tasks", "Side", "Finished", "Calls", "Characters", "Seconds", "Our share of its calls", "Of its characters", "Of its seconds")
	calls := comparison{"Tasks in real apps", "calls", taskPeers, 0.62, map[string]samples{}}
	characters := comparison{"Tasks in real apps", "characters", taskPeers, 0.35, map[string]samples{}}
	for _, side := range sides {
		sum := measured[side].over(measured[side])
		cells := []string{side, fmt.Sprintf("%d of %d", len(measured[side]), len(names)), fmt.Sprint(sum.Calls), fmt.Sprint(sum.Characters), number(sum.Time.Seconds()), "", "", ""}
		if our, their := measured[ours].over(measured[side]), measured[side].over(measured[ours]); side != ours && their.Calls > 0 {
			share := func(a, b int) string { return fmt.Sprintf("%.2f", float64(a)/float64(b)) }
			copy(cells[5:], []string{share(our.Calls, their.Calls), share(our.Characters, their.Characters), share(int(our.Time), int(their.Time))})
		}
		all.add(cells...)
		// Sums of different tasks cannot be compared.
		if len(measured[side]) == len(names) {
			calls.measured[side], characters.measured[side] = samples{float64(sum.Calls)}, samples{float64(sum.Characters)}
		}
	}
	b.report.compare(calls)
	b.report.compare(characters)
}
