package action

var snapshotSpecs = []*Spec{
	declare[Snapshot](Spec{Name: "snapshot", Help: "Read the page as a tree, with a ref for each control", Tool: "snapshot", HTTP: "GET /snapshot", CLI: "snapshot", Example: "--interactive", Timeout: waiting, readOnly: true}),
	declare[Text](Spec{Name: "text", Help: "Read the page's visible text", Tool: "text", HTTP: "GET /text", CLI: "text", Example: "--selector main", Timeout: waiting, readOnly: true}),
	declare[Screenshot](Spec{Name: "screenshot", Help: "Take a picture of the page or of an element", Tool: "screenshot", HTTP: "POST /screenshot", CLI: "screenshot [targetId]", Example: "--full-page", Timeout: waiting, readOnly: true}),
}

// Snapshot reads a page's roles, names and states.
type Snapshot struct {
	Returns[*SnapshotReply]
	Format      string `json:"format,omitempty" tool:"snapshotFormat" enum:"ai,aria" help:"Text (ai), or a list of nodes (aria)"`
	Mode        string `json:"mode,omitempty" enum:"efficient,lean,full" help:"Controls only; main content first, the rest folded (a model's default); or all"`
	Refs        string `json:"refs,omitempty" enum:"role,aria" help:"No effect: refs are always stable"`
	Interactive bool   `json:"interactive,omitempty" help:"Controls only"`
	Compact     bool   `json:"compact,omitempty" help:"Drop unnamed structure"`
	Depth       int    `json:"depth,omitempty" min:"0" help:"Deepest level to show"`
	Selector    string `json:"selector,omitempty" help:"CSS selector"`
	Frame       string `json:"frame,omitempty" help:"CSS selector of an iframe"`
	Labels      bool   `json:"labels,omitempty" help:"Draw refs on a screenshot"`
	URLs        bool   `json:"urls,omitempty" help:"List the links' URLs"`
	Limit       int    `json:"limit,omitempty" min:"0" help:"Most entries to return"`
	MaxChars    int    `json:"maxChars,omitempty" min:"0" max:"20000000" help:"Most characters to return"`
	Query       string `json:"query,omitempty" max:"1000" help:"Keep lines with all these words"`
	Changes     bool   `json:"changes,omitempty" help:"Only what changed since your last"`
	Cursor      string `json:"cursor,omitempty" max:"256" help:"Go on from where a reply was cut"`
}

// Text reads a page's visible text.
type Text struct {
	Returns[*TextReply]
	Selector string `json:"selector,omitempty" help:"CSS selector"`
	MaxChars int    `json:"maxChars,omitempty" min:"0" max:"20000000" help:"Most characters to return"`
	Format   string `json:"format,omitempty" enum:"text,markdown,csv" help:"csv saves a table as a file"`
	Main     bool   `json:"main,omitempty" help:"Main content only"`
	Cursor   string `json:"cursor,omitempty" max:"256" help:"Go on from where a reply was cut"`
}

func (p Text) check() error {
	switch {
	case p.Main && p.Selector != "":
		return Errorf(InvalidRequest, "main does not go with selector: give one of them")
	case p.Format == "csv" && (p.Main || p.Cursor != ""):
		return Errorf(InvalidRequest, "csv saves one whole table, and takes neither main nor cursor: name the table with selector")
	}
	return nil
}

// Screenshot saves a picture.
type Screenshot struct {
	Returns[*ScreenshotReply]
	FullPage bool   `json:"fullPage,omitempty" help:"The whole page, not the viewport"`
	Ref      string `json:"ref,omitempty" is:"ref" help:"Element's ref from a snapshot"`
	Element  string `json:"element,omitempty" help:"CSS selector"`
	Type     string `json:"type,omitempty" enum:"png,jpeg" help:"Image format"`
	Labels   bool   `json:"labels,omitempty" help:"Draw refs on the picture"`
}

func (p Snapshot) check() error {
	if p.Changes && (p.Format == "aria" || p.Cursor != "" || p.URLs) {
		return Errorf(InvalidRequest, "changes does not go with cursor, urls or the aria format: leave one out")
	}
	return nil
}

func (p Screenshot) check() error {
	if p.FullPage && (p.Ref != "" || p.Element != "") {
		return Errorf(InvalidRequest, "fullPage does not go with ref or element: give one of them")
	}
	return nil
}

// RefInfo says what a ref names.
type RefInfo struct {
	Role string `json:"role"`
	Name string `json:"name,omitempty"`
	Nth  int    `json:"nth,omitempty"`
}

// SnapshotStats measures a snapshot's text.
type SnapshotStats struct {
	Lines       int `json:"lines"`
	Chars       int `json:"chars"`
	Refs        int `json:"refs"`
	Interactive int `json:"interactive"`
}

// AriaNode is one node of the aria format.
type AriaNode struct {
	Ref         string `json:"ref"`
	Role        string `json:"role"`
	Name        string `json:"name"`
	Value       string `json:"value,omitempty"`
	Description string `json:"description,omitempty"`
	// States are as the ai format writes them, such as "[checked] [disabled]".
	States string `json:"states,omitempty"`
	Depth  int    `json:"depth"`
}

// SnapshotReply has Snapshot, Refs and Stats in the ai format, and Nodes in the aria format.
type SnapshotReply struct {
	PageReply
	Format      string             `json:"format"`
	Snapshot    string             `json:"snapshot"`
	Refs        map[string]RefInfo `json:"refs,omitzero"`
	Stats       *SnapshotStats     `json:"stats,omitempty"`
	Nodes       []AriaNode         `json:"nodes,omitzero"`
	Truncated   bool               `json:"truncated,omitempty"`
	Cursor      string             `json:"cursor,omitempty"`
	NewElements int                `json:"newElements,omitempty"`
	ImagePath   string             `json:"imagePath,omitempty" is:"file"`
	ImageType   string             `json:"imageType,omitempty"`
	Labelling
}

func (r *SnapshotReply) image() string { return r.ImagePath }

func (r *SnapshotReply) describe(p *prose) {
	r.locate(p)
	p.quote("%s", r.Snapshot)
	for _, node := range r.Nodes {
		p.quote("%*s%s", 2*node.Depth, "", inline(node, "depth"))
	}
	if r.Format == "aria" && r.Cursor != "" {
		p.say("The list was cut. Go on with cursor=%s, or narrow with query or selector.", r.Cursor)
	}
	if r.ImagePath != "" {
		p.say("Labelled picture: %s", r.ImagePath)
	}
	r.Effects.describe(p)
}

// TextReply holds a page's text.
type TextReply struct {
	PageReply
	Text      string `json:"text"`
	Truncated bool   `json:"truncated"`
	Cursor    string `json:"cursor,omitempty"`
	// Path is the whole CSV file, of which Text is the start. Rows counts its head too.
	Path    string `json:"path,omitempty" is:"file"`
	Rows    int    `json:"rows,omitempty"`
	Columns int    `json:"columns,omitempty"`
}

func (r *TextReply) describe(p *prose) {
	p.quote("%s", r.Text)
	switch {
	case r.Rows > 0:
		p.say("Saved %d rows and %d columns to %s", r.Rows, r.Columns, r.Path)
	case r.Cursor != "":
		p.say("The text was cut. Go on with cursor=%s, or give a selector.", r.Cursor)
	case r.Truncated:
		p.say("The text was cut. Raise maxChars.")
	}
	r.describeEffects(p)
}

// Box is a rectangle in a picture's pixels.
type Box struct {
	X      float64 `json:"x"`
	Y      float64 `json:"y"`
	Width  float64 `json:"width"`
	Height float64 `json:"height"`
}

// Annotation is a label drawn on a screenshot.
type Annotation struct {
	Ref    string `json:"ref"`
	Number int    `json:"number"`
	Role   string `json:"role"`
	Name   string `json:"name,omitempty"`
	Box    Box    `json:"box"`
}

// ScreenshotReply names the saved picture.
type ScreenshotReply struct {
	PageReply
	Path   string `json:"path" is:"file"`
	Width  int    `json:"width"`
	Height int    `json:"height"`
	// Scale is the picture's pixels to a CSS pixel, where that is not 1.
	Scale float64 `json:"scale,omitempty"`
	// Truncated says that the picture shows only a part of what was asked for.
	Truncated bool `json:"truncated,omitempty"`
	Labelling
}

// Labelling describes the refs that were drawn on a picture.
type Labelling struct {
	Labels        bool         `json:"labels,omitempty"`
	LabelsCount   *int         `json:"labelsCount,omitempty"`
	LabelsSkipped *int         `json:"labelsSkipped,omitempty"`
	Annotations   []Annotation `json:"annotations,omitzero"`
}

func (r *ScreenshotReply) image() string { return r.Path }

func (r *ScreenshotReply) describe(p *prose) {
	if r.Path != "" {
		p.say("Saved %dx%d pixels to %s", r.Width, r.Height, r.Path)
	}
	r.Effects.describe(p)
}
