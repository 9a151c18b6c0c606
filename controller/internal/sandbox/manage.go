package sandbox

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

// The states that only list shows.
const (
	stateUnreachable = "unreachable"
	stateExited      = "exited"
	// stateStored is a lasting profile with no container.
	stateStored = "stored"
)

// manager answers the calls that list and remove sandboxes.
type manager struct {
	engines  *engineSet
	registry *registry
	finder   *finder
	remover  *remover
	pruner   *pruner
	spares   *spares
}

// containerOrVolume is one row of the list: a container, or a lasting profile that has none.
type containerOrVolume struct {
	engine engine.Engine
	scope  scope
	// container is nil for a profile.
	container *engine.Container
	info      action.SandboxInfo
}

func (m *manager) inventory(ctx context.Context, call *target.Call) (all []containerOrVolume, err error) {
	ours := ownedBy(call.Settings.Owner())
	err = m.engines.onEach(call, func(e engine.Engine) error {
		containers, err := e.List(ctx, ours)
		if err != nil {
			return err
		}
		rows, _ := mapEach(containers, engineConcurrency, func(c engine.Container) (containerOrVolume, error) { return m.describe(ctx, e, c), nil })
		volumes, err := e.Volumes(ctx, ours)
		for _, v := range volumes {
			s := scopeFrom(v.Annotations)
			if !slices.ContainsFunc(rows, func(row containerOrVolume) bool { return row.scope == s && row.info.Persist }) {
				rows = append(rows, containerOrVolume{engine: e, scope: s,
					info: action.SandboxInfo{Name: v.Name, Owner: s.String(), State: stateStored, Engine: e.Name(), Persist: true}})
			}
		}
		all = append(all, rows...)
		return err
	})
	slices.SortFunc(all, func(a, b containerOrVolume) int {
		return cmp.Or(strings.Compare(a.info.Owner, b.info.Owner), strings.Compare(a.info.Name, b.info.Name))
	})
	return all, err
}

func (m *manager) describe(ctx context.Context, e engine.Engine, c engine.Container) containerOrVolume {
	state := map[engine.State]string{engine.Starting: stateStarting, engine.Running: stateUnreachable, engine.Exited: stateExited}[c.State]
	if c.State == engine.Running {
		ctx, cancel := context.WithTimeout(ctx, briefTimeout)
		defer cancel()
		inst, err := m.registry.adopt(ctx, e, c)
		if err == nil {
			_, err = inst.refresh(ctx)
		}
		if err == nil {
			info := instanceInfo(inst)
			if info.MemoryBytes == 0 {
				info.MemoryBytes, _ = e.Memory(ctx, c) // Left out where nobody knows it.
			}
			return containerOrVolume{e, inst.scope(), &c, info}
		}
	}
	s := m.registry.scopeOf(c)
	return containerOrVolume{e, s, &c, containerInfo(e, c, s, state)}
}

func containerInfo(e engine.Engine, c engine.Container, s scope, state string) action.SandboxInfo {
	return action.SandboxInfo{Name: c.Name, Owner: s.String(), State: state, Engine: e.Name(), Image: c.Annotations[imageAnnotation], CreatedAt: c.Created}
}

func instanceInfo(inst *instance) action.SandboxInfo {
	status := inst.status()
	info := containerInfo(inst.engine, inst.container, inst.scope(), inst.state())
	info.MemoryBytes, info.Persist, info.Viewers, info.Outdated = status.MemoryBytes, status.Persistent, status.Viewers, inst.outdated.Load()
	if status.Claim != nil {
		info.LastUsedAt = status.LastUse
	}
	return info
}

func (m *manager) list(ctx context.Context, call *target.Call) (action.Reply, error) {
	rows, err := m.inventory(ctx, call)
	if err != nil {
		return nil, err
	}
	reply := &action.SandboxesReply{Sandboxes: []action.SandboxInfo{}}
	plans := newPlanCache(m.engines, call.Settings)
	for _, row := range rows {
		if row.container != nil && !row.scope.isPool() {
			p := plans.of(ctx, row.scope)
			row.info.Outdated = p != nil && !p.matches(*row.container)
		}
		reply.Sandboxes = append(reply.Sandboxes, row.info)
	}
	return reply, nil
}

func (m *manager) prune(ctx context.Context, call *target.Call) (action.Reply, error) {
	reply := &action.RemovedReply{Removed: []string{}}
	return reply, m.engines.onEach(call, func(e engine.Engine) error {
		removed, err := m.pruner.sweep(ctx, e)
		reply.Removed = append(reply.Removed, removed...)
		return err
	})
}

func (m *manager) remove(ctx context.Context, call *target.Call, params action.RemoveSandbox) (action.Reply, error) {
	if params.All && params.Name != "" {
		return nil, action.Errorf(action.InvalidRequest, "give a name or all, not both")
	}
	if params.All {
		m.spares.takeWanted() // Or one would appear afterwards.
	}
	rows, err := m.inventory(ctx, call)
	if err != nil {
		return nil, err
	}
	own := scopeOf(call.Settings, call.Caller)
	rows = slices.DeleteFunc(rows, func(row containerOrVolume) bool {
		if params.Name == "" {
			return !params.All && row.scope != own
		}
		return params.Name != row.info.Name && params.Name != row.info.Owner
	})
	if len(rows) == 0 && params.Name != "" {
		return nil, action.Errorf(action.NotFound, "no sandbox has the name or owner %q; `sandbox-browser sandbox list` shows them", params.Name)
	}
	names, err := mapEach(rows, engineConcurrency, func(row containerOrVolume) ([]string, error) { return m.removeRow(ctx, call, row, params.Data) })
	reply := &action.RemovedReply{Removed: append([]string{}, slices.Concat(names...)...)}
	slices.Sort(reply.Removed)
	return reply, err
}

func (m *manager) removeRow(ctx context.Context, call *target.Call, row containerOrVolume, withData bool) (names []string, err error) {
	if row.info.Persist && !withData {
		call.Note("Stored logins were kept; --data removes them too.")
	}
	unlock, err := m.remover.locks.lock(ctx, row.scope)
	if err != nil {
		return nil, err
	}
	defer unlock()
	if row.container != nil {
		if err := m.remover.remove(ctx, row.engine, *row.container, &loss{why: "was removed by the operator"}); err != nil {
			return nil, err
		}
		names = append(names, row.container.Name)
	}
	if !withData {
		return names, nil
	}
	volumes, err := m.remover.removeProfile(ctx, row.engine, call.Settings.Owner(), row.scope)
	return append(names, volumes...), err
}

func (m *manager) stop(ctx context.Context, call *target.Call) (action.Reply, error) {
	_, wasRunning, err := m.removeOwn(ctx, call, false)
	return &action.StopReply{Stopped: wasRunning, StatusReply: *statusOf(call, nil)}, err
}

// resetProfile has nowhere to move a volume to, so it removes it.
func (m *manager) resetProfile(ctx context.Context, call *target.Call) (action.Reply, error) {
	names, _, err := m.removeOwn(ctx, call, true)
	if err != nil || len(names) == 0 {
		return &action.ResetProfileReply{}, err
	}
	call.Note("The sandbox's profile was deleted, not moved aside.")
	return &action.ResetProfileReply{Moved: true, From: names[len(names)-1]}, nil
}

// removeOwn removes the caller's own sandbox. Only the operator may take it from a person who has control.
func (m *manager) removeOwn(ctx context.Context, call *target.Call, withData bool) (names []string, wasRunning bool, err error) {
	s := scopeOf(call.Settings, call.Caller)
	p, err := draftPlan(m.engines, call.Settings, s)
	if err != nil {
		return nil, false, err
	}
	unlock, err := m.remover.locks.lock(ctx, s)
	if err != nil {
		return nil, false, err
	}
	defer unlock()
	found, err := m.finder.find(ctx, p, s)
	if err != nil {
		return nil, false, err
	}
	if inst := m.registry.ofScope(s); inst != nil && inst.alive() && !slices.Contains(found.alive, inst) {
		found.alive = append(found.alive, inst) // It was made under another engine or owner.
	}
	remove := func(e engine.Engine, c engine.Container) {
		target.MarkStarted(call)
		names, err = append(names, c.Name), errors.Join(err, m.remover.remove(ctx, e, c, lostToStop))
	}
	for _, inst := range found.alive {
		if !call.Caller.Operator && inst.personHasControl(ctx) {
			return nil, false, errHandedOff
		}
		inst.page.ForgetCurrentTab(call.Caller)
		remove(inst.engine, inst.container)
	}
	for _, c := range found.dead {
		remove(p.engine, c)
	}
	if err == nil && withData {
		var volumes []string
		volumes, err = m.remover.removeProfile(ctx, p.engine, p.owner, s)
		names = append(names, volumes...)
	}
	return names, len(found.alive) > 0, err
}
