package admin

import (
	"context"

	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// Routes for what a person has typed during handoffs, and where the agent has run script.
const (
	RouteNoteScript    = "POST /v1/scripts"
	RouteSecrets       = "GET /v1/secrets"
	RouteScripted      = "POST /v1/scripts/find"
	RouteChangeSecrets = "POST /v1/secrets"
	RouteLift          = "POST /v1/secrets/lift"
)

// ScriptNote says where the agent is about to run script.
type ScriptNote struct {
	Origin string `json:"origin"`
}

// Lift names a seal of a secret.Record.
type Lift struct {
	Origin   string      `json:"origin"`
	SealedAt secret.Time `json:"sealedAt"`
}

// NoteScript has the viewer hold back what a person types in an origin until it is loaded afresh. Call it before
// the script runs.
func (c *Client) NoteScript(ctx context.Context, origin string) error {
	_, err := call[struct{}](ctx, c, RouteNoteScript, nil, ScriptNote{Origin: origin})
	return err
}

// Secrets returns what the handoffs that have ended left to be kept from the agent.
func (c *Client) Secrets(ctx context.Context) (secret.Record, error) {
	return call[secret.Record](ctx, c, RouteSecrets, nil, nil)
}

// Lift ends a seal, unless a later handoff has renewed it.
func (c *Client) Lift(ctx context.Context, origin string, sealedAt secret.Time) error {
	_, err := call[struct{}](ctx, c, RouteLift, nil, Lift{origin, sealedAt})
	return err
}

// Scripted returns those of the origins that the agent's script may be in.
func (c *Client) Scripted(ctx context.Context, origins []string) ([]string, error) {
	return call[[]string](ctx, c, RouteScripted, nil, origins)
}

// ChangeSecrets tells the ledger of a stored login's progress, and returns its record.
func (c *Client) ChangeSecrets(ctx context.Context, change secret.Change) (secret.Record, error) {
	return call[secret.Record](ctx, c, RouteChangeSecrets, nil, change)
}
