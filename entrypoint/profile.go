//go:build linux

package entrypoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

// A profile volume holds:
//
//	format.json  {"version": 1}
//	lock         held with flock(2) by the sandbox that has the profile open
//	chromium/    Chromium's user data directory
const (
	profileFormat = 1
	// lockTimeout lets a sandbox that is being replaced finish closing.
	lockTimeout = 5 * time.Second
)

type formatRecord struct {
	Version int `json:"version"`
}

// openProfile returns a user data directory that Chromium can start in.
func openProfile(ctx context.Context, s settings, log *slog.Logger) (string, error) {
	dir := filepath.Join(s.scratchDir, ".chrome")
	switch {
	case s.profileVolume != "":
		dir = filepath.Join(s.profileVolume, "chromium")
		if err := lockVolume(ctx, s.profileVolume); err != nil {
			return "", err
		}
		if err := checkFormat(s.profileVolume); err != nil {
			return "", err
		}
		if err := makeWritable(dir); err != nil {
			return "", err
		}
	case s.managed():
		// A restarted sandbox can be claimed anew, and /tmp may be no tmpfs.
		if err := os.RemoveAll(dir); err != nil {
			return "", fmt.Errorf("remove the last start's profile: %w", err)
		}
	}
	cleared, err := chromium.ClearStaleLock(dir)
	if cleared {
		log.Info("cleared a profile lock that had no live owner")
	}
	if err == nil {
		err = chromium.PrepareProfile(dir)
	}
	if err == nil {
		err = keepSiteData(dir)
	}
	if err == nil {
		err = chromium.TrustAuthorities(dir, admin.Authorities(os.Getenv))
	}
	return dir, err
}

// lockVolume takes the volume for as long as this process lives. Chromium's own
// lock cannot see a browser in another container.
func lockVolume(ctx context.Context, volume string) error {
	fd, err := unix.Open(filepath.Join(volume, "lock"), unix.O_RDWR|unix.O_CREAT|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return fmt.Errorf("open the profile volume %s as user %d, who must be the one that made it: %w", volume, os.Getuid(), err)
	}
	locked := make(chan error, 1)
	go func() { locked <- unix.Flock(fd, unix.LOCK_EX) }()
	select {
	case err := <-locked:
		if err != nil {
			return fmt.Errorf("lock the profile volume %s, whose file system must support flock: %w", volume, err)
		}
		return nil
	case <-time.After(lockTimeout):
	case <-ctx.Done():
	}
	return fmt.Errorf("%s (%s): stop that one first", admin.LogProfileInUse, volume)
}

// checkFormat marks a new volume with our format, and refuses any other.
func checkFormat(volume string) error {
	path := filepath.Join(volume, "format.json")
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return stored.Write(path, fmt.Appendf(nil, `{"version":%d}`+"\n", profileFormat))
	}
	var record formatRecord
	if err == nil {
		err = json.Unmarshal(content, &record)
	}
	if err != nil {
		return fmt.Errorf("read the profile's format from %s: %w", path, err)
	}
	if record.Version != profileFormat {
		return fmt.Errorf("the profile in %s has format %d and this image reads format %d: use a newer image, or reset the profile", volume, record.Version, profileFormat)
	}
	return nil
}
