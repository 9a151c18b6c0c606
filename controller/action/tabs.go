package action

var tabSpecs = []*Spec{
	declare[Tabs](Spec{Name: "tabs", Help: "List the tabs", Tool: "tabs", HTTP: "GET /tabs", CLI: "tabs", readOnly: true}),
	declare[Open](Spec{Name: "open", Help: "Open a URL in a new tab", Tool: "open", HTTP: "POST /tabs/open", CLI: "open <url>", Example: "https://example.com --label docs", Timeout: waiting}),
	declare[Focus](Spec{Name: "focus", Help: "Bring a tab to the front", Tool: "focus", HTTP: "POST /tabs/focus", CLI: "focus <targetId>", Example: "t2"}),
	declare[Close](Spec{Name: "close", Help: "Close a tab", Tool: "close", Kind: "close", HTTP: "DELETE /tabs/{targetId}", CLI: "close [targetId]", Example: "t2"}),
	declare[TabAction](Spec{Name: "tabAction", Help: "List, add, label, select or close a tab by its position", HTTP: "POST /tabs/action"}),
	declare[Navigate](Spec{Name: "navigate", Help: "Load a URL in a tab", Tool: "navigate", HTTP: "POST /navigate", CLI: "navigate <url>", Example: "https://example.com", Timeout: waiting}),
	declare[Back](Spec{Name: "back", Help: "Go to the tab's previous page", Kind: "back", CLI: "back", Timeout: waiting}),
	declare[Forward](Spec{Name: "forward", Help: "Go to the tab's next page", Kind: "forward", CLI: "forward", Timeout: waiting}),
	declare[Reload](Spec{Name: "reload", Help: "Load the tab's page again", Kind: "reload", CLI: "reload", Timeout: waiting}),
}

// Tabs lists the tabs. It does not start a browser.
type Tabs struct{ Returns[*TabsReply] }

// Open opens a tab.
type Open struct {
	Returns[*OpenReply]
	URL   string `json:"url" is:"required" tool:"targetUrl" help:"http, https or about:blank"`
	Label string `json:"label,omitempty" max:"64" help:"A name for the tab, usable as targetId"`
}

// Focus activates the request's tab.
type Focus struct{ Returns[*PageReply] }

// Close closes the request's tab.
type Close struct {
	Returns[*PageReply]
	TargetIDMode string `json:"targetIdMode,omitempty" enum:"raw" tool:"-" flag:"-" help:"Take targetId only as a whole raw id"`
}

// TabAction addresses tabs by position.
type TabAction struct {
	Returns[*TabActionReply]
	Action string `json:"action" is:"required" enum:"list,new,label,select,close" help:"What to do"`
	Index  *int   `json:"index,omitempty" min:"0" help:"Position of the tab, from 0"`
	Label  string `json:"label,omitempty" max:"64" help:"A name for the tab"`
}

// Navigate loads a URL in the request's tab.
type Navigate struct {
	Returns[*NavigateReply]
	URL      string `json:"url" is:"required" tool:"targetUrl" help:"http, https or about:blank"`
	Snapshot bool   `json:"snapshot,omitempty" tool:"-" help:"Add an efficient snapshot of the new page"`
}

// Back goes one step back in the tab's history.
type Back struct{ Returns[*NavigateReply] }

// Forward goes one step forward in the tab's history.
type Forward struct{ Returns[*NavigateReply] }

// Reload loads the tab's page again, unless that would send a form a second time.
type Reload struct{ Returns[*NavigateReply] }

// Tab describes a tab.
type Tab struct {
	TargetID          string `json:"targetId"`
	Title             string `json:"title"`
	URL               string `json:"url"`
	Type              string `json:"type"`
	TabID             string `json:"tabId"`
	SuggestedTargetID string `json:"suggestedTargetId"`
	Label             string `json:"label,omitempty"`
	// URLUnavailableReason is set, and URL is empty, for a tab that the policy blocks.
	URLUnavailableReason string `json:"urlUnavailableReason,omitempty"`
	// Current marks, in a list, the tab that a request with no targetId would use.
	Current bool `json:"current,omitempty"`
	// Own marks, in a list, the tabs of the caller's session, as against those that are nobody's or another's.
	Own bool `json:"own,omitempty"`
	// Ownership is given for a tab that the action opened.
	Ownership Ownership `json:"ownership,omitzero"`
}

func (t Tab) describe(p *prose) {
	name := t.SuggestedTargetID
	if t.Current {
		name += " (current)"
	}
	p.quote("%s %q %s", name, t.Title, t.URL+t.URLUnavailableReason)
}

// TabsReply lists tabs.
type TabsReply struct {
	Running bool  `json:"running"`
	Tabs    []Tab `json:"tabs"`
}

func (r *TabsReply) describe(p *prose) {
	if !r.Running {
		p.say("The browser is not running. Opening a URL starts it.")
		return
	}
	p.say("%d tab(s)", len(r.Tabs))
	for _, tab := range r.Tabs {
		tab.describe(p)
	}
}

// Ownership says whether the controller will clean a tab up.
type Ownership struct {
	Status string `json:"status"`
	Reason string `json:"reason,omitempty"`
}

// OpenReply describes the new tab.
type OpenReply struct {
	Tab
	Effects
	// Status is the document's HTTP status.
	Status          int    `json:"status,omitempty"`
	ResolvedProfile string `json:"resolvedProfile"`
}

func (r *OpenReply) describe(p *prose) {
	p.say("Opened:")
	r.Tab.describe(p)
	describeStatus(p, r.Status)
	r.Effects.describe(p)
}

// TabActionReply has the field that suits the [TabAction].
type TabActionReply struct {
	Tabs     []Tab  `json:"tabs,omitzero"`
	Tab      *Tab   `json:"tab,omitempty"`
	TargetID string `json:"targetId,omitempty"`
	TabID    string `json:"tabId,omitempty"`
}

func (r *TabActionReply) describe(p *prose) {
	for _, tab := range r.Tabs {
		tab.describe(p)
	}
	if r.Tab != nil {
		r.Tab.describe(p)
	}
	if r.TargetID != "" {
		p.say("Done: tab %s.", r.TabID)
	}
}

// NavigateReply says where the tab ended up.
type NavigateReply struct {
	PageReply
	Title string `json:"title,omitempty"`
	// Status is the document's HTTP status.
	Status int `json:"status,omitempty"`
	// Download is set if the URL was a file to save, and the tab stayed where it was.
	Download *DownloadedFile `json:"download,omitempty"`
	Snapshot string          `json:"snapshot,omitempty"`
}

func (r *NavigateReply) describe(p *prose) {
	r.locate(p)
	describeStatus(p, r.Status)
	if r.Download != nil {
		r.Download.describe(p)
	}
	p.quote("%s", r.Title)
	p.quote("%s", r.Snapshot)
	r.describeRest(p)
}

func describeStatus(p *prose, status int) {
	if status >= 400 {
		p.say("The server answered with HTTP status %d.", status)
	}
}
