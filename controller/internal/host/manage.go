package host

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

const maxCreatedProfiles = 1000

// listProfiles dials no remote browser: a provider may bill for each connection.
func (h *Host) listProfiles(ctx context.Context, settings *config.Settings) (action.Reply, error) {
	profiles, err := allProfiles(settings)
	if err != nil {
		return nil, err
	}
	reply := &action.ProfilesReply{}
	for _, p := range profiles {
		info, err := describe(ctx, p)
		if err != nil {
			return nil, err
		}
		if b, err := h.browser(p.name); err == nil {
			info.Running, info.TabCount = b.running()
			if m, ok := b.(*managed); ok && info.Running {
				info.ReconcileReason = optional(m.changedSettings())
			}
		}
		reply.Profiles = append(reply.Profiles, info)
	}
	return reply, nil
}

func describe(ctx context.Context, p profile) (action.ProfileInfo, error) {
	info := action.ProfileInfo{
		Name: p.name, Transport: p.transport(), Color: p.color(), Driver: string(p.Driver),
		IsDefault: p.name == p.settings.Browser.DefaultProfile,
	}
	if !p.CDPURL.IsZero() {
		info.CDPPort, info.CDPURL, info.IsRemote = new(urlPort(p.CDPURL)), new(p.CDPURL.String()), !netpolicy.IsLoopback(p.CDPURL.Parsed().Hostname())
	} else if p.hasPort() {
		port, err := p.port(ctx)
		if err != nil {
			return info, err
		}
		info.CDPPort, info.CDPURL = &port, new("http://"+loopback(port))
	}
	return info, nil
}

func (h *Host) createProfile(ctx context.Context, settings *config.Settings, params action.CreateProfile) (action.Reply, error) {
	created, err := newProfile(params)
	if err != nil {
		return nil, err
	}
	p := profile{settings.Browser.Inherit(created.definition()), params.Name, settings}
	err = updateRegistry(ctx, settings, func(r registry) (err error) {
		_, configured := settings.Browser.Profile(p.name)
		if _, taken := r.Created[p.name]; taken || configured {
			return action.Errorf(action.Conflict, "there is already a profile %q; choose another name", p.name)
		}
		if len(r.Created) >= maxCreatedProfiles {
			return action.Errorf(action.Exhausted, "there are already %d created profiles, which is the limit; delete one", maxCreatedProfiles)
		}
		r.Created[p.name] = created
		if p.hasPort() {
			_, err = r.assignPort(p)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	h.profilesChanged()
	info, err := describe(ctx, p)
	if err != nil {
		return nil, err
	}
	return &action.CreateProfileReply{
		Transport: info.Transport, CDPPort: info.CDPPort, CDPURL: info.CDPURL,
		UserDataDir: optional(p.UserDataDir), Color: info.Color, IsRemote: info.IsRemote,
	}, nil
}

func newProfile(params action.CreateProfile) (createdProfile, error) {
	created := createdProfile{Driver: config.Driver(params.Driver), CDPURL: strings.TrimSpace(params.CDPURL), Color: params.Color}
	if err := created.validate(params.Name); err != nil {
		return created, action.Errorf(action.InvalidRequest, "%w", err)
	}
	if created.Driver == config.DriverExtension {
		return created, action.Errorf(action.Unsupported, "the extension driver is not offered; the driver existing-session also drives your own browser")
	}
	if params.UserDataDir == "" {
		return created, nil
	}
	if created.Driver != config.DriverExistingSession {
		return created, action.Errorf(action.InvalidRequest, "userDataDir needs the driver existing-session; a managed profile has a directory of its own")
	}
	created.UserDataDir = params.UserDataDir
	if home, err := os.UserHomeDir(); err == nil && strings.HasPrefix(filepath.ToSlash(params.UserDataDir), "~/") {
		created.UserDataDir = filepath.Join(home, params.UserDataDir[1:])
	}
	if !filepath.IsAbs(created.UserDataDir) || !isDir(created.UserDataDir) {
		return created, action.Errorf(action.InvalidRequest, "userDataDir %q must be the absolute path of a directory: the parent of the Profile Path that chrome://version shows", params.UserDataDir)
	}
	return created, nil
}

func (h *Host) deleteProfile(ctx context.Context, settings *config.Settings, name string) (action.Reply, error) {
	p, err := findProfile(settings, name)
	if err != nil {
		return nil, err
	}
	if _, written := settings.Browser.Profiles[name]; written {
		return nil, action.Errorf(action.Conflict, "profile %q is in the settings, which are never rewritten; run %s to move its data aside, then remove browser.profiles.%s there", name, p.command("reset-profile"), name)
	}
	if _, builtIn := settings.Browser.Profile(name); builtIn {
		return nil, action.Errorf(action.InvalidRequest, "profile %q is built in; %s starts a managed profile afresh", name, p.command("reset-profile"))
	}
	if name == settings.Browser.DefaultProfile {
		return nil, action.Errorf(action.InvalidRequest, "profile %q is the default; change browser.defaultProfile first", name)
	}
	b, err := h.browser(name)
	if err != nil {
		return nil, err
	}
	reply := &action.DeleteProfileReply{}
	if m, ok := b.(*managed); ok {
		if _, reply.To, err = m.moveDataAside(ctx); err != nil {
			return nil, err
		}
		reply.Deleted = reply.To != ""
	}
	err = updateRegistry(ctx, settings, func(r registry) error {
		delete(r.Created, name)
		delete(r.Ports, name)
		return nil
	})
	if err != nil {
		return nil, err
	}
	h.profilesChanged()
	_ = os.Remove(p.tabStore().Path) // It has none if it never ran.
	return reply, nil
}

func (h *Host) profilesChanged() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.offered.Store(nil)
	h.applied = 0
	h.catchUp()
}

func resetProfile(ctx context.Context, b profileBrowser) (action.Reply, error) {
	m, ok := b.(*managed)
	if !ok {
		return nil, action.Errorf(action.InvalidRequest, "only a managed profile can be reset; this one attaches to a browser whose data is not ours")
	}
	from, to, err := m.moveDataAside(ctx)
	if err != nil {
		return nil, err
	}
	return &action.ResetProfileReply{Moved: to != "", From: from, To: to}, nil
}

// moveDataAside stops the browser and renames its data directory. to is empty if there was none.
func (m *managed) moveDataAside(ctx context.Context) (from, to string, err error) {
	unlock, err := m.lock(ctx)
	if err != nil {
		return "", "", err
	}
	defer unlock()
	p := m.current()
	plan, _ := planLaunch(m.machine, p, nil) // it names the directory even with no browser to launch
	from = plan.userDataDir
	if running := loadRecord(p.recordPath()); running.alive() {
		from = running.UserDataDir
	}
	if _, err := m.stopLocked(ctx); err != nil {
		return "", "", err
	}
	if _, err := os.Lstat(from); errors.Is(err, fs.ErrNotExist) {
		return from, "", nil
	}
	if _, err := chromium.ClearStaleLock(from); err != nil {
		return "", "", action.Errorf(action.Conflict, "%w", err)
	}
	to = from + ".removed-" + time.Now().UTC().Format("20060102-150405.000")
	if err := stored.Rename(from, to); err != nil {
		return "", "", fmt.Errorf("cannot move the profile's data aside: %w", err)
	}
	return from, to, nil
}
