package dom

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const maxListedMatches = 10

// textFieldRoles stand in for each other, since a caller who has not seen a page cannot know which it uses.
var textFieldRoles = []string{"textbox", "searchbox", "combobox", "spinbutton"}

// locateNamed finds the one element whose line has a role and a name.
func (p *Page) locateNamed(ctx context.Context, wanted action.Named) (element, error) {
	view, err := p.look(ctx, time.Time{})
	if err != nil {
		return element{}, err
	}
	// A person cannot reach what lies behind a dialog.
	found := bestMatches(view.lines[:view.inFront], wanted)
	if found == nil {
		found = bestMatches(view.lines, wanted)
	}
	if found == nil {
		// The lean lines give no ref to a heading or a picture, and end early in a very long page.
		o := &outline{options: walkOptions{Budget: defaultChars, Query: append(strings.Fields(plainName(strings.ReplaceAll(wanted.Name, "*", " "))), wanted.Role)}}
		if err := p.readTop(ctx, func(top *document) error { return o.gather(ctx, top, 0, 0, 0) }); err != nil {
			return element{}, err
		}
		found = bestMatches(o.lines, wanted)
	}
	switch len(found) {
	case 0:
		return element{}, &refusal{Kind: missing, Message: "matches no element", PageText: listLines("Nearest:\n", nearMatches(view.lines, wanted), nil)}
	case 1:
		return found[0].element().loose(), nil
	}
	return element{}, &refusal{Kind: failed, Message: fmt.Sprintf("matches %d elements: give one of their refs", len(found)), PageText: listLines("", found, view)}
}

// bestMatches takes the first of some ever looser rules that any line meets. None takes a part of a name for the whole,
// or "Delete" would find "Delete all" while its own button was still loading.
func bestMatches(lines []*line, wanted action.Named) []*line {
	pattern := strings.Split(plainName(wanted.Name), "*")
	sameRole := func(l *line) bool { return strings.EqualFold(l.Role, wanted.Role) }
	called := func(l *line) bool {
		return matchesParts(plainName(cmp.Or(l.Name, l.Value, l.Text)), pattern) || l.Name == "" && wanted.Name == ""
	}
	for _, rule := range []func(*line) bool{
		func(l *line) bool { return sameRole(l) && l.Name == wanted.Name },
		func(l *line) bool { return sameRole(l) && called(l) },
		func(l *line) bool {
			return slices.Contains(textFieldRoles, wanted.Role) && slices.Contains(textFieldRoles, l.Role) && called(l)
		},
	} {
		var shown, hidden []*line
		for _, l := range lines {
			if l.ID == 0 || !rule(l) {
				continue
			}
			if strings.Contains(l.States, " [invisible]") || strings.Contains(l.States, " [inert]") {
				hidden = append(hidden, l)
			} else {
				shown = append(shown, l)
			}
		}
		if shown != nil {
			return shown
		} else if hidden != nil {
			return hidden
		}
	}
	return nil
}

// plainName drops case, the glyphs of icon fonts, and the colon that ends a label.
func plainName(name string) string {
	words := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Co, r) })
	return strings.TrimRight(strings.Join(words, " "), ": ")
}

// matchesParts matches a pattern that has been split at its stars.
func matchesParts(text string, parts []string) bool {
	rest, ok := strings.CutPrefix(text, parts[0])
	if len(parts) == 1 || !ok {
		return ok && strings.Trim(rest, " :*") == "" // A star marks a field that is required.
	}
	for _, part := range parts[1 : len(parts)-1] {
		if _, rest, ok = strings.Cut(rest, part); !ok {
			return false
		}
	}
	return strings.HasSuffix(rest, parts[len(parts)-1])
}

func nearMatches(lines []*line, wanted action.Named) (near []*line) {
	words := strings.Fields(plainName(strings.ReplaceAll(wanted.Name, "*", " ")))
	var sameRole []*line
	for _, l := range lines {
		name := plainName(l.Name + " " + l.Text)
		switch {
		case l.ID == 0:
		case len(words) > 0 && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(name, word) }):
			near = append(near, l)
		case l.Role == wanted.Role:
			sameRole = append(sameRole, l)
		}
	}
	if near == nil {
		return sameRole
	}
	return near
}

// listLines says where each line is, if it is given the page.
func listLines(heading string, lines []*line, view *pageView) string {
	var out []string
	for _, l := range lines[:min(len(lines), maxListedMatches)] {
		written := writeChanged(l, 0)
		if view != nil && slices.Contains(view.lines, l) {
			written += (&difference{after: view.lines}).whereIs(slices.Index(view.lines, l))
		}
		out = append(out, written)
	}
	if len(lines) > len(out) {
		out = append(out, fmt.Sprintf("and %d more", len(lines)-len(out)))
	}
	if out == nil {
		return ""
	}
	return heading + strings.Join(out, "\n")
}
