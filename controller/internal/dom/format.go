package dom

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

const (
	cutMark    = "[...TRUNCATED - page too large]"
	cutAdvice  = cutMark + " Go on with cursor=%s, or narrow with query or selector."
	foldAdvice = "To unfold, snapshot with its ref as selector."
	// tailChars is room for the count of new elements and for cutAdvice.
	tailChars = 160
	// ariaNodeChars is what a node takes beside its own text, and ariaCharsPerNode what one may take on average.
	ariaNodeChars    = 50
	ariaCharsPerNode = 200
)

// formattedLine is a line as it is written.
type formattedLine struct {
	*line
	written string
	link    string
	ref     string
	number  int64
	nth     int
	isNew   bool
}

func (e *formattedLine) chars() int {
	// The line's end, and a colon if it has children.
	chars := utf8.RuneCountInString(e.written) + 2
	if e.link != "" {
		chars += utf8.RuneCountInString(e.link) + len("\n99999. ")
	}
	return chars
}

// textReply writes the ai format within the budget.
func (o *outline) textReply(ctx context.Context, top *document, params action.Snapshot) (*action.SnapshotReply, error) {
	roleForm := o.options.Interactive || params.Compact || params.Depth > 0 || params.Selector != "" || params.Frame != "" || params.Labels || params.URLs
	before, now := top.swapListedRefs(params)
	if o.options.Terse {
		roleForm, before = false, nil
	}
	budget := o.options.Budget
	isFold := func(l *line) bool { return l.ID != 0 && strings.Contains(l.States, " [folded]") }
	if slices.ContainsFunc(o.lines, isFold) {
		budget -= len(foldAdvice) + 1
	}
	isRepeat := func(l *line) bool { return l.repeats != nil }
	if slices.ContainsFunc(o.lines, isRepeat) {
		budget -= len(repeatAdvice) + 1
	}
	if params.URLs {
		budget -= len("\n\nLinks:")
	}

	entries := make([]formattedLine, 0, len(o.lines))
	sameNameCount := map[[2]string]int{}
	chars, anyNew := 0, false
	for _, l := range o.lines {
		if chars > budget || o.options.MaxLines > 0 && len(entries) == o.options.MaxLines {
			break
		}
		e := formattedLine{line: l}
		if l.ID != 0 {
			e.ref, e.number = l.element().ref(), l.element().number()
			e.isNew = before != nil && !before[e.number]
			anyNew = anyNew || e.isNew
			if key := [2]string{l.Role, l.Name}; l.Name != "" && l.Control {
				e.nth = sameNameCount[key]
				sameNameCount[key]++
			}
		}
		if l.URL != "" {
			e.link = l.Name + " -> " + l.URL
		}
		e.written = e.write(roleForm)
		chars += e.chars()
		entries = append(entries, e)
	}

	hasTail := anyNew || slices.ContainsFunc(o.lines, func(l *line) bool { return l.RestOfMain })
	reply := &action.SnapshotReply{Format: "ai", Refs: make(map[string]action.RefInfo, len(entries)), Stats: &action.SnapshotStats{}}
	reply.Truncated = o.more || len(entries) < len(o.lines) || chars > budget || hasTail && chars > budget-tailChars
	if reply.Truncated && len(o.lines) > 0 {
		for len(entries) > 1 && (chars > budget-tailChars || len(entries) == len(o.lines)) {
			chars -= entries[len(entries)-1].chars()
			entries = entries[:len(entries)-1]
		}
		if chars > budget-tailChars {
			// Not even one line fits. It is shortened, so that a cursor always moves on.
			entries[0].written, entries[0].link = FirstChars(entries[0].written, budget-tailChars), ""
		}
	}
	// Going on from the rest of the main content lists again what follows it here.
	resume := slices.IndexFunc(o.lines[:len(entries)], func(l *line) bool { return l.RestOfMain })
	if resume < 0 {
		resume = len(entries)
	}
	if resume < len(o.lines) {
		var err error
		if reply.Cursor, err = o.lines[resume].cursor(ctx); err != nil {
			return nil, err
		}
		reply.Truncated = true
	}

	var links []string
	text := make([]string, 0, len(entries)+2)
	for i, e := range entries {
		if !roleForm && e.Text == "" && i+1 < len(entries) && entries[i+1].Depth > e.Depth {
			e.written += ":"
		}
		text = append(text, e.written)
		if e.link != "" {
			links = append(links, fmt.Sprintf("%d. %s", len(links)+1, e.link))
		}
		if e.ref == "" {
			continue
		}
		now[e.number] = true
		reply.Refs[e.ref] = action.RefInfo{Role: e.Role, Name: e.Name, Nth: e.nth}
		if e.Control {
			reply.Stats.Interactive++
		}
		if e.isNew {
			reply.NewElements++
		}
	}
	if len(text) == 0 {
		text = append(text, emptyText(o.options))
	}
	if len(links) > 0 {
		text = append(append(text, "", "Links:"), links...)
	}
	if slices.ContainsFunc(o.lines[:len(entries)], isFold) {
		text = o.advise(text, foldAdvice)
	}
	if o.told = o.lines[:len(entries)]; slices.ContainsFunc(o.told, isRepeat) {
		text, o.told = o.advise(text, repeatAdvice), unfoldRepeats(o.told)
	}
	if reply.NewElements > 0 {
		text = append(text, fmt.Sprintf("%d new element(s) since last snapshot", reply.NewElements))
	}
	switch {
	case reply.Cursor != "":
		text = append(text, fmt.Sprintf(cutAdvice, reply.Cursor))
	case reply.Truncated:
		text = append(text, cutMark+" Raise maxChars.")
	}
	reply.Snapshot = FirstChars(strings.TrimPrefix(strings.Join(text, "\n"), "\n"), o.options.Budget)
	reply.Stats.Lines = strings.Count(reply.Snapshot, "\n") + 1
	reply.Stats.Chars = utf8.RuneCountInString(reply.Snapshot)
	reply.Stats.Refs = len(reply.Refs)
	return reply, nil
}

// advise adds a line of advice, unless the reader has had it.
func (o *outline) advise(text []string, advice string) []string {
	if slices.Contains(o.advised, advice) {
		return text
	}
	o.advised = append(o.advised, advice)
	return append(text, advice)
}

func emptyText(options walkOptions) string {
	switch {
	case options.Query != nil:
		return "(no line has all the words of the query)"
	case options.Interactive:
		return "(no interactive elements)"
	default:
		return "(empty)"
	}
}

func (e *formattedLine) write(roleForm bool) string {
	var out strings.Builder
	out.Grow(2*e.Depth + len(e.Role) + len(e.Name) + len(e.States) + len(e.Text) + len("-  \"\" [ref=e99999]: "))
	out.WriteString(strings.Repeat("  ", e.Depth))
	out.WriteString("- ")
	out.WriteString(e.Role)
	if e.Name != "" {
		out.WriteString(" " + quote(e.Name))
	}
	if e.ref != "" {
		out.WriteString(" [ref=" + e.ref + "]")
	}
	out.WriteString(e.States)
	if roleForm && e.nth > 0 {
		out.WriteString(" [nth=" + strconv.Itoa(e.nth) + "]")
	}
	if e.isNew {
		out.WriteString(" [new]")
	}
	if e.Value != "" {
		out.WriteString(" value=" + quote(e.Value))
	}
	if e.Text != "" {
		out.WriteString(": " + bareText(e.Text))
	}
	return out.String()
}

// quote keeps page text on its line and inside its quotes. Unlike [strconv.Quote] it leaves joiners and wide spaces,
// which belong to the text, as they are.
func quote(text string) string {
	var out strings.Builder
	out.WriteByte('"')
	for _, r := range text {
		if r == '"' || r == '\\' || breaksLine(r) {
			escaped := strconv.Quote(string(r))
			out.WriteString(escaped[1 : len(escaped)-1])
		} else {
			out.WriteRune(r)
		}
	}
	out.WriteByte('"')
	return out.String()
}

func breaksLine(r rune) bool {
	return r < ' ' || r >= 0x7f && r <= 0x9f || r == '\u2028' || r == '\u2029'
}

// bareText writes text bare, unless it could be taken for the snapshot's own syntax.
func bareText(text string) string {
	if strings.ContainsFunc(text, breaksLine) || text[0] == '"' || strings.Contains(text, "[ref=") {
		return quote(text)
	}
	return text
}

// FirstChars returns at most the first chars characters of text.
func FirstChars(text string, chars int) string {
	for i := range text {
		if chars--; chars < 0 {
			return text[:i]
		}
	}
	return text
}

// The aria format uses Chromium's spelling of these roles.
var ariaRoles = map[string]string{"text": "StaticText", "img": "image", "iframe": "Iframe"}

// ariaReply lists nodes within the budget. A whole document starts with its root.
func (o *outline) ariaReply(ctx context.Context, withRoot bool) (*action.SnapshotReply, error) {
	reply := &action.SnapshotReply{Format: "aria", Nodes: []action.AriaNode{}}
	ref := func(el element) string { return "ax" + strconv.FormatInt(el.number(), 10) }
	depth, chars := 0, 0
	if withRoot && len(o.lines) > 0 {
		root := element{doc: o.lines[0].doc}
		if err := root.doc.call(ctx, &root.ID, "find", ":root", true); err != nil {
			return nil, err
		}
		reply.Nodes = append(reply.Nodes, action.AriaNode{Ref: ref(root), Role: "RootWebArea", Name: o.title})
		depth, chars = 1, ariaNodeChars+len(o.title)
	}
	for i, l := range o.lines {
		chars += ariaNodeChars + l.leastChars() + len(l.States) + len(l.Description)
		if len(reply.Nodes) > 0 && (chars > o.options.Budget || len(reply.Nodes) == o.options.MaxLines || o.more && i == len(o.lines)-1) {
			var err error
			reply.Truncated = true
			reply.Cursor, err = l.cursor(ctx)
			return reply, err
		}
		node := action.AriaNode{
			Ref: ref(l.element()), Role: l.Role, Name: l.Name + l.Text, Value: l.Value, Description: l.Description,
			States: strings.TrimSpace(l.States), Depth: depth + l.Depth,
		}
		if role, ok := ariaRoles[l.Role]; ok {
			node.Role = role
		}
		reply.Nodes = append(reply.Nodes, node)
	}
	return reply, nil
}
