//go:build integration && linux

package viewer_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// display is an X server, whose keys reach a browser as a real keyboard's do.
type display struct{ name, home string }

func startDisplay(t *testing.T) display {
	return display{testbed.StartDisplay(t, "1100x800"), t.TempDir()}
}

func (d display) command(args ...string) *exec.Cmd {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Env = []string{"DISPLAY=" + d.name, "HOME=" + d.home, "PATH=" + os.Getenv("PATH"), "LANG=C.UTF-8"}
	return cmd
}

func (d display) run(t *testing.T, line string) {
	t.Helper()
	if out, err := d.command(strings.Fields(line)...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v: %s", line, err, out)
	}
}

// launch starts a browser, and gives its window the keyboard, as a window manager would.
func (d display) launch(t *testing.T, args ...string) {
	browser := d.command(args...)
	browser.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	browser.Stderr = new(strings.Builder) // Wait then waits for its children too.
	must(t, browser.Start())
	t.Cleanup(func() {
		_ = syscall.Kill(-browser.Process.Pid, syscall.SIGKILL)
		_ = browser.Wait()
	})
	eventually(t, func() error {
		return d.command("xdotool", "search", "--onlyvisible", "--name", "agent's browser", "windowfocus", "mousemove", "700", "500").Run()
	})
}

// keys presses them by their places on a PC keyboard, whatever the layout makes of those.
func (d display) keys(t *testing.T, places string) {
	t.Helper()
	codes := map[string]int{"shift": 50, "ctrl": 37, "altgr": 108, "caps": 66, "tab": 23, "enter": 36, "insert": 118, "escape": 9, "backspace": 22, "space": 65}
	for first, row := range map[int]string{10: "1234567890-=", 24: "qwertyuiop[]", 38: "asdfghjkl;'", 52: "zxcvbnm,./"} {
		for i, place := range row {
			codes[string(place)] = first + i
		}
	}
	line := "xdotool"
	for chord := range strings.FieldsSeq(places) {
		var release string
		for place := range strings.SplitSeq(chord, "+") {
			code := fmt.Sprintf("%02d", codes[place]) // A single digit would name that digit's key.
			line, release = line+" keydown --delay 0 "+code, " keyup --delay 0 "+code+release
		}
		line += release
	}
	d.run(t, line)
}

func (d display) layout(t *testing.T, name string) {
	t.Helper()
	d.keys(t, "shift") // X gives the test keyboard its own map at its first key.
	d.run(t, "setxkbmap "+name)
}

// typeEachLayout needs the caret in the empty name field. Each text replaces the last, by that layout's Control+A.
func typeEachLayout(t *testing.T, d display, s *site) {
	for _, c := range []struct{ layout, places, want string }{
		{"us", "a caps b c caps", "aBC"},
		{"de", "ctrl+a shift+y o e . shift+m [ l l e r altgr+q - altgr+e", "Zoe.Müller@ß€"},
		{"de", "ctrl+a = e shift+= a = space", "éà'"},
		{"fr", "ctrl+q shift+w o shift+[ e 2 [ q shift+1 altgr+0", "Zoëéâ1@"},
		{"ru", "ctrl+a g h b 1 shift+z", "при1Я"},
	} {
		d.layout(t, c.layout)
		d.keys(t, c.places)
		s.await(t, "name="+c.want)
	}
}

func TestWhatIsTypedIsWhatArrives(t *testing.T) {
	a, d := newAgent(t), startDisplay(t)
	s, link := a.site, a.ask(t)
	chromium, err := testbed.ChromiumPath()
	must(t, err)
	d.launch(t, chromium, "--no-sandbox", "--test-type", "--disable-gpu", "--no-first-run", "--no-proxy-server", "--password-store=basic", "--disable-background-networking",
		"--remote-debugging-port=0", "--user-data-dir="+d.home, "--window-size=1100,800", "--window-position=0,0", "--app="+link)
	port, err := os.ReadFile(filepath.Join(d.home, "DevToolsActivePort"))
	must(t, err)
	v := connectTo(t, "http://127.0.0.1:"+strings.Fields(string(port))[0])
	var listed struct {
		Targets []struct {
			ID string `json:"targetId"`
		} `json:"targetInfos"`
	}
	must(t, v.Call(t.Context(), "", "Target.getTargets", params{"filter": []params{{"type": "page"}}}, &listed))
	p := v.attach(t, listed.Targets[0].ID)
	p.hasControl()

	t.Log("With no click first, typing goes to the field that has autofocus.")
	typeEachLayout(t, d, s)

	t.Log("Control+V on a Russian layout, and Shift+Insert.")
	p.copy("вход")
	d.keys(t, "ctrl+a ctrl+v shift+insert")
	s.await(t, "name=входвход")
	d.layout(t, "us")

	t.Log("Composed input arrives once, when it is committed.")
	d.keys(t, "ctrl+a backspace")
	s.await(t, "name=")
	for _, text := range []string{"l", "li", "li lei"} {
		p.do("Input.imeSetComposition", params{"text": text, "selectionStart": len(text), "selectionEnd": len(text)})
	}
	p.insert("李雷")
	if before := s.await(t, "name=李雷"); strings.Contains(strings.Join(before, " "), "l") {
		t.Errorf("the site saw %q", before)
	}

	t.Log("What is copied in the page is what is pasted there, at once or later.")
	p.copy("older")
	d.keys(t, "ctrl+a ctrl+c ctrl+v ctrl+v")
	s.await(t, "name=李雷李雷")
	d.keys(t, "1 ctrl+a ctrl+x")
	s.await(t, "name=")
	must(t, v.Call(t.Context(), "", "Browser.grantPermissions", params{"permissions": []string{"clipboardReadWrite", "clipboardSanitizedWrite"}}, nil))
	p.until(`await navigator.clipboard.readText() === "李雷李雷1"`)
	d.keys(t, "ctrl+v")
	s.await(t, "name=李雷李雷1")

	t.Log("A Mac's Command key.")
	p.key("a", meta)
	p.key("x", meta)
	s.await(t, "name=")
	p.key("z", meta)
	s.await(t, "name=李雷李雷1")

	t.Log("The page's own button copies to the person's clipboard.")
	p.click("copy")
	p.until(`await navigator.clipboard.readText() === "recovery-1"`)

	t.Log("A code is pasted into six boxes.")
	p.copy("493817")
	p.click("code")
	d.keys(t, "ctrl+v")
	s.await(t, "code=493817")

	t.Log("With no field selected, the person is told.")
	p.click("background")
	d.keys(t, "ctrl+v")
	p.sees("No field is selected, so that went nowhere")

	t.Log("A paste goes into a prompt, a request for Basic authentication, and the address bar.")
	p.click("prompt")
	p.sees("Your branch?")
	d.keys(t, "ctrl+v enter")
	s.await(t, "prompt=493817")
	p.copy("pässword 1")
	p.click("basic")
	p.sees("Sign in to localhost")
	d.keys(t, "a d a tab ctrl+v enter")
	s.await(t, "basic=ada:pässword 1")
	s.await(t, "loaded")
	p.copy(s.URL + "/?again")
	p.press("site")
	d.keys(t, "ctrl+v enter")
	s.await(t, "loaded")
	p.sees("/?again")

	t.Log("A paste, a Tab, a paste and an Enter keep their order.")
	p.copy("Zoë")
	p.click("name")
	d.keys(t, "ctrl+v tab s ctrl+v enter")
	s.await(t, "login=Zoë:sZoë")

	t.Log("The keyboard leaves the page, and reaches Hand back.")
	d.keys(t, "escape escape enter")
	p.sees("Watching the agent")
}

func TestFirefox(t *testing.T) {
	a, d := newAgent(t), startDisplay(t)
	s, link := a.site, a.ask(t)
	var preferences string
	for name, value := range map[string]any{
		"browser.aboutwelcome.enabled": false, "datareporting.policy.dataSubmissionEnabled": false, "browser.preonboarding.enabled": false, "termsofuse.bypassNotification": true,
		"browser.shell.checkDefaultBrowser": false, "browser.startup.homepage_override.mstone": `"ignore"`, "network.proxy.type": 0,
	} {
		preferences += fmt.Sprintf("user_pref(%q, %v);\n", name, value)
	}
	must(t, os.WriteFile(filepath.Join(d.home, "user.js"), []byte(preferences), 0o600))
	d.launch(t, "firefox-esr", "--no-remote", "--profile", d.home, link)
	// The page is laid out anew once the viewer has control.
	eventually(t, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		if strings.Count(strings.Join(s.events, " "), "size=") < 2 {
			return fmt.Errorf("the site saw only %q", s.events)
		}
		return nil
	})
	typeEachLayout(t, d, s)
	d.keys(t, "ctrl+a ctrl+c tab ctrl+v g enter")
	s.await(t, "login=при1Я:при1Яп")
	d.keys(t, "escape escape enter")
	if reply := a.handoff("--wait"); reply.Control != "agent" || reply.TimedOut || reply.URL != s.URL+"/login" {
		t.Errorf("the reply is %+v", reply)
	}
}
