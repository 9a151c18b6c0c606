package files

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"strings"
	"time"
)

const (
	scratchPrefix = ".call-"
	// keptScratch bounds the calls whose uploads are kept.
	keptScratch = 100
)

// Scratch returns an empty folder inside f, for the files of one call that crosses a link. It touches no file.
func (f *Folder) Scratch() *Folder {
	scratch := *f
	scratch.own = filepath.Join(f.own, scratchPrefix+time.Now().UTC().Format("20060102-150405.000-")+rand.Text()[:8])
	return &scratch
}

// Discard removes what a scratch folder holds, except uploads: a browser reads those only when the page sends them.
// They go a day later, or when many later calls have brought their own.
func (f *Folder) Discard() {
	_ = os.RemoveAll(f.dir(downloads))
	_ = os.RemoveAll(f.dir(media))
	if _, err := os.Stat(f.dir(uploads)); err != nil {
		return
	}
	parent := filepath.Dir(f.dir(uploads))
	entries, _ := os.ReadDir(parent)
	for i, entry := range entries { // These names sort by age.
		info, err := entry.Info()
		if err == nil && strings.HasPrefix(entry.Name(), scratchPrefix) && (len(entries)-i > keptScratch || time.Since(info.ModTime()) > abandonedAge) {
			_ = os.RemoveAll(filepath.Join(parent, entry.Name()))
		}
	}
}
