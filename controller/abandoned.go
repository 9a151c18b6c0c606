package controller

import (
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/stored"
)

// abandonedAfter is longer than a transfer may stall, since another process may share our directories.
const abandonedAfter = time.Minute

// removeAbandoned removes what a killed process left half written: now, and again when the newest of it is old enough.
func (c *Controller) removeAbandoned() {
	settings := c.settings.Load()
	sweep := func() {
		cutoff := time.Now().Add(-abandonedAfter)
		stored.Sweep(settings.DataDir(), stored.Unfinished, cutoff)
		files.RemoveAbandoned(settings.Service.Files, cutoff)
	}
	sweep()
	select {
	case <-time.After(abandonedAfter):
		sweep()
	case <-c.life.Done():
	}
}
