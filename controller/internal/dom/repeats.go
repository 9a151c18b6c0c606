package dom

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// A site puts the same menus, headers and side bars on each page. A result gives one line for each stretch of them.

const (
	repeatRole   = "unchanged"
	repeatAdvice = "Unchanged lines are as on the last page: use role and name as the ref."
	// A shorter stretch is no longer than the line that would stand for it.
	leastRepeated = 4
	// maxFormButtons is how many buttons after a field are taken for its form's.
	maxFormButtons   = 3
	maxLandmarkChars = 24
)

var entryRoles = []string{"textbox", "searchbox", "spinbutton"}

// foldRepeats replaces each stretch of lines that known has too, in the same order, by one line.
func foldRepeats(lines, known []*line) []*line {
	keysOf := func(lines []*line) []lineKey {
		keys := make([]lineKey, len(lines))
		for i, l := range lines {
			keys[i] = l.key(false)
			keys[i].el = element{}
		}
		return keys
	}
	matches := align(keysOf(known), keysOf(lines))
	stays := mustStay(lines, matches)
	var folded []*line
	for start, end := 0, 0; start < len(lines); start = end {
		for end = start + 1; end < len(lines) && !stays[start] && !stays[end] && matches[end] == matches[end-1]+1; {
			end++
		}
		stretch := lines[start:end]
		if len(stretch) < leastRepeated {
			folded = append(folded, stretch...)
			continue
		}
		first := stretch[0]
		text := fmt.Sprintf("%d lines, %s to %s", len(stretch), first.landmark(), stretch[len(stretch)-1].landmark())
		folded = append(folded, &line{Depth: first.Depth, Role: repeatRole, Text: text, doc: first.doc, index: first.index, repeats: stretch})
	}
	return folded
}

// landmark is enough of a line to find it again in an earlier result.
func (l *line) landmark() string {
	if words := cmp.Or(l.Name, l.Text, l.Value); words != "" {
		return quote(shortened(words, maxLandmarkChars))
	}
	return l.Role
}

// mustStay marks what is new, what the next action is likely to need, messages, and the lines that those stand under.
func mustStay(lines []*line, matches []int) []bool {
	stays := make([]bool, len(lines))
	var above []int
	buttons := 0
	for j, l := range lines {
		above = slices.DeleteFunc(above, func(i int) bool { return lines[i].Depth >= l.Depth })
		above = append(above, j)
		isEntry := slices.Contains(entryRoles, l.Role)
		if buttons--; isEntry {
			buttons = maxFormButtons + 1
		} else if l.Role != "button" {
			buttons = 0
		}
		inFront := slices.ContainsFunc(above, func(i int) bool {
			return slices.Contains(frontRoles, lines[i].Role) && !strings.Contains(lines[i].States, "[collapsed]")
		})
		if matches[j] < 0 || buttons > 0 || inFront || l.RestOfMain || strings.Contains(l.States, "[invalid") {
			for _, i := range above {
				stays[i] = true
			}
		}
	}
	return stays
}

// unfoldRepeats undoes foldRepeats.
func unfoldRepeats(lines []*line) (all []*line) {
	for _, l := range lines {
		if l.repeats != nil {
			all = append(all, l.repeats...)
		} else {
			all = append(all, l)
		}
	}
	return all
}
