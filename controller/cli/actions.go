package cli

import (
	"cmp"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/openclaw"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/wire"
)

// values are a command line's fields, for [action.Decode] to convert and check.
type values = map[string]any

// actionSyntax says how a command line becomes a request. The table gives most of them.
type actionSyntax struct {
	spec                 *action.Spec
	usage, help, example string
	// fields are read from arguments and flags.
	fields []action.Field
	// flags are the command's others, which adjust reads.
	flags  []cli.Flag
	adjust func(*cli.Context, values) error
}

func defaultSyntax(spec *action.Spec) actionSyntax {
	return actionSyntax{spec: spec, usage: spec.CLI, help: spec.Help, example: spec.Example, fields: action.FieldsOf(spec.Params)}
}

func (p *program) actionCommand(s actionSyntax) command {
	c := command{usage: s.usage, help: s.help, example: s.example, section: browserSection}
	s.fields = slices.Clone(s.fields)
	for _, common := range action.FieldsOf(reflect.TypeFor[action.Request]()) {
		if common.Name == "timeoutMs" || common.Name == "targetId" && s.spec.Scope == action.ScopePage {
			s.fields = append(s.fields, common)
		}
	}
	if s.spec.Scope == action.ScopePage {
		c.section = pageSection
	}
	_, arguments := parseUsage(s.usage)
	for _, field := range s.fields {
		if field.Flag != "-" {
			// An argument may be given as a flag too, but the help shows one way.
			c.flags = append(c.flags, flagOf(field, slices.ContainsFunc(arguments, func(a argument) bool { return a.name == field.Name })))
		}
	}
	c.flags = append(c.flags, s.flags...)
	c.run = func(ctx *cli.Context) error {
		request, err := p.request(ctx, s)
		if err != nil {
			failure := action.AsError(err)
			return c.wrongUsage(fieldsToFlags(failure.Message, s))
		}
		return p.perform(ctx, request)
	}
	return c
}

func flagOf(field action.Field, hidden bool) cli.Flag {
	help := field.Help
	if len(field.Enum) > 0 {
		help += " (" + strings.Join(field.Enum, ", ") + ")"
	}
	switch field.Type {
	case reflect.TypeFor[bool](), reflect.TypeFor[*bool]():
		return &cli.BoolFlag{Name: field.Flag, Usage: help, Hidden: hidden, DisableDefaultText: true}
	case reflect.TypeFor[[]string]():
		return &cli.StringSliceFlag{Name: field.Flag, Usage: help, Hidden: hidden, KeepSpace: true}
	default:
		return &cli.StringFlag{Name: field.Flag, Usage: help, Hidden: hidden}
	}
}

func (p *program) request(ctx *cli.Context, s actionSyntax) (action.Request, error) {
	given := values{"target": p.target, "node": p.node, "profile": p.profile, "timeoutMs": p.timeout, "forModel": p.fenced || p.forModel}
	if s.spec.Target != "" { // The shell's default browser must not get in the way of a command that has one target.
		for _, name := range []string{"target", "node"} {
			if !slices.ContainsFunc(p.typed, func(option string) bool { return strings.HasPrefix(option, "--"+name+"=") }) {
				delete(given, name)
			}
		}
	}
	for _, field := range s.fields {
		if field.Flag == "-" || !ctx.IsSet(field.Flag) {
			continue
		}
		switch {
		case field.Type != reflect.TypeFor[[]string]():
			given[field.Name] = ctx.Value(field.Flag)
		case field.Enum != nil:
			given[field.Name] = strings.Split(strings.Join(ctx.StringSlice(field.Flag), ","), ",")
		default:
			given[field.Name] = ctx.StringSlice(field.Flag)
		}
	}
	if err := takeArguments(ctx.Args().Slice(), s, given); err != nil {
		return action.Request{}, err
	}
	if s.adjust != nil {
		if err := s.adjust(ctx, given); err != nil {
			return action.Request{}, err
		}
	}
	return action.Decode(s.spec.Name, wire.Object(given))
}

// selectorFor names the field that can stand in for a ref.
var selectorFor = map[string]string{"ref": "selector", "startRef": "startSelector", "endRef": "endSelector"}

func takeArguments(args []string, s actionSyntax, given values) error {
	_, arguments := parseUsage(s.usage)
	if len(arguments) == 0 { // A bare argument has one meaning where one field is required: evaluate document.title.
		if i := slices.IndexFunc(s.fields, func(f action.Field) bool { return f.Required && f.Type.Kind() != reflect.Bool }); i >= 0 {
			arguments = []argument{{name: s.fields[i].Name}}
		}
	}
	for _, argument := range arguments {
		switch {
		case given[argument.name] != nil || given[selectorFor[argument.name]] != nil:
		case len(args) == 0 && argument.required:
			return action.Errorf(action.InvalidRequest, "%s is required", argument.name)
		case len(args) == 0:
		case argument.list:
			given[argument.name], args = args, nil
		default:
			given[argument.name], args = args[0], args[1:]
		}
	}
	if len(args) > 0 && s.spec.Params == reflect.TypeFor[action.Fill]() {
		return action.Errorf(action.InvalidRequest, "fill takes a JSON list; for one field, use: type REF TEXT")
	}
	if len(args) > 0 {
		return action.Errorf(action.InvalidRequest, "too many arguments; put quotes round text that has spaces")
	}
	return nil
}

var messageWord = regexp.MustCompile(`[\w-]+`)

// fieldsToFlags rewrites a message about fields in terms of the flags that set them.
func fieldsToFlags(message string, s actionSyntax) string {
	_, arguments := parseUsage(s.usage)
	flags := map[string]string{"target": "--target", "profile": "--browser-profile"}
	for _, field := range s.fields {
		if field.Flag != "-" && !slices.ContainsFunc(arguments, func(a argument) bool { return a.name == field.Name }) {
			flags[field.Name] = "--" + field.Flag
		}
	}
	message = strings.TrimPrefix(message, s.spec.Name+": ")
	subject, predicate := message, ""
	for _, verb := range []string{" must be ", " is required", " is not ", "; "} {
		if i := strings.Index(subject, verb); i >= 0 {
			subject, predicate = message[:i], message[i:]
		}
	}
	if strings.ContainsAny(subject, "[.") { // A field inside JSON keeps its name.
		return message
	}
	return messageWord.ReplaceAllStringFunc(subject, func(word string) string { return cmp.Or(flags[word], word) }) + predicate
}

func (p *program) perform(ctx *cli.Context, request action.Request) error {
	daemon, err := p.client()
	if err != nil {
		return err
	}
	result, err := daemon.Do(ctx.Context, p.caller(), request)
	if _, isDoctor := request.Params.(action.Doctor); isDoctor && err != nil {
		result, err = errorAsDoctorResult(err), nil
	}
	if report, isDoctor := result.Reply.(*action.DoctorReply); isDoctor && p.url == "" {
		report.Checks = append(report.Checks, openclaw.Checks(p.settingsOptions())...)
	}
	if _, isUpload := request.Params.(action.Upload); isUpload && errors.Is(err, action.InvalidRequest) {
		failure := action.AsError(err)
		failure.Notes = append(failure.Notes, "`sandbox-browser files put FILE` copies a file into the uploads folder.")
		return failure
	}
	if err != nil {
		return err
	}
	if out := ctx.String(outFlag); out != "" {
		if done, err := p.saveAs(ctx.Context, daemon, result, out); done || err != nil {
			return err
		}
	}
	return p.printResult(result)
}
