package containerd

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/containerd/containerd/api/services/tasks/v1"
	"github.com/containerd/containerd/api/types/task"
	"github.com/containerd/containerd/v2/client"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
)

func (d *daemon) Wait(ctx context.Context, c engine.Container, state engine.State) (engine.Container, error) {
	now, err := d.finalState(ctx, c)
	if err != nil || now.State >= state {
		return now, err
	}
	// A removal makes this call fail in several ways, so its error is ignored and the record is read instead.
	_, waitErr := d.TaskService().Wait(ctx, &tasks.WaitRequest{ContainerID: c.ID})
	if now, err = d.finalState(ctx, c); err != nil || now.State == engine.Exited {
		return now, err
	}
	return now, d.wrapError("waiting for "+c.Name, cmp.Or(ctx.Err(), waitErr))
}

// finalState returns a container once nobody is creating or removing it. If it has exited, its exit is moved to the
// record and its task deleted, which alone ends its log.
func (d *daemon) finalState(ctx context.Context, c engine.Container) (engine.Container, error) {
	unlock, err := d.lock(ctx, d.containerLock(c.Name))
	if err != nil {
		return c, err
	}
	defer unlock()
	if c, err = d.observeLocked(ctx, c.ID); err != nil || c.State != engine.Exited {
		return c, err
	}
	ctx, cancel := uninterrupted(ctx)
	defer cancel()
	r, err := d.load(ctx, c.ID)
	if err != nil {
		return c, err
	}
	if json.Unmarshal([]byte(r.Labels[exitLabel]), &c.Exit) != nil {
		if c.Exit, err = d.recordExit(ctx, r); err != nil {
			return c, d.wrapError("reading the exit of "+c.Name, err)
		}
	}
	return c, d.wrapError("deleting the task of "+c.Name, ignoreNotFound(d.deleteTask(ctx, c.ID, 0)))
}

func (d *daemon) recordExit(ctx context.Context, r record) (*engine.Exit, error) {
	process, err := d.process(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	exit := &engine.Exit{Code: client.UnknownExitStatus, Reason: "its start or removal was interrupted, or the machine restarted"}
	if process.GetStatus() == task.Status_STOPPED {
		use, _ := d.memoryUse(ctx, r.ID)
		exit = &engine.Exit{Code: int(process.ExitStatus), OutOfMemory: use.oomKills > 0}
	}
	encoded, err := json.Marshal(exit)
	if err != nil {
		return nil, err
	}
	return exit, d.setLabel(ctx, r, exitLabel, string(encoded))
}
