package page

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/cdp"
)

const (
	sweepInterval     = 5 * time.Minute
	tabIdleLimit      = 120 * time.Minute
	maxTabsPerSession = 8
)

func (b *Browser) sweepRegularly() {
	ticker := time.NewTicker(sweepInterval)
	defer ticker.Stop()
	for {
		select {
		case <-b.life.Done():
			return
		case now := <-ticker.C:
			b.sweep(now)
		}
	}
}

// sweep closes the tabs that agents opened and left: those idle too long, and each session's oldest past its limit.
func (b *Browser) sweep(now time.Time) {
	b.mu.Lock()
	conn, left := b.conn, b.leftTabsLocked(now)
	b.mu.Unlock()
	for _, t := range left {
		// It may have been used while the others were closing.
		if !read(b, func() bool { return slices.Contains(b.leftTabsLocked(now), t) }) {
			continue
		}
		ctx, cancel := context.WithTimeout(b.life, cdp.DefaultTimeout)
		if err := b.closeTab(ctx, conn, t); err != nil {
			b.options.Log.Warn("could not close an idle tab", "tab", t.name(), "error", err)
		}
		cancel()
	}
}

func (b *Browser) leftTabsLocked(now time.Time) (left []*tab) {
	if b.conn == nil || b.paused || b.settings == nil || !b.settings.Browser.TabCleanup.Enabled {
		return nil
	}
	count := map[string]int{}
	for _, t := range slices.SortedFunc(maps.Values(b.tabs), func(x, y *tab) int { return y.lastUse.Compare(x.lastUse) }) {
		count[t.owner]++
		inUse := len(t.runs) > 0 || slices.ContainsFunc(t.downloads, func(d *download) bool { return !d.ended })
		if t.owner != "" && !inUse && (count[t.owner] > maxTabsPerSession || now.Sub(t.lastUse) > tabIdleLimit) {
			left = append(left, t)
		}
	}
	return left
}
