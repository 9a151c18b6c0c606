package cli

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// line is a command line taken apart. The flag package stops at the first argument, but people write flags anywhere.
type line struct {
	command                       *cli.Command
	global, words, own, arguments []string
	// open is the flag that the line ends in, if that lacks its value.
	open cli.Flag
	err  error
}

// flagPattern tells a flag from an argument that begins with a dash, such as -33.9 or "- item".
var flagPattern = regexp.MustCompile(`(?s)^--?([A-Za-z][\w-]*)(=.*)?$`)

func scan(root *cli.Command, args []string) line {
	l := line{command: root}
	var help bool
	for i := 0; i < len(args) && l.err == nil; i++ {
		arg := args[i]
		match := flagPattern.FindStringSubmatch(arg)
		switch {
		case l.command.Hidden: // It only says what to use instead, whatever follows.
		case arg == "--":
			l.arguments = append(l.arguments, args[i+1:]...)
			i = len(args)
		case arg == "-h", arg == "--help", arg == "help" && l.command == root:
			help = true
		case (arg == "-v" || arg == "--version" || arg == "version") && l.command == root:
			l.global = append(l.global, "--version")
		case match == nil:
			l.takeWord(arg)
		default:
			flag, into := findFlag(l.command, match[1]), &l.own
			if flag == nil || l.command == root {
				flag, into = findFlag(root, match[1]), &l.global
			}
			switch {
			case flag == nil, into == &l.global && l.command != root && isPageURLFlag(match, args[i+1:]):
				l.err = l.unknownFlag(match[1])
			case match[2] != "" || !takesValue(flag):
				*into = append(*into, "--"+match[1]+match[2])
			case i+1 < len(args):
				i++
				*into = append(*into, "--"+match[1]+"="+args[i])
			default:
				l.open, l.err = flag, action.Errorf(action.InvalidRequest, "--%s needs a value", match[1])
			}
		}
	}
	if help {
		l.own, l.arguments = []string{"--help"}, nil
	} else if l.err == nil && l.command != root && l.command.Action == nil {
		l.err = action.Errorf(action.InvalidRequest, "%s needs one of: %s", strings.Join(l.words, " "), strings.Join(commandNames(l.command), ", "))
	}
	return l
}

// isPageURLFlag spots snapshot --url https://..., where taking the global option would send the credential to that site.
func isPageURLFlag(flag, following []string) bool {
	value := strings.TrimPrefix(flag[2], "=")
	if flag[2] == "" && len(following) > 0 {
		value = following[0]
	}
	return flag[1] == "url" && !isGatewaySocket(value)
}

func (l *line) takeWord(word string) {
	child := l.command.Command(strings.ToLower(word))
	if len(l.command.Subcommands) == 0 || l.command.Args && (child == nil || l.arguments != nil) {
		l.arguments = append(l.arguments, word)
		return
	}
	if child == nil {
		l.err = l.unknownCommand(word)
		return
	}
	l.command, l.words = child, append(l.words, child.Name)
}

// flagsFirst is the line in the order that the flag package needs.
func (l *line) flagsFirst() []string {
	args := slices.Concat([]string{programName}, l.global, l.words, l.own)
	if len(l.arguments) > 0 {
		args = append(append(args, "--"), l.arguments...)
	}
	return args
}

func (l *line) unknownCommand(word string) error {
	names := commandNames(l.command)
	if len(l.words) > 0 {
		return action.Errorf(action.InvalidRequest, "%s has no command %.40q; it has: %s", strings.Join(l.words, " "), word, strings.Join(names, ", "))
	}
	hint := cli.SuggestCommand(l.command.VisibleCommands(), fmt.Sprintf("%.40s", word))
	if name, ok := commandsOfOtherTools[word]; ok {
		hint = fmt.Sprintf(cli.SuggestDidYouMeanTemplate, name)
	}
	return action.Errorf(action.InvalidRequest, "there is no command %.40q. %s See: %s --help", word, hint, programName)
}

// commandsOfOtherTools are what other browser tools call our commands.
var commandsOfOtherTools = map[string]string{
	"goto": "navigate", "go": "navigate", "visit": "navigate", "eval": "evaluate", "check": "click",
	"back": "evaluate --fn 'history.back()'", "forward": "evaluate --fn 'history.forward()'", "reload": "evaluate --fn 'location.reload()'",
}

func (l *line) unknownFlag(name string) error {
	if len(l.words) == 0 {
		return action.Errorf(action.InvalidRequest, "--%.40s is no global option; put a command's own options after it, and see: %s --help", name, programName)
	}
	if name == "url" {
		return action.Errorf(action.InvalidRequest, "%s has no option --url. To load a page, use open or navigate; to name a service, put --url before the command", strings.Join(l.words, " "))
	}
	allowed := "only the global ones"
	if own := flagNames(l.command); len(own) > 0 {
		allowed = strings.Join(own, " ") + " and the global ones"
	}
	return action.Errorf(action.InvalidRequest, "%s has no option --%.40s; it has %s. Put -- before text that begins with a dash", strings.Join(l.words, " "), name, allowed)
}

func findFlag(command *cli.Command, name string) cli.Flag {
	for _, flag := range command.Flags {
		if slices.Contains(flag.Names(), name) {
			return flag
		}
	}
	return nil
}

func takesValue(flag cli.Flag) bool {
	_, isBool := flag.(*cli.BoolFlag)
	return !isBool
}

func commandNames(parent *cli.Command) []string {
	var names []string
	for _, child := range parent.VisibleCommands() {
		names = append(names, child.Name)
	}
	return names
}

func flagNames(command *cli.Command) []string {
	var names []string
	for _, flag := range command.VisibleFlags() {
		names = append(names, "--"+flag.Names()[0])
	}
	return names
}
