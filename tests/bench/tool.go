//go:build linux

package main

import (
	"context"
	"fmt"
	"regexp"

	"github.com/sandboxbrowser/sandbox-browser/tests/apps/agent"
)

// Every tool gets this viewport.
const viewportWidth, viewportHeight = 1280, 720

// A tool is one way for an agent to drive Chromium, used through its public interface. An operation that it does not
// offer is nil.
type tool struct {
	name string
	home *home
	// host is the address at which its browser reaches the site.
	host string
	stop func()
	// player is how the scripted agent uses it.
	player agent.Tool

	// navigate loads a page in the current tab, and open in a new one.
	navigate, open func(ctx context.Context, url string) error
	// The snapshots: all of the page, what it gives with no options, and controls only.
	full, usual, controls operation
	screenshot            operation
	// listTabs runs one CLI command.
	listTabs operation
	// find returns the ref of the probe's "field" or "button". Nil means that it is read from the full snapshot.
	find  func(ctx context.Context, control string) (string, error)
	click func(ctx context.Context, ref string) error
	// clickAndSee returns what the click changed. Nil means that it takes a click and the usual snapshot.
	clickAndSee func(ctx context.Context, ref string) (answer, error)
	// fill replaces a field's text.
	fill func(ctx context.Context, ref, text string) error
}

type operation func(context.Context) (answer, error)

// The sides other than ours and the peers.
const oursInSandbox, bareCDP = "ours-sandbox", "bare-cdp"

var peerNames = []string{"agent-browser", "playwright-mcp", "chrome-devtools-mcp", "openclaw"}

var toolStarters = map[string]func(*bench, context.Context) (*tool, error){
	ours:                  (*bench).startOursOnHost,
	oursInSandbox:         (*bench).startOursInSandbox,
	"agent-browser":       (*bench).startAgentBrowser,
	"playwright-mcp":      (*bench).startPlaywright,
	"chrome-devtools-mcp": (*bench).startDevTools,
	"openclaw":            (*bench).startOpenClaw,
	bareCDP:               (*bench).startBareCDP,
}

func toolNames() []string {
	return append(append([]string{ours, oursInSandbox}, peerNames...), bareCDP)
}

// ref finds one of the probe's controls.
func (t *tool) ref(ctx context.Context, control string) (string, error) {
	if t.find != nil {
		return t.find(ctx, control)
	}
	snapshot, err := t.full(ctx)
	if err != nil {
		return "", err
	}
	named := `(?:textbox|button) "Probe ` + control + `"`
	match := regexp.MustCompile(`uid=(\S+) ` + named + `|` + named + `.*?ref=(\w+)`).FindStringSubmatch(snapshot.text)
	if match == nil {
		return "", fmt.Errorf("the snapshot has no ref for the probe's %s", control)
	}
	return match[1] + match[2], nil
}

// only drops an answer that the benchmark has no use for.
func only[T any](_ T, err error) error { return err }
