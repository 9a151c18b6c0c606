//go:build systems && wine

package systems_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

// This needs the disk of 1 MiB that `make test-windows` mounts.
func TestAFullDiskIsExhausted(t *testing.T) {
	u := newUser(t, fmt.Sprintf("service: {files: {dir: %q}}", os.Getenv("SANDBOX_BROWSER_TEST_SMALL_DISK")))
	u.fail(`"exhausted"`, "--json", "files", "put", u.write("large.bin", strings.Repeat("x", 2<<20)))
	u.run("files", "put", u.write("small.bin", "x"))
}
