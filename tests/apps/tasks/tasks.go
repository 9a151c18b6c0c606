// Package tasks holds jobs in the real apps, for the scripted agent. The tests and the benchmark share them.
package tasks

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps"
	"github.com/sandboxbrowser/sandbox-browser/tests/apps/agent"
)

// Task is one job.
type Task struct {
	Name  string
	Steps []agent.Step
	// Judge asks the app whether the job is done, given what the agent read.
	Judge func(ctx context.Context, answers []string) error
	// OnlyOurs keeps the task out of the benchmark, because a peer's snapshot has no ref for something that it needs.
	OnlyOurs bool
}

// Suite is a running app and its tasks. They go in order in one browser, since the first logs in.
type Suite struct {
	Tasks []Task
	// Reset puts the app back to where the tasks start.
	Reset func(context.Context) error
	Stop  func()
}

// An App starts a suite.
type App struct {
	Name  string
	Start func(context.Context, apps.Options) (Suite, error)
}

// Apps are those that have tasks.
var Apps = []App{{"Gitea", gitea}, {"JupyterLab", jupyter}, {"Node-RED", nodeRED}}

// These end a task that is stuck. They time nothing.
const stepsLimit, judgeLimit = 3 * time.Minute, 15 * time.Second

// Do has the agent do the task with a tool, and judges it.
func (t Task) Do(ctx context.Context, tool agent.Tool, transcript io.Writer) (agent.Cost, error) {
	stepping, cancel := context.WithTimeout(ctx, stepsLimit)
	defer cancel()
	answers, cost, err := agent.Run(stepping, tool, t.Steps, transcript)
	if err != nil {
		return cost, err
	}
	judging, cancel := context.WithTimeout(ctx, judgeLimit)
	defer cancel()
	return cost, apps.Eventually(judging, func() error { return t.Judge(ctx, answers) })
}

func same[T any](what string, got, want T) error {
	if !reflect.DeepEqual(got, want) {
		return fmt.Errorf("%s: got %#v, want %#v", what, got, want)
	}
	return nil
}

// What follows makes a task's steps short to write.

type (
	step    = agent.Step
	element = agent.Element
)

func link(name string) element   { return element{Roles: "link", Name: name} }
func button(name string) element { return element{Roles: "button", Name: name} }
func field(name string) element  { return element{Roles: "textbox searchbox", Name: name} }
func text(name string) element   { return element{Name: name} }

func open(url string) step              { return step{Verb: agent.Open, Text: url} }
func click(e element) step              { return step{Verb: agent.Click, On: e} }
func doubleClick(e element) step        { return step{Verb: agent.DoubleClick, On: e} }
func fill(e element, value string) step { return step{Verb: agent.Fill, On: e, Text: value} }
func code(e element, value string) step { return step{Verb: agent.Code, On: e, Text: value} }
func press(key string) step             { return step{Verb: agent.Press, Text: key} }
func read(words, pattern string) step   { return step{Verb: agent.Read, Words: words, Text: pattern} }

func submit(e element, value string) step {
	return step{Verb: agent.Fill, On: e, Text: value, Submit: true}
}

func leaving(s step) step { s.Leaves = true; return s }
func pausing(s step) step { s.Pauses = true; return s }
