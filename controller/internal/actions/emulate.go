package actions

import (
	"context"
	"regexp"
	"strings"
	"time"
	_ "time/tzdata" // for machines that have no zone files

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/browser"
)

func init() {
	emulates(func(_ context.Context, _ browser.Emulation, p action.Resize) ([]browser.Override, error) {
		return []browser.Override{screen(emulation.SetDeviceMetricsOverrideParams{Width: int64(p.Width), Height: int64(p.Height)})}, nil
	})
	handle(browser.Configuring, func(ctx context.Context, tab browser.Emulation, p action.SetOffline) (*action.PageReply, error) {
		return done(tab.SetOffline(ctx, p.Offline))
	})
	emulates(geolocation)
	emulates(overridesOf)
	emulates(func(ctx context.Context, tab browser.Emulation, p action.SetMedia) ([]browser.Override, error) {
		return overridesOf(ctx, tab, action.Emulate{ColorScheme: p.ColorScheme})
	})
	emulates(func(ctx context.Context, tab browser.Emulation, p action.SetTimezone) ([]browser.Override, error) {
		return overridesOf(ctx, tab, action.Emulate{TimezoneID: p.TimezoneID})
	})
	emulates(func(ctx context.Context, tab browser.Emulation, p action.SetLocale) ([]browser.Override, error) {
		return overridesOf(ctx, tab, action.Emulate{Locale: p.Locale})
	})
	emulates(func(ctx context.Context, tab browser.Emulation, p action.SetDevice) ([]browser.Override, error) {
		return overridesOf(ctx, tab, action.Emulate{Device: p.Name})
	})
}

// emulates registers an action that only sets overrides.
func emulates[P action.Returning[*action.PageReply]](overridesOf func(context.Context, browser.Emulation, P) ([]browser.Override, error)) {
	handle(browser.Configuring, func(ctx context.Context, tab browser.Emulation, p P) (*action.PageReply, error) {
		overrides, err := overridesOf(ctx, tab, p)
		if err != nil {
			return nil, err
		}
		return done(tab.Set(ctx, overrides))
	})
}

func screen(metrics emulation.SetDeviceMetricsOverrideParams) browser.Override {
	return browser.Override{Method: emulation.SetDeviceMetricsOverride.Method, Params: metrics, TabOnly: true}
}

func geolocation(ctx context.Context, tab browser.Emulation, p action.SetGeolocation) ([]browser.Override, error) {
	position := browser.Override{Method: emulation.SetGeolocationOverride.Method}
	setting := cdpbrowser.PermissionSettingGranted
	switch {
	case p.Clear:
		// With no position the page is told that there is none. Clearing the override would reveal the real one.
		position.Params, setting = emulation.SetGeolocationOverrideParams{}, cdpbrowser.PermissionSettingPrompt
	case p.Latitude == nil || p.Longitude == nil:
		return nil, action.Errorf(action.InvalidRequest, "latitude and longitude are required, unless clear is set")
	default:
		position.Params = emulation.SetGeolocationOverrideParams{Latitude: p.Latitude, Longitude: p.Longitude, Accuracy: &p.Accuracy}
	}
	return []browser.Override{position}, tab.AllowGeolocation(ctx, p.Origin, setting)
}

var localeForm = regexp.MustCompile(`^[a-zA-Z]{2,3}([-_][a-zA-Z0-9]{1,8})*$`)

func overridesOf(_ context.Context, tab browser.Emulation, p action.Emulate) ([]browser.Override, error) {
	var overrides []browser.Override
	agent := tab.UserAgent()
	if p.TimezoneID != "" {
		const advice = "timezoneId must be an IANA name, such as Asia/Tokyo"
		// The browser checks only a tab's first zone, and ignores a wrong second one in silence.
		if zone, err := time.LoadLocation(p.TimezoneID); err != nil || zone == time.Local {
			return nil, action.Errorf(action.InvalidRequest, advice)
		}
		overrides = append(overrides, browser.Override{
			Method: emulation.SetTimezoneOverride.Method, Params: emulation.SetTimezoneOverrideParams{TimezoneID: p.TimezoneID},
			Advice: advice,
		})
	}
	if p.Locale != "" {
		const advice = "locale must be a language tag, such as fr-FR"
		if !localeForm.MatchString(p.Locale) {
			return nil, action.Errorf(action.InvalidRequest, advice)
		}
		agent.AcceptLanguage = strings.ReplaceAll(p.Locale, "_", "-")
		overrides = append(overrides, browser.Override{
			Method: emulation.SetLocaleOverride.Method, Params: emulation.SetLocaleOverrideParams{Locale: agent.AcceptLanguage}, Advice: advice,
		})
	}
	if p.ColorScheme != "" {
		scheme := &emulation.MediaFeature{Name: "prefers-color-scheme", Value: strings.TrimPrefix(p.ColorScheme, "none")}
		overrides = append(overrides, browser.Override{
			Method: emulation.SetEmulatedMedia.Method, Params: emulation.SetEmulatedMediaParams{Features: []*emulation.MediaFeature{scheme}},
		})
	}
	if p.Device != "" {
		model, err := findDevice(p.Device)
		if err != nil {
			return nil, err
		}
		agent.UserAgent = model.UserAgent
		agent.Platform, agent.UserAgentMetadata = clientHints(model)
		overrides = append(overrides, deviceOverrides(model)...)
	}
	if p.Device != "" || p.Locale != "" {
		overrides = append(overrides, browser.Override{Method: emulation.SetUserAgentOverride.Method, Params: agent})
	}
	return overrides, nil
}
