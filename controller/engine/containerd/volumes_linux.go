package containerd

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sandboxbrowser/sandbox-browser/controller/engine"
	"github.com/sandboxbrowser/sandbox-browser/controller/engine/internal/specfield"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	volumeFile    = "volume.json"
	volumeData    = "data"
	volumeVersion = 1
)

type volumeRecord struct {
	Version     int               `json:"version"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

func (d *daemon) readVolume(name string) (v volumeRecord, err error) {
	path := d.path("volumes", name, volumeFile)
	content, err := os.ReadFile(path)
	if err == nil && (json.Unmarshal(content, &v) != nil || v.Version != volumeVersion) {
		err = fmt.Errorf("%s is damaged, or from a later version of sandbox-browser; upgrade, or move its directory away", path)
	}
	return v, err
}

func (d *daemon) lockVolume(ctx context.Context, name string) (unlock func(), err error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	return d.lock(ctx, d.volumeLock(name))
}

// ensureVolume returns with the volume made and locked.
func (d *daemon) ensureVolume(ctx context.Context, volume engine.Volume) (unlock func(), err error) {
	if unlock, err = d.lockVolume(ctx, volume.Name); err != nil {
		return nil, err
	}
	existing, err := d.readVolume(volume.Name)
	if errors.Is(err, os.ErrNotExist) {
		err = d.makeVolume(volume)
	} else if err == nil && !specfield.HasLabels(existing.Labels, volume.Labels) {
		err = fmt.Errorf("the volume %s exists, but was not made for this sandbox; set another sandbox.browser.containerPrefix", volume.Name)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// makeVolume builds it aside, so that it appears whole or not at all.
func (d *daemon) makeVolume(volume engine.Volume) error {
	draft := d.path("unfinished", volume.Name)
	data := filepath.Join(draft, volumeData)
	content, err := json.Marshal(volumeRecord{Version: volumeVersion, Labels: volume.Labels, Annotations: volume.Annotations})
	// Any user can write to the data, but only root can reach it from outside the container.
	err = errors.Join(err, os.RemoveAll(draft), os.MkdirAll(data, 0o700), os.Chmod(data, os.ModeSticky|0o777),
		stored.Write(filepath.Join(draft, volumeFile), content), os.MkdirAll(d.path("volumes"), 0o700))
	if err != nil {
		return fmt.Errorf("making the volume %s: %w", volume.Name, err)
	}
	return os.Rename(draft, d.path("volumes", volume.Name))
}

func (d *daemon) Volumes(_ context.Context, labels map[string]string) ([]engine.Volume, error) {
	entries, err := os.ReadDir(d.path("volumes"))
	if err != nil && !errors.Is(err, os.ErrNotExist) {
		return nil, err
	}
	var volumes []engine.Volume
	for _, entry := range entries {
		v, err := d.readVolume(entry.Name())
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		if err == nil && specfield.HasLabels(v.Labels, labels) {
			volumes = append(volumes, engine.Volume{Name: entry.Name(), Labels: v.Labels, Annotations: v.Annotations})
		}
	}
	return volumes, nil
}

func (d *daemon) RemoveVolume(ctx context.Context, name string) error {
	unlock, err := d.lockVolume(ctx, name)
	if err != nil {
		return err
	}
	defer unlock()
	if users, err := d.find(ctx, map[string]string{volumeLabel: name}); err != nil {
		return err
	} else if len(users) > 0 {
		return fmt.Errorf("the volume %s is in use; remove the sandbox %s first", name, users[0].Labels[nameLabel])
	}
	// Moved aside first, so that an interrupted removal never leaves half a profile in use.
	aside := d.path("unfinished", name)
	if err := errors.Join(os.RemoveAll(aside), os.MkdirAll(filepath.Dir(aside), 0o700)); err != nil {
		return err
	}
	if err := os.Rename(d.path("volumes", name), aside); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	return os.RemoveAll(aside)
}
