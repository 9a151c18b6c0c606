package files

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/iotest"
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
