package tokens

import "github.com/sandboxbrowser/sandbox-browser/controller/action"

// The bodies of the /tokens routes.

// CreateRequest asks for a token.
type CreateRequest struct {
	Session    string `json:"session"`
	Agent      string `json:"agent"`
	Sandboxed  bool   `json:"sandboxed"`
	TTLSeconds int64  `json:"ttlSeconds"`
	// Permissions narrow those of its agent.
	Permissions *action.Permissions `json:"permissions,omitempty"`
}

// CreateReply holds a new token, which cannot be retrieved again.
type CreateReply struct {
	OK    bool   `json:"ok"`
	Token string `json:"token"`
	Info
	// Notes say what its holder can reach.
	Notes []string `json:"notes,omitempty"`
}

// ListReply describes the active tokens.
type ListReply struct {
	OK     bool   `json:"ok"`
	Tokens []Info `json:"tokens"`
}

// RevokeReply names the token that was revoked.
type RevokeReply struct {
	OK bool   `json:"ok"`
	ID string `json:"id"`
	// Warning is set if it would work again after a restart.
	Warning string `json:"warning,omitempty"`
}
