//go:build integration

package container

import (
	"bytes"
	"fmt"
	"image/color"
	"image/png"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/coder/websocket"
	"github.com/moby/moby/api/types/container"

	"github.com/sandboxbrowser/sandbox-browser/internal/admin"
)

// listeners returns the container's listening addresses, but for the engine's resolver.
func (s *sandbox) listeners(t *testing.T) []string {
	t.Helper()
	return s.listenersBeside(t, "self")
}

// listenersBeside returns those in the network of one process.
func (s *sandbox) listenersBeside(t *testing.T, pid string) (addresses []string) {
	t.Helper()
	for line := range strings.Lines(s.shell(t, "cat /proc/"+pid+"/net/tcp{,6} 2>/dev/null")) {
		fields := strings.Fields(line)
		hexHost, hexPort, _ := strings.Cut(fields[1], ":")
		if fields[3] != "0A" || hexHost == "0B00007F" {
			continue
		}
		port, err := strconv.ParseUint(hexPort, 16, 16)
		must(t, err)
		name := map[string]string{"0100007F": "loopback", "": "any"}[strings.ReplaceAll(hexHost, "00000000", "")]
		addresses = append(addresses, fmt.Sprint(name, ":", port))
	}
	slices.Sort(addresses)
	return addresses
}

// TestContract starts the image as OpenClaw does, under an arbitrary uid with a
// read-only root, but with Chromium's sandbox on and no init.
func TestContract(t *testing.T) {
	b := newBed(t)
	site := b.newSite(t)
	const password = "Vnc9Pass"
	var files syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files))
	s := b.start(t, user("4242:4343"), env(admin.EnvNoVNCPassword, password), host(func(h *container.HostConfig) {
		h.Ulimits = []*container.Ulimit{{Name: "nofile", Soft: int64(files.Max), Hard: int64(files.Max)}}
	})).awaitReady(t)

	t.Run("chromedp drives a page through the relay", func(t *testing.T) {
		page := s.open(t, site.url+"/login.html")
		page.do(t, chromedp.SendKeys(chromedp.ID("name"), "Ada"))
		site.await(t, "name=Ada")
		if evaluate[bool](t, page, "navigator.webdriver") {
			t.Error("the page is told that it is automated")
		}
	})

	t.Run("Chromium's own sandbox is on", func(t *testing.T) {
		s.open(t, "chrome://sandbox").untilText(t, "You are adequately sandboxed")
	})

	t.Run("only the relay and noVNC listen beyond loopback", func(t *testing.T) {
		if got, want := s.listeners(t), []string{"any:6080", "any:9222", "loopback:5900", "loopback:9223"}; !slices.Equal(got, want) {
			t.Errorf("listening on %q, want %q", got, want)
		}
	})

	t.Run("any Host is served and advertised", func(t *testing.T) {
		header := s.bearer()
		header.Set("Host", "browser:4711")
		var version target
		s.relay(t, http.MethodGet, "/json/version", header, &version)
		path, advertised := strings.CutPrefix(version.Socket, "ws://browser:4711/")
		if !advertised {
			t.Fatalf("discovery advertises %q", version.Socket)
		}
		conn, _, err := websocket.Dial(s.ctx, "ws://"+s.address(9222)+"/"+path, &websocket.DialOptions{HTTPClient: direct, HTTPHeader: s.bearer(), Host: "browser:4711"})
		must(t, err)
		defer func() { _ = conn.CloseNow() }()
		must(t, conn.Write(s.ctx, websocket.MessageText, []byte(`{"id":1,"method":"Browser.getVersion"}`)))
		_, answer, err := conn.Read(s.ctx)
		must(t, err)
		wantText(t, string(answer), `"product":"Chrome/`)
	})

	t.Run("a neighbour needs this sandbox's token", func(t *testing.T) {
		neighbour := b.start(t, headless).awaitReady(t)
		call := func(headers string) string {
			return neighbour.shell(t, fmt.Sprintf(`exec 3<>/dev/tcp/%s/9222; printf 'GET /json/version HTTP/1.1\r\nHost: x\r\n%s\r\n' >&3; head -1 <&3`, s.ip, headers))
		}
		wantText(t, call(""), "401")
		wantText(t, call(`Connection: Upgrade\r\nUpgrade: websocket\r\n`), "401")
		wantText(t, call(`Authorization: Bearer `+neighbour.cdpToken+`\r\n`), "401")
		wantText(t, call(`Authorization: Bearer `+s.cdpToken+`\r\n`), "200")

		if got, want := neighbour.listeners(t), []string{"any:9222", "loopback:9223"}; !slices.Equal(got, want) {
			t.Errorf("headless, it listens on %q, want %q", got, want)
		}
		if code := neighbour.signal(t, "INT"); code != 130 {
			t.Errorf("exit code after SIGINT = %d", code)
		}
	})

	t.Run("closed tabs and orphans leave no zombie", func(t *testing.T) {
		for range 50 {
			var opened target
			s.relay(t, http.MethodPut, "/json/new?"+site.url+"/cookies", s.bearer(), &opened)
			if status := s.relay(t, http.MethodGet, "/json/close/"+opened.ID, s.bearer(), nil); status != http.StatusOK {
				t.Fatalf("closing a tab answered %d", status)
			}
		}
		orphan := s.shell(t, `(sleep 0.2 >/dev/null 2>&1 & echo $!)`)
		eventually(t, func() error {
			if left := s.shell(t, `ls -d /proc/`+orphan+` 2>/dev/null; grep -l '^State:.Z' /proc/[0-9]*/status 2>/dev/null`); left != "" {
				return fmt.Errorf("not reaped: %s", left)
			}
			return nil
		})
	})

	t.Run("large canvases outgrow the default shared memory", func(t *testing.T) {
		shot, err := chromedp.Run(s.open(t, site.url+"/canvases.html").ctx, chromedp.CaptureScreenshot())
		must(t, err)
		picture, err := png.Decode(bytes.NewReader(shot))
		must(t, err)
		for x := 150; x < 1200; x += 300 {
			if got := color.RGBAModel.Convert(picture.At(x, 150)); got != (color.RGBA{G: 128, A: 255}) {
				t.Errorf("the canvas at x=%d shows %v", x, got)
			}
		}
	})

	t.Run("Han characters and emoji have glyphs", func(t *testing.T) {
		page := s.open(t, site.url+"/glyphs.html")
		if n := evaluate[int](t, page, `new Set(["漢", "字", "あ", "한", "\u0378"].map((text) => draw(text).pixels)).size`); n != 5 {
			t.Errorf("four characters and an unassigned one give %d different pictures", n)
		}
		if !evaluate[bool](t, page, `draw("🎉").coloured && !draw("漢").coloured`) {
			t.Error("an emoji is not drawn in colour")
		}
	})

	t.Run("the scripts of Asia and Africa have glyphs", func(t *testing.T) {
		page := s.open(t, site.url+"/glyphs.html")
		const letters = `["ع", "ش", "א", "ש", "क", "ह", "ক", "হ", "ก", "ฮ", "த", "అ", "က", "ក", "ሀ", "ა", "Ա", "₹", "\u0378"]`
		if n := evaluate[int](t, page, `new Set(`+letters+`).size - new Set(`+letters+`.map((text) => draw(text).pixels)).size`); n != 0 {
			t.Errorf("%d letters are drawn as another is, or as a box", n)
		}
	})

	t.Run("WebGL draws", func(t *testing.T) {
		page := s.open(t, site.url+"/glyphs.html")
		for _, kind := range []string{"webgl", "webgl2"} {
			evaluate[bool](t, page, `((gl) => {
				gl.canvas.style = "position:fixed;inset:0";
				document.documentElement.replaceChildren(gl.canvas);
				gl.clearColor(0, 0, 1, 1);
				gl.clear(gl.COLOR_BUFFER_BIT);
				return true;
			})(document.createElement("canvas").getContext("`+kind+`"))`)
			shot, err := chromedp.Run(page.ctx, chromedp.CaptureScreenshot())
			must(t, err)
			picture, err := png.Decode(bytes.NewReader(shot))
			must(t, err)
			if got := color.RGBAModel.Convert(picture.At(50, 50)); got != (color.RGBA{B: 255, A: 255}) {
				t.Errorf("the %s canvas shows %v", kind, got)
			}
		}
	})

	t.Run("a real browser needs the password for noVNC", func(t *testing.T) {
		s.open(t, site.url+"/login.html")
		visitor := b.newPerson(t)
		link := "http://" + s.address(6080) + "/vnc.html#autoconnect=1&resize=remote&password="
		visitor.open(t, link+"wrong").until(t, `document.getElementById("noVNC_status").textContent.includes("wrong password")`)
		if pid := s.firstPID(t, "x11vnc"); pid != "" {
			t.Error("x11vnc runs before anybody has been admitted")
		}
		visitor.open(t, link+password).until(t, showsLoginPage)

		limits := s.shell(t, `grep "open files" /proc/`+s.firstPID(t, "x11vnc")+`/limits`)
		if soft, err := strconv.Atoi(strings.Fields(limits)[3]); err != nil || soft > 16384 {
			t.Errorf("x11vnc would walk all these descriptors: %s", limits)
		}
		visible := s.processes(t) + s.logs(t) + s.shell(t, `cat /proc/`+s.firstPID(t, "x11vnc")+`/environ /proc/1/environ`)
		wantText(t, visible, "x11vnc -inetd", "DISPLAY=:1")
		if strings.Contains(visible, password) || strings.Contains(visible, s.cdpToken) {
			t.Errorf("a secret shows in:\n%s", visible)
		}
	})

	t.Run("the health check follows Chromium", func(t *testing.T) {
		wantText(t, s.shell(t, "openclaw-sandbox-browser healthcheck; echo status $?"), "status 0")
		wantText(t, s.shell(t, admin.EnvCDPPort+"=9300 openclaw-sandbox-browser healthcheck; echo status $?"), "no answer from Chromium", "status 1")
	})

	if code := s.signal(t, "TERM"); code != 143 {
		t.Errorf("exit code after SIGTERM = %d", code)
	}
}

func TestSourceRangeAloneGuardsTheRelay(t *testing.T) {
	b := newBed(t)
	inside := b.start(t, headless, env(admin.EnvCDPToken, "", admin.EnvCDPSourceRange, "::1, "+b.gateway+"/32")).awaitReady(t)
	if status := inside.relay(t, http.MethodGet, "/json/version", http.Header{}, nil); status != http.StatusOK {
		t.Errorf("an address in range got %d", status)
	}

	outside := b.start(t, headless, managed, env(admin.EnvCDPSourceRange, "127.0.0.1/32")).awaitReady(t)
	conn, err := net.Dial("tcp", outside.address(9222))
	must(t, err)
	defer conn.Close()
	if answer, _ := io.ReadAll(conn); len(answer) > 0 {
		t.Errorf("an address out of range got %q", answer)
	}
	status, err := outside.admin.Status(b.ctx)
	must(t, err)
	wantText(t, status.RefusedSource, b.gateway)
	eventually(t, func() error {
		if logs := outside.logs(t); !strings.Contains(logs, "address="+b.gateway) {
			return fmt.Errorf("the log does not name the address:\n%s", logs)
		}
		return nil
	})
}
