package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/doctor"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/target"
	"github.com/sandboxbrowser/sandbox-browser/internal/cdp"
	"github.com/sandboxbrowser/sandbox-browser/internal/imageinfo"
)

// oldChromium is two of Chromium's release cycles: by then there are security fixes that the image lacks.
const oldChromium = 60 * 24 * time.Hour

// diagnostics answers the doctor action.
type diagnostics struct {
	engines     *engineSet
	provisioner *provisioner
	remover     *remover
	crlSets     *crlSets
}

// checklist collects the checks of one doctor call.
type checklist struct{ checks []action.Check }

func (l *checklist) add(id string, status action.CheckStatus, summary, fix string) {
	label := strings.ToUpper(id[:1]) + strings.ReplaceAll(id[1:], "-", " ")
	l.checks = append(l.checks, action.Check{ID: id, Label: label, Status: status, Summary: summary, FixHint: fix})
}

func (l *checklist) failed() bool {
	return slices.ContainsFunc(l.checks, func(c action.Check) bool { return c.Status == action.CheckFail })
}

func (d *diagnostics) run(ctx context.Context, call *target.Call, deep bool) action.Reply {
	list := checklist{checks: []action.Check{doctor.Settings(call.Settings)}}
	inst := d.checkAll(ctx, call, &list, deep)
	return doctor.Reply(call, statusOf(call, inst), list.checks)
}

// checkAll stops at a failure that would make every later check fail. It returns the caller's sandbox, if one runs.
func (d *diagnostics) checkAll(ctx context.Context, call *target.Call, list *checklist, deep bool) *instance {
	s := scopeOf(call.Settings, call.Caller)
	p, err := draftPlan(d.engines, call.Settings, s)
	if err != nil {
		list.add("engine", action.CheckFail, err.Error(), "Set "+browserKey+".engine.")
		return nil
	}
	quick, cancel := context.WithTimeout(ctx, call.Request.Timeout())
	defer cancel()
	checks := p.engine.Check(quick, p.spec)
	for _, check := range checks {
		list.add(check.ID, action.CheckStatus(check.Status), check.Summary, check.Fix)
	}
	if checks[0].Status == engine.Fail {
		return nil
	}
	list.image(quick, p)
	list.settings(p)
	if list.failed() {
		return nil
	}

	own, err := d.provisioner.lookUp(ctx, s, false)
	if !p.image.Simulated {
		list.checks = append(list.checks, d.crlSets.doctorCheck(ctx, s, own))
	}
	inst := own
	if err == nil && (own == nil || own.outdated.Load() || deep) {
		// Only a start shows whether the settings work. The caller's tabs and profile are left as they are.
		trial := scope{kind: trialKind, agent: s.agent, session: rand.Text()}
		if inst, err = d.provisioner.provision(ctx, trial, true); err == nil {
			defer func() {
				if err := d.remover.abandon(ctx, inst); err != nil {
					call.Note("The trial sandbox %s is left for the next prune: %v", inst.container.Name, err)
				}
			}()
		} else if isFull(err) && own != nil {
			inst, err = own, nil
		}
	}
	if list.start(call, inst, err) && list.relay(ctx, inst) && deep {
		list.checks = append(list.checks, doctor.Page(ctx, inst.page.Do, call))
	}
	return own
}

func (l *checklist) image(ctx context.Context, p *plan) {
	if err := p.resolve(ctx); errors.Is(err, action.InvalidRequest) {
		l.add("user", action.CheckFail, err.Error(), "Remove "+dockerKey+".user.")
		return
	} else if err != nil {
		l.add("image", action.CheckFail, err.Error(), p.buildCommand())
		return
	}
	if p.image.ID == "" {
		l.add("image", action.CheckInfo, p.spec.Image+" is pulled by the engine, which does not show its labels", "")
		return
	}
	l.add("image", action.CheckPass, p.spec.Image, "")
	version := p.image.Labels[imageinfo.ChromiumVersionLabel]
	packaged, err := time.Parse(time.RFC3339, p.image.Labels[imageinfo.ChromiumDateLabel])
	age := time.Since(packaged)
	summary := fmt.Sprintf("%s, %d days old", version, int(age.Hours()/24))
	switch refresh := p.buildCommand() + " --refresh"; {
	case err != nil:
		l.add("chromium", action.CheckWarn, "the image does not say how old its Chromium is", refresh)
	case age > oldChromium:
		l.add("chromium", action.CheckWarn, summary+", so it lacks security fixes", refresh)
	default:
		l.add("chromium", action.CheckPass, summary, "")
	}
}

func (l *checklist) settings(p *plan) {
	if !p.Browser.ChromiumSandbox {
		l.add("chromium-sandbox", action.CheckWarn, "off, so only the container confines a page", "Remove "+browserKey+".chromiumSandbox.")
	} else if !p.Browser.ConfineNetwork {
		l.add("confinement", action.CheckWarn, "off, so code that escapes Chromium has the container's network", "Remove "+browserKey+".confineNetwork.")
	}
	if p.Browser.Persist && p.Browser.WarmPool > 0 {
		l.add("warm-pool", action.CheckWarn, "unused, because a sandbox with persist must start with its own volume", "Remove "+browserKey+".warmPool, or persist.")
	}
}

func (l *checklist) start(call *target.Call, inst *instance, err error) bool {
	switch {
	case err == nil && inst.scope().kind == trialKind:
		l.add("start", action.CheckPass, "a trial sandbox started "+inst.status().Browser, "")
	case err == nil:
		l.add("start", action.CheckPass, inst.container.Name+" is running "+inst.status().Browser, "")
	case errors.Is(err, errSourceRefused):
		l.add("relay", action.CheckFail, action.AsError(err).Message, "Correct or remove "+browserKey+".cdpSourceRange.")
	case isFull(err):
		l.add("start", action.CheckFail, toActionError(err, call.Caller).Error(), "sandbox-browser sandbox prune")
	default:
		// The summary is not marked as a page's words, so the container's log stays out of it.
		l.add("start", action.CheckFail, action.AsError(err).Message, "`sandbox-browser start --target sandbox` shows the container's last output.")
	}
	return err == nil
}

func (l *checklist) relay(ctx context.Context, inst *instance) bool {
	if inst.personHasControl(ctx) {
		l.add("relay", action.CheckInfo, "closed while a person has control", "")
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, adminTimeout)
	defer cancel()
	if _, err := cdp.Discover(ctx, inst.relay); err != nil {
		l.add("relay", action.CheckFail, inst.relayError(ctx, err).Error(), "sandbox-browser stop --target sandbox")
		return false
	}
	if status, _ := inst.refresh(ctx); status.RefusedSource != "" {
		l.add("relay", action.CheckWarn, "answers this controller, but has refused "+status.RefusedSource,
			"If that is another replica, add it to "+browserKey+".cdpSourceRange.")
		return true
	}
	l.add("relay", action.CheckPass, "answers with this sandbox's token", "")
	return true
}
