package dom

import (
	"regexp"
	"slices"
	"strings"
)

// fate is what became of a line.
type fate int

const (
	kept fate = iota
	appeared
	changed
	moved
)

// difference compares two listings of one document.
type difference struct {
	after []*line
	// fates and was have an entry for each line of after. was is the line in whose place it stands, if any.
	fates []fate
	was   []*line
	gone  []*line
	// restless is set by dropRestless.
	restless map[*line]restlessness
}

// lineKey is all of a line that a reader would call its content.
type lineKey struct {
	el                              element
	role, name, text, value, states string
}

// The focus moves with every click, and boxes with every scroll.
var passingStates = regexp.MustCompile(` \[(active|box=[^\]]*)\]`)

func (l *line) key(withBox bool) lineKey {
	key := lineKey{role: l.Role, name: l.Name, text: l.Text, value: l.Value, states: l.States}
	if l.ID != 0 {
		key.el = l.element()
	}
	if withBox {
		key.states = strings.Replace(l.States, " [active]", "", 1)
	} else if l.States != "" {
		key.states = passingStates.ReplaceAllString(l.States, "")
	}
	return key
}

// isBlank is true of a line that only groups others.
func (l *line) isBlank() bool { return l.ID == 0 && l.isWordless() }

func compare(before, after []*line, withBoxes bool) *difference {
	d := &difference{after: after, fates: make([]fate, len(after)), was: make([]*line, len(after))}
	// Lines that were not read again are the same objects.
	start := 0
	for start < min(len(before), len(after)) && before[start] == after[start] {
		start++
	}
	before, after = before[start:], after[start:]
	keysOf := func(lines []*line) []lineKey {
		keys := make([]lineKey, len(lines))
		for i, l := range lines {
			keys[i] = l.key(withBoxes)
		}
		return keys
	}
	beforeKeys, afterKeys := keysOf(before), keysOf(after)
	matches := align(beforeKeys, afterKeys)
	taken := make([]bool, len(before))
	for _, i := range matches {
		if i >= 0 {
			taken[i] = true
		}
	}
	matched := slices.Clone(taken)

	// An element is known by its ref wherever it is now, and any other line by its content.
	identity := func(key lineKey) lineKey {
		if key.el.ID != 0 {
			return lineKey{el: key.el}
		}
		return key
	}
	loose := map[lineKey][]int{}
	for i, key := range beforeKeys {
		if !taken[i] {
			loose[identity(key)] = append(loose[identity(key)], i)
		}
	}
	fates, was := d.fates[start:], d.was[start:]
	for j, key := range afterKeys {
		if matches[j] >= 0 {
			continue
		}
		fates[j] = appeared
		if same := loose[identity(key)]; len(same) > 0 {
			loose[identity(key)], taken[same[0]], was[j], fates[j] = same[1:], true, before[same[0]], changed
			if beforeKeys[same[0]] == key {
				fates[j] = moved
			}
		}
	}

	// What is left stands in the place of the next line of its role that went from the same gap.
	const lookAhead = 4
	next := 0
	for j, l := range after {
		if matches[j] >= 0 {
			next = matches[j] + 1
		}
		for i := next; fates[j] != kept && i < min(len(before), next+lookAhead) && !matched[i]; i++ {
			if was[j] == before[i] {
				next = i + 1
				break
			}
			if was[j] != nil || taken[i] || before[i].Role != l.Role {
				continue
			}
			was[j], next = before[i], i+1
			// An element with a new ref is news as such. The old one is too, unless it was only drawn anew.
			if taken[i] = l.ID == 0 || before[i].Name == l.Name; l.ID == 0 {
				fates[j] = changed
			}
			break
		}
	}
	for i, l := range before {
		if !taken[i] && !l.isBlank() {
			d.gone = append(d.gone, l)
		}
	}
	return d
}

var (
	digits = regexp.MustCompile(`\d+`)
	// secondsOrAge is text that moves by itself. Hours and minutes alone could be a booking.
	secondsOrAge = regexp.MustCompile(`\d:\d\d:\d\d|\d ?(s|secs?|seconds?)\b|\bago\b`)
)

// dropRestless takes out the lines that change by themselves, and counts them. It also returns the lines as the reader
// now knows them, so that a value is told once it has come to rest.
func (d *difference) dropRestless(restless map[*line]restlessness) (dropped int, known []*line) {
	known, d.restless = slices.Clone(d.after), restless
	for j, l := range d.after {
		was, level := d.was[j], restless[l]
		if d.fates[j] == kept || level == 0 {
			continue
		}
		says := func(l *line) string { return l.Name + l.Text + l.Value }
		sameState := was != nil && was.key(false).states == l.key(false).states
		isClock := sameState && says(was) != says(l) && secondsOrAge.MatchString(says(l)) && digits.ReplaceAllString(says(was), "") == digits.ReplaceAllString(says(l), "")
		if level == fed || level == pulsing && sameState || isClock {
			if d.fates[j] = kept; !l.isBlank() {
				dropped++
			}
			if was != nil && level == pulsing {
				known[j] = was
			}
			d.gone = slices.DeleteFunc(d.gone, func(gone *line) bool { return gone == was })
		}
	}
	// A feed also loses items, which are like those that it has.
	likeness := func(l *line) string { return l.Role + digits.ReplaceAllString(l.Name+l.Text, "") }
	inFeeds := map[string]bool{}
	for l, level := range restless {
		if level == fed {
			inFeeds[likeness(l)] = true
		}
	}
	if gone := len(d.gone); len(inFeeds) > 0 {
		d.gone = slices.DeleteFunc(d.gone, func(l *line) bool { return inFeeds[likeness(l)] })
		dropped += gone - len(d.gone)
	}
	return dropped, known
}

// dropEchoes takes out the fields that only show what the caller has just entered, and reports whether there were any.
func (d *difference) dropEchoes(entered []string) (found bool) {
	for j, l := range d.after {
		was := d.was[j]
		if d.fates[j] != changed || l.ID == 0 || was.Name != l.Name || strings.Contains(l.States, "[invalid") != strings.Contains(was.States, "[invalid") ||
			strings.Contains(l.States, "[expanded") != strings.Contains(was.States, "[expanded") || l.Value == "" || l.Value == was.Value {
			continue
		}
		shown, cut := strings.CutSuffix(strings.Join(strings.Fields(l.Value), " "), "…")
		if slices.ContainsFunc(entered, func(text string) bool {
			text = strings.Join(strings.Fields(text), " ")
			return text == shown || cut && strings.HasPrefix(text, shown)
		}) {
			d.fates[j], found = kept, true
		}
	}
	return found
}
