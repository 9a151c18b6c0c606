//go:build integration && linux

package launch_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

const (
	loginData     = "Default/Login Data"
	preferences   = "Default/Preferences"
	savedPassword = "canary-saved"
	passwordsPage = "chrome://password-manager/passwords"
	settingsPage  = "chrome://settings/"
)

func TestASavedPasswordIsKeptAndNeverFilled(t *testing.T) {
	onBothTargets(t, func(t *testing.T, b *browser) {
		// Chromium fills a password in unasked only on a secure page.
		ca := newAuthority(t)
		site, _ := ca.serveSite(b.host)
		login := site + "/login.html"
		b.trust(ca)
		dir := b.lastingProfile()
		plant(t, dir, loginData, saveLogin(t, b, ca, login))

		b.run("open", login)
		// A page gets a filled password after its first input, or from the list that these keys choose from.
		b.run("click", "--selector", "#password")
		b.run("press", "ArrowDown")
		b.run("press", "Enter")
		b.run("navigate", login)
		b.run("click", "--selector", "#user")
		if got := b.evaluate(`() => user.value + password.value + document.querySelectorAll(":autofill").length`); got != `"0"` {
			t.Errorf("the form was filled: %s", got)
		}
		b.run("stop")

		// Chromium itself says what it makes of the profile now.
		plain := startPlain(t, dir, b.host)
		plain.visit(settingsPage, "chrome.settingsPrivate")
		for _, key := range []string{"credentials_enable_service", "credentials_enable_autosignin", "autofill.credit_card_enabled", "autofill.profile_enabled"} {
			if got := plain.evaluate(fmt.Sprintf(`chrome.settingsPrivate.getPref(%q).then(pref => pref.value)`, key)); got != "false" {
				t.Errorf("%s is %s", key, got)
			}
		}
		plain.close()

		// In a new profile, because a closing browser writes its preferences after it has dropped its lock.
		kept, err := os.ReadFile(filepath.Join(dir, loginData))
		must(t, err)
		dir = t.TempDir()
		plant(t, dir, loginData, kept)
		plant(t, dir, preferences, ca.preferences())
		startPlain(t, dir, b.host).awaitFilled(login)
	})
}

func TestPrintDoesNotHoldItsTab(t *testing.T) {
	t.Parallel()
	b := newSandbox(t) // It has a window, and only there would Chromium show a preview.
	b.run("open", serveSite(t, b.host)+"/login.html")
	b.run("click", "--selector", "#print")
	contains(t, b.evaluate("() => document.title"), "Went on")
	contains(t, b.run("pdf"), ".pdf")
}

// saveLogin has a plain Chromium save a password, and returns the file that holds it.
func saveLogin(t *testing.T, b *browser, ca *authority, page string) []byte {
	dir := t.TempDir()
	plant(t, dir, preferences, ca.preferences())
	plain := startPlain(t, dir, b.host)
	plain.visit(passwordsPage, "chrome.passwordsPrivate")
	plain.evaluate(fmt.Sprintf(`chrome.passwordsPrivate.addPassword({url: %q, username: "someone", password: %q, note: "", useAccountStore: false})`, page, savedPassword))
	plain.awaitFilled(page)
	plain.close()
	content, err := os.ReadFile(filepath.Join(dir, loginData))
	must(t, err)
	return content
}

// plainBrowser has none of our flags, and can open Chromium's own pages.
type plainBrowser struct {
	t      *testing.T
	dir    string
	tab    *websocket.Conn
	lastID int
}

func startPlain(t *testing.T, userDataDir, host string) *plainBrowser {
	chromium := testbed.StartChromium(t, "--user-data-dir="+userDataDir, "--host-resolver-rules=MAP * ^NOTFOUND, EXCLUDE "+host)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, chromium.URL+"/json/new", nil)
	must(t, err)
	response, err := http.DefaultClient.Do(request)
	must(t, err)
	defer response.Body.Close()
	var tab struct{ WebSocketDebuggerURL string }
	must(t, json.NewDecoder(response.Body).Decode(&tab))
	socket, _, err := websocket.Dial(t.Context(), tab.WebSocketDebuggerURL, nil)
	must(t, err)
	t.Cleanup(func() { _ = socket.CloseNow() })
	return &plainBrowser{t: t, dir: userDataDir, tab: socket}
}

func (p *plainBrowser) send(method string, params map[string]any) {
	p.lastID++
	must(p.t, wsjson.Write(p.t.Context(), p.tab, map[string]any{"id": p.lastID, "method": method, "params": params}))
}

// call returns the value that a script gave, as JSON.
func (p *plainBrowser) call(method string, params map[string]any) string {
	p.send(method, params)
	var answer struct {
		ID     int
		Result struct {
			Result struct{ Value json.RawMessage }
		}
	}
	for answer.ID != p.lastID {
		must(p.t, wsjson.Read(p.t.Context(), p.tab, &answer))
	}
	return string(answer.Result.Result.Value)
}

func (p *plainBrowser) evaluate(expression string) string {
	return p.call("Runtime.evaluate", map[string]any{"expression": expression, "awaitPromise": true, "returnByValue": true, "userGesture": true})
}

func (p *plainBrowser) visit(page, ready string) {
	p.call("Page.navigate", map[string]any{"url": page})
	testbed.Eventually(p.t, page+" has loaded", func() bool { return p.evaluate("!!"+ready) == "true" })
}

// awaitFilled loads the page afresh now and then: Chromium fills only as a page loads, when its store may not be ready.
func (p *plainBrowser) awaitFilled(page string) {
	polls := 0
	testbed.Eventually(p.t, "a plain browser fills the password in", func() bool {
		if polls++; polls%40 == 1 {
			p.call("Page.navigate", map[string]any{"url": page})
		}
		return strings.Contains(p.evaluate("password.value"), savedPassword)
	})
}

func (p *plainBrowser) close() {
	p.send("Browser.close", nil)
	testbed.Eventually(p.t, "the plain browser has closed", func() bool {
		_, err := os.Lstat(filepath.Join(p.dir, "SingletonLock"))
		return err != nil
	})
}
