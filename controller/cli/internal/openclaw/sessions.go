package openclaw

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	usedBrowserVersion = 1
	// usedBrowserLife bounds the records of sessions whose end is never told.
	usedBrowserLife = 30 * 24 * time.Hour
)

// usedBrowser records that a session has used a browser. Asking every browser at its end would start or prompt some.
type usedBrowser struct {
	Version int           `json:"version"`
	Caller  action.Caller `json:"caller"`
	Route   action.Route  `json:"route"`
}

func (b Bridge) sessionsDir() (string, error) {
	dataDir, err := config.DataDir(b.Settings)
	return filepath.Join(ownDir(dataDir), "sessions"), err
}

var anyName = regexp.MustCompile("")

func (b Bridge) rememberBrowser(t turn, route action.Route) error {
	dir, err := b.sessionsDir()
	if err != nil || route.Target == "" {
		return err
	}
	path := filepath.Join(dir, stored.Digest(t.Session)+"-"+stored.Digest(t.Agent, t.caller().Session, string(route.Target), route.Node, route.Profile)+".json")
	if now := time.Now(); os.Chtimes(path, now, now) == nil {
		return nil
	}
	stored.Sweep(dir, anyName, time.Now().Add(-usedBrowserLife))
	return stored.WriteVolatile(path, usedBrowser{usedBrowserVersion, t.caller(), route})
}

// endSession closes the tabs that a session opened.
func (b Bridge) endSession(ctx context.Context, session string) error {
	dir, err := b.sessionsDir()
	if err != nil {
		return err
	}
	records, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, record := range records {
		if !strings.HasPrefix(record.Name(), stored.Digest(session)) {
			continue
		}
		var used usedBrowser
		path := filepath.Join(dir, record.Name())
		err = errors.Join(err, stored.ReadVolatile(path, usedBrowserVersion, &used), os.Remove(path))
		if used.Route.Target != "" {
			err = errors.Join(err, b.closeOwnTabs(ctx, used))
		}
	}
	return err
}

func (b Bridge) closeOwnTabs(ctx context.Context, used usedBrowser) error {
	do := func(tab string, params action.Params) (action.Result, error) {
		return b.Service.Do(ctx, used.Caller, action.Request{Target: used.Route.Target, Node: used.Route.Node, Profile: used.Route.Profile, TargetID: tab, Params: params})
	}
	// Listing the tabs would start another in place of a sandbox that has gone.
	status, err := do("", action.Status{})
	if err != nil || !status.Reply.(*action.StatusReply).Running {
		return err
	}
	listed, err := do("", action.Tabs{})
	if err != nil {
		return err
	}
	for _, tab := range listed.Reply.(*action.TabsReply).Tabs {
		if !tab.Own {
			continue
		}
		if _, failure := do(tab.TargetID, action.Close{}); !errors.Is(failure, action.NotFound) { // A popup may go with its opener.
			err = errors.Join(err, failure)
		}
	}
	return err
}
