package staging

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestTheOldestUploadMakesRoom(t *testing.T) {
	for _, limit := range []struct{ count, size int64 }{{MaxUploads + 1, 0}, {3, maxUploadBytes / 2}} {
		dir := t.TempDir()
		var paths []string
		for i := range limit.count {
			own, err := NewUploadDir(dir, HeldBy("A", "B"))
			path := filepath.Join(own, "same name")
			if err = errors.Join(err, os.WriteFile(path, nil, 0o600), os.Truncate(path, limit.size), os.Chtimes(own, time.Time{}, time.Unix(i+1, 0))); err != nil {
				t.Fatal(err)
			}
			paths = append(paths, path)
		}
		TrimUploads(dir, paths[len(paths)-1])
		_, first := os.Stat(paths[0])
		if _, second := os.Stat(paths[1]); first == nil || second != nil {
			t.Errorf("%+v: the first: %v; the second: %v", limit, first, second)
		}
	}
}

func TestAHolderIsNoPath(t *testing.T) {
	if _, err := NewUploadDir(t.TempDir(), "../x"); err == nil {
		t.Error("it was taken")
	}
}
