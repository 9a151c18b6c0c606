package openclaw

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gofrs/flock"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/cli/internal/client"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	installCommand = "sandbox-browser openclaw install"
	recordVersion  = 1
)

// record lists what install has changed, oldest first. It is written ahead of the changes, so that a kill loses none.
type record struct {
	Version int      `json:"version"`
	Changes []change `json:"changes"`
}

// Installer installs and removes the plugin.
type Installer struct {
	Settings config.Options
	Service  *client.Client
	// Say shows a line to the person.
	Say func(string)
	// Confirm is asked once the changes have been shown.
	Confirm func() bool
}

// setup is the state of one OpenClaw.
type setup struct {
	settings      config.Options
	dataDir, file string
	root          tree
	record        record
	build         build
	openclaw      program
	gatewayPort   int
}

func inspect(settings config.Options) (s *setup, err error) {
	s = &setup{settings: settings, record: record{Version: recordVersion}}
	if s.dataDir, err = config.DataDir(settings); err != nil {
		return nil, err
	}
	if s.file, s.root, err = read(settings); err != nil {
		return nil, err
	}
	return s, stored.ReadJSON(s.recordPath(), recordVersion, &s.record)
}

func (s *setup) recordPath() string { return filepath.Join(ownDir(s.dataDir), "install.json") }

// extensionDir is where OpenClaw keeps its copy of the plugin.
func (s *setup) extensionDir() string {
	return filepath.Join(filepath.Dir(s.dataDir), "extensions", pluginID)
}

func (s *setup) hasExtension() bool {
	_, err := os.Stat(s.extensionDir())
	return err == nil
}

func (s *setup) installedCommand() string {
	command, _ := at(s.root, append(slices.Clone(entryPath), "config", "command")...).(string)
	return command
}

// begin keeps a second install or uninstall out until done is called.
func (i Installer) begin() (s *setup, done func(), err error) {
	openclaw, err := findProgram(i.Settings)
	if err != nil {
		return nil, nil, err
	}
	dataDir, err := config.DataDir(i.Settings)
	if err == nil {
		err = os.MkdirAll(dataDir, 0o700)
	}
	if err != nil {
		return nil, nil, err
	}
	lock := flock.New(filepath.Join(dataDir, "openclaw.lock"))
	if locked, err := lock.TryLock(); !locked {
		return nil, nil, errors.Join(err, errors.New("another install or uninstall is under way; wait for it to end"))
	}
	if s, err = inspect(i.Settings); err != nil {
		return nil, nil, errors.Join(err, lock.Close())
	}
	s.openclaw = openclaw
	return s, func() { _ = lock.Close() }, nil
}

// Install makes the gateway's browser tool ours, or else leaves OpenClaw as it was.
func (i Installer) Install(ctx context.Context) error {
	s, done, err := i.begin()
	if err != nil {
		return err
	}
	defer done()
	if why := refusal(s.root); why != "" {
		return action.Errorf(action.Conflict, "nothing was changed, because %s", why)
	}
	loaded, err := config.Load(i.Settings) // The service would not start on faulty settings.
	if err != nil {
		return err
	}
	s.gatewayPort = loaded.Gateway.Port
	// Our own file may have moved our ports.
	if port, isWritten := at(s.root, "gateway", "port").(float64); isWritten && os.Getenv("OPENCLAW_GATEWAY_PORT") == "" {
		s.gatewayPort = int(port)
	}
	if s.build, err = thisBuild(s.dataDir); err != nil {
		return err
	}
	plan := planFor(s.root, s.build.command())
	var found string
	if len(plan.changes) == 0 && holdsPlugin(s.extensionDir()) && s.build.isWritten() {
		i.Say("The plugin is installed, and there is nothing to change.")
		found, err = s.verify(ctx, s.root, plan.served)
	} else if i.show(s, plan); i.Confirm() {
		found, err = i.change(ctx, s, plan)
	} else {
		found = "Nothing was changed."
	}
	if err == nil {
		i.Say(found)
	}
	return err
}

func (i Installer) show(s *setup, plan plan) {
	i.Say("This installs the plugin with `openclaw plugins install`, and keeps a copy of this program for it in " + s.build.dir + ".")
	if len(plan.changes) > 0 {
		i.Say("It changes, in " + s.file + ":")
	}
	for _, c := range plan.changes {
		i.Say(fmt.Sprintf("  %s\n      (%s)", c, c.why))
	}
	if s.textToKeep() != nil {
		i.Say("OpenClaw rewrites that file as plain JSON, with no comments. Today's is kept as " + s.keptTextPath() + ".")
	}
	for _, line := range plan.withheld {
		i.Say("Left as it is: " + line + ".")
	}
	i.Say("Profiles and their logins are kept. Lost with the bundled plugin: " + lostFeatures + ".")
}

func (s *setup) keptTextPath() string { return s.file + ".before-sandbox-browser" }

func (s *setup) textToKeep() []byte {
	text, _ := os.ReadFile(s.file)
	if json.Valid(text) {
		return nil
	}
	return text
}

func (i Installer) change(ctx context.Context, s *setup, plan plan) (found string, err error) {
	earlier, hadExtension := s.installedCommand(), s.hasExtension()
	if text := s.textToKeep(); text != nil {
		if err := stored.Write(s.keptTextPath(), text); err != nil {
			return "", err
		}
	}
	if found, err = i.tryChange(ctx, s, plan); err == nil {
		removeBuilds(s.dataDir, s.build.command(), earlier) // A browser that is running may still need the earlier one.
		return found, nil
	}
	i.Say("That failed, so the changes are being undone.")
	ctx = context.WithoutCancel(ctx)
	_, undoErr := s.undo(ctx, plan.changes, !hadExtension)
	if undoErr == nil && hadExtension && earlier != "" && earlier != s.build.command() {
		undoErr = s.openclaw.installPlugin(ctx, pluginDirOf(earlier))
	}
	if undoErr != nil {
		return "", fmt.Errorf("%w\nNot all could be undone: %w\nMend that, and run: sandbox-browser openclaw uninstall", err, undoErr)
	}
	if len(s.record.Changes) == 0 && !hadExtension {
		return "", errors.Join(fmt.Errorf("%w\nOpenClaw is as it was", err), os.RemoveAll(ownDir(s.dataDir)))
	}
	return "", errors.Join(fmt.Errorf("%w\nOpenClaw is as it was", err), stored.WriteJSON(s.recordPath(), s.record))
}

func (i Installer) tryChange(ctx context.Context, s *setup, plan plan) (string, error) {
	if err := s.build.write(); err != nil {
		return "", err
	}
	if err := stored.WriteJSON(s.recordPath(), record{recordVersion, slices.Concat(s.record.Changes, plan.changes)}); err != nil {
		return "", err
	}
	if !holdsPlugin(s.extensionDir()) {
		i.Say("Installing the plugin...")
		if err := s.openclaw.installPlugin(ctx, pluginDirOf(s.build.command())); err != nil {
			return "", err
		}
	}
	// One write turns ours on and the bundled one off, so there is no time with both or with neither.
	i.Say("Changing the settings...")
	if err := s.openclaw.edit(ctx, func(root tree) tree { return applied(root, plan.changes) }); err != nil {
		return "", err
	}
	i.Say("Checking...")
	return s.verify(ctx, s.root, plan.served)
}

// undo returns the keys that it left, because they were edited after the changes.
func (s *setup) undo(ctx context.Context, changes []change, removePlugin bool) (kept []string, err error) {
	restore := func(root tree) tree {
		root, kept = undone(root, changes)
		return root
	}
	if removePlugin && s.hasExtension() {
		// The first write alone gives OpenClaw its own tool back.
		err := s.openclaw.edit(ctx, func(root tree) tree {
			entry, _ := at(root, entryPath...).(tree)
			if at(entry, "config") == nil { // It has never been on.
				return root
			}
			return with(restore(root), entryPath, with(entry, []string{"enabled"}, false))
		})
		if err != nil {
			return nil, err
		}
		if _, err := s.openclaw.run(ctx, nil, "plugins", "uninstall", pluginID, "--force"); err != nil {
			return nil, err
		}
	}
	err = s.openclaw.edit(ctx, restore)
	return kept, err
}

// Uninstall puts back what Install changed.
func (i Installer) Uninstall(ctx context.Context) error {
	s, done, err := i.begin()
	if err != nil {
		return err
	}
	defer done()
	if len(s.record.Changes) == 0 && !s.hasExtension() {
		i.Say("The plugin is not installed.")
		return nil
	}
	changes := s.record.Changes
	if len(changes) == 0 {
		i.Say("The record of the install is gone, so only the two plugins' entries can be put back.")
		changes = []change{{Path: entryPath, Sections: 2}, {Path: bundledPath, After: false, Sections: 2}}
	}
	i.Say("This stops the host's browsers, which keep their logins, and removes the plugin. It changes, in " + s.file + ":")
	restored, _ := undone(s.root, changes)
	var shown []string
	for _, c := range changes {
		back := newChange(s.root, c.Path, at(restored, c.Path...), "")
		if line := "  " + back.String(); !slices.Contains(shown, line) && fmt.Sprint(back.Before) != fmt.Sprint(back.After) {
			shown = append(shown, line)
		}
	}
	i.Say(strings.Join(shown, "\n"))
	if !i.Confirm() {
		i.Say("Nothing was changed.")
		return nil
	}
	i.releaseProfiles(ctx)
	kept, err := s.undo(ctx, changes, true)
	if err != nil {
		return fmt.Errorf("%w\nMend that, and run this again", err)
	}
	for _, key := range kept {
		i.Say("Left as it is: " + key + ", which was edited after the install.")
	}
	if _, err := client.Stop(ctx, s.dataDir); err != nil {
		return err
	}
	if err := os.RemoveAll(ownDir(s.dataDir)); err != nil {
		return err
	}
	i.Say("OpenClaw has its own browser tool back. `sandbox-browser sandbox rm --all` removes the sandboxes that are left.")
	return nil
}

// releaseProfiles stops the browsers that we launched. They need our service, and hold the folders that OpenClaw's will use.
func (i Installer) releaseProfiles(ctx context.Context) {
	request := action.Request{Target: action.Host, Params: action.Profiles{}}
	listed, err := i.Service.Do(ctx, operator, request)
	if errors.Is(err, action.Conflict) { // The gateway's service has its environment, and is about to end.
		if err = (Bridge{Settings: i.Settings}).stop(ctx); err == nil {
			listed, err = i.Service.Do(ctx, operator, request)
		}
	}
	if err == nil {
		for _, profile := range listed.Reply.(*action.ProfilesReply).Profiles {
			if profile.Running {
				_, failure := i.Service.Do(ctx, operator, action.Request{Target: action.Host, Profile: profile.Name, Params: action.Stop{}})
				err = errors.Join(err, failure)
			}
		}
	}
	if err != nil {
		i.Say("A browser may still be running; close it before OpenClaw starts its own. " + err.Error())
	}
}
