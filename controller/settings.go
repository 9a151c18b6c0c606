package controller

import (
	"cmp"
	"path/filepath"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

// settingsCheckEvery is how soon an edited policy reaches browsers that nobody is driving.
const settingsCheckEvery = time.Second

// Settings returns the settings in force, after reading their files again if these have changed. While the files have
// an error or one has gone, it also returns that, as does every action, and running browsers keep the last good policy.
func (c *Controller) Settings() (*config.Settings, error) {
	if current := c.settings.Load(); !current.Changed() {
		return current, nil
	}
	c.reconfiguring.Lock()
	defer c.reconfiguring.Unlock()
	current := c.settings.Load()
	if !current.Changed() {
		return current, nil
	}
	next, err := current.Reload()
	if err == nil {
		err = c.publish(next)
	}
	if err != nil {
		return current, action.Errorf(action.Unavailable, "the settings have changed and cannot be used, so nothing runs until they are mended: %w", err)
	}
	c.options.Log.Info("the settings have changed")
	c.apply()
	return c.settings.Load(), nil
}

// Reconfigure puts other settings in force. A changed policy applies to running browsers before it returns; one
// sandbox that does not answer holds up only this call, and its own.
func (c *Controller) Reconfigure(settings *config.Settings) error {
	applied, err := c.replaceSettings(settings)
	if err == nil {
		<-applied
	}
	return err
}

func (c *Controller) replaceSettings(settings *config.Settings) (applied <-chan struct{}, err error) {
	c.reconfiguring.Lock()
	defer c.reconfiguring.Unlock()
	if current := c.settings.Load(); settings.StateDir != current.StateDir {
		return nil, action.Errorf(action.InvalidRequest, "a controller keeps its state directory, %s; make a new one for another", current.StateDir)
	}
	if err := c.publish(settings); err != nil {
		return nil, err
	}
	return c.apply(), nil
}

func (c *Controller) publish(given *config.Settings) error {
	settings := *given
	if settings.Service.Files.Dir == "" {
		settings.Service.Files.Dir = filepath.Join(settings.DataDir(), "files")
	}
	var offered []config.Engine
	for _, e := range c.options.Engines {
		offered = append(offered, config.Engine(e.Name()))
	}
	if err := cmp.Or(settings.Validate(), settings.ValidateEngines(offered...)); err != nil {
		return err
	}
	return c.settings.Publish(&settings)
}

// apply brings what is running in line with the settings in force. It waits for no browser: a call on a sandbox that
// lacks the policy gives it that first.
func (c *Controller) apply() (applied <-chan struct{}) {
	settings := c.settings.Load()
	for _, warning := range settings.Warnings {
		c.options.Log.Warn("settings: " + warning)
	}
	if err := settings.Remember(); err != nil {
		c.options.Log.Warn("the settings files in use could not be recorded, so the next start would not miss one that is gone", "error", err)
	}
	c.audit.Apply(settings)
	c.host.Apply()
	return c.sandboxes.Apply()
}

func (c *Controller) watchSettings() {
	for failing, tick := false, time.Tick(settingsCheckEvery); ; {
		select {
		case <-c.life.Done():
			return
		case <-tick:
		}
		c.followAllowances()
		_, err := c.Settings()
		if err != nil && !failing {
			c.options.Log.Error(err.Error())
		}
		failing = err != nil
	}
}
