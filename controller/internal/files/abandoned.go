package files

import (
	"path/filepath"
	"regexp"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/stored"
)

var partialName = regexp.MustCompile("^" + regexp.QuoteMeta(partialPrefix) + "[A-Z2-7]+$")

// RemoveAbandoned removes every caller's partial files that were last written before cutoff.
func RemoveAbandoned(settings config.Files, cutoff time.Time) {
	if checkOwner(settings.Dir) != nil {
		return
	}
	for _, kind := range []string{uploads, downloads, media} {
		stored.Sweep(filepath.Join(settings.Dir, kind), partialName, cutoff)
	}
}
