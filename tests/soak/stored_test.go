//go:build soak && linux

package soak

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

func dataDir(machine string) string { return stateDir(machine) + "/sandbox-browser" }

// checkStoredFiles reads what a machine that has just been killed had stored.
func (w *world) checkStoredFiles(machine string) {
	read := 0
	must(w.t, filepath.WalkDir(dataDir(machine), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() || strings.HasPrefix(entry.Name(), ".") {
			return err
		}
		content, err := os.ReadFile(path)
		var record struct{ Version int }
		switch filepath.Ext(path) {
		case ".json":
			if read++; json.Unmarshal(content, &record) != nil || record.Version == 0 {
				w.verdict.fail(readable, "%s holds %.100q", path, content)
			}
		case ".jsonl":
			for line := range bytes.Lines(content) {
				if !json.Valid(line) {
					w.verdict.fail(readable, "%s has the line %.100q", path, line)
				}
			}
		}
		return err
	}))
	if read == 0 {
		w.t.Errorf("%s holds nothing to check", dataDir(machine))
	}
}

// killWhileWriting kills the service again and again while it does nothing but
// store things. All that it acknowledged must be there afterwards.
func (w *world) killWhileWriting(random *rand.Rand, kills int) {
	// A writer stores one thing, and returns a way to look for it.
	writers := []func(name string) (find func() error, err error){w.storeToken, w.storeInvitation, w.storeProfile, w.storeFile, w.storeLogin}
	stored := 0
	for kill := range kills {
		var writing sync.WaitGroup
		finders := make([][]func() error, len(writers))
		for i, store := range writers {
			writing.Go(func() {
				for n := 0; n < 20; n++ {
					find, err := store(fmt.Sprintf("kill-%d-%d", kill, n))
					if err != nil {
						return
					}
					finders[i] = append(finders[i], find)
				}
			})
		}
		time.Sleep(time.Duration(random.IntN(60_000)) * time.Microsecond)
		restart := w.killService()
		writing.Wait()
		restart()
		for _, find := range slices.Concat(finders...) {
			stored++
			if err := find(); err != nil {
				w.verdict.fail(readable, "what was acknowledged before a kill is gone: %v", err)
			}
		}
	}
	w.verdict.say("%d kills of the service in mid-write, after %d acknowledged writes", kills, stored)
	w.awaitNode()
}

func (w *world) storeToken(name string) (func() error, error) {
	id, err := w.operator.post("/tokens", fmt.Appendf(nil, `{"session": %q}`, name), "id")
	return func() error {
		listed, err := w.operator.call(http.MethodGet, "/tokens", nil, slack)
		if err == nil && !bytes.Contains(listed, []byte(id)) {
			err = fmt.Errorf("the token of %s is not listed", name)
		}
		return err
	}, err
}

func (w *world) storeInvitation(name string) (func() error, error) {
	return func() error { return w.operator.act("", action.RevokeNode{Name: name}) },
		w.operator.act("", action.InviteNode{Name: name, URL: "http://" + linkAddress})
}

func (w *world) storeProfile(name string) (func() error, error) {
	return func() error { return w.operator.act("", action.DeleteProfile{Name: name}) },
		w.operator.act("", action.CreateProfile{Name: name})
}

func (w *world) storeFile(name string) (func() error, error) {
	content := invoiceOf(name)
	path, err := w.operator.post("/files?name="+name, content, "path")
	return func() error {
		defer os.Remove(path)
		if kept, err := os.ReadFile(path); err != nil || !bytes.Equal(kept, content) {
			return fmt.Errorf("%s has %d of %d bytes", path, len(kept), len(content))
		}
		return nil
	}, err
}
