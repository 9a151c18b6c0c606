package sandbox

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
)

const (
	// startSlack lets the entrypoint, which knows more, report a slow start before we do.
	startSlack = 5 * time.Second
	// defaultHangTimeout is how long a browser that has worked may be silent before it is replaced.
	defaultHangTimeout = 20 * time.Second
	// exitTimeout is how long a container that has stopped answering may take to end.
	exitTimeout = 5 * time.Second
)

// loss says why a container is of no more use. It completes "the sandbox ...". An instance is cancelled with one, and
// stays in the registry until its container has been removed.
type loss struct {
	why string
	// expected is set when the scope's own caller ended it, or it never served one, so nobody need be told.
	expected bool
}

func (l *loss) Error() string { return "the sandbox " + l.why }

var (
	lostToStop    = &loss{why: "was stopped", expected: true}
	lostToRemoval = &loss{why: "was removed"}
	lostToPruning = &loss{why: "was pruned as idle"}
	lostToAge     = &loss{why: "was pruned as older than prune.maxAgeDays"}
	lostToChange  = &loss{why: "was replaced, because its image or settings had changed"}
)

func lossOf(exit *engine.Exit) *loss {
	const (
		killed      = 128 + 9
		outOfMemory = "ran out of memory (" + dockerKey + ".memory sets the limit)"
	)
	var why string
	switch {
	case exit.OutOfMemory && exit.Code == killed:
		why = outOfMemory
	case exit.OutOfMemory:
		// The engine also remembers a tab that was killed long before.
		why = fmt.Sprintf("exited with status %d, some time after it %s", exit.Code, outOfMemory)
	case exit.Code == engine.NoExitCode:
		why = "was lost"
	case exit.Code == killed:
		why = "was killed"
	default:
		why = fmt.Sprintf("exited with status %d", exit.Code)
	}
	if exit.Reason != "" {
		why += " (" + exit.Reason + ")"
	}
	return &loss{why: why}
}

func (inst *instance) loss() *loss {
	l, _ := errors.AsType[*loss](context.Cause(inst.ctx))
	return l
}

// awaitExit returns the loss once the container has ended or gone.
func awaitExit(ctx context.Context, e engine.Engine, c engine.Container) (*loss, error) {
	ended, err := e.Wait(ctx, c, engine.Exited)
	if errors.Is(err, engine.ErrNotFound) {
		return lostToRemoval, nil
	}
	if err != nil {
		return nil, err
	}
	return lossOf(ended.Exit), nil
}

// cancelOnExit watches for the container's end until ctx is done. A connection to the address of a container that has
// gone is not refused, so only the engine can tell soon.
func (inst *instance) cancelOnExit(ctx context.Context) {
	inst.workers.spawn(func(context.Context) {
		if l, _ := awaitExit(ctx, inst.engine, inst.container); l != nil {
			inst.cancel(l)
		}
	})
}

// awaitStart waits for the browser, and gives up at once if the container ends.
func (inst *instance) awaitStart(timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(inst.ctx, timeout+startSlack)
	defer cancel()
	inst.cancelOnExit(ctx)
	status, err := inst.admin.Ready(ctx)
	switch {
	case err == nil:
		inst.setStatus(status)
		return nil
	case admin.CodeOf(err) != "":
		return action.Errorf(action.Unavailable, "the sandbox %s refused this controller: %w", inst.container.Name, err)
	}
	return action.Errorf(action.Unavailable, "the sandbox %s did not answer within %s (%s.autoStartTimeoutMs); its ports are at %s: %w",
		inst.container.Name, timeout, browserKey, strings.Join(slices.Sorted(maps.Values(inst.container.Addresses)), " and "), err).Passing()
}

// checkHealth finds out, after a failure, whether the sandbox is lost. If ctx ends it returns, and the check goes on.
func (inst *instance) checkHealth(ctx context.Context) {
	_, _ = inst.workers.share(ctx, "health "+inst.container.ID, func(context.Context) (*instance, error) {
		if l := diagnose(inst); l != nil {
			inst.cancel(l)
		}
		return nil, nil
	})
}

func diagnose(inst *instance) *loss {
	hung, cancel := context.WithTimeout(inst.ctx, inst.hangTimeout)
	defer cancel()
	inst.cancelOnExit(hung)
	if responds(hung, inst) {
		return nil
	}
	dying, cancel := context.WithTimeout(inst.ctx, exitTimeout)
	defer cancel()
	l, err := awaitExit(dying, inst.engine, inst.container)
	if l != nil {
		return l
	}
	// Without the engine there is no telling, and no replacing it either.
	if errors.Is(err, engine.ErrUnavailable) || responds(hung, inst) {
		return nil
	}
	return &loss{why: "stopped answering"}
}

// responds reports whether the entrypoint and the browser both do.
func responds(ctx context.Context, inst *instance) bool {
	status, err := inst.refresh(ctx)
	if err != nil {
		return false
	}
	if status.Retired {
		inst.cancel(lostToPruning)
		return true
	}
	_, err = cdp.Discover(ctx, inst.relay)
	err = inst.relayError(ctx, err)
	return err == nil || errors.Is(err, action.HandedOff) || errors.Is(err, errSourceRefused)
}
