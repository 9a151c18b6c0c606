//go:build integration

package host_test

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// screen is a screenshot of a whole display, in the format of xwd.
type screen []byte

func capture(t *testing.T, display string) screen {
	t.Helper()
	dump, err := onDisplay(display, "xwd", "-root", "-silent").Output()
	if err != nil {
		t.Fatalf("xwd: %v", err)
	}
	return dump
}

func (s screen) at(x, y int) (r, g, b float64) {
	const headerSize, bitsPerPixel, bytesPerLine, colours, bytesPerColour = 0, 11, 12, 19, 12
	field := func(i int) int { return int(binary.BigEndian.Uint32(s[4*i:])) }
	pixel := s[field(headerSize)+field(colours)*bytesPerColour+y*field(bytesPerLine)+x*field(bitsPerPixel)/8:]
	return float64(pixel[2]), float64(pixel[1]), float64(pixel[0])
}

// hasHue is false for grey. Chromium keeps a frame colour's hue, and lightens or darkens it so that text can be read.
func hasHue(r, g, b float64, colour int) bool {
	hue := func(r, g, b float64) float64 { return math.Atan2(math.Sqrt(3)*(g-b), 2*r-g-b) * 180 / math.Pi }
	want := hue(float64(colour>>16), float64(colour>>8&0xFF), float64(colour&0xFF))
	return max(r, g, b)-min(r, g, b) > 100 && math.Abs(hue(r, g, b)-want) < 3
}

func xdotool(t *testing.T, display string, args ...string) string {
	t.Helper()
	out, err := onDisplay(display, append([]string{"xdotool"}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("xdotool %v: %v: %s", args, err, out)
	}
	return string(out)
}

func TestAPersonSignsInByHandInAWindowOfTheProfilesColourAndTheLoginLasts(t *testing.T) {
	t.Parallel()
	if !testbed.InOwnNetwork(t) {
		return
	}
	display, site := testbed.StartDisplay(t, "1000x700"), startShop(t)
	u := testbed.NewUser(t, settings(""))
	u.Env = append(u.Env, "DISPLAY="+display)
	wantFrame := func(colour int) {
		t.Helper()
		testbed.Eventually(t, fmt.Sprintf("the frame is #%06X", colour), func() bool {
			r, g, b := capture(t, display).at(600, 20)
			return hasHue(r, g, b, colour)
		})
	}

	u.Run("start")
	wantFrame(0xFF4500)
	xdotool(t, display, "mousemove", "500", "72", "click", "1", "key", "ctrl+a", "type", site+"/login\n")
	testbed.Eventually(t, "the person has signed in", func() bool { return strings.Contains(u.Run("tabs"), `"visitor"`) })
	if r, g, b := capture(t, display).at(500, 140); r+g+b != 3*255 {
		t.Errorf("a bar covers the top of the page: %v %v %v", r, g, b)
	}
	wantTitle(t, u, site, signedIn)
	wantText(t, u.Run("evaluate", "--fn", `"webdriver is " + navigator.webdriver`), "webdriver is false")

	pid := *status(u).PID
	u.Run("service", "stop")
	wantTitle(t, u, site, signedIn)
	if s := status(u); *s.PID != pid || s.Headless {
		t.Errorf("process %d was not adopted: %s", pid, u.Run("status"))
	}

	u.WriteSettings(settings(`profiles: {openclaw: {color: "#0066CC"}}`))
	wantText(t, u.Run("status"), "earlier color")
	u.Run("stop")
	u.Run("service", "stop")
	wantTitle(t, u, site, signedIn)
	wantFrame(0x0066CC)
}

func TestADisplayThatIsGoneIsNamed(t *testing.T) {
	t.Parallel()
	u := testbed.NewUser(t, settings(""))
	u.Env = append(u.Env, "DISPLAY=127.0.0.1:"+strconv.Itoa(u.Port+5-6000))
	u.Fail("fail  Display: nothing answers", "doctor")
	u.Fail("the display does not answer", "open", "about:blank")
	u.Run("start", "--headless")
	if s := status(u); !s.Headless || s.HeadlessSource != "request" {
		t.Errorf("status: %s", u.Run("status"))
	}
	u.Run("doctor")
}

func TestAPersonsOwnChromiumIsAttachedOnceTheyAllowIt(t *testing.T) {
	t.Parallel()
	if !testbed.InOwnNetwork(t) {
		return
	}
	display, site := testbed.StartDisplay(t, "1000x700"), startShop(t)
	u := testbed.NewUser(t, settings(`defaultProfile: "user"`))
	u.Write(".config/chromium/Default/Preferences", "{}")
	u.Fail("chrome://inspect/#remote-debugging", "tabs")

	// What the switch on that page stores. The browser gets no debugging flag, and uses its default directory.
	u.Write(".config/chromium/Local State", `{"devtools": {"remote_debugging": {"user-enabled": true}}}`)
	chromium := onDisplay(display, must(testbed.ChromiumPath()), "--no-first-run", "--password-store=basic", "--disable-gpu",
		"--disable-background-networking", "--disable-component-update", "--disable-field-trial-config", site+"/login")
	if os.Geteuid() == 0 {
		chromium.Args = append(chromium.Args, "--no-sandbox")
	}
	chromium.Env = append(chromium.Env, "HOME="+u.Home)
	background(t, chromium)
	testbed.Eventually(t, "the person's page shows", func() bool {
		_, err := os.Stat(filepath.Join(u.Home, ".config/chromium/DevToolsActivePort"))
		return err == nil && onDisplay(display, "xdotool", "search", "--onlyvisible", "--name", "^visitor").Run() == nil
	})

	// answer clicks a button of the prompt until the command that raised it ends.
	answer := func(x string, hesitation time.Duration, args ...string) (out string, err error) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			out, err = u.Try(args...)
		}()
		time.Sleep(hesitation)
		testbed.Eventually(t, "the prompt is answered", func() bool {
			select {
			case <-done:
				return true
			default:
				xdotool(t, display, "mousemove", x, "316", "sleep", "0.7", "click", "1") // it ignores hasty clicks
				return false
			}
		})
		return out, err
	}
	const cancel, allow = "574", "662"
	if _, err := answer(cancel, 0, "tabs"); err == nil || !strings.Contains(err.Error(), "did not allow") {
		t.Fatalf("after Cancel: %v", err)
	}
	u.Fail("not asked again", "tabs")
	wantText(t, must(answer(allow, 0, "start")), "Higher risk")

	wantText(t, u.Run("tabs"), site+"/login")
	wantTitle(t, u, site, signedIn)
	wantText(t, u.Run("snapshot"), `button "Buy"`)
	wantText(t, u.Run("stop"), "keeps running")
	u.Run("service", "stop")

	var tabs action.TabsReply
	slowly := must(answer(allow, 21*time.Second, "--json", "tabs")) // longer than the action's own time limit
	if err := json.Unmarshal([]byte(slowly), &tabs); err != nil || len(tabs.Tabs) != 2 {
		t.Errorf("after stop and a new service, the tabs are %+v, %v", tabs, err)
	}
}
