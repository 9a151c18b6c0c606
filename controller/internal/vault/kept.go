package vault

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/zalando/go-keyring"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/internal/contain"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const (
	inKeyring      = "keyring"
	inFile         = "file"
	keyringService = "sandbox-browser"
)

// keptValues names the keyring's item or the file that has a login's values. Each is written once, under a new ID, so
// that replacing a login is one change of the index.
type keptValues struct {
	Store string `json:"store"`
	ID    string `json:"id"`
}

// keptRecord is a stored format, in the keyring as in a file: see testdata.
type keptRecord struct {
	Version int `json:"version"`
	values
}

func (v *Vault) keptPath(k keptValues) string { return filepath.Join(v.dir, "secrets", k.ID+".json") }

// keep uses a file only if it is asked to, or there is no keyring: never because the keyring is locked.
func (v *Vault) keep(ctx context.Context, store string, given values) (keptValues, error) {
	if given == (values{}) {
		return keptValues{}, nil
	}
	record := keptRecord{formatVersion, given}
	if store == inFile || store == "" && !hasKeyring(ctx) {
		kept := keptValues{inFile, rand.Text()}
		return kept, stored.WriteJSON(v.keptPath(kept), record)
	}
	kept := keptValues{inKeyring, rand.Text()}
	text, _ := json.Marshal(record) // It is plain data.
	if _, err := askKeyring(ctx, func() (string, error) { return "", keyring.Set(keyringService, kept.ID, string(text)) }); err != nil {
		return keptValues{}, action.Errorf(action.Unavailable, "the login was not stored: %w. Or keep it in a file that only you can read, with --store file", err)
	}
	return kept, nil
}

func (v *Vault) fetch(ctx context.Context, k keptValues) (values, error) {
	var record keptRecord
	switch k.Store {
	case "":
		return values{}, nil
	case inFile:
		if err := stored.ReadJSON(v.keptPath(k), formatVersion, &record); err != nil {
			// The reason could quote the file.
			return values{}, fmt.Errorf("%s is damaged, unreadable or of a later release; add the login again", v.keptPath(k))
		}
	default:
		text, err := askKeyring(ctx, func() (string, error) { return keyring.Get(keyringService, k.ID) })
		if err != nil && !errors.Is(err, keyring.ErrNotFound) {
			return values{}, err
		}
		_ = json.Unmarshal([]byte(text), &record) // It then has no version.
	}
	if record.Version != formatVersion {
		return values{}, fmt.Errorf("its secrets are missing from the %s, or are of a later release; add the login again", k.Store)
	}
	return record.values, nil
}

// discard deletes values that the index no longer names.
func (v *Vault) discard(ctx context.Context, k keptValues, notes Notes) {
	var err error
	switch k.Store {
	case inFile:
		err = removeFile(v.keptPath(k))
	case inKeyring:
		_, err = askKeyring(ctx, func() (string, error) { return "", keyring.Delete(keyringService, k.ID) })
	}
	if err != nil && !errors.Is(err, keyring.ErrNotFound) {
		notes.Note("The secrets that are no longer used are still in the %s, as %s: %v. Delete them there.", k.Store, k.ID, err)
	}
}

func removeFile(path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// keyringTurn bounds the calls that wait at a prompt, which cannot be cancelled.
var keyringTurn = make(chan struct{}, 8)

func askKeyring(ctx context.Context, ask func() (string, error)) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, sourceTimeout)
	defer cancel()
	errSilent := errors.New("the system's keyring did not answer in time, and may be locked; unlock it, and try again")
	select {
	case keyringTurn <- struct{}{}:
	case <-ctx.Done():
		return "", errSilent
	}
	var text string
	done := make(chan error, 1)
	go func() {
		defer contain.Panic(func(err error) { done <- err })
		defer func() { <-keyringTurn }()
		var err error
		text, err = ask()
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return "", fmt.Errorf("the system's keyring is locked or cannot be reached (%w); unlock it, start the service in your desktop session, and try again", err)
		}
		return text, nil
	case <-ctx.Done():
		return "", errSilent
	}
}
