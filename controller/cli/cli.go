// Package cli is the sandbox-browser command.
package cli

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/client"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/internal/version"
)

const programName = "sandbox-browser"

// Options are the command's engines and standard streams.
type Options struct {
	// Engines returns the container engines that serve and node offer.
	Engines        func(*config.Settings) []engine.Engine
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// program is one run of the command, with its global flags.
type program struct {
	Options
	configPath, url, token, ca     string
	target, profile, node, timeout string
	session, agent                 string
	sandboxed, json                bool
	fenced, forModel               bool
	// typed are the global options of the line itself, not of the environment.
	typed []string
}

// errReported ends a command that has already said how it failed.
var errReported = errors.New("reported")

// Run runs a command line, given without the program's name, and returns the exit status.
//
// To start the service in the background it runs the program's own executable, which must pass its arguments here.
func Run(ctx context.Context, args []string, options Options) int {
	p := &program{Options: options}
	err := p.run(ctx, args)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		p.printError(err)
	}
	return 1
}

func (p *program) run(ctx context.Context, args []string) error {
	root := p.commandTree()
	if len(args) > 0 && args[0] == completeWord {
		return p.print(strings.Join(complete(root, args[1:]), "\n"))
	}
	line := scan(root, args)
	p.json = slices.Contains(line.global, "--json") // So that a mistake in the line is reported as JSON too.
	p.typed = line.global
	if line.err != nil {
		return line.err
	}
	if len(line.words) > 0 { // Setting up the other commands would only cost time.
		root.Subcommands = []*cli.Command{root.Command(line.words[0])}
	}
	app := &cli.App{
		Name: programName, HelpName: programName, Usage: "a real browser for AI agents",
		UsageText: programName + " [global options] COMMAND [arguments] [options]",
		Description: "Start with:\n\n  sandbox-browser open https://example.com\n  sandbox-browser snapshot\n  sandbox-browser click e5\n\n" +
			"Options may stand before or after arguments. Put -- before an argument that begins with a dash.",
		Version: version.String(), Flags: root.Flags, Commands: root.Subcommands,
		Reader: p.Stdin, Writer: p.Stdout, ErrWriter: p.Stderr,
		HideHelpCommand: true, DisableSliceFlagSeparator: true,
		ExitErrHandler: func(*cli.Context, error) {}, OnUsageError: usageError,
	}
	return app.RunContext(ctx, line.flagsFirst())
}

func usageError(c *cli.Context, err error, _ bool) error {
	return action.Errorf(action.InvalidRequest, "%w; see: %s --help", err, c.Command.HelpName)
}

func (p *program) globalFlags() []cli.Flag {
	text := func(into *string, name, variable, help string) cli.Flag {
		flag := &cli.StringFlag{Name: name, Usage: help, Destination: into}
		if variable != "" {
			flag.EnvVars = []string{"SANDBOX_BROWSER_" + variable}
		}
		return flag
	}
	toggle := func(into *bool, name, help string, variables ...string) cli.Flag {
		return &cli.BoolFlag{Name: name, Usage: help, Destination: into, EnvVars: variables, DisableDefaultText: true}
	}
	return []cli.Flag{
		text(&p.configPath, "config", "CONFIG", "Settings `FILE`. Default: OpenClaw's"),
		text(&p.target, "target", "TARGET", "Where the browser runs: sandbox, host or node"),
		text(&p.profile, "browser-profile", "PROFILE", "Browser profile"),
		text(&p.node, "node", "NODE", "Name of a node"),
		text(&p.session, "session", "SESSION", "Session `KEY`. Default: main"),
		text(&p.agent, "agent", "", "Agent whose settings apply. Default: main"),
		toggle(&p.sandboxed, "sandboxed", "Act as a sandboxed session"),
		toggle(&p.json, "json", "Print the HTTP API's JSON"),
		toggle(&p.fenced, "fenced", "Print what a model should be given, with page content marked as untrusted", "SANDBOX_BROWSER_FENCED"),
		toggle(&p.forModel, "for-model", "Use the defaults and limits that the tool has for a model. --fenced does too"),
		text(&p.timeout, "timeout", "", "Time limit in `MS`, where --timeout-ms is not given"),
		text(&p.url, "url", "URL", "Use the service at this http(s) `URL`, not this machine's. It goes before the command"),
		text(&p.ca, "ca", "CA", "PEM `FILE` with the certificate of the service at --url, or its authority. Default: the system's authorities"),
		text(&p.token, "token", "TOKEN", "Credential for --url. Prefer the variable: other users can see arguments"),
	}
}

func (p *program) settingsOptions() config.Options { return config.Options{Path: p.configPath} }

func (p *program) caller() action.Caller {
	return action.Caller{Session: p.session, Agent: p.agent, Sandboxed: p.sandboxed, Operator: true}
}

func isGatewaySocket(url string) bool {
	return strings.HasPrefix(url, "ws://") || strings.HasPrefix(url, "wss://")
}

func (p *program) client() (*client.Client, error) {
	switch {
	case isGatewaySocket(p.url):
		p.warn("--url names a gateway's WebSocket, and is ignored: this machine's service answers instead")
	case p.url != "":
		return client.Remote(p.url, p.token, p.ca)
	}
	return client.Local(p.settingsOptions(), p.token, p.warn), nil
}
