package openclaw

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// turn is what OpenClaw says of the agent's turn in which a call is made. No model wrote any of it.
type turn struct {
	Session          string `json:"session"`
	Agent            string `json:"agent"`
	MainKey          string `json:"mainKey"`
	Sandboxed        bool   `json:"sandboxed"`
	AllowHostControl *bool  `json:"allowHostControl"`
	// Workspace is the session's, which for a sandboxed one need not be the AgentWorkspace.
	Workspace      string `json:"workspace"`
	AgentWorkspace string `json:"agentWorkspace"`

	// Channel, Account and To name the conversation.
	Channel       string `json:"channel"`
	Account       string `json:"account"`
	To            string `json:"to"`
	Sender        string `json:"sender"`
	SenderIsOwner bool   `json:"senderIsOwner"`
	// Owners is commands.ownerAllowFrom.
	Owners []string `json:"owners"`
}

func (t turn) caller() action.Caller {
	caller := action.Caller{Session: t.Session, Agent: t.Agent, Sandboxed: t.Sandboxed}
	// The controller knows the main session, which mode non-main leaves on the host, only by its usual key.
	prefix := "agent:" + t.Agent + ":"
	if t.Session == "global" || strings.EqualFold(t.Session, prefix+t.MainKey) {
		caller.Session = prefix + action.MainSession
	}
	// Everyone's direct chat is the main session by default. OpenClaw still gives each a sandbox of its own, under such a key.
	if caller.Session == prefix+action.MainSession && t.Sandboxed && t.isInChat() && t.Sender != "" {
		caller.Session = prefix + strings.Join([]string{t.Channel, cmp.Or(t.Account, "default"), "direct", t.Sender}, ":")
	}
	// Where OpenClaw bars the host, no setting of ours opens it.
	if allowed := t.AllowHostControl; allowed == nil && t.Sandboxed || allowed != nil && !*allowed {
		caller = caller.Narrow(action.Permissions{Browsers: []string{string(action.Sandbox)}})
	}
	return caller
}

// consoleChannel is that of the Control UI, the terminal and the HTTP API, where only the one who asked sees the reply.
const consoleChannel = "webchat"

func (t turn) isInChat() bool { return t.Channel != "" && t.Channel != consoleChannel }

func (t turn) ownerIsAtConsole() bool { return t.SenderIsOwner && t.Channel == consoleChannel }

// ownerIsAlone reports whether nobody but the owner sees this conversation.
func (t turn) ownerIsAlone() bool {
	return t.ownerIsAtConsole() || t.SenderIsOwner && t.Sender != "" && (t.To == t.Sender || strings.HasSuffix(t.To, ":"+t.Sender))
}

// message is for the plugin to send.
type message struct {
	Channel string `json:"channel"`
	Account string `json:"accountId,omitempty"`
	To      string `json:"to"`
	Text    string `json:"text"`
}

// toOwner addresses text to the owner's own chat, never to a group. It returns nil if no such chat is known.
func (t turn) toOwner(text string) *message {
	switch {
	case t.isInChat() && t.ownerIsAlone():
		return &message{t.Channel, t.Account, t.To, text}
	case t.isInChat() && t.SenderIsOwner && t.Sender != "":
		return &message{t.Channel, t.Account, directTarget(t.Channel, t.Sender), text}
	}
	var first *message
	for _, owner := range t.Owners {
		channel, id, named := strings.Cut(owner, ":")
		switch {
		case !named || id == "" || id == "*": // An id with no channel could be a stranger's on this one.
		case channel == t.Channel:
			return &message{channel, t.Account, directTarget(channel, id), text}
		default:
			first = cmp.Or(first, &message{channel, "", directTarget(channel, id), text})
		}
	}
	return first
}

// directTarget names a person on the channels where a bare id could also be a room's.
func directTarget(channel, id string) string {
	if slices.Contains([]string{"discord", "slack", "mattermost"}, channel) {
		return "user:" + strings.TrimPrefix(id, "user:")
	}
	return id
}

// maxQuotedChars keeps a message within what every channel takes.
const maxQuotedChars = 1500

// quoted keeps what a page or a model wrote from being read as Markdown.
func quoted(text string) string {
	if chars := []rune(text); len(chars) > maxQuotedChars {
		text = string(chars[:maxQuotedChars]) + "\n[cut here]"
	}
	return "```\n" + strings.ReplaceAll(text, "`", "'") + "\n```"
}
