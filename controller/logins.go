package controller

import (
	"cmp"
	"context"
	"io"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/vault"
)

// serveWithVault answers a call that concerns only stored logins and states, and gives any other what it needs of them.
func (c *Controller) serveWithVault(ctx context.Context, call *Call, serve Handler) (action.Reply, error) {
	if vault.ParcelOf(ctx) != nil { // A gateway has sent it. This machine's own logins are not for that one's callers.
		return serve(ctx, call)
	}
	user, spec := vault.UserOf(call.Caller, call.Request), call.Request.Spec()
	if _, saves := call.Request.Params.(action.SaveState); (saves || spec.Scope == action.ScopeStore && spec.OperatorOnly) && !user.Operator {
		return nil, action.Errorf(action.Forbidden, "only the operator may run %s, and never for a model", spec.Name)
	}
	if spec.Scope == action.ScopeStore {
		return c.manageVault(ctx, call, user)
	}
	parcel := &vault.Parcel{}
	ctx = vault.WithParcel(ctx, parcel)
	var err error
	switch p := call.Request.Params.(type) {
	case action.Login:
		return c.attemptLogin(ctx, call, user, serve)
	case action.LoadState:
		if parcel.ToLoad, err = c.vault.State(user, p.Name); err != nil {
			return nil, err
		}
	case action.SaveState:
		if err = vault.CheckState(p.Name, p.Allow); err == nil {
			_, err = serve(ctx, call)
		}
		if err != nil {
			return nil, err
		}
		return c.vault.SaveState(ctx, p.Name, p.Allow, cmp.Or(parcel.Back.Saved, &vault.State{}), call)
	default:
		parcel.Offers = c.vault.Offers(user)
	}
	return serve(ctx, call)
}

func (c *Controller) manageVault(ctx context.Context, call *Call, user vault.User) (action.Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, call.Request.Timeout())
	defer cancel()
	switch p := call.Request.Params.(type) {
	case action.AddLogin:
		return c.vault.Add(ctx, p, call)
	case action.UnlockLogin:
		return c.vault.Unlock(ctx, p.Name)
	case action.AllowStored:
		return c.vault.Allow(ctx, p)
	case action.RemoveStored:
		return &action.RemovedReply{Removed: []string{p.Name}}, c.vault.Remove(ctx, p, call)
	}
	return c.vault.List(user)
}

func (c *Controller) attemptLogin(ctx context.Context, call *Call, user vault.User, serve Handler) (action.Reply, error) {
	opening, cancel := context.WithTimeout(ctx, call.Request.Timeout())
	defer cancel()
	attempt, err := c.vault.Begin(opening, user, call.Request.Params.(action.Login).Name)
	if err != nil {
		return nil, err
	}
	parcel := vault.ParcelOf(ctx)
	parcel.Login = attempt.Login
	reply, err := serve(ctx, call)
	// A failure that does not say what became of the secrets, as when a link is lost, counts if the call may have run.
	if parcel.Back.Verdict == "" && (err == nil || cmp.Or(action.AsError(err).Outcome, call.Outcome()) == action.NotRun) {
		parcel.Back.Verdict = vault.Untried
	}
	if err := attempt.End(context.WithoutCancel(ctx), parcel.Back); err != nil {
		call.Note("The outcome could not be recorded, so it counts as a failure of this login: %v.", err)
	}
	return reply, err
}

// ImportState stores Playwright's storageState file as a saved state, or replaces the one of that name. Each of allow
// is "agent:NAME" or "token:ID". Call it only for the operator.
func (c *Controller) ImportState(ctx context.Context, name string, allow []string, storageState io.Reader) (action.Result, error) {
	var notes target.Call
	reply, err := c.vault.Import(ctx, name, allow, storageState, &notes)
	if err != nil {
		return action.Result{}, action.AsError(err)
	}
	return action.Result{Reply: reply, Notes: notes.Notes()}, nil
}

// ExportState returns a saved state as Playwright's storageState file. That holds its sessions in the clear, and so is
// no action: call it only for the operator.
func (c *Controller) ExportState(name string) ([]byte, error) { return c.vault.Export(name) }
