package action

import (
	"strings"
	"time"
)

// PageReply names the tab that an action ran in, and says what followed. Every reply about a tab embeds it.
type PageReply struct {
	TargetID string `json:"targetId"`
	// TabID is the tab's short name, such as t2.
	TabID string `json:"tabId,omitempty"`
	URL   string `json:"url"`
	// NotRun means that a dialog was already open, and kept the action from running.
	NotRun bool `json:"notRun,omitempty"`
	Effects
}

// Page gives access to the PageReply in any reply that embeds one.
func (r *PageReply) Page() *PageReply { return r }

func (r *PageReply) failure() Code {
	if r.NotRun {
		return BlockedByDialog
	}
	return r.Stopped()
}

func (r *PageReply) locate(p *prose) { p.quote("%s %s", r.TabID, r.URL) }

func (r *PageReply) describe(p *prose) {
	if !r.BlockedByDialog {
		p.say("Done.")
	}
	r.describeEffects(p)
}

// describeEffects leaves out the URL unless it changed, to keep results short.
func (r *PageReply) describeEffects(p *prose) {
	if r.Navigated {
		p.say("%s:", r.movement())
		r.locate(p)
	}
	r.describeRest(p)
}

// Effects is what followed from an action.
type Effects struct {
	WriteReport
	Navigated bool `json:"navigated,omitempty"`
	// SameDocument means that only the address changed, so that refs still hold.
	SameDocument bool             `json:"sameDocument,omitempty"`
	TabClosed    bool             `json:"tabClosed,omitempty"`
	NewTabs      []Tab            `json:"newTabs,omitempty"`
	Downloads    []DownloadedFile `json:"downloads,omitempty"`
	// BlockedByDialog is set while a dialog holds the page. BrowserState then describes it.
	BlockedByDialog bool          `json:"blockedByDialog,omitempty"`
	BrowserState    *BrowserState `json:"browserState,omitempty"`
	// Changes is set for a model.
	Changes *Changes `json:"changes,omitempty"`
	// Prompts are those of the browser's own that were answered for the caller, and the popups that it blocked.
	Prompts []DialogInfo `json:"prompts,omitempty"`
	// Alerts are messages that the page has shown, and may no longer show.
	Alerts []string `json:"alerts,omitempty"`
	// OpenRequests are some of those that the last action began, and that have not ended.
	OpenRequests []string `json:"openRequests,omitempty"`
	// StillChanging means that the action left the page with work to do shortly.
	StillChanging bool `json:"stillChanging,omitempty"`
	// UncaughtErrors and FailedRequests count those that are new since the tab's last result.
	UncaughtErrors int `json:"uncaughtErrors,omitempty"`
	FailedRequests int `json:"failedRequests,omitempty"`
}

func (e Effects) movement() string {
	if e.SameDocument {
		return "The address changed within the page, and refs still hold"
	}
	return "The tab navigated"
}

// describe is for a reply that reads the page, to which a navigation is news of an earlier action.
func (e Effects) describe(p *prose) {
	if e.Navigated {
		p.say("Since its last result: %s.", strings.ToLower(e.movement()))
	}
	e.describeRest(p)
}

func (e Effects) describeRest(p *prose) {
	e.Changes.describe(p)
	if len(e.Alerts) > 0 {
		p.say("The page showed this message:")
		p.quote("%s", strings.Join(e.Alerts, "\n"))
	}
	for _, prompt := range e.Prompts {
		p.say("%s", promptSentences[prompt.Type])
		p.quote("%s", prompt.Message)
	}
	if len(e.OpenRequests) > 0 {
		p.say("The page is still waiting for its server, so more may follow:")
		p.quote("%s", strings.Join(e.OpenRequests, "\n"))
	} else if e.StillChanging {
		p.say("The page may still be changing.")
	}
	if e.UncaughtErrors > 0 {
		p.say("%d uncaught error(s): see errors.", e.UncaughtErrors)
	}
	if e.FailedRequests > 0 {
		p.say("%d failed request(s): see requests, with failed.", e.FailedRequests)
	}
	if e.TabClosed {
		p.say("The tab closed.")
	}
	for _, tab := range e.NewTabs {
		p.say("A new tab opened. Actions stay in this tab until you focus that one, or give it as targetId:")
		tab.describe(p)
	}
	for _, download := range e.Downloads {
		download.describe(p)
	}
	if e.BlockedByDialog && e.BrowserState != nil {
		p.say("A dialog holds the page. Answer it with the dialog action:")
		for _, dialog := range e.BrowserState.Dialogs.Pending {
			p.quote("%s", inline(dialog, "openedAt"))
		}
	}
}

// DownloadedFile is a finished download, on the controller's machine.
type DownloadedFile struct {
	URL               string `json:"url"`
	SuggestedFilename string `json:"suggestedFilename"`
	Path              string `json:"path" is:"file"`
	Size              int64  `json:"size"`
	SHA256            string `json:"sha256"`
}

func (d DownloadedFile) describe(p *prose) {
	p.say("Downloaded %d bytes, SHA-256 %s, to:", d.Size, d.SHA256)
	p.quote("%s", d.Path) // The page chose the file's name.
}

// BrowserState holds a tab's dialogs.
type BrowserState struct {
	Dialogs DialogLists `json:"dialogs"`
}

// DialogLists holds open dialogs, and those that closed last.
type DialogLists struct {
	Pending []DialogInfo `json:"pending"`
	Recent  []DialogInfo `json:"recent"`
}

// DialogInfo describes an alert, confirm, prompt or beforeunload dialog, or a prompt of the browser's own.
type DialogInfo struct {
	ID           string    `json:"id"`
	Type         string    `json:"type"`
	Message      string    `json:"message"`
	DefaultValue string    `json:"defaultValue,omitempty"`
	OpenedAt     time.Time `json:"openedAt"`
	ClosedAt     time.Time `json:"closedAt,omitzero"`
	ClosedBy     string    `json:"closedBy,omitempty"`
}
