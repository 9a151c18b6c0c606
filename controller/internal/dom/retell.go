package dom

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Writes a difference within a budget.

const (
	maxChangedText  = 300
	maxContextChars = 40
	maxNamedGone    = 2
	// goneChars is room for the line on what has gone, and refChars for a ref.
	goneChars, refChars = 300, 10
	// A run of up to shortRun lines is likely to be a message.
	shortRun = 3
)

var (
	// frontRoles hold what a person would look at first.
	frontRoles = []string{"dialog", "alertdialog", "menu", "listbox", "alert", "status"}
	headings   = map[fate]string{appeared: "Appeared", changed: "Changed", moved: "Moved"}
)

// retold is a line of the difference on its way out.
type retold struct {
	index int
	// heading is that of its run of neighbouring lines, which begins at first.
	first   int
	heading string
	rank    int
	written string
}

// retell returns the text, and how many lines did not fit.
func (d *difference) retell(budget int) (text string, omitted int) {
	all := d.runs()
	byRank := slices.Clone(all)
	slices.SortStableFunc(byRank, func(x, y *retold) int { return cmp.Compare(x.rank, y.rank) })
	if len(d.gone) > 0 {
		budget -= goneChars
	}
	paid := map[int]bool{}
	for _, r := range byRank {
		l := d.after[r.index]
		if budget > 0 {
			r.written = writeChanged(l, max(l.Depth-d.after[r.first].Depth, 0))
			if budget -= utf8.RuneCountInString(r.written) + 1; !paid[r.first] {
				budget, paid[r.first] = budget-len(r.heading)-2, true
			}
		}
		if budget < 0 || r.written == "" {
			if r.written, budget = "", -1; !l.isBlank() {
				omitted++
			}
		}
	}

	var out []string
	heading, first := "", -1
	all = slices.DeleteFunc(all, func(r *retold) bool { return r.written == "" })
	for i, r := range all {
		l := d.after[r.index]
		holds := i+1 < len(all) && all[i+1].first == r.first && d.after[all[i+1].index].Depth > l.Depth
		if l.isBlank() && !holds {
			continue
		}
		if r.first != first && r.heading != heading {
			out = append(out, r.heading+":")
		}
		heading, first = r.heading, r.first
		if holds && l.Text == "" {
			r.written += ":"
		}
		// Lines of text are compared one by one, but need not be told so.
		if n := len(out) - 1; i > 0 && l.Role == "text" && all[i-1].first == r.first && joins(d.after[all[i-1].index], l) && len(out[n]) < maxChangedText {
			out[n] += " · " + l.Text
			continue
		}
		out = append(out, r.written)
	}
	if len(d.gone) > 0 {
		out = append(out, d.describeGone())
	}
	return strings.Join(out, "\n"), omitted
}

func joins(previous, l *line) bool {
	isBare := func(l *line) bool {
		return l.Role == "text" && l.States == "" && l.Text != "" && len(l.Text) < maxChangedText && bareText(l.Text) == l.Text
	}
	return previous.Depth == l.Depth && isBare(previous) && isBare(l)
}

// runs lists the lines that are news, in the page's order.
func (d *difference) runs() (all []*retold) {
	frontDepth := -1
	var names map[[2]string]int
	for j := 0; j < len(d.after); j++ {
		l := d.after[j]
		if l.Depth <= frontDepth {
			frontDepth = -1
		}
		if frontDepth < 0 && slices.Contains(frontRoles, l.Role) {
			frontDepth = l.Depth
		}
		if d.fates[j] == kept {
			continue
		}
		r := &retold{index: j, first: j, heading: headings[d.fates[j]], rank: 2}
		if n := len(all); n > 0 && all[n-1].index == j-1 && l.Depth >= d.after[all[n-1].first].Depth &&
			// Among what is new, a line that is like one that went is new too.
			(d.fates[j] == d.fates[all[n-1].first] || d.fates[all[n-1].first] == appeared && l.ID == 0 || d.after[all[n-1].first].isBlank()) {
			r.first, r.heading = all[n-1].first, all[n-1].heading
		} else {
			if names == nil {
				names = countNames(d.after)
			}
			isUnclear := l.Name+l.Value == "" && l.Text != "" || l.Control && l.Role != "generic" && names[[2]string{l.Role, l.Name}] > 1
			if !slices.Contains(frontRoles, l.Role) && (isUnclear || d.fates[j] == moved) {
				r.heading += d.whereIs(j)
			}
		}
		isShort := j-r.first < shortRun && slices.Contains(d.fates[j:min(len(d.fates), r.first+shortRun+1)], kept)
		switch {
		case frontDepth >= 0 || strings.Contains(l.States, "[invalid"):
			r.rank = 0
		case d.fates[j] == moved || l.ID != 0 && l.Role == "generic" && l.isWordless() && !d.holdsLines(j):
			r.rank = 3
		case l.ID != 0 || l.Role == "heading" || isShort || l.isBlank():
			r.rank = 1
		}
		all = append(all, r)
	}
	return all
}

func (l *line) isWordless() bool { return l.Name == "" && l.Text == "" && l.Value == "" }

func (d *difference) holdsLines(j int) bool {
	return j+1 < len(d.after) && d.after[j+1].Depth > d.after[j].Depth
}

func countNames(lines []*line) map[[2]string]int {
	names := map[[2]string]int{}
	for _, l := range lines {
		if l.Value == "" {
			names[[2]string{l.Role, l.Name}]++
		}
	}
	return names
}

// whereIs places a line that does not say what it belongs to, such as an error beside a field.
func (d *difference) whereIs(j int) string {
	const reach = 3
	for i := j - 1; i >= max(0, j-reach); i-- {
		if l := d.after[i]; l.Name+l.Text != "" && d.restless[l] < pulsing {
			return " after " + l.mention()
		}
	}
	return ""
}

// mention names a line with no ref, which could be taken for a new one.
func (l *line) mention() string {
	words := cmp.Or(l.Name, l.Text, l.Value)
	if words == "" {
		return l.Role
	}
	return l.Role + " " + quote(shortened(words, maxContextChars))
}

func shortened(text string, chars int) string {
	if short := FirstChars(text, chars); len(short) < len(text) {
		return short + "…"
	}
	return text
}

func writeChanged(l *line, depth int) string {
	e := formattedLine{line: new(*l)}
	e.Depth, e.Text, e.Value = depth, shortened(l.Text, 3*maxChangedText), shortened(l.Value, maxChangedText)
	if l.ID != 0 {
		e.ref = l.element().ref()
	}
	return e.write(false)
}

// describeGone names the outermost of what went.
func (d *difference) describeGone() string {
	var named []string
	within := -1
	for _, l := range d.gone {
		if len(named) == maxNamedGone || within >= 0 && l.Depth > within || l.Role == "generic" && l.isWordless() && len(d.gone) > 1 {
			continue
		}
		if within = -1; slices.Contains(frontRoles, l.Role) {
			within = l.Depth
		}
		if !slices.Contains(named, l.mention()) {
			named = append(named, l.mention())
		}
	}
	text := "Gone: " + strings.Join(named, ", ")
	if named == nil {
		return fmt.Sprintf("Gone: %d lines with no words", len(d.gone))
	}
	if rest := len(d.gone) - len(named); rest > 0 {
		text += fmt.Sprintf(" and %d more lines", rest)
	}
	return text
}

// newChars is about the length of all that is news.
func (d *difference) newChars() (chars, lines int) {
	for j, l := range d.after {
		if d.fates[j] != kept {
			chars, lines = chars+l.leastChars()+refChars, lines+1
		}
	}
	return chars, lines
}
