package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
	"time"
	"unicode/utf8"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/config"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func folders(t *testing.T) (operator, alice, bob *Folder) {
	settings := config.Files{Dir: t.TempDir(), MaxSize: 100}
	return For(settings, action.Caller{Operator: true}), For(settings, action.Caller{Session: "a/x"}), For(settings, action.Caller{Session: "b/x"})
}

func TestUploadsStayInsideTheCallersFolder(t *testing.T) {
	operator, alice, bob := folders(t)
	own := must(alice.SaveUpload("own.txt", strings.NewReader("mine"))).Path
	canary := filepath.Join(t.TempDir(), "canary")
	if err := errors.Join(os.WriteFile(canary, nil, 0o600), os.Symlink(canary, own+".link"), syscall.Mkfifo(own+".pipe", 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{canary, must(filepath.Rel(filepath.Dir(own), canary)), "own.txt.link", "own.txt.pipe", "."} {
		if _, err := alice.OpenUpload(path); !errors.Is(err, action.InvalidRequest) {
			t.Errorf("%s: got %v", path, err)
		}
	}
	if _, err := bob.OpenUpload(own); !errors.Is(err, action.InvalidRequest) {
		t.Errorf("another session's file: got %v", err)
	}
	for folder, path := range map[*Folder]string{alice: "own.txt", operator: own} {
		file := must(folder.OpenUpload(path))
		if got := must(io.ReadAll(file)); string(got) != "mine" || file.Name() != own {
			t.Errorf("read %q from %s", got, file.Name())
		}
		file.Close()
	}
}

func TestARootBehindALinkTakesBothSpellings(t *testing.T) {
	actual, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(actual, link); err != nil {
		t.Fatal(err)
	}
	folder := For(config.Files{Dir: link, MaxSize: 100}, action.Caller{Operator: true})
	must(folder.SaveUpload("a", strings.NewReader("a")))
	for _, base := range []string{actual, link} {
		must(folder.OpenUpload(filepath.Join(base, "uploads", "a"))).Close()
	}
}

func TestDownloadsNeverReplaceEachOther(t *testing.T) {
	_, alice, bob := folders(t)
	var saving sync.WaitGroup
	for range 8 {
		saving.Go(func() { must(alice.SaveDownload("", "../../report.pdf", strings.NewReader("abc"))) })
	}
	saving.Wait()
	if entries := must(os.ReadDir(alice.dir(downloads))); len(entries) != 8 {
		t.Fatalf("got %v", entries)
	}
	saved := must(alice.SaveDownload("report.pdf", "", strings.NewReader("abc")))
	if filepath.Base(saved.Path) != "report (9).pdf" || saved.Size != 3 || !strings.HasPrefix(saved.SHA256, "ba7816bf8f01cfea") {
		t.Errorf("got %+v", saved)
	}
	if _, err := bob.OpenProduced(saved.Path); err == nil {
		t.Error("another session opened it")
	}
	if err := alice.CheckDownloadPath("../up.pdf"); !errors.Is(err, action.InvalidRequest) {
		t.Errorf("a path outside: got %v", err)
	}
}

func TestAFailedSaveLeavesNothing(t *testing.T) {
	_, alice, _ := folders(t)
	for code, content := range map[action.Code]io.Reader{
		action.TooLarge:  strings.NewReader(strings.Repeat("x", 101)),
		action.Exhausted: io.MultiReader(strings.NewReader("x"), iotest.ErrReader(syscall.ENOSPC)),
		action.Failed:    io.MultiReader(strings.NewReader("x"), iotest.ErrReader(io.ErrUnexpectedEOF)),
	} {
		_, err := alice.SaveDownload("", "a", content)
		if left := must(os.ReadDir(alice.dir(downloads))); !errors.Is(err, code) || len(left) > 0 {
			t.Errorf("got %v, want %s; left %v", err, code, left)
		}
	}
}

func TestSafeName(t *testing.T) {
	for name, want := range map[string]string{
		"报告 1.pdf": "报告 1.pdf", `C:\a\b.txt`: "b.txt", "..": "file", ".bashrc": "bashrc", "-rf": "rf",
		"NUL.txt": "_NUL.txt", "a\u202efdp.exe": "a_fdp.exe", "a\nb:c. ": "a_b_c",
		strings.Repeat("字", 100) + ".txt": strings.Repeat("字", 60) + ".txt",
	} {
		if got := SafeName(name); got != want {
			t.Errorf("SafeName(%q) = %q, want %q", name, got, want)
		}
	}
}

func FuzzSafeName(f *testing.F) {
	f.Add("../a\x00.txt")
	f.Fuzz(func(t *testing.T, name string) {
		safe := SafeName(name)
		if !filepath.IsLocal(safe) || filepath.Base(safe) != safe || safe[0] == '.' || len(safe) > 220 || !utf8.ValidString(safe) {
			t.Fatalf("SafeName(%q) = %q", name, safe)
		}
	})
}

func TestAFolderIsUploadedWithinItsBounds(t *testing.T) {
	base := t.TempDir()
	folder := For(config.Files{Dir: base, MaxSize: 10}, action.Caller{Operator: true})
	modified := time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC)
	saved := must(folder.SaveUpload("album/2019/.a", Dated{Reader: strings.NewReader("a"), Modified: modified}))
	if info := must(os.Stat(saved.Path)); !info.ModTime().Equal(modified) {
		t.Errorf("it was modified at %v", info.ModTime())
	}
	if path := must(folder.SaveUpload("album/../../b", strings.NewReader("b"))).Path; path != filepath.Join(base, "uploads", "b") {
		t.Errorf("a name that leads out was saved as %s", path)
	}
	if err := errors.Join(os.WriteFile(filepath.Join(base, "canary"), nil, 0o600), os.Symlink(filepath.Join(base, "canary"), filepath.Join(base, "uploads/album/link"))); err != nil {
		t.Fatal(err)
	}
	listed := must(folder.ListUploads([]string{"album"}))
	if len(listed) != 2 || listed[0].Name != "album/2019/.a" {
		t.Fatalf("listed %+v", listed)
	}
	if _, err := folder.OpenUpload(listed[1].Path); !errors.Is(err, action.InvalidRequest) {
		t.Errorf("a link out of the folder gave %v", err)
	}
	for i := range MaxUploadFiles {
		if err := os.WriteFile(filepath.Join(base, "uploads/album", strconv.Itoa(i)), nil, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if _, err := folder.ListUploads([]string{"album"}); !errors.Is(err, action.TooLarge) {
		t.Errorf("too many files gave %v", err)
	}
}
