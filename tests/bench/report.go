//go:build linux

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
)

// ours is the side whose ratios are reported.
const ours = "ours"

// A comparison is one row of the main table.
type comparison struct {
	title, unit string
	// against are the sides that ours is held to. The best of them counts.
	against  []string
	atMost   float64
	measured map[string]samples
}

func (c comparison) cells() []string {
	best := ""
	for _, side := range c.against {
		if s := c.measured[side]; len(s) > 0 && (best == "" || s.median() < c.measured[best].median()) {
			best = side
		}
	}
	title, target := c.title+", "+c.unit, fmt.Sprint(c.atMost)
	if best == "" || len(c.measured[ours]) == 0 {
		return []string{title, cell(c.measured[ours]), best, cell(c.measured[best]), "", target, "not measured"}
	}
	ratio, holds := c.measured[ours].median()/c.measured[best].median(), "yes"
	if ratio > c.atMost {
		holds = "**no**"
	}
	return []string{title, c.measured[ours].String(), best, c.measured[best].String(), fmt.Sprintf("%.2f", ratio), target, holds}
}

func cell(s samples) string {
	if len(s) == 0 {
		return ""
	}
	return s.String()
}

type table struct {
	title string
	head  []string
	rows  [][]string
}

func (t *table) add(cells ...string) { t.rows = append(t.rows, cells) }

func (t *table) print(out io.Writer) {
	if len(t.rows) == 0 {
		return
	}
	fmt.Fprintf(out, "\n### %s\n\n| %s |\n|%s\n", t.title, strings.Join(t.head, " | "), strings.Repeat("---|", len(t.head)))
	for _, row := range t.rows {
		fmt.Fprintf(out, "| %s |\n", strings.Join(row, " | "))
	}
}

// report collects the results, and prints them as Markdown.
type report struct {
	machine     string
	comparisons []comparison
	tables      []*table
	failures    []string
	// faults counts the failures that fail the run.
	faults int
}

func (r *report) compare(c comparison) { r.comparisons = append(r.comparisons, c) }

func (r *report) table(title string, head ...string) *table {
	t := &table{title: title, head: head}
	r.tables = append(r.tables, t)
	return t
}

// fail reports a measurement that could not be made, which fails the run.
func (r *report) fail(title, side string, err error) {
	r.faults++
	r.noteFailure(title, side, err)
}

// failTask reports a task that a side did not finish. For a peer that is a result, and does not fail the run.
func (r *report) failTask(title, side string, err error) {
	if side == ours {
		r.faults++
	}
	r.noteFailure(title, side, err)
}

func (r *report) noteFailure(title, side string, err error) {
	failure := fmt.Sprintf("%s, %s: %.400s", title, side, strings.Join(strings.Fields(err.Error()), " "))
	log.Print("FAILED: ", failure)
	r.failures = append(r.failures, failure)
}

func (r *report) print(out io.Writer) {
	fmt.Fprintln(out, r.machine)
	ratios := table{title: "Ratios", head: []string{"Measure", "Ours", "Against", "Theirs", "Ratio", "Target", "Holds"}}
	for _, c := range r.comparisons {
		ratios.add(c.cells()...)
	}
	ratios.print(out)
	for _, t := range r.tables {
		t.print(out)
	}
	if len(r.failures) > 0 {
		fmt.Fprintf(out, "\n### Failed\n\n- %s\n", strings.Join(r.failures, "\n- "))
	}
}

func (b *bench) describeMachine(ctx context.Context) string {
	field := func(path, pattern string) string {
		content, _ := os.ReadFile(path)
		if match := regexp.MustCompile(pattern).FindSubmatch(content); match != nil {
			return string(match[1])
		}
		return "unknown"
	}
	chromium, _ := exec.CommandContext(ctx, b.chromium, "--version").Output()
	versions := []string{regexp.MustCompile(`^\D+[\d.]+`).FindString(string(chromium)) + " on the host"}
	if image, err := b.engine.client.ImageInspect(ctx, b.image); err == nil {
		versions = append(versions, image.Config.Labels[imageinfo.ChromiumVersionLabel]+" in the image")
	}
	versions = append(versions, "Docker "+b.engine.version)
	for _, name := range []string{"agent-browser", "@playwright/mcp", "chrome-devtools-mcp", "openclaw"} {
		var manifest struct{ Version string }
		if content, err := os.ReadFile(filepath.Join(b.peers, name, "package.json")); err == nil && json.Unmarshal(content, &manifest) == nil {
			versions = append(versions, name+" "+manifest.Version)
		}
	}
	return fmt.Sprintf("%d cores of %s, with a load average of %s at the start.\n%s.\nA cell is the median, then the quartiles.",
		runtime.NumCPU(), field("/proc/cpuinfo", `model name\s*: (.*)`), field("/proc/loadavg", `^(\S+)`), strings.Join(versions, ", "))
}
