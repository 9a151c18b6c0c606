package adminserver

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"sync"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/secret"
	"github.com/sandboxbrowser/sandbox-browser/internal/stored"
)

const scriptedFormat = 1

// scriptedRecord is scripted.json. A lasting profile keeps service workers and what they cached, and so must remember
// where the agent ran script.
type scriptedRecord struct {
	Version int `json:"version"`
	// Origins is false for one that has been loaded afresh since.
	Origins map[string]bool `json:"origins"`
}

// Secrets is a browser's ledger, in the process that lives as long as that browser does.
type Secrets struct {
	secret.Ledger
	// Dir is where a lasting profile keeps the ledger's marks of script. It is empty for any other.
	Dir string

	mu    sync.Mutex
	saved map[string]bool
}

// Route adds what a controller asks of the ledger.
func (s *Secrets) Route(routes *http.ServeMux) {
	routes.Handle(admin.RouteNoteScript, Accept(func(note admin.ScriptNote) error {
		s.NoteScript(note.Origin)
		return s.Save()
	}))
	routes.Handle(admin.RouteSecrets, Answer(func(*http.Request) (secret.Record, error) { return s.Record(), nil }))
	routes.Handle(admin.RouteScripted, Receive(func(origins []string) ([]string, error) { return s.ScriptedAmong(origins), nil }))
	routes.Handle(admin.RouteChangeSecrets, Receive(func(change secret.Change) (secret.Record, error) {
		record := s.Apply(change)
		return record, s.Save()
	}))
	routes.Handle(admin.RouteLift, Accept(func(lift admin.Lift) error {
		s.Lift(lift.Origin, lift.SealedAt)
		return nil
	}))
}

func (s *Secrets) path() string { return filepath.Join(s.Dir, "scripted.json") }

// Load needs the profile's lock.
func (s *Secrets) Load() error {
	if s.Dir == "" {
		return nil
	}
	content, err := os.ReadFile(s.path())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	var record scriptedRecord
	if err == nil {
		err = json.Unmarshal(content, &record)
	}
	if err == nil && record.Version != scriptedFormat {
		err = fmt.Errorf("it has format %d and this release reads format %d", record.Version, scriptedFormat)
	}
	if err != nil {
		return fmt.Errorf("read %s: %w: use a newer release, or reset the profile", s.path(), err)
	}
	s.Restore(record.Origins)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved = s.Marks()
	return nil
}

// Save writes only after a change, which is once for each origin.
func (s *Secrets) Save() error {
	if s.Dir == "" {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	scripted := s.Marks()
	if maps.Equal(scripted, s.saved) {
		return nil
	}
	if err := stored.WriteJSON(s.path(), scriptedRecord{scriptedFormat, scripted}); err != nil {
		return fmt.Errorf("record in the profile that script ran: %w", err)
	}
	s.saved = scripted
	return nil
}
