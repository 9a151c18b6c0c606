package agent

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Line is one line of a reply, in any tool's format.
type Line struct {
	Role, Name string
	// Text is its value or its content.
	Text string
	// Ref is its own ref. Holder is that, or else the ref of the nearest line that it stands under.
	Ref, Holder string
	Depth       int
	Raw         string
}

const quoted = `"(?:[^"\\]|\\.)*"`

var (
	// A line is an optional bullet or uid, a role, a quoted name, and the rest.
	linePattern  = regexp.MustCompile(`^(?:[-+~] '?|uid=(\S+) )([A-Za-z][\w-]*)? ?(` + quoted + `)?(.*)$`)
	refPattern   = regexp.MustCompile(`\bref=(\w+)`)
	valuePattern = regexp.MustCompile(`\bvalue=(` + quoted + `)`)
	textPattern  = regexp.MustCompile(`^(?:[^:\["]|\[[^\]]*\]|` + quoted + `)*: (.*)$`)
)

func parse(reply string) []Line {
	var lines, above []Line
	for raw := range strings.Lines(reply) {
		raw = strings.TrimRight(raw, "\n")
		// agent-browser gives changed lines as JSON strings.
		if inner, err := strconv.Unquote(strings.Trim(raw, " ,")); err == nil && strings.HasPrefix(strings.TrimSpace(inner), "- ") {
			raw = inner
		}
		body := strings.TrimLeft(raw, " ")
		line := Line{Text: unquote(body), Depth: len(raw) - len(body), Raw: raw}
		if match := linePattern.FindStringSubmatch(body); match != nil {
			rest := match[4]
			line.Ref, line.Role, line.Name = match[1]+group(refPattern, rest), match[2], unquote(match[3])
			line.Text = unquote(group(valuePattern, rest)) + " " + unquote(group(textPattern, rest))
			// Playwright MCP gives no ref to a field of no size, but takes a selector in its place.
			if line.Ref == "" && strings.Contains(rest, "[active]") {
				line.Ref = ":focus"
			}
			// Chrome DevTools MCP lets a text run over several lines.
			if strings.HasPrefix(rest, `"`) {
				line.Text = rest[1:]
			}
		}
		line.Name, line.Text = plain(line.Name), plain(line.Text)
		above = slices.DeleteFunc(above, func(other Line) bool { return other.Depth >= line.Depth })
		if line.Holder = line.Ref; line.Ref == "" && len(above) > 0 {
			line.Holder = above[len(above)-1].Holder
		}
		lines, above = append(lines, line), append(above, line)
	}
	return lines
}

func group(pattern *regexp.Regexp, text string) string {
	if match := pattern.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

func unquote(text string) string {
	if inner, err := strconv.Unquote(text); err == nil {
		return inner
	}
	return text
}

// plain drops the glyphs of icon fonts, and makes each run of spaces one.
func plain(text string) string {
	return strings.Join(strings.FieldsFunc(text, func(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Co, r) }), " ")
}

func (l Line) called(name string) bool {
	if name == "" {
		return l.Name == ""
	}
	start, open := strings.CutSuffix(strings.ToLower(name), "*")
	return slices.ContainsFunc([]string{l.Name, l.Text}, func(said string) bool {
		said = strings.ToLower(said)
		return said == start || open && strings.HasPrefix(said, start)
	})
}

// in returns the element's ref among one reply's lines, or "".
func (e Element) in(lines []Line) string {
	if e.Pick != nil {
		return e.Pick(lines)
	}
	for _, l := range lines {
		switch {
		case !l.called(e.Name):
		case e.Roles == "" && l.Holder != "":
			return l.Holder
		case l.Ref != "" && slices.Contains(strings.Fields(e.Roles), l.Role):
			return l.Ref
		}
	}
	return ""
}

// words is what a reply says, without its roles, refs and states.
func words(lines []Line) string {
	var said []string
	for _, l := range lines {
		said = append(said, l.Name, l.Text)
	}
	return plain(strings.Join(said, " "))
}
