package cli

import (
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"

	"github.com/urfave/cli/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// actionSyntaxes lists the table's commands, and those that OpenClaw's CLI spells in a way of its own.
func actionSyntaxes() []actionSyntax {
	var syntaxes []actionSyntax
	for _, spec := range action.Specs() {
		if spec.CLI != "" {
			syntaxes = append(syntaxes, withOwnFlags(defaultSyntax(spec)))
		}
	}
	viewport := withUsage(action.Resize{}, "set viewport <width> <height>", "1280 720")
	recreate := withUsage(action.RemoveSandbox{}, "sandbox recreate [name]", "--all")
	recreate.help = "Remove a sandbox, so that its next use makes a new one"
	recreate.flags = []cli.Flag{ignoredFlag("browser"), ignoredFlag("force")}
	cookie := withUsage(action.SetCookie{}, "cookies set <name> <value>", "theme dark --url https://example.com")
	cookie.fields, cookie.adjust = action.FieldsOf(reflect.TypeFor[action.Cookie]()), nestCookie
	return slices.Concat(syntaxes, []actionSyntax{viewport, recreate, cookie}, tabSyntaxes(), storageSyntaxes("local"), storageSyntaxes("session"),
		[]actionSyntax{withUsage(action.Logins{}, "state list", "")}, storedSyntaxes(action.StoredLogin), storedSyntaxes(action.StoredState))
}

func withUsage(params action.Params, usage, example string, omit ...string) actionSyntax {
	s := defaultSyntax(action.Request{Params: params}.Spec())
	s.usage, s.example = usage, example
	s.fields = slices.DeleteFunc(slices.Clone(s.fields), func(f action.Field) bool { return slices.Contains(omit, f.Name) })
	return s
}

// ignoredFlag is one that OpenClaw's scripts pass, and that changes nothing here.
func ignoredFlag(name string) cli.Flag { return &cli.BoolFlag{Name: name, Hidden: true} }

func withOwnFlags(s actionSyntax) actionSyntax {
	switch reflect.Zero(s.spec.Params).Interface().(type) {
	case action.Snapshot:
		s.flags = []cli.Flag{boolFlag("efficient", "The same as --mode efficient"), textFlag(outFlag, "Write the snapshot to `FILE`")}
		s.adjust = func(ctx *cli.Context, given values) error {
			if ctx.Bool("efficient") {
				given["mode"] = "efficient"
			}
			return nil
		}
	case action.Screenshot, action.PDF:
		s.flags, s.adjust = []cli.Flag{textFlag(outFlag, "Copy the result to `FILE`")}, refuseFileAsTab
	case action.SaveHAR:
		s.flags = []cli.Flag{textFlag(outFlag, "Copy the archive to `FILE`")}
	case action.StopTrace:
		s.flags = []cli.Flag{textFlag(outFlag, "Copy the trace to `FILE`")}
	case action.StartTrace:
		s.flags = []cli.Flag{boolFlag("no-screenshots", "Leave the pictures off the timeline"), boolFlag("no-snapshots", "Leave out the pictures before and after each action")}
		s.adjust = func(ctx *cli.Context, given values) error {
			given["screenshots"], given["snapshots"] = !ctx.Bool("no-screenshots"), !ctx.Bool("no-snapshots")
			return nil
		}
	case action.Wait:
		s.adjust = takeBareTime
	case action.Fill:
		s.flags = []cli.Flag{textFlag("fields-file", "Read the fields' JSON from `FILE`, or - for standard input")}
		s.adjust = func(ctx *cli.Context, given values) error { return readField(ctx, given, "fields") }
	case action.Batch:
		s.flags = []cli.Flag{
			textFlag("actions-file", "Read the acts' JSON from `FILE`, or - for standard input"), boolFlag("continue", "Go on after a step fails"),
		}
		s.adjust = func(ctx *cli.Context, given values) error {
			given["stopOnError"] = !ctx.Bool("continue")
			return readField(ctx, given, "actions")
		}
	case action.Dialog:
		s.flags, s.adjust = []cli.Flag{boolFlag("dismiss", "Cancel, not OK")}, chooseAnswer
	case action.AddLogin:
		s.adjust = askForLogin
	case action.ListSandboxes:
		s.flags = []cli.Flag{ignoredFlag("browser")}
	case action.SetHeaders:
		s.fields = slices.Clone(s.fields)
		s.fields[0].Flag = "headers-json"
	}
	return s
}

func refuseFileAsTab(ctx *cli.Context, _ values) error {
	if slices.Contains([]string{".png", ".jpg", ".jpeg"}, filepath.Ext(ctx.Args().First())) {
		return action.Errorf(action.InvalidRequest, "the argument names a tab; to choose the file, use --out FILE")
	}
	return nil
}

// takeBareTime reads wait 500, where the number cannot be a selector.
func takeBareTime(ctx *cli.Context, given values) error {
	if ms, err := strconv.Atoi(ctx.Args().First()); err == nil && given["timeMs"] == nil {
		given["timeMs"], given["selector"] = ms, nil
	}
	return nil
}

func chooseAnswer(ctx *cli.Context, given values) error {
	if ctx.IsSet("accept") == ctx.Bool("dismiss") {
		return action.Errorf(action.InvalidRequest, "give either --accept or --dismiss")
	}
	given["accept"] = ctx.Bool("accept")
	return nil
}

// readField sets a field from the file that its -file flag names.
func readField(ctx *cli.Context, given values, field string) error {
	path := ctx.String(field + "-file")
	if path == "" {
		return nil
	}
	if given[field] != nil {
		return action.Errorf(action.InvalidRequest, "give either --%[1]s or --%[1]s-file", field)
	}
	source := ctx.App.Reader
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		source = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(source, unicode.BOMOverride(transform.Nop)), action.MaxRequestBytes+1))
	given[field] = string(text)
	return err
}

func nestCookie(_ *cli.Context, given values) error {
	cookie := values{}
	for _, field := range action.FieldsOf(reflect.TypeFor[action.Cookie]()) {
		cookie[field.Name] = given[field.Name]
		delete(given, field.Name)
	}
	given["cookie"] = cookie
	return nil
}

func tabSyntaxes() []actionSyntax {
	tab := func(verb, usage, example, help string, omit ...string) actionSyntax {
		s := withUsage(action.TabAction{}, usage, example, append(omit, "action", "index")...)
		s.help = help
		s.adjust = func(_ *cli.Context, given values) error {
			given["action"] = verb
			return countFromOne(given)
		}
		return s
	}
	return []actionSyntax{
		tab("list", "tab", "", "List the tabs; or add, label, select or close one by its position", "label"),
		tab("new", "tab new", "--label docs", "Open a blank tab"),
		tab("label", "tab label <targetId> <label>", "t2 docs", "Name a tab"),
		tab("select", "tab select <position>", "2", "Bring a tab to the front by its position, from 1", "label"),
		tab("close", "tab close [position]", "2", "Close a tab by its position, from 1", "label"),
	}
}

func countFromOne(given values) error {
	text, ok := given["position"].(string)
	if !ok {
		return nil
	}
	delete(given, "position")
	position, err := strconv.Atoi(text)
	if err != nil || position < 1 {
		return action.Errorf(action.InvalidRequest, "position must be a whole number from 1; focus and close take a tab's name, such as t2")
	}
	given["index"] = position - 1
	return nil
}

func storageSyntaxes(kind string) []actionSyntax {
	syntaxes := []actionSyntax{
		withUsage(action.Storage{}, "storage "+kind+" get [key]", "theme", "kind"),
		withUsage(action.SetStorage{}, "storage "+kind+" set <key> <value>", "theme dark", "kind"),
		withUsage(action.ClearStorage{}, "storage "+kind+" clear", "", "kind"),
	}
	for i := range syntaxes {
		syntaxes[i].adjust = func(_ *cli.Context, given values) error {
			given["kind"] = kind
			return nil
		}
	}
	return syntaxes
}

// unsupportedCommands tell a script written for OpenClaw what to use in place of a command that we lack.
func (p *program) unsupportedCommands() []command {
	const signIn = "sign in by hand, or attach to your own browser with --browser-profile user"
	absent := func(name, instead string) command {
		return command{usage: name, help: "Not offered", run: func(*cli.Context) error {
			return action.Errorf(action.Unsupported, "%s is not offered; %s", name, instead)
		}}
	}
	return []command{
		absent("system-profiles", signIn), absent("import-profile", signIn), absent("extension", signIn),
		{usage: "cookie-sync", help: "Ignored", run: func(*cli.Context) error {
			p.warn("cookie-sync is ignored, and no cookie was copied; " + signIn)
			return nil
		}},
	}
}
