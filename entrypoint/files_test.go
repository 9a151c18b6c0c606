//go:build linux

package entrypoint

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
)

func newStore(t *testing.T) *fileStore {
	store := newFileStore(t.TempDir())
	must(t, store.reset())
	return store
}

func TestDiskThatFillsMidwayLeavesNoFile(t *testing.T) {
	store := newStore(t)
	_, err := store.upload(staging.Copy{Holder: "TAB", Name: "a", Size: 10}, io.MultiReader(strings.NewReader("half"), iotest.ErrReader(syscall.ENOSPC)))
	if left, _ := os.ReadDir(store.uploadDir); admin.CodeOf(err) != admin.CodeDiskFull || len(left) > 0 {
		t.Errorf("error = %v, left %v", err, left)
	}
}

func TestOnlyPlainDownloadsLeave(t *testing.T) {
	store := newStore(t)
	in := func(name string) string { return filepath.Join(store.downloadDir, name) }
	must(t, os.WriteFile(in("../canary"), nil, 0o600))
	must(t, os.Symlink("../canary", in("link")))
	must(t, syscall.Mkfifo(in("pipe"), 0o600))
	must(t, os.WriteFile(in("huge"), nil, 0o600))
	must(t, os.Truncate(in("huge"), admin.MaxFileSize+1))
	for name, want := range map[string]admin.Code{
		"../canary": admin.CodeInvalid, "..": admin.CodeInvalid, "": admin.CodeInvalid,
		"link": admin.CodeNotFound, "pipe": admin.CodeNotFound, "huge": admin.CodeTooLarge,
	} {
		if _, err := store.openDownload(name); admin.CodeOf(err) != want {
			t.Errorf("%q: error = %v, want %s", name, err, want)
		}
	}
}

func TestNoDownloadLeavesProc(t *testing.T) {
	store := newStore(t)
	must(t, os.Remove(store.downloadDir))
	must(t, os.Symlink("/proc/self", store.downloadDir))
	if _, err := store.openDownload("environ"); admin.CodeOf(err) != admin.CodeNotFound {
		t.Errorf("error = %v", err)
	}
}
