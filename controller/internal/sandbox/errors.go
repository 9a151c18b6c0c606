package sandbox

import (
	"errors"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

var (
	errClosed    = action.Errorf(action.Unavailable, "the controller is shutting down")
	errHandedOff = browser.ErrHandedOff()
	errNoSandbox = action.Errorf(action.NotRunning, "the sandbox is not running, and %s.autoStart is false; use start first", browserKey)
)

// toActionError gives an error from an engine or an entrypoint its code.
func toActionError(err error, caller action.Caller) error {
	if full, ok := errors.AsType[*fullError](err); ok {
		return full.explainTo(caller)
	}
	if _, ok := errors.AsType[*action.Error](err); ok {
		return err
	}
	if _, ok := errors.AsType[*loss](err); ok {
		return action.Errorf(action.Unavailable, "%w; the next call starts a new one", err).Passing()
	}
	if errors.Is(err, engine.ErrUnavailable) || errors.Is(err, errLostRace) {
		return action.Errorf(action.Unavailable, "%w", err).Passing()
	}
	return fromAdmin(err)
}

// fromAdmin translates an entrypoint's refusal, and returns any other error as it is.
func fromAdmin(err error) error {
	switch admin.CodeOf(err) {
	case admin.CodeHandoff:
		return errHandedOff
	case admin.CodeNoScreen:
		return action.Errorf(action.Unsupported, "this sandbox has no viewer. Under %s, set noVncEnabled to true, then use stop", browserKey)
	case admin.CodeTooLarge:
		return action.Errorf(action.TooLarge, "%w", err)
	case admin.CodeDiskFull:
		return action.Errorf(action.Exhausted, "%w. A sandbox's files may take half of its memory: raise %s.memory, or use stop to clear them", err, dockerKey)
	case admin.CodeBusy:
		return action.Errorf(action.Exhausted, "%w", err).Passing()
	case admin.CodeNotFound:
		return action.Errorf(action.NotFound, "%w", err)
	case admin.CodeInvalid:
		return action.Errorf(action.InvalidRequest, "%w", err)
	}
	return err
}
