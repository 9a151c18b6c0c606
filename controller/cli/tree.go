package cli

import (
	"cmp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// The sections of the help.
const (
	pageSection    = "Pages"
	browserSection = "Browsers"
	serviceSection = "Service"
)

// command is one thing that the program can be told to do.
type command struct {
	// usage is its words and arguments, as in "select <ref> <values...>" or "close [targetId]".
	usage         string
	help, example string
	// section is empty for a command that the help leaves out.
	section string
	flags   []cli.Flag
	run     cli.ActionFunc
}

type argument struct {
	name           string
	required, list bool
}

func parseUsage(usage string) (words []string, arguments []argument) {
	for word := range strings.FieldsSeq(usage) {
		if name := strings.Trim(word, "<>[]."); name == word {
			words = append(words, word)
		} else {
			arguments = append(arguments, argument{name: name, required: word[0] == '<', list: strings.Contains(word, "...")})
		}
	}
	return words, arguments
}

// groupHelp describes the words that only hold other commands.
var groupHelp = map[string]string{
	"config":   "Check the settings, or start a settings file",
	"files":    "Send a file to the service, or fetch one",
	"openclaw": "Become the browser tool of OpenClaw, or cease to be",
	"sandbox":  "List and remove sandboxes",
	"service":  "Stop the service, or read its log",
	"state":    "Carry the cookies and storage of sites from one browser to another",
	"set":      "Emulate a device, a place or a network",
	"storage":  "Read and change local or session storage",
	"local":    "Local storage",
	"session":  "Session storage",
	"trace":    "Record what a session does, for Playwright's trace viewer",
	"token":    "Make and end tokens that are bound to one caller",
}

func (p *program) commands() []command {
	var commands []command
	for _, actionSyntax := range actionSyntaxes() {
		commands = append(commands, p.actionCommand(actionSyntax))
	}
	return slices.Concat(commands, p.serviceCommands(), p.tokenCommands(), p.stateFileCommands(), p.fileCommands(), p.settingsCommands(), p.openClawCommands(), p.unsupportedCommands(),
		[]command{p.logCommand(), p.completionCommand(), p.skillCommand()})
}

func (p *program) commandTree() *cli.Command {
	root := &cli.Command{Name: programName, Flags: p.globalFlags()}
	for _, declared := range p.commands() {
		words, arguments := parseUsage(declared.usage)
		node := root
		for depth, word := range words {
			child := node.Command(word)
			if child == nil {
				child = &cli.Command{Name: word, Usage: groupHelp[word], Hidden: declared.section == "", HideHelpCommand: true, OnUsageError: usageError}
				if depth == 0 {
					child.Category = declared.section
				}
				node.Subcommands = append(node.Subcommands, child)
			}
			node = child
		}
		node.Usage, node.Flags, node.Action = declared.help, declared.flags, declared.run
		node.UsageText = programName + " " + declared.usage + " [options]"
		node.Args = len(arguments) > 0
		node.Description = "Example: " + declared.exampleLine()
	}
	return root
}

func (c command) exampleLine() string {
	words, _ := parseUsage(c.usage)
	return strings.TrimSpace(programName + " " + strings.Join(words, " ") + " " + c.example)
}

// withArgumentCheck completes a command that is not an action, and checks the number of its arguments.
func withArgumentCheck(c command) command {
	_, arguments := parseUsage(c.usage)
	run := c.run
	c.section = cmp.Or(c.section, serviceSection)
	c.run = func(ctx *cli.Context) error {
		if ctx.NArg() > len(arguments) {
			return c.wrongUsage("too many arguments")
		}
		if ctx.NArg() < len(arguments) && arguments[ctx.NArg()].required {
			return c.wrongUsage(arguments[ctx.NArg()].name + " is required")
		}
		return run(ctx)
	}
	return c
}

func (c command) wrongUsage(problem string) error {
	return action.Errorf(action.InvalidRequest, "%s\nUsage:   %s %s\nExample: %s", problem, programName, c.usage, c.exampleLine())
}

func textFlag(name, help string) cli.Flag { return &cli.StringFlag{Name: name, Usage: help} }

func boolFlag(name, help string) cli.Flag {
	return &cli.BoolFlag{Name: name, Usage: help, DisableDefaultText: true}
}
