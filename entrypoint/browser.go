//go:build linux

package entrypoint

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/chromium"
)

const (
	// chromiumPath is the binary itself. Debian's wrapper starts a dozen
	// processes and turns on extensions.
	chromiumPath = "/usr/lib/chromium/chromium"
	// closeTimeout and killDelay together fit an engine's usual 10 seconds.
	closeTimeout = 6 * time.Second
)

// browser is a running Chromium.
type browser struct {
	*child
	// listening is closed when the debugging port is open.
	listening chan struct{}
}

func chromiumArgs(s settings, userDataDir string, proxy netip.AddrPort) []string {
	extra := []string{
		"--disable-dev-shm-usage",
		"--use-mock-keychain",
		// On Linux its process has no sandbox anyway, and costs 17 MiB.
		"--enable-features=NetworkServiceInProcess2",
		"--window-position=0,0",
		fmt.Sprintf("--window-size=%d,%d", screenWidth, screenHeight),
	}
	extra = append(extra, storageFlags(s, memoryLimit(cgroupFS))...)
	if s.noSandbox {
		extra = append(extra, "--no-zygote")
	}
	if s.disableGPU {
		extra = append(extra, "--disable-gpu")
	}
	if s.disableWebGL {
		extra = append(extra, "--disable-3d-apis", "--disable-software-rasterizer")
	} else {
		// With no GPU, Chromium gives a page WebGL only when told that it may draw it in software.
		extra = append(extra, "--enable-unsafe-swiftshader")
	}
	if s.disableExtensions {
		extra = append(extra, "--disable-extensions")
	}
	if s.rendererLimit > 0 {
		extra = append(extra, "--renderer-process-limit="+strconv.Itoa(s.rendererLimit))
	}
	return chromium.Options{
		UserDataDir: userDataDir, DebugPort: s.chromiumPort, Headless: s.headless, NoSandbox: s.noSandbox,
		Proxy: proxy, KeepSessionCookies: s.profileVolume != "", Extra: extra,
	}.Args()
}

func (c *container) startBrowser(launch command) (err error) {
	b := &browser{listening: make(chan struct{})}
	markListening := sync.OnceFunc(func() { close(b.listening) })
	launch.onLine = func(line string) {
		if strings.HasPrefix(line, "DevTools listening on ") {
			markListening()
		}
	}
	if b.child, err = c.children.start(launch); err != nil {
		return err
	}
	c.browser = b
	go c.endWith(b.child)
	return nil
}

// sandboxFailures are Chromium's words for a sandbox of its own that cannot start.
var sandboxFailures = []string{
	"No usable sandbox", "without --no-sandbox", "Failed to move to new namespace", "sys_chroot", "credentials.cc", "zygote_host_impl_linux.cc",
}

// explainStart adds the way out to a failed start whose cause is known.
func explainStart(err error) error {
	failure, ok := errors.AsType[*childError](err)
	if !ok {
		return err
	}
	for _, words := range sandboxFailures {
		if strings.Contains(failure.output, words) {
			return fmt.Errorf("%w\n%s. It needs a user other than root, and a seccomp profile and host that allow user namespaces. To run without it, set %s=1",
				err, admin.LogNoSandbox, admin.EnvNoSandbox)
		}
	}
	return err
}

// close lets Chromium write its profile out. A signal would make it hurry.
func (b *browser) close(tools devtools, flushCookies bool) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if flushCookies {
		// Closing does this too, but late, and a busy machine may not get there.
		_ = tools.flushCookies(ctx)
	}
	if tools.closeBrowser(ctx) != nil {
		return
	}
	select {
	case <-b.exited:
		// The helper that writes local storage may outlive the browser.
		select {
		case <-b.stderrClosed:
		case <-ctx.Done():
		}
	case <-ctx.Done():
	}
}
