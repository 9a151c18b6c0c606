package chromium

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// PrepareProfile readies a profile that no browser has open for a launch with
// KeepSessionCookies.
//
// Chromium keeps such cookies only when told to restore the last session. That
// would also reload the last tabs, repeating their requests, so the record of
// those tabs is removed. It ignores the request in a profile that has no
// preferences yet, so a new one is given an empty set.
func PrepareProfile(userDataDir string) error {
	profile := filepath.Join(userDataDir, "Default")
	for _, name := range []string{"Sessions", "Sessions_Encrypted"} {
		if err := os.RemoveAll(filepath.Join(profile, name)); err != nil {
			return fmt.Errorf("forget the profile's last tabs: %w", err)
		}
	}
	return SeedPreferences(userDataDir, "{}")
}

// SeedPreferences gives a profile that has none yet these preferences, in JSON.
func SeedPreferences(userDataDir, content string) error {
	preferences := filepath.Join(userDataDir, "Default", "Preferences")
	if err := os.MkdirAll(filepath.Dir(preferences), 0o700); err != nil {
		return fmt.Errorf("create the profile: %w", err)
	}
	if _, err := os.Stat(preferences); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := os.WriteFile(preferences+".new", []byte(content), 0o600); err != nil {
		return fmt.Errorf("create the profile: %w", err)
	}
	return os.Rename(preferences+".new", preferences)
}
