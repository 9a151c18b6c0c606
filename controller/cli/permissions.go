package cli

import (
	"encoding/json"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// permissionFlags narrow what the settings allow an agent, for token create and mcp.
func permissionFlags() []cli.Flag {
	list := func(name, help string) cli.Flag { return &cli.StringSliceFlag{Name: name, Usage: help} }
	return []cli.Flag{
		list("browsers", "The `BROWSERS` that it may use: sandbox, host, host:PROFILE, node, node:NAME or node:NAME/PROFILE"),
		list("sites", "The `SITES` that its tabs may open, such as example.com,*.example.com"),
		list("writes", "The `RULE` for its writes: allow, ask or deny. SITE=RULE sets it for one site"),
		list("reads", "A `SITE/PATH` whose POST requests and WebSockets only read"),
		textFlag("script", "Whether it may run script, or set cookies or storage: allow or deny. Default: deny if writes are limited"),
		textFlag("upload", "Whether it may upload files: allow or deny"),
		textFlag("download", "Whether it may download files: allow or deny"),
	}
}

// limitedCaller is the caller that the global options and permissionFlags describe.
func (p *program) limitedCaller(ctx *cli.Context) (action.Caller, error) {
	list := func(name string) (items []string) {
		for _, value := range ctx.StringSlice(name) {
			items = append(items, strings.Split(value, ",")...)
		}
		return items
	}
	permissions := action.Permissions{Browsers: list("browsers"), Sites: list("sites"), Reads: ctx.StringSlice("reads"), SiteWrites: map[string]action.WriteRule{}}
	for _, entry := range list("writes") {
		site, rule, forSite := strings.Cut(entry, "=")
		switch {
		case forSite:
			permissions.SiteWrites[site] = action.WriteRule(rule)
		case entry == "" || permissions.Writes != "":
			return action.Caller{}, action.Errorf(action.InvalidRequest, "--writes takes one of allow, ask and deny, and any number of SITE=RULE")
		default:
			permissions.Writes = action.WriteRule(entry)
		}
	}
	for name, into := range map[string]**bool{"script": &permissions.Script, "upload": &permissions.Upload, "download": &permissions.Download} {
		if value := ctx.String(name); value == "allow" || value == "deny" {
			*into = new(value == "allow")
		} else if ctx.IsSet(name) {
			return action.Caller{}, action.Errorf(action.InvalidRequest, "--%s must be allow or deny", name)
		}
	}
	if err := permissions.Check(); err != nil {
		return action.Caller{}, action.Errorf(action.InvalidRequest, "--%s", strings.Replace(err.Error(), "siteWrites", "writes", 1))
	}
	return p.caller().Narrow(permissions), nil
}

func describePermissions(permissions *action.Permissions) string {
	if permissions == nil {
		return ""
	}
	encoded, _ := json.Marshal(permissions) // It is plain data.
	return ", permissions " + string(encoded)
}
