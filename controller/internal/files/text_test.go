package files_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/files"
)

func TestADownloadIsReadAsText(t *testing.T) {
	settings := config.Default().Service.Files
	settings.Dir = t.TempDir()
	own, other := files.For(settings, action.Caller{Session: "a"}), files.For(settings, action.Caller{Session: "b"})
	save := func(content string) action.ReadFile {
		saved, err := own.SaveDownload("", "a.csv", strings.NewReader(content))
		if err != nil {
			t.Fatal(err)
		}
		return action.ReadFile{Path: saved.Path, MaxChars: 2}
	}
	for _, content := range []string{"é,1", "\ufeffé,1", "\xff\xfe\xe9\x00,\x001\x00", "\xe9,1"} {
		if got, err := own.ReadText(save(content)); err != nil || got.Text != "é," || !got.Truncated {
			t.Errorf("%q: %+v, %v", content, got, err)
		}
	}
	for content, want := range map[string]action.Code{"PK\x03\x04": action.InvalidRequest, strings.Repeat("a", 1<<20+1): action.TooLarge} {
		if _, err := own.ReadText(save(content)); !errors.Is(err, want) {
			t.Errorf("%.9q: %v, want %s", content, err, want)
		}
	}
	if got, err := other.ReadText(save("mine")); err == nil {
		t.Errorf("another session read %+v", got)
	}
}
