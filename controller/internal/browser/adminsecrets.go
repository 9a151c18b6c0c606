package browser

import (
	"context"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
)

// AdminSecrets is [Secrets] for a browser whose ledger is behind the admin API: in a sandbox's entrypoint, or in a
// managed browser's keeper.
type AdminSecrets struct{ Admin *admin.Client }

// Record implements Secrets.
func (s AdminSecrets) Record(ctx context.Context) (secret.Record, error) {
	record, err := s.Admin.Secrets(ctx)
	return record, s.explain(err)
}

// NoteScript implements Secrets.
func (s AdminSecrets) NoteScript(ctx context.Context, origin string) error {
	return s.explain(s.Admin.NoteScript(ctx, origin))
}

// Scripted implements Secrets.
func (s AdminSecrets) Scripted(ctx context.Context, origins []string) ([]string, error) {
	scripted, err := s.Admin.Scripted(ctx, origins)
	return scripted, s.explain(err)
}

// Apply implements Secrets.
func (s AdminSecrets) Apply(ctx context.Context, change secret.Change) (secret.Record, error) {
	record, err := s.Admin.ChangeSecrets(ctx, change)
	return record, s.explain(err)
}

// Lift implements Secrets.
func (s AdminSecrets) Lift(ctx context.Context, origin string, sealedAt secret.Time) error {
	return s.explain(s.Admin.Lift(ctx, origin, sealedAt))
}

func (AdminSecrets) explain(err error) error {
	if err == nil {
		return nil
	}
	failure := action.Errorf(action.Unavailable, "nothing was done, because the browser cannot account for the passwords typed in it: %w. If an earlier release started it, use stop", err)
	failure.Retryable = admin.CodeOf(err) == "" // It did not answer, as opposed to refusing.
	return failure
}
