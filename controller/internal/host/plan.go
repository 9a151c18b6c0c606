package host

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/installed"
)

// plan is how a managed browser would be launched now.
type plan struct {
	browser        installed.Browser
	userDataDir    string
	headless       bool
	headlessSource string
	noSandbox      bool

	// Each of these prevents the launch if it is set.
	noBrowser, noDisplay, asRoot *fault
}

// fault is a cause and its fix, which an error gives as one message and the doctor as two fields.
type fault struct {
	code       action.Code
	cause, fix string
}

const fixSeparator = ". Fix: "

func (f *fault) err() *action.Error { return action.Errorf(f.code, "%s", f.cause+fixSeparator+f.fix) }

// planLaunch fills the plan as far as it can, even when it returns an error. headless is a start request's choice.
func planLaunch(machine installed.Machine, p profile, headless *bool) (plan, error) {
	settings := p.settings.Browser
	pl := plan{noSandbox: settings.NoSandbox || slices.Contains(settings.ExtraArgs, "--no-sandbox")}
	pl.findBrowser(machine, p)
	pl.chooseHeadless(machine, p, headless)
	if machine.OS == "linux" && os.Geteuid() == 0 && !pl.noSandbox {
		pl.asRoot = &fault{action.Unavailable, "Chromium's own sandbox cannot run as root",
			"run as an ordinary user, use --target sandbox, or give up that protection with browser.noSandbox: true in " + settingsFile(p)}
	}
	if f := cmp.Or(pl.noBrowser, pl.noDisplay, pl.asRoot); f != nil {
		return pl, f.err()
	}
	return pl, nil
}

// adjustTo makes the plan describe a browser that is running already.
func (pl *plan) adjustTo(r record) {
	pl.userDataDir, pl.headless, pl.headlessSource, pl.noSandbox = r.UserDataDir, r.Headless, r.HeadlessSource, r.NoSandbox
}

func settingsFile(p profile) string { return cmp.Or(p.settings.OwnFile(), "the settings") }

func (pl *plan) findBrowser(machine installed.Machine, p profile) {
	var err error
	fix := "install one (on Debian: sudo apt install chromium), or set browser.executablePath"
	if p.ExecutablePath == "" {
		pl.browser, err = machine.Find(pl.noSandbox)
	} else {
		pl.browser, err = machine.Named(p.ExecutablePath)
		key := p.key("executablePath")
		if p.ExecutablePath == p.settings.Browser.ExecutablePath {
			key = "browser.executablePath"
		}
		fix = "correct " + key + ", or remove it to have a browser detected"
	}
	if err != nil {
		pl.noBrowser = &fault{action.Unavailable, err.Error(), fix}
	}

	profiles := filepath.Join(p.settings.StateDir, "browser")
	if dir := pl.browser.WritableDir; dir != "" && !strings.HasPrefix(profiles, dir+string(filepath.Separator)) {
		profiles = filepath.Join(dir, "sandbox-browser", digest(p.settings.StateDir))
	}
	pl.userDataDir = filepath.Join(profiles, p.name, "user-data")
}

func (pl *plan) chooseHeadless(machine installed.Machine, p profile, requested *bool) {
	hasDisplay := machine.OS != "linux" || machine.Getenv("DISPLAY") != "" || machine.Getenv("WAYLAND_DISPLAY") != ""
	for _, choice := range []struct {
		value       *bool
		source, key string
	}{
		{requested, "request", "the request"},
		{p.settings.Browser.HeadlessOverride, "env", "OPENCLAW_BROWSER_HEADLESS"},
		{p.Headless, "profile", p.key("headless")},
		{p.settings.Browser.Headless, "config", "browser.headless"},
	} {
		if choice.value == nil {
			continue
		}
		pl.headless, pl.headlessSource = *choice.value, choice.source
		if !pl.headless && !hasDisplay {
			pl.noDisplay = &fault{action.NoDisplay, choice.key + " asks for a window, but the service has no DISPLAY or WAYLAND_DISPLAY", displayFix(p)}
		}
		return
	}
	pl.headless, pl.headlessSource = !hasDisplay, "default"
	if !hasDisplay {
		pl.headlessSource = "linux-display-fallback"
	}
}

func displayFix(p profile) string {
	return fmt.Sprintf("run `sandbox-browser service stop` and try again from a desktop session, or go without a window: %s or %s: true", p.command("start --headless"), p.key("headless"))
}

// launchSettings are the settings that take effect only at a launch, by key.
func launchSettings(p profile) map[string]string {
	b := p.settings.Browser
	headless := ""
	if choice := cmp.Or(b.HeadlessOverride, p.Headless, b.Headless); choice != nil {
		headless = strconv.FormatBool(*choice)
	}
	authorities := ""                                            // As in the record of a browser that an earlier release launched.
	if certificates, _ := b.Authorities(); certificates != nil { // A launch reports a file that cannot be read.
		authorities = digest(strings.Join(certificates, " "))
	}
	return map[string]string{
		"certificateAuthorities": authorities,
		"cdpPort":                strconv.Itoa(p.fixedPort()),
		"color":                  p.color(),
		"executablePath":         p.ExecutablePath,
		"extraArgs":              digest(strings.Join(b.ExtraArgs, "\x00")),
		"headless":               headless,
		"noSandbox":              strconv.FormatBool(b.NoSandbox),
	}
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", sum[:6])
}
