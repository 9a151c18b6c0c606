//go:build integration

package container

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"github.com/chromedp/chromedp"
	"github.com/moby/moby/api/types/container"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
	"github.com/sandboxbrowser/sandbox-browser/internal/staging"
	"github.com/sandboxbrowser/sandbox-browser/netpolicy"
)

func wantCode(t *testing.T, err error, code admin.Code) {
	t.Helper()
	if admin.CodeOf(err) != code {
		t.Errorf("error = %v (%s), want %s", err, admin.CodeOf(err), code)
	}
}

// wantRefusal navigates, and expects the egress proxy to refuse for that reason.
func (s *sandbox) wantRefusal(t *testing.T, url string, reason netpolicy.Reason) {
	t.Helper()
	if err := chromedp.Do(s.open(t, "about:blank").ctx, chromedp.Navigate(url)); err == nil {
		t.Errorf("%s loaded", url)
	}
	refusals, err := s.admin.Refusals(s.ctx, 0)
	must(t, err)
	if !slices.ContainsFunc(refusals, func(r netpolicy.Refusal) bool { return r.Matches(url) && r.Reason == reason }) {
		t.Errorf("no refusal of %s as %s in %+v", url, reason, refusals)
	}
}

func TestAdminAPI(t *testing.T) {
	b := newBed(t)
	site := b.newSite(t)
	s := b.start(t, managed, writableRoot, env(admin.EnvFilesDir, "/var/tmp"), host(func(h *container.HostConfig) {
		h.Tmpfs = map[string]string{"/var/tmp": "size=300m,mode=1777"}
	}))
	started, err := s.admin.Ready(b.ctx)
	must(t, err)
	if !started.Ready || !started.ChromiumSandbox || !started.NetworkConfined || !strings.HasPrefix(started.Browser, "Chrome/") || started.MemoryBytes < 1<<20 {
		t.Errorf("status = %+v", started)
	}

	t.Run("it needs its own token", func(t *testing.T) {
		for _, token := range []string{"", s.cdpToken} {
			_, err := admin.NewClient(func(context.Context) (net.Conn, error) { return net.Dial("tcp", s.address(admin.DefaultPort)) }, token).Status(b.ctx)
			wantCode(t, err, admin.CodeUnauthorized)
		}
	})

	t.Run("no port takes a VNC password", func(t *testing.T) {
		if got, want := s.listeners(t), []string{"any:9222", "any:9230"}; !slices.Equal(got, want) {
			t.Errorf("listening on %q, want %q", got, want)
		}
	})

	t.Run("of twenty claims one wins", func(t *testing.T) {
		var claims sync.WaitGroup
		holders := make([]string, 20)
		for i := range holders {
			claims.Go(func() {
				held, err := s.admin.Claim(b.ctx, admin.Claim{Key: fmt.Sprint("session-", i)})
				if holders[i] = held.Key; err != nil {
					t.Error(err)
				}
			})
		}
		claims.Wait()
		status, err := s.admin.Watch(b.ctx, started)
		must(t, err)
		if status.Claim == nil || !slices.Equal(slices.Compact(holders), []string{status.Claim.Key}) {
			t.Errorf("the claimants were told %q, and the status has %+v", holders, status.Claim)
		}
	})

	t.Run("nothing passes before a policy", func(t *testing.T) {
		s.wantRefusal(t, site.url+"/seen?event=early", "no-policy")
		s.allowGateway(t)
		s.open(t, site.url+"/seen?event=allowed")
		if events := site.events(); !slices.Equal(events, []string{"allowed"}) {
			t.Errorf("the site saw %q", events)
		}
	})

	t.Run("the sandbox's own ports stay closed to pages", func(t *testing.T) {
		allow := true
		must(t, s.admin.SetPolicy(b.ctx, admin.Policy{ID: "all", Rules: netpolicy.Rules{DangerouslyAllowPrivateNetwork: &allow}, Sender: "a", Sequence: 2}))
		wantCode(t, s.admin.SetPolicy(b.ctx, admin.Policy{ID: "overtaken", Sender: "a", Sequence: 1}), admin.CodeInvalid)
		for _, address := range []string{"127.0.0.1:9223", "localhost:9222", s.address(admin.DefaultPort)} {
			s.wantRefusal(t, "http://"+address+"/", "own-port")
		}
		wantCode(t, s.admin.SetPolicy(b.ctx, admin.Policy{ID: "bad", Upstream: "ftp://proxy.test"}), admin.CodeInvalid)
		s.open(t, site.url+"/sign-in?first-start").untilText(t, "signed in")
	})

	t.Run("the browser calls nobody by itself", func(t *testing.T) {
		refusals, err := s.admin.Refusals(b.ctx, 0)
		must(t, err)
		for _, refusal := range refusals {
			if !slices.Contains([]string{b.gateway, s.ip, "127.0.0.1", "localhost"}, refusal.Host) {
				t.Errorf("it tried %s:%d", refusal.Host, refusal.Port)
			}
		}
	})

	t.Run("200 MB go each way", func(t *testing.T) {
		const size = 200_000_000
		file, err := s.admin.Upload(b.ctx, staging.Copy{Holder: "TAB", Name: "年报 (final).bin", Size: size}, rand.NewChaCha8([32]byte{}))
		must(t, err)
		wantText(t, s.shell(t, fmt.Sprintf("sha256sum '%s' && mv '%[1]s' %s/guid", file.Path, started.DownloadDir)), file.SHA256, "/年报 (final).bin")
		_, err = s.admin.Upload(b.ctx, staging.Copy{Holder: "TAB", Name: "second", Size: size}, rand.NewChaCha8([32]byte{}))
		wantCode(t, err, admin.CodeDiskFull)

		download, err := s.admin.OpenDownload(b.ctx, "guid")
		must(t, err)
		defer download.Close()
		hash := sha256.New()
		if n, err := io.Copy(hash, download); err != nil || n != size || hex.EncodeToString(hash.Sum(nil)) != file.SHA256 {
			t.Errorf("downloaded %d bytes with hash %x: %v", n, hash.Sum(nil), err)
		}
		must(t, s.admin.DiscardDownload(b.ctx, "guid"))
		if peak := s.shell(t, `awk '/VmHWM/ { print int($2 / 1024) }' /proc/1/status`); len(peak) > 2 {
			t.Errorf("the entrypoint's memory reached %s MiB", peak)
		}
	})

	t.Run("a failed transfer leaves no file", func(t *testing.T) {
		_, err := s.admin.Upload(b.ctx, staging.Copy{Holder: "TAB", Name: "huge", Size: admin.MaxFileSize + 1}, rand.NewChaCha8([32]byte{}))
		wantCode(t, err, admin.CodeTooLarge)
		_, err = s.admin.Upload(b.ctx, staging.Copy{Holder: "TAB", Name: "../escape", Size: 1}, strings.NewReader("x"))
		wantCode(t, err, admin.CodeInvalid)
		_, err = s.admin.OpenDownload(b.ctx, "guid")
		wantCode(t, err, admin.CodeNotFound)
		broken := io.MultiReader(io.LimitReader(rand.NewChaCha8([32]byte{}), 1<<20), iotest.ErrReader(errors.New("the source failed")))
		if _, err := s.admin.Upload(b.ctx, staging.Copy{Holder: "TAB", Name: "cut", Size: 2 << 20}, broken); err == nil {
			t.Error("half a file was accepted")
		}
		eventually(t, func() error {
			if left := s.shell(t, "find /var/tmp -type f"); left != "" {
				return fmt.Errorf("left behind: %s", left)
			}
			return nil
		})
	})

	t.Run("a use defeats a retirement", func(t *testing.T) {
		selected, err := s.admin.Status(b.ctx)
		must(t, err)
		used, err := s.admin.Touch(b.ctx)
		must(t, err)
		wantCode(t, s.admin.Retire(b.ctx, selected), admin.CodeInUse)
		must(t, s.admin.Retire(b.ctx, used))
		_, err = s.admin.Touch(b.ctx)
		wantCode(t, err, admin.CodeRetired)
	})

	t.Run("a restart forgets the policy, the claim and the logins", func(t *testing.T) {
		s.signal(t, "TERM")
		s.boot(t)
		status, err := s.admin.Ready(b.ctx)
		must(t, err)
		if status.BootID == started.BootID || status.Claim != nil || status.PolicyID != "" {
			t.Errorf("status = %+v", status)
		}
		s.wantRefusal(t, site.url+"/cookies", "no-policy")
		s.allowGateway(t)
		if text := evaluate[string](t, s.open(t, site.url+"/cookies"), "document.body.innerText"); strings.TrimSpace(text) != "cookies:" {
			t.Errorf("the site got %q", text)
		}
	})
}
