package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/audit"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/limits"
)

func (p *program) logCommand() command {
	return withArgumentCheck(command{
		usage: "log", example: "--session research --site example.com --since 2h", run: p.printAudit,
		help: "Show what agents did, from the audit log. --session and --agent choose whose",
		flags: []cli.Flag{
			textFlag("site", "Only what concerns this `HOST`, or *.HOST"),
			textFlag("since", "Only from this `TIME` on: an age such as 90m, or a local time such as 2026-01-31 or '2026-01-31 14:00'"),
			textFlag("until", "Only up to this `TIME`"),
			&cli.StringFlag{Name: "lines", Usage: "How many of the last entries", Value: strconv.Itoa(defaultLogLines)},
			boolFlag("follow", "Go on as entries are written"),
		},
	})
}

func timeFlag(ctx *cli.Context, name string, otherwise time.Time) (time.Time, error) {
	if !ctx.IsSet(name) {
		return otherwise, nil
	}
	if age, err := time.ParseDuration(ctx.String(name)); err == nil {
		return time.Now().Add(-age), nil
	}
	for _, layout := range []string{time.DateOnly, "2006-01-02 15:04", time.DateTime, time.RFC3339} {
		if at, err := time.ParseInLocation(layout, ctx.String(name), time.Local); err == nil {
			return at, nil
		}
	}
	return otherwise, action.Errorf(action.InvalidRequest, "--%s must be an age such as 90m or 48h, or a time such as 2026-01-31 or '2026-01-31 14:00'", name)
}

func (p *program) auditFilter(ctx *cli.Context) (func(audit.Entry) bool, error) {
	since, sinceErr := timeFlag(ctx, "since", time.Time{})
	until, untilErr := timeFlag(ctx, "until", time.Now().AddDate(100, 0, 0))
	site := limits.Set{{}}
	if ctx.IsSet("site") {
		site[0].Sites = []string{ctx.String("site")}
	}
	if site[0].Check() != nil {
		return nil, action.Errorf(action.InvalidRequest, "--site must be a host such as example.com or *.example.com, with no scheme or path")
	}
	return func(e audit.Entry) bool {
		caller := cmp.Or(e.Caller, &action.Caller{})
		return !e.Time.Before(since) && !e.Time.After(until) && slices.ContainsFunc(e.URLs(), site.AllowsSite) &&
			(p.session == "" || p.session == caller.Session) && (p.agent == "" || strings.EqualFold(p.agent, caller.Agent))
	}, cmp.Or(sinceErr, untilErr)
}

func (p *program) printAudit(ctx *cli.Context) error {
	count, err := strconv.Atoi(ctx.String("lines"))
	if err != nil || count < 1 {
		return action.Errorf(action.InvalidRequest, "--lines must be a whole number from 1")
	}
	wanted, err := p.auditFilter(ctx)
	if err == nil {
		_, err = p.localDataDir()
	}
	if err != nil {
		return err
	}
	settings, err := config.Load(p.settingsOptions())
	if err != nil {
		return err
	}
	if !settings.Service.Audit.Enabled {
		p.warn("service.audit.enabled is false, so nothing new is recorded")
	}

	var last []func()
	var heading string
	var printErr error
	following := false
	err = audit.Read(ctx.Context, settings.AuditPath(), func(e audit.Entry, line []byte) {
		if !wanted(e) {
			return
		}
		show := func() {
			text := strings.TrimSpace(string(line))
			if !p.json {
				if text = e.Text(); headingOf(e) != heading {
					heading = headingOf(e)
					text = heading + "\n" + text
				}
			}
			printErr = cmp.Or(printErr, p.print(text))
		}
		if following {
			show()
		} else if last = append(last, show); len(last) > count {
			last = last[1:]
		}
	}, func() bool {
		for _, show := range last {
			show()
		}
		if following = ctx.Bool("follow"); len(last) == 0 && !following {
			p.printStderr("No such entry is in " + settings.AuditPath())
		}
		return following
	})
	return cmp.Or(err, printErr)
}

func headingOf(e audit.Entry) string {
	day := e.Time.Local().Format(time.DateOnly)
	if e.Caller == nil {
		return fmt.Sprintf("== %s, %s %s", day, e.Target, cmp.Or(e.Owner, e.Profile))
	}
	return fmt.Sprintf("== %s, session %q of agent %q", day, cmp.Or(e.Caller.Session, action.MainSession), cmp.Or(e.Caller.Agent, action.MainSession))
}
