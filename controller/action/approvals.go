package action

import (
	"cmp"
	"fmt"
	"strings"
	"time"
)

var approvalSpecs = []*Spec{
	declare[Approvals](Spec{Name: "approvals", Help: "List the writes that wait for a person's answer", HTTP: "GET /approvals", CLI: "approvals", Example: "--wait", Scope: ScopeStore, Timeout: transfer, OperatorOnly: true, readOnly: true}),
	declare[AnswerApproval](Spec{Name: "answerApproval", Help: "Allow a write once, allow its site for the session, or deny it", HTTP: "POST /approvals/{id}", CLI: "approvals answer <id> <answer>", Example: "k7q2mx4a once", Scope: ScopeStore, OperatorOnly: true}),
}

// Answer is what a person says to an [Approval].
type Answer string

// The answers. Any other value denies.
const (
	AllowOnce Answer = "once"
	AllowSite Answer = "site" // for the rest of the caller's session
	Deny      Answer = "deny"
)

// Approvals lists the writes that are held.
type Approvals struct {
	Returns[*ApprovalsReply]
	Wait bool `json:"wait,omitempty" help:"If there is none, wait for one"`
}

// AnswerApproval answers one. Only the first answer counts.
type AnswerApproval struct {
	Returns[*AnswerReply]
	ID     string `json:"id" is:"required" max:"64" help:"From approvals"`
	Answer Answer `json:"answer" is:"required" enum:"once,site,deny" help:"The answer"`
	By     string `json:"by,omitempty" max:"64" help:"Who answers, for the audit log"`
}

// Approval is a write that is held until a person answers. All but ID, Session, Agent, Link and the times comes from a page.
type Approval struct {
	ID      string `json:"id"`
	Session string `json:"session"`
	Agent   string `json:"agent"`
	// Site is the host that it goes to, with its port unless that is the usual one.
	Site string `json:"site"`
	// Method is WEBSOCKET for the opening of one, after which all of its messages pass.
	Method string `json:"method"`
	// URL has its query among the Fields.
	URL     string `json:"url"`
	PageURL string `json:"pageUrl"`
	// Did is the action that set it off, with its control, as in: click button "Delete".
	Did    string      `json:"did"`
	Fields []SentField `json:"fields"`
	// Partial means that it sends more than Fields could show, such as a file's content.
	Partial bool `json:"partial,omitempty"`
	// Picture is a JPEG of the tab. A list has it as a file, at PicturePath.
	Picture     []byte `json:"-"`
	PicturePath string `json:"picture,omitempty" is:"file"`
	// Link opens a page on which to answer. Whoever has it can, so never show it to a model.
	Link      string    `json:"link,omitempty"`
	AskedAt   time.Time `json:"askedAt"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// SentField is one value of a write. A secret one is masked.
type SentField struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// Text is the question as a person should read it, without its link.
func (a Approval) Text() string {
	var p prose
	a.describe(&p)
	return p.forTerminal()
}

// describe quotes every value, so that none can pass for another line.
func (a Approval) describe(p *prose) {
	p.quote("Session %q of agent %q wants to write to %s.", a.Session, a.Agent, a.Site)
	p.quote("  Page:   %s\n  Action: %s\n  Sends:  %s %s", a.PageURL, strings.Join(strings.Fields(a.Did), " "), a.Method, a.URL)
	for _, field := range a.Fields {
		p.quote("    %s = %q", strings.Trim(fmt.Sprintf("%q", cmp.Or(field.Name, "(body)")), `"`), field.Value)
	}
	if a.Partial {
		p.say("  It sends more than can be shown here.")
	}
	if a.Method == "WEBSOCKET" {
		p.say("  Once it is open, every message on it passes unseen.")
	}
}

// ApprovalsReply lists the held writes, oldest first.
type ApprovalsReply struct {
	Approvals []Approval `json:"approvals"`
}

func (r *ApprovalsReply) describe(p *prose) {
	p.say("%d write(s) wait for an answer.", len(r.Approvals))
	for _, a := range r.Approvals {
		a.describe(p)
		if a.PicturePath != "" {
			p.say("  Picture: %s", a.PicturePath)
		}
		if a.Link != "" {
			p.say("  Link:   %s", a.Link)
		}
		p.say("  Answer by %s: sandbox-browser approvals answer %s once|site|deny", a.ExpiresAt.Local().Format(time.TimeOnly), a.ID)
	}
}

// AnswerReply confirms an answer.
type AnswerReply struct {
	ID     string `json:"id"`
	Answer Answer `json:"answer"`
}

func (r *AnswerReply) describe(p *prose) {
	p.say("%s", map[Answer]string{AllowOnce: "Allowed once.", AllowSite: "Allowed, with that session's later writes to the site.", Deny: "Denied."}[r.Answer])
}
