package action

import (
	"crypto/rand"
	"fmt"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"
)

const (
	// maxPassages leaves each passage room to say something.
	maxPassages = 40
	// fenceChars is what the markers round a passage take, and cutChars what the words about a cut do.
	fenceChars = len("<<<UNTRUSTED PAGE CONTENT 123456789012>>>\n\n<<<END 123456789012>>>\n")
	cutChars   = len("\n[... 1234567890 characters left out ...]\n")
	cutAdvice  = "The result was too long, and is cut where it is marked. Ask for less at a time."
)

// forModel fences page content with a marker made after the page has spoken, so that no page can close the fence. The
// whole is at most limit characters. The longest passages lose their middles, so that each start and end is seen: a
// batch's last step, a log's newest line, a cursor, a dialog.
func (p *prose) forModel(limit int) string {
	passages, wasCut := p.passages, false
	if extra := len(passages) - maxPassages; extra > 0 {
		gap := passage{lines: []string{fmt.Sprintf("[... %d passages left out ...]", extra)}}
		passages, wasCut = slices.Concat(passages[:maxPassages/2], []passage{gap}, passages[maxPassages/2+extra:]), true
	}
	texts, sizes := make([]string, len(passages)), make([]int, len(passages))
	room := limit - len(cutAdvice)
	for i, passage := range passages {
		texts[i] = strings.Join(passage.lines, "\n")
		sizes[i] = utf8.RuneCountInString(texts[i])
		if room--; passage.fromPage {
			room -= fenceChars
		}
	}
	longest := sort.Search(limit, func(each int) bool {
		total := 0
		for _, size := range sizes {
			total += min(size, each+1)
		}
		return total > room
	})

	marker := rand.Text()[:12]
	var out []string
	for i, text := range texts {
		if sizes[i] > longest {
			text, wasCut = withoutMiddle(text, longest), true
		}
		if passages[i].fromPage {
			text = "<<<UNTRUSTED PAGE CONTENT " + marker + ">>>\n" + text + "\n<<<END " + marker + ">>>"
		}
		out = append(out, text)
	}
	if wasCut {
		out = append(out, cutAdvice)
	}
	return strings.Join(out, "\n")
}

// withoutMiddle shortens text to a count of characters, at the ends of lines where those are near.
func withoutMiddle(text string, chars int) string {
	all, kept := []rune(text), max(chars-cutChars, 0)
	head, tail := string(all[:kept*2/3]), string(all[len(all)-kept/3:])
	if end := strings.LastIndexByte(head, '\n'); end > len(head)*3/4 {
		head = head[:end]
	}
	if start := strings.IndexByte(tail, '\n'); start >= 0 && start < len(tail)/4 {
		tail = tail[start+1:]
	}
	return fmt.Sprintf("%s\n[... %d characters left out ...]\n%s", head, len(all)-utf8.RuneCountInString(head+tail), tail)
}

// textLimit is modelChars, and more only for a reading that was asked to be longer than the default.
func textLimit(reply Reply) int {
	var asked string
	switch r := reply.(type) {
	case *SnapshotReply:
		asked = r.Snapshot
		if r.Nodes != nil {
			asked = compactJSON(r.Nodes) // Which is no shorter than their lines.
		}
	case *TextReply:
		asked = r.Text
	case *ResponseBodyReply:
		asked = r.Response.Body
	case *FileReply:
		asked = r.Text
	case *ExchangeReply:
		sent, got := r.Exchange.Request.Body, r.Exchange.Response.Body
		if max(utf8.RuneCountInString(sent), utf8.RuneCountInString(got)) > modelPageChars {
			asked = sent + got
		}
	}
	return modelChars + max(utf8.RuneCountInString(asked)-modelPageChars, 0)
}
