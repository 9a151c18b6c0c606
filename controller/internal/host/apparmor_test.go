package host

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sandboxbrowser/sandbox-browser/controller/internal/installed"
)

func TestTheAdviceForNoSandboxNamesAppArmorWhereThatIsTheCause(t *testing.T) {
	for restricted, want := range map[string]string{"1\n": "give /opt/build/chrome one", "0\n": "chromium-sandbox"} {
		machine := installed.Machine{Root: t.TempDir()}
		if err := os.CopyFS(machine.Root, fstest.MapFS{"proc/sys/kernel/apparmor_restrict_unprivileged_userns": {Data: []byte(restricted)}}); err != nil {
			t.Fatal(err)
		}
		if fix := sandboxFix(machine, "/opt/build/chrome"); !strings.Contains(fix, want) {
			t.Errorf("want %q in: %s", want, fix)
		}
	}
}
