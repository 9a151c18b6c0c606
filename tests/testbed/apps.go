package testbed

import (
	"os"
	"path/filepath"
	"testing"
)

// App returns a path among the real apps that `make test` installs, such as "conda/bin/gitea" or "node_modules/quill".
func App(t testing.TB, path string) string {
	t.Helper()
	dir := os.Getenv("SANDBOX_BROWSER_TEST_APPS")
	if dir == "" {
		t.Fatal("this test needs the apps of tests/apps: run it with `make test`")
	}
	return filepath.Join(dir, path)
}
