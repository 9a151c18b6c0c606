package action

var fileSpecs = []*Spec{
	declare[ReadFile](Spec{Name: "readFile", Downloads: true, Help: "Read a text file that was downloaded", Tool: "readfile", HTTP: "GET /files/text", CLI: "files read <path>", Example: "orders.csv", Scope: ScopeStore, readOnly: true}),
}

// ReadFile reads a text file that an action of the caller's saved.
type ReadFile struct {
	Returns[*FileReply]
	Path     string `json:"path" is:"required" max:"4096" help:"The path that a result gave, or a name in the downloads folder"`
	MaxChars int    `json:"maxChars,omitempty" min:"0" max:"1048576" help:"Most characters to return"`
}

func (p ReadFile) forTool() Params {
	if p.MaxChars == 0 {
		p.MaxChars = modelPageChars
	}
	return p
}

// FileReply holds a file's text.
type FileReply struct {
	Text      string `json:"text"`
	Truncated bool   `json:"truncated,omitempty"`
}

func (r *FileReply) describe(p *prose) {
	if p.quote("%s", r.Text); r.Text == "" {
		p.say("The file is empty.")
	}
	if r.Truncated {
		p.say("The text was cut. Raise maxChars.")
	}
}
