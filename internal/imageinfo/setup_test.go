//go:build unix

package imageinfo

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

func TestTheSetupCommandRunsTheBuilderBesideTheProgram(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "it's $HOME")
	if err := os.Mkdir(dir, 0o700); err != nil {
		t.Fatal(err)
	}
	if got := setupCommandIn(dir); got != setupProgram {
		t.Errorf("with no builder there, got %s", got)
	}
	if err := os.WriteFile(filepath.Join(dir, setupProgram), []byte("#!/bin/sh\necho built\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", t.TempDir())
	if out, err := exec.Command("/bin/sh", "-c", setupCommandIn(dir)).CombinedOutput(); string(out) != "built\n" {
		t.Errorf("%s: %v: %s", setupCommandIn(dir), err, out)
	}
	t.Setenv("PATH", dir)
	if got := setupCommandIn(dir); got != setupProgram {
		t.Errorf("with the builder on PATH, got %s", got)
	}
}
