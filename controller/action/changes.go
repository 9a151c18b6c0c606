package action

// Changes is what an action for a model has changed on its page, since that caller's last result.
type Changes struct {
	// Text has lines of a snapshot under the headings Appeared, Changed and Moved, and then names what has gone.
	Text string `json:"text"`
	// Whole means that the page is new, or nearly so, and that Text is its lean snapshot.
	Whole bool `json:"whole,omitempty"`
	// Omitted counts the lines that did not fit, and Restless those left out because they change by themselves.
	Omitted  int `json:"omitted,omitempty"`
	Restless int `json:"restless,omitempty"`
	// Partial means that a part of the page was not compared: the end of a very long one, or a frame.
	Partial bool `json:"partial,omitempty"`
	// Entered means that fields which only show what the action entered are left out.
	Entered bool `json:"entered,omitempty"`
}

func (c *Changes) describe(p *prose) {
	switch {
	case c == nil:
		return
	case c.Whole && c.Text != "":
		p.quote("Page:\n%s", c.Text)
	case c.Text != "":
		p.quote("%s", c.Text)
	case c.Entered || c.Restless > 0:
		p.say("Nothing else changed on the page.")
	case !c.Whole:
		p.say("Nothing changed on the page.")
	}
	if c.Omitted > 0 {
		p.say("%d more changed lines were left out; a snapshot has them.", c.Omitted)
	}
	if c.Restless > 0 {
		p.say("%d line(s) that change by themselves were left out.", c.Restless)
	}
	if c.Partial {
		p.say("A part of the page was not compared.")
	}
}
