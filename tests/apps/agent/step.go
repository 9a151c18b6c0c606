package agent

import "fmt"

// Verb is what a step does.
type Verb string

// The verbs. Read takes no call of its own: it needs a reply that shows its text.
const (
	Open        Verb = "open"
	Click       Verb = "click"
	DoubleClick Verb = "double-click"
	Fill        Verb = "fill"
	// Code replaces all that a code editor holds.
	Code  Verb = "code"
	Press Verb = "press"
	Drag  Verb = "drag"
	Read  Verb = "read"
)

// Answer, in a step's text, stands for what the last Read captured.
const Answer = "{answer}"

// Step is one thing that a person would do, in words that fit every tool.
type Step struct {
	Verb Verb
	// On is the element to act on, and To is where a drag ends.
	On, To Element
	// Text is the URL, the value or the key. For Read it is a pattern, whose group is an answer.
	Text string
	// Words are some of the words that Read expects, for a tool that can search a page.
	Words string
	// Submit presses Enter after Fill.
	Submit bool
	// Leaves says that the step loads another page, so that all refs are void.
	Leaves bool
	// Pauses says that the page needs a moment after the step, so that no batch goes on past it.
	Pauses bool
}

// Element describes an element as a person would.
type Element struct {
	// Roles lists, with spaces, the roles that tools give it. Empty means any.
	Roles string
	// Name is its name or its text, without regard to case. A closing "*" stands for any rest.
	Name string
	// Pick, if set, chooses among a reply's lines in place of the fields above. It returns a ref, or "".
	Pick func(lines []Line) string
}

func (e Element) given() bool { return e.Roles != "" || e.Name != "" || e.Pick != nil }

func (s Step) String() string {
	return fmt.Sprintf("%s %s %q %q", s.Verb, s.On.Roles, s.On.Name, s.Text)
}

// Move is a step whose elements the agent has seen.
type Move struct {
	Step
	Ref, ToRef string
	// Focused says that the newest reply showed the keyboard's focus on Ref.
	Focused bool
}
