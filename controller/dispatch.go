package controller

import (
	"context"
	"errors"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/doctor"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
)

// startAllowance is the most that a call may take beyond its own timeout, to start a browser or to have a person
// approve an attachment. Each of those has a shorter limit, with a better message.
const startAllowance = 5 * time.Minute

// dispatch hands a call to its target.
func (c *Controller) dispatch(ctx context.Context, call *Call) (action.Reply, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if call.Files == nil {
		call.Files = files.For(call.Settings.Service.Files, call.Caller)
	}
	ctx, cancel := context.WithTimeout(ctx, call.Request.Timeout()+startAllowance)
	defer cancel()
	ctx, cutOff := context.WithCancelCause(ctx)
	defer cutOff(nil)
	defer context.AfterFunc(c.life, func() { cutOff(target.ErrCutOff) })()

	if reply, err := c.serveApprovals(ctx, call); reply != nil || err != nil {
		return reply, err
	}
	if params, allows := call.Request.Params.(action.Allow); allows {
		return c.serveAllow(call, params)
	}
	if params, reads := call.Request.Params.(action.ReadFile); reads {
		return readFile(call, params)
	}
	c.openAllowances(call)
	reply, err := c.serveWithVault(ctx, call, func(ctx context.Context, call *Call) (action.Reply, error) {
		return c.targets[call.Route.Target].Do(ctx, call)
	})
	if report, ok := reply.(*action.DoctorReply); ok && err == nil {
		report.Checks = append(report.Checks, doctor.Files(call))
	}
	// A page says when its action starts. One on a whole browser has started unless its target refused it.
	refusal, described := errors.AsType[*action.Error](err)
	if call.Request.Spec().Scope == action.ScopeBrowser && (!described || ctx.Err() != nil || refusal.Code == action.Failed) {
		target.MarkStarted(call)
	}
	return reply, err
}

// readFile is served here, where a download ends up whichever browser made it.
func readFile(call *Call, params action.ReadFile) (action.Reply, error) {
	reply, err := call.Files.ReadText(params)
	if err != nil {
		return nil, err
	}
	return reply, nil
}
