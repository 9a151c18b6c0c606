package cli

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sandboxbrowser/sandbox-browser/controller"
	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/client"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/service"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/mcp"
	"github.com/sandboxbrowser/sandbox-browser/internal/bom"
)

const (
	defaultLogLines = 200
	maxSecretBytes  = 8 << 10
)

func (p *program) serviceCommands() []command {
	return []command{
		withArgumentCheck(command{usage: "serve", example: "--listen 0.0.0.0:18791 --allow-host browser.internal", help: "Run the service in the foreground", run: p.serve, flags: []cli.Flag{
			textFlag("listen", "`ADDRESS` of the control API. Off loopback it speaks TLS, and needs a configured secret"),
			&cli.StringSliceFlag{Name: "allow-host", Usage: "A `NAME` by which clients reach the control API"},
			&cli.BoolFlag{Name: client.BackgroundFlag, Hidden: true},
		}}),
		withArgumentCheck(command{usage: "mcp", example: "--target sandbox --session research", help: "Offer the browser tool over MCP, on standard input and output", run: p.serveMCP, flags: append(permissionFlags(), allowFlag())}),
		withArgumentCheck(command{usage: "node", example: "--join CODE", help: "Offer this machine's browsers to a gateway", run: p.runNode, flags: []cli.Flag{
			textFlag("join", "The `CODE` from nodes invite, or - for standard input. Needed only the first time"),
		}}),
		withArgumentCheck(command{usage: "service stop", help: "Let running calls finish, and end the service. Browsers keep running", run: p.stopService}),
		withArgumentCheck(command{usage: "service logs", example: "--lines 20", help: "Print the end of the service's log", run: p.printLogs, flags: []cli.Flag{
			&cli.StringFlag{Name: "lines", Usage: "How many lines", Value: strconv.Itoa(defaultLogLines)},
		}}),
	}
}

func (p *program) serve(ctx *cli.Context) error {
	options := service.Options{
		Settings: p.settingsOptions(), Engines: p.Engines, Listen: ctx.String("listen"), AllowedHosts: ctx.StringSlice("allow-host"), Log: p.Stderr,
	}
	if !ctx.Bool(client.BackgroundFlag) {
		return service.Serve(ctx.Context, options)
	}
	options.Log, options.StartReport = nil, p.Stdout
	if service.Serve(ctx.Context, options) != nil {
		return errReported
	}
	return nil
}

// serveMCP is a client of the service, so that the model shares its browsers with commands and with other clients.
func (p *program) serveMCP(ctx *cli.Context) error {
	daemon, err := p.client()
	if err != nil {
		return err
	}
	where, err := action.Request{Target: action.Target(p.target), Params: action.Status{}}.Check()
	if err != nil {
		return err
	}
	caller, err := p.limitedCaller(ctx)
	if err != nil {
		return err
	}
	binding := mcp.Binding{Caller: caller, Elicit: true, Default: action.Route{Target: where.Target, Node: p.node, Profile: p.profile}}
	// A token has settled who the caller is.
	binding.Caller.Sandboxed = p.sandboxed || where.Target == action.Sandbox && p.token == ""
	running, end := context.WithCancel(ctx.Context)
	defer end()
	browser, err := withAllowed(running, daemon, &binding, ctx.StringSlice("allow"))
	if err != nil {
		return err
	}
	err = mcp.New(browser).ServeStreams(running, p.Stdin, p.Stdout, binding)
	if errors.Is(err, context.Canceled) || errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (p *program) runNode(ctx *cli.Context) error {
	code, err := p.secretArgument(ctx.String("join"))
	if err != nil {
		return err
	}
	settings, err := config.Load(p.settingsOptions())
	if err != nil {
		return err
	}
	log := slog.New(slog.NewJSONHandler(p.Stderr, nil))
	local, err := controller.New(controller.Options{Settings: settings, Log: log})
	if err != nil {
		return err
	}
	err = controller.RunNode(ctx.Context, local, controller.NodeOptions{JoinCode: code})
	if ctx.Err() != nil {
		err = nil
	}
	return errors.Join(err, local.Close())
}

// secretArgument reads standard input in place of "-", which keeps a secret out of the list of processes.
func (p *program) secretArgument(given string) (string, error) {
	if given != "-" {
		return given, nil
	}
	text, err := io.ReadAll(bom.Decode(io.LimitReader(p.Stdin, maxSecretBytes)))
	return strings.TrimSpace(string(text)), err
}

func (p *program) localDataDir() (string, error) {
	if p.url != "" {
		return "", action.Errorf(action.InvalidRequest, "this command is for this machine's service; leave out --url and SANDBOX_BROWSER_URL")
	}
	return config.DataDir(p.settingsOptions())
}

func (p *program) stopService(ctx *cli.Context) error {
	dataDir, err := p.localDataDir()
	if err != nil {
		return err
	}
	stopped, err := client.Stop(ctx.Context, dataDir)
	if err != nil {
		return err
	}
	text := "No service was running."
	if stopped {
		text = "The service has stopped."
	}
	return p.report(outcome{OK: true, Stopped: &stopped}, text)
}

func (p *program) printLogs(ctx *cli.Context) error {
	count, err := strconv.Atoi(ctx.String("lines"))
	if err != nil || count < 1 {
		return action.Errorf(action.InvalidRequest, "--lines must be a whole number from 1")
	}
	dataDir, err := p.localDataDir()
	if err != nil {
		return err
	}
	lines, crashes, err := client.Logs(dataDir, count)
	if err != nil {
		return err
	}
	if len(lines) == 0 {
		p.printStderr("No service has logged anything in " + dataDir)
	}
	if crashes != "" {
		p.printStderr("A service has written to its standard error, as one does when it crashes: see " + crashes)
	}
	return p.print(strings.TrimSuffix(strings.Join(lines, ""), "\n"))
}
