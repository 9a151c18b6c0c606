package actions

import (
	"regexp"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp/device"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
)

// devices is chromedp's list, and what people also ask for. An empty user agent is the browser's own.
var devices = sync.OnceValue(func() []device.Info {
	const pixel7 = "Mozilla/5.0 (Linux; Android 14; Pixel 7) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Mobile Safari/537.36"
	all := []device.Info{
		{Name: "none"},
		{Name: "Desktop Chrome", Width: 1280, Height: 720, Scale: 1},
		{Name: "Desktop Chrome HiDPI", Width: 1280, Height: 720, Scale: 2},
		{Name: "Pixel 7", UserAgent: pixel7, Width: 412, Height: 839, Scale: 2.625, Mobile: true, Touch: true},
	}
	for model := device.Reset + 1; model <= device.MotoG4landscape; model++ {
		all = append(all, model.Device())
	}
	return all
})

func findDevice(name string) (device.Info, error) {
	plain := func(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), "")) }
	family, _, _ := strings.Cut(strings.TrimSpace(name), " ")
	var alike []string
	for _, model := range devices() {
		if plain(model.Name) == plain(name) {
			return model, nil
		}
		if !model.Landscape && strings.HasPrefix(plain(model.Name), plain(family)) {
			alike = append(alike, model.Name)
		}
	}
	if alike == nil {
		alike = []string{"iPhone 15", "iPad Pro", "Pixel 7", "Galaxy S9+", "Desktop Chrome"}
	}
	return device.Info{}, action.Errorf(action.InvalidRequest, "there is no device %q; try one of: %s. Add \"landscape\" to turn one, and use \"none\" to stop", name, strings.Join(alike, ", "))
}

func deviceOverrides(model device.Info) []browser.Override {
	metrics := emulation.SetDeviceMetricsOverrideParams{
		Width: model.Width, Height: model.Height, ScreenWidth: model.Width, ScreenHeight: model.Height,
		DeviceScaleFactor: model.Scale, Mobile: model.Mobile,
	}
	if model.Landscape {
		metrics.ScreenOrientation = &emulation.ScreenOrientation{Type: "landscapePrimary", Angle: 90}
	} else if model.Mobile {
		metrics.ScreenOrientation = &emulation.ScreenOrientation{Type: "portraitPrimary"}
	}
	size := screen(metrics)
	if model.Width == 0 { // An override of no size would leave the view at the last device's.
		size = browser.Override{Method: emulation.ClearDeviceMetricsOverride.Method, Undoes: size.Method, TabOnly: true}
	}
	touch := emulation.SetTouchEmulationEnabledParams{Enabled: model.Touch}
	return []browser.Override{size, {Method: emulation.SetTouchEmulationEnabled.Method, Params: touch}}
}

var (
	androidAgent = regexp.MustCompile(`Android ([\d.]+); (?:[a-z]{2}-[a-z]{2}; )?(.+?)(?: Build/|\) )`)
	appleAgent   = regexp.MustCompile(`\((iPhone|iPad);.*? OS ([\d_]+)`)
	chromeAgent  = regexp.MustCompile(`Chrome/((\d+)[\d.]*)`)
)

// clientHints says what a device's user agent does, for the sites that read navigator.platform or Sec-CH-UA in its place.
func clientHints(model device.Info) (platform string, hints *emulation.UserAgentMetadata) {
	if model.UserAgent == "" {
		return "", nil
	}
	// A tablet's browser leaves Mobile out of its user agent.
	platform, hints = "Linux armv81", &emulation.UserAgentMetadata{Platform: "Unknown", Model: model.Name, Mobile: strings.Contains(model.UserAgent, "Mobile")}
	if match := androidAgent.FindStringSubmatch(model.UserAgent); match != nil {
		hints.Platform, hints.PlatformVersion, hints.Model = "Android", match[1], match[2]
	} else if match := appleAgent.FindStringSubmatch(model.UserAgent); match != nil {
		platform, hints.Platform, hints.PlatformVersion, hints.Model = match[1], "iOS", strings.ReplaceAll(match[2], "_", "."), match[1]
	}
	if match := chromeAgent.FindStringSubmatch(model.UserAgent); match != nil {
		hints.Brands = []*emulation.UserAgentBrandVersion{{Brand: "Chromium", Version: match[2]}}
		hints.FullVersionList = []*emulation.UserAgentBrandVersion{{Brand: "Chromium", Version: match[1]}}
	}
	return platform, hints
}
