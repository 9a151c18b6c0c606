package cli

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/openclaw"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
)

const dryRunFlag = "dry-run"

func (p *program) openClawCommands() []command {
	installing := func(run func(openclaw.Installer, *cli.Context) error) cli.ActionFunc {
		return func(ctx *cli.Context) error {
			if _, err := p.localDataDir(); err != nil {
				return err
			}
			daemon, err := p.client()
			if err != nil {
				return err
			}
			return run(openclaw.Installer{
				Settings: p.settingsOptions(), Service: daemon, Say: func(line string) { _ = p.print(line) },
				Confirm: func() bool { return !ctx.Bool(dryRunFlag) && p.confirm(ctx) },
			}, ctx)
		}
	}
	flags := []cli.Flag{boolFlag(dryRunFlag, "Only show the changes")}
	return []command{
		withArgumentCheck(command{usage: "openclaw install", help: "Become OpenClaw's browser tool", flags: flags,
			run: installing(func(i openclaw.Installer, ctx *cli.Context) error { return i.Install(ctx.Context) })}),
		withArgumentCheck(command{usage: "openclaw uninstall", help: "Put back what install changed", flags: flags,
			run: installing(func(i openclaw.Installer, ctx *cli.Context) error { return i.Uninstall(ctx.Context) })}),
		{usage: "openclaw bridge", help: "Serve one operation of the plugin", run: p.serveBridge},
	}
}

// confirm asks only a person at a terminal.
func (p *program) confirm(ctx *cli.Context) bool {
	file, isFile := p.Stdin.(*os.File)
	if !isFile || !term.IsTerminal(int(file.Fd())) {
		return true
	}
	_, _ = fmt.Fprint(p.Stderr, "Go ahead? [Y/n] ")
	agreed := make(chan bool, 1)
	go func() {
		defer contain.Panic()
		answer, err := bufio.NewReader(file).ReadString('\n')
		agreed <- err == nil && slices.Contains([]string{"", "y", "yes"}, strings.ToLower(strings.TrimSpace(answer)))
	}()
	select {
	case yes := <-agreed:
		return yes
	case <-ctx.Done():
		return false
	}
}

func (p *program) serveBridge(ctx *cli.Context) error {
	daemon, err := p.client()
	if err != nil {
		return err
	}
	return openclaw.Bridge{Service: daemon, Settings: p.settingsOptions()}.Serve(ctx.Context, p.Stdin, p.Stdout)
}
