//go:build integration

package browser_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/controller/internal/pagetest"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// askingPage runs window.ask at a click, and keeps what came of it.
const askingPage = `<button onclick="window.outcome = (async () => ask())().then(value => 'gave ' + JSON.stringify(value), error => error.name ?? error.message)">Ask</button>`

func clickToAsk(t *testing.T, tab *pagetest.Tab, call string) *action.PageReply {
	t.Helper()
	tab.Eval(t, "void (window.ask = async () => "+call+")")
	return tab.Act(t, action.Click{Selector: "button"})
}

// These need a secure context, which only loopback gives a test's pages, or a machine with a certificate.
func TestTheBrowsersOwnPrompts(t *testing.T) {
	flags := []string{"HOME=" + homeWithCertificate(t), "--ignore-certificate-errors"}
	t.Run("headless", func(t *testing.T) { testPrompts(t, pagetest.NewDirectWith(t, flags)) })
	t.Run("headed", func(t *testing.T) {
		testPrompts(t, pagetest.NewDirectWith(t, append(flags, "DISPLAY="+testbed.StartDisplay(t, "1280x800"))))
	})
}

func homeWithCertificate(t *testing.T) string {
	home := t.TempDir()
	install := exec.Command("sh", "-ec", `mkdir -p .pki/nssdb
		certutil -d sql:.pki/nssdb -N --empty-password
		head -c 32 /dev/urandom >seed
		certutil -d sql:.pki/nssdb -S -x -n mine -s CN=mine -t ,, -k ec -q nistp256 -z seed`)
	install.Dir = home
	if said, err := install.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, said)
	}
	return home
}

func testPrompts(t *testing.T, d *pagetest.Direct) {
	tab := d.OpenHTML(t, askingPage)

	t.Run("a client certificate is never sent, and holds no tab", func(t *testing.T) {
		asking := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("%s arrived", r.URL) }))
		asking.TLS, asking.Config.ErrorLog = &tls.Config{ClientAuth: tls.RequestClientCert}, log.New(io.Discard, "", 0)
		asking.StartTLS()
		defer asking.Close()

		d.Tab("").FailWith(t, action.Open{URL: asking.URL}, action.NavigationFailed, "client certificate")
		linked := d.OpenHTML(t, `<a href="`+asking.URL+`">Go</a><button onclick="window.pressed = true">Stay</button>`)
		if origin := pagetest.AwaitPrompt(t, linked, linked.Act(t, action.Click{Selector: "a"}), "certificate"); origin != asking.URL {
			t.Errorf("the prompt names %s", origin)
		}
		linked.Do(t, action.Back{})
		linked.Do(t, action.Click{Selector: "button"})
		linked.Expect(t, "pressed", "true")

		// A handshake that merely takes long is left to finish.
		slow := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "late") }))
		ready := time.Now().Add(5 * time.Second)
		slow.TLS = &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) { time.Sleep(time.Until(ready)); return nil, nil }}
		slow.Config.ErrorLog = asking.Config.ErrorLog
		slow.StartTLS()
		defer slow.Close()
		d.Open(t, slow.URL).Expect(t, "document.body.innerText", "late")
	})

	t.Run("each is declined as a person would, and reported", func(t *testing.T) {
		const payment = `new PaymentRequest([{supportedMethods: 'https://pay.invalid'}], {total: {label: 'All', amount: {currency: 'USD', value: '1'}}}).show()`
		for _, c := range []struct{ call, prompt, outcome string }{
			{"navigator.credentials.get({publicKey: {challenge: new Uint8Array(16)}})", "passkey", "NotAllowedError"},
			{"navigator.credentials.create({publicKey: {}})", "passkey", "NotAllowedError"},
			{"navigator.credentials.get({identity: {providers: []}})", "identity", "NetworkError"},
			{"navigator.mediaDevices.getDisplayMedia()", "screen", "NotAllowedError"},
			{"navigator.usb.requestDevice({filters: []})", "device", "NotFoundError"},
			{"navigator.serial.requestPort()", "device", "NotFoundError"},
			{"navigator.hid.requestDevice({filters: []})", "device", "gave []"},
			{payment, "payment", "AbortError"},
			{"showDirectoryPicker()", "folderPicker", "AbortError"},
			{"navigator.registerProtocolHandler('web+notes', '/?%s')", "protocolHandler", "gave undefined"},
			{"Notification.requestPermission()", "permission", `gave "default"`},
			{"navigator.mediaDevices.getUserMedia({video: true})", "permission", "NotAllowedError"},
			{"navigator.clipboard.readText()", "permission", "NotAllowedError"},
			{"new Promise((yes, no) => navigator.geolocation.getCurrentPosition(yes, no))", "permission", "User denied Geolocation"},
			{"new Promise((yes, no) => navigator.geolocation.watchPosition(yes, no))", "permission", "User denied Geolocation"},
		} {
			pagetest.AwaitPrompt(t, tab, clickToAsk(t, tab, c.call), c.prompt)
			if got := tab.Eval(t, "outcome"); got != c.outcome {
				t.Errorf("%s: got %s, want %s", c.call, got, c.outcome)
			}
		}
	})

	t.Run("a permission that was granted works", func(t *testing.T) {
		tab.Do(t, action.GrantPermissions{Origin: d.Site.Main, Permissions: []string{"notifications"}})
		if prompts := clickToAsk(t, tab, "Notification.requestPermission()").Prompts; prompts != nil {
			t.Errorf("reported %+v", prompts)
		}
		tab.Expect(t, "outcome", `gave "granted"`)
	})

	t.Run("the save picker gives a download, and the open picker takes an upload", func(t *testing.T) {
		saved := clickToAsk(t, tab, `{
			const file = await (await showSaveFilePicker({suggestedName: 'rows.csv'})).createWritable();
			await file.write('a,x'); await file.seek(2); await file.write('b'); await file.close() }`).Downloads
		if len(saved) != 1 || saved[0].SuggestedFilename != "rows.csv" {
			t.Fatalf("downloaded %+v; the page %s", saved, tab.Eval(t, "outcome"))
		}
		if content, err := os.ReadFile(saved[0].Path); string(content) != "a,b" {
			t.Errorf("saved %q: %v", content, err)
		}

		if err := os.WriteFile(filepath.Join(d.UploadsDir, "notes.txt"), []byte("hello"), 0o600); err != nil {
			t.Fatal(err)
		}
		clickToAsk(t, tab, "(await (await showOpenFilePicker())[0].getFile()).text()")
		tab.Do(t, action.Upload{Paths: []string{"notes.txt"}})
		tab.Expect(t, "outcome", `gave "hello"`)
	})

	// The browser's own function refuses these options at once, which tells that it was reached.
	t.Run("a person who has control gets the real one", func(t *testing.T) {
		tab.Eval(t, `void setTimeout(() => navigator.credentials.create({publicKey: {}}).catch(e => fetch('/seen?' + e.name)), 1500)`)
		d.Restart() // The connection ends, as in a handoff.
		d.Site.AwaitSeen(t, "TypeError")
	})
}

func TestInAPersonsOwnTabOnlyAnActionsPromptsAreTaken(t *testing.T) {
	const askLater = `void addEventListener('storage', () => navigator.credentials.create({publicKey: {}}).catch(e => fetch('/seen?' + e.name)), {once: true})`
	d := pagetest.NewDirectAttached(t)
	own := openAside(t, d, aside(t, d), d.Site.Main+d.Site.Page(askingPage))
	own.Do(t, action.Wait{Text: "Ask"})
	if asked := clickToAsk(t, own, "navigator.credentials.create({publicKey: {}})"); len(asked.Prompts) != 1 {
		t.Fatalf("reported %+v; the page got %s from %s", asked.Prompts, own.Eval(t, "outcome"), own.Eval(t, "String(navigator.credentials.create)"))
	}
	own.Eval(t, askLater)
	own.Do(t, action.Wait{TimeMs: 1200})
	d.Open(t, "/plain.html").Eval(t, "localStorage.go = 1")
	d.Site.AwaitSeen(t, "TypeError")
}
