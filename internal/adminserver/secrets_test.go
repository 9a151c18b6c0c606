package adminserver

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestAProfileRemembersWhereScriptRan(t *testing.T) {
	dir := t.TempDir()
	first, next := &Secrets{Dir: dir}, &Secrets{Dir: dir}
	err := errors.Join(os.CopyFS(dir, os.DirFS("testdata")), first.Load())
	first.NoteScript("https://mail.example")
	if err := errors.Join(err, first.Save(), next.Load()); err != nil {
		t.Fatal(err)
	}
	for origin, want := range map[string]bool{"https://bank.example": true, "https://mail.example": true, "https://shop.example": false} {
		if got := next.Scripted(origin); got != want {
			t.Errorf("%s is scripted: %v", origin, got)
		}
	}

	if err := os.WriteFile(filepath.Join(dir, "scripted.json"), []byte(`{"version":2}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := next.Load(); err == nil || !strings.Contains(err.Error(), "newer release") {
		t.Errorf("a later format gave %v", err)
	}
}
