package host

import (
	"cmp"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

// offeredCacheTTL is how long a browser that was installed or removed can go unnoticed by routing.
const offeredCacheTTL = 2 * time.Second

// offeredCache caches an answer of [Host.Offered].
type offeredCache struct {
	settings *config.Settings
	made     time.Time
	names    []string
}

// Offered lists the profiles that can work here. It dials nothing, and is cheap enough for every call.
func (h *Host) Offered(settings *config.Settings) []string {
	if !settings.Browser.Enabled {
		return nil
	}
	if recent := h.offered.Load(); recent != nil && recent.settings == settings && time.Since(recent.made) < offeredCacheTTL {
		return slices.Clone(recent.names)
	}

	profiles, _ := allProfiles(settings) // created profiles that cannot be read do not work
	var names []string
	for _, p := range profiles {
		if h.works(p) {
			names = append(names, p.name)
		}
	}
	h.offered.Store(&offeredCache{settings, time.Now(), slices.Clone(names)})
	return names
}

// CanServe reports whether a profile, or the default one for "", is among those offered.
func (h *Host) CanServe(settings *config.Settings, name string) bool {
	return slices.Contains(h.Offered(settings), cmp.Or(name, settings.Browser.DefaultProfile))
}

func (h *Host) works(p profile) bool {
	switch p.kind() {
	case kindManaged:
		_, err := planLaunch(h.machine, p, nil)
		return err == nil || loadRecord(p.recordPath()).alive()
	case kindExistingSession:
		return !p.CDPURL.IsZero() || slices.ContainsFunc(sessionDirs(h.machine, p), isDir)
	default:
		return p.kind() == kindRemote
	}
}
