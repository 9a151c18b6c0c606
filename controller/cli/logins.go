package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/vault"
	"github.com/sandboxbrowser/sandbox-browser/internal/bom"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

// storedSyntaxes are the commands that a login and a state have alike.
func storedSyntaxes(kind string) []actionSyntax {
	syntax := func(params action.Params, usage, example, help string, revoke bool) actionSyntax {
		s := withUsage(params, kind+" "+usage, example, "kind", "revoke")
		s.help = help
		s.adjust = func(_ *cli.Context, given values) error {
			if given["kind"] = kind; revoke {
				given["revoke"] = true
			}
			return nil
		}
		return s
	}
	return []actionSyntax{
		syntax(action.AllowStored{}, "allow <name> <who...>", "gitea agent:main", "Let agents or tokens use a "+kind+": agent:NAME or token:ID", false),
		syntax(action.AllowStored{}, "deny <name> <who...>", "gitea agent:main", "Take that right away", true),
		syntax(action.RemoveStored{}, "rm <name>", "gitea", "Remove a "+kind, false),
	}
}

// askForLogin reads the values that have no reference, a line each. They are never arguments, which others can see.
func askForLogin(ctx *cli.Context, given values) error {
	// A slip in the line is reported before anything is typed.
	name, _ := given["name"].(string)
	err := vault.CheckLogin(action.AddLogin{Name: name, URLs: ctx.StringSlice("url"), Allow: ctx.StringSlice("allow"), AllowHTTP: ctx.Bool("allow-http")})
	if err != nil || given["urls"] == nil {
		return err
	}
	ask := askLines(ctx.App.Reader)
	if file, ok := ctx.App.Reader.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		state, err := term.MakeRaw(int(file.Fd()))
		if err != nil {
			return err
		}
		defer func() { _ = term.Restore(int(file.Fd()), state) }()
		ask = askTerminal(file, ctx.App.ErrWriter)
	}
	for _, question := range [][2]string{{"username", "User name: "}, {"password", "Password: "}, {"totp", "TOTP secret or otpauth:// address (Enter for none): "}} {
		if field := question[0]; given[field+"From"] == nil {
			if given[field], err = askUntilDone(ctx.Context, ask, question[1], field != "username"); err != nil {
				return err
			}
		}
	}
	return nil
}

type asker func(prompt string, hidden bool) (string, error)

// askUntilDone gives way to a signal, which a read does not.
func askUntilDone(ctx context.Context, ask asker, prompt string, hidden bool) (string, error) {
	var answer string
	done := make(chan error, 1)
	go func() {
		var err error
		answer, err = ask(prompt, hidden)
		done <- err
	}()
	select {
	case err := <-done:
		return answer, err
	case <-ctx.Done():
		return "", ctx.Err()
	}
}

func askLines(input io.Reader) asker {
	lines := bufio.NewScanner(bom.Decode(input))
	return func(string, bool) (string, error) {
		lines.Scan()
		return lines.Text(), lines.Err()
	}
}

func askTerminal(input io.Reader, output io.Writer) asker {
	terminal := term.NewTerminal(struct {
		io.Reader
		io.Writer
	}{input, output}, "")
	return func(prompt string, hidden bool) (answer string, err error) {
		if terminal.SetPrompt(prompt); hidden {
			answer, err = terminal.ReadPassword(prompt)
		} else {
			answer, err = terminal.ReadLine()
		}
		if err != nil {
			return "", action.Errorf(action.Canceled, "nothing was stored")
		}
		return answer, nil
	}
}

func (p *program) stateFileCommands() []command {
	return []command{
		withArgumentCheck(command{
			usage: "state import <name> <file>", example: "gitea auth.json --allow agent:main", run: p.importState,
			help:  "Store Playwright's storageState file as a state. With - as the file, read standard input",
			flags: []cli.Flag{&cli.StringSliceFlag{Name: "allow", Usage: "Who may load it besides the operator: agent:NAME or token:ID"}},
		}),
		withArgumentCheck(command{usage: "state export <name> <file>", example: "gitea auth.json", help: "Write a state as Playwright's storageState file, which only you can read", run: p.exportState}),
	}
}

// owner is the caller of what a model may never do, whoever's shell it has.
func (p *program) owner() action.Caller {
	caller := p.caller()
	caller.Operator = !p.fenced
	return caller
}

func (p *program) importState(ctx *cli.Context) error {
	daemon, err := p.client()
	if err != nil {
		return err
	}
	source := p.Stdin
	if path := ctx.Args().Get(1); path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	result, err := daemon.ImportState(ctx.Context, p.owner(), ctx.Args().First(), ctx.StringSlice("allow"), source)
	if err != nil {
		return err
	}
	return p.printResult(result)
}

func (p *program) exportState(ctx *cli.Context) error {
	daemon, err := p.client()
	if err != nil {
		return err
	}
	file, err := daemon.ExportState(ctx.Context, p.owner(), ctx.Args().First())
	if err != nil {
		return err
	}
	path := ctx.Args().Get(1)
	if info, err := os.Stat(path); path == "-" || err == nil && !info.Mode().IsRegular() {
		return action.Errorf(action.InvalidRequest, "a state is exported only to a regular file, since it holds sessions; name one")
	}
	if err := stored.Write(path, file); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	return p.report(outcome{OK: true, Path: path}, "Saved to "+path+". Whoever has that file is signed in.")
}
