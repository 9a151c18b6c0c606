package action

import (
	"fmt"
	"slices"
	"strings"
)

// Write is a request that could change something on its site.
type Write struct {
	// Method is WEBSOCKET for the opening of one.
	Method string `json:"method"`
	// URL has no query, which may hold typed text.
	URL   string     `json:"url"`
	State WriteState `json:"state"`
	// Status is the server's, once it has answered.
	Status int `json:"status,omitempty"`
	// Approval is the ID under which a person was asked, and By says who answered.
	Approval string `json:"approval,omitempty"`
	By       string `json:"by,omitempty"`
	// Earlier means that an earlier action set it off.
	Earlier bool `json:"earlier,omitempty"`
}

// WriteState is what has become of a [Write].
type WriteState string

// The states of a write.
const (
	Sent       WriteState = "sent"
	Refused    WriteState = "refused" // by the caller's permissions
	Held       WriteState = "held"    // until a person answers
	Denied     WriteState = "denied"  // by a person
	Unanswered WriteState = "unanswered"
	Withdrawn  WriteState = "withdrawn" // its page, or the connection, went before the answer came
)

func (w Write) String() string {
	if w.Status != 0 {
		return fmt.Sprintf("%s %s: %d", w.Method, w.URL, w.Status)
	}
	return w.Method + " " + w.URL
}

// WriteReport is what the caller's permissions did to a tab's writes since its last result.
type WriteReport struct {
	// Writes followed from actions, and were refused or put to a person.
	Writes []Write `json:"writes,omitempty"`
	// BackgroundRefused counts those that followed from none.
	BackgroundRefused int `json:"backgroundRefused,omitempty"`
	// ReadsToAdd has, for the refused ones, the lines with which the owner can count them as reads.
	ReadsToAdd []string `json:"readsToAdd,omitempty"`
}

// Stopped is the failure of an action whose own write has not been sent, or empty.
func (r WriteReport) Stopped() (code Code) {
	for _, w := range r.Writes {
		switch {
		case w.Earlier || w.State == Sent:
		case w.State == Held:
			return AwaitingApproval
		default:
			code = WriteRefused
		}
	}
	return code
}

// AsError is the report as the failure of a batch's step. It needs [WriteReport.Stopped].
func (r WriteReport) AsError() *Error {
	var p prose
	r.describeWrites(&p)
	var ours, pages []string
	for _, passage := range p.passages {
		if passage.fromPage {
			pages = append(pages, passage.lines...)
		} else {
			ours = append(ours, passage.lines...)
		}
	}
	return Errorf(r.Stopped(), "%s", strings.Join(ours, " ")).WithPageText(strings.Join(pages, "\n")).WithOutcome(Ran)
}

var writeSentences = []struct {
	state WriteState
	text  string
}{
	{Held, "Not sent yet: a person has been asked to approve this. Do not repeat the action; wait with approval=true gives the answer:"},
	{Refused, "Not sent: your permissions refuse this write, though the page may look as if it had been made. Do not look for another way; tell the person:"},
	{Denied, "Not sent: a person denied this write. Do not try again:"},
	{Unanswered, "Not sent: nobody approved this write in time:"},
	{Withdrawn, "Not sent: the page gave this write up, or was lost, before it was approved:"},
	{Sent, "A person approved this write, and it was sent:"},
}

func (r WriteReport) describeWrites(p *prose) {
	for _, sentence := range writeSentences {
		var lines []string
		for _, w := range r.Writes {
			line := w.String()
			if w.Earlier {
				line += " (from an earlier action)"
			}
			if w.State == sentence.state && !slices.Contains(lines, line) {
				lines = append(lines, line)
			}
		}
		if len(lines) > 0 {
			p.say("%s", sentence.text)
			p.quote("%s", strings.Join(lines, "\n"))
		}
	}
	if r.BackgroundRefused > 0 {
		p.say("%d write(s) that the page made by itself were refused.", r.BackgroundRefused)
	}
	if len(r.ReadsToAdd) > 0 {
		p.say("If such a request only reads, the owner can allow it with:")
		p.quote("%s", strings.Join(r.ReadsToAdd, "\n"))
	}
}

func (r WriteReport) writeReport() WriteReport { return r }

// describeWithWrites puts what became of a reply's writes first, and takes back a claim that its action is done.
func describeWithWrites(reply Reply, p *prose) {
	about, ok := reply.(interface{ writeReport() WriteReport })
	if !ok {
		reply.describe(p)
		return
	}
	report := about.writeReport()
	report.describeWrites(p)
	var rest prose
	reply.describe(&rest)
	for _, passage := range rest.passages {
		for _, line := range passage.lines {
			if !passage.fromPage && report.Stopped() != "" {
				line = strings.TrimSpace(strings.TrimPrefix(line, "Done."))
			}
			p.add(passage.fromPage, line)
		}
	}
}
