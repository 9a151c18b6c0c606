package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/urfave/cli/v2"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/tokens"
)

func (p *program) tokenCommands() []command {
	return []command{
		withArgumentCheck(command{
			usage: "token create", example: "--session research --sandboxed --ttl 24h", run: p.createToken,
			help:  "Print a new token for the caller that --session, --agent and --sandboxed describe",
			flags: append([]cli.Flag{textFlag("ttl", "Its `LIFETIME`, such as 90m or 24h. Default: until it is revoked")}, permissionFlags()...),
		}),
		withArgumentCheck(command{usage: "token list", help: "List the tokens that are in force", run: p.listTokens}),
		withArgumentCheck(command{usage: "token revoke <id>", example: "3f9c2a7be01d44c8a1f0", help: "End a token. With - as its id, read the token itself from standard input", run: p.revokeToken}),
	}
}

func (p *program) createToken(ctx *cli.Context) (err error) {
	var lifetime time.Duration
	if ctx.IsSet("ttl") {
		if lifetime, err = time.ParseDuration(ctx.String("ttl")); err != nil || lifetime < time.Second {
			return action.Errorf(action.InvalidRequest, "--ttl must be one second or more, written like 30s, 90m or 24h")
		}
	}
	caller, err := p.limitedCaller(ctx)
	if err != nil {
		return err
	}
	daemon, err := p.client()
	if err != nil {
		return err
	}
	made, err := daemon.CreateToken(ctx.Context, caller, lifetime)
	if err != nil {
		return err
	}
	if !p.json {
		p.printStderr(describeToken(made.Info))
		for _, note := range made.Notes {
			p.printStderr(note)
		}
		p.printStderr("It is shown only now. End it with: sandbox-browser token revoke " + made.ID)
	}
	return p.report(made, made.Token)
}

func describeToken(info tokens.Info) string {
	text := fmt.Sprintf("%s: session %q", info.ID, info.Caller.Session)
	if info.Caller.Agent != "" {
		text += fmt.Sprintf(", agent %q", info.Caller.Agent)
	}
	if info.Caller.Sandboxed {
		text += ", sandboxed"
	}
	if !info.ExpiresAt.IsZero() {
		text += ", until " + info.ExpiresAt.Format(time.RFC3339)
	}
	return text + describePermissions(info.Caller.Permissions)
}

func (p *program) listTokens(ctx *cli.Context) error {
	daemon, err := p.client()
	if err != nil {
		return err
	}
	list, err := daemon.Tokens(ctx.Context)
	if err != nil {
		return err
	}
	lines := []string{fmt.Sprintf("%d token(s)", len(list.Tokens))}
	for _, info := range list.Tokens {
		lines = append(lines, describeToken(info))
	}
	return p.report(list, strings.Join(lines, "\n"))
}

func (p *program) revokeToken(ctx *cli.Context) error {
	id, err := p.secretArgument(ctx.Args().First())
	if err != nil {
		return err
	}
	daemon, err := p.client()
	if err != nil {
		return err
	}
	revoked, err := daemon.RevokeToken(ctx.Context, id)
	if err != nil {
		return err
	}
	if revoked.Warning != "" {
		p.warn(revoked.Warning)
	}
	return p.report(revoked, "Revoked "+revoked.ID)
}
