//go:build systems

package systems_test

import (
	"fmt"
	"image/png"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestAPageIsDrivenThroughACDPURL(t *testing.T) {
	u, shop := newUser(t, allowLoopback), newSite(t)
	const cdpURL = "http://127.0.0.1:21060"
	browser := exec.CommandContext(t.Context(), u.field("detectedExecutablePath", "status"), "--headless=new", "--no-sandbox", "--no-first-run",
		"--do-not-de-elevate", "--use-mock-keychain", "--no-proxy-server", "--disable-background-networking",
		"--remote-debugging-port=21060", "--user-data-dir="+u.path("own browser"), "about:blank")
	if err := browser.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = browser.Wait() }) // The end of the test kills it.
	u.run("create-profile", "--name", "remote", "--cdp-url", cdpURL)
	u = u.as(t, "SANDBOX_BROWSER_PROFILE=remote")
	eventually(t, "the browser answers", func() bool { return u.field("cdpHttp", "status") == "true" })

	shop.order(u, `thé "vert" 茶 & 100%`)
	u.run("screenshot", "--out", u.write("page.png", "an earlier picture"))
	picture := must(os.Open(u.path("page.png")))
	defer picture.Close()
	if _, err := png.Decode(picture); err != nil {
		t.Error(err)
	}
	u.find("^%PDF", string(must(os.ReadFile(u.field("path", "pdf")))))

	t.Run("MCP", func(t *testing.T) {
		transport := &mcp.CommandTransport{Command: u.command(t.Context(), "mcp")}
		session := must(mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, nil))
		call := func(arguments map[string]string) []mcp.Content {
			result := must(session.CallTool(t.Context(), &mcp.CallToolParams{Name: "browser", Arguments: arguments}))
			if result.IsError {
				t.Fatal(result.Content[0].(*mcp.TextContent).Text)
			}
			return result.Content
		}
		u.as(t).find("Hello visitor", call(map[string]string{"action": "navigate", "targetUrl": shop.URL})[0].(*mcp.TextContent).Text)
		content := call(map[string]string{"action": "screenshot"})
		if _, shown := content[len(content)-1].(*mcp.ImageContent); !shown {
			t.Errorf("no picture in %v", content)
		}
		if err := session.Close(); err != nil {
			t.Errorf("the server did not end with its input: %v", err)
		}
	})
}

// The cases share one browser, and each finds it running.
func TestAManagedBrowser(t *testing.T) {
	owner, shop := newUser(t, ""), newSite(t)
	owner.run("start")
	owner.run("doctor")
	for _, c := range []struct {
		name string
		run  func(*user, *site)
	}{
		{"reaches only what is allowed", reachesOnlyWhatIsAllowed},
		{"moves files", movesFiles},
		{"signs in with stored logins", signsIn},
		{"holds a write for approval", holdsAWrite},
		{"serves the viewer", servesTheViewer},
		{"outlasts the service", outlastsTheService},
		{"is reset", isReset},
	} {
		t.Run(c.name, func(t *testing.T) { c.run(owner.as(t), shop) })
		owner.configure(allowLoopback)
	}
}

func reachesOnlyWhatIsAllowed(u *user, shop *site) {
	u.fail("allow", "open", shop.URL)
	u.configure(allowLoopback)
	shop.order(u, "tea")
}

func movesFiles(u *user, shop *site) {
	u.run("navigate", shop.URL)
	for range 2 { // The second may not replace the first.
		saved := u.field("path", "download", u.ref("Report"))
		if got := string(must(os.ReadFile(saved))); got != report || !strings.HasPrefix(filepath.Base(saved), "_aux") {
			u.t.Errorf("%s holds %q", saved, got)
		}
	}
	u.run("upload", u.run("files", "put", u.write("résumé 1.txt", report)), "--element", "[type=file]")
	u.run("click", u.ref("Order"))
	eventually(u.t, "the site has the file", func() bool { return shop.got("résumé 1.txt=" + report) })
	for _, outside := range []string{u.path("résumé 1.txt"), filepath.Join("..", "..", "résumé 1.txt"), string(filepath.Separator) + "a.txt"} {
		u.fail("outside", "upload", outside, "--element", "[type=file]")
	}
}

func signsIn(u *user, shop *site) {
	for name, flags := range map[string][]string{
		"default": nil,
		"file":    {"--store", "file"},
		"utf16":   {"--password-from", "file:" + u.write("password.txt", asPowerShellWrites(password))},
		"command": {"--password-from", fmt.Sprintf(`cmd:"%s" print "%s"`, must(os.Executable()), u.write("plain.txt", password+"\r\n"))},
	} {
		typed := name + "\r\n"
		if !slices.Contains(flags, "--password-from") {
			typed += password + "\r\n"
		}
		if _, err := u.tryWithInput(typed, append([]string{"login", "add", name, "--url", shop.URL + "/login"}, flags...)...); err != nil {
			u.t.Fatal(err)
		}
		u.run("navigate", shop.URL+"/login")
		u.run("login", name)
		u.find("Hello "+name, u.run("text"))
		u.run("login", "rm", name)
	}
	u.run("state", "save", "shop")
	u.run("state", "export", "shop", u.path("auth.json"))
	u.run("cookies", "clear")
	u.run("state", "import", "again", u.write("again.json", asPowerShellWrites(string(must(os.ReadFile(u.path("auth.json")))))))
	u.run("state", "load", "again")
	u.run("navigate", shop.URL)
	u.find("Hello (default|file|utf16|command)", u.run("text"))
}

func holdsAWrite(u *user, shop *site) {
	clerk := u.as(u.t, "SANDBOX_BROWSER_TOKEN="+u.field("token", "token", "create", "--session", "clerk", "--writes", "ask"))
	clerk.run("open", shop.URL)
	clerk.run("type", clerk.ref("Item"), "caviar")
	clerk.fail("approv", "click", clerk.ref("Order"))
	question := u.field("id", "approvals", "--wait")
	if shop.got("caviar") {
		u.t.Fatal("the write was sent before its answer")
	}
	u.run("approvals", "answer", question, "once")
	clerk.run("wait", "--approval")
	eventually(u.t, "the site has the order", func() bool { return shop.got("caviar") })
	clerk.run("close")
}

func servesTheViewer(u *user, _ *site) {
	response := must(http.Get(u.find(`http://\S+`, u.run("view"))))
	defer response.Body.Close()
	if page := string(must(io.ReadAll(response.Body))); response.StatusCode != http.StatusOK || !strings.Contains(page, "<script") {
		u.t.Errorf("%s: %s", response.Status, page)
	}
}

func outlastsTheService(u *user, shop *site) {
	before := u.field("pid", "status")
	u.killService()
	shop.order(u, "after a kill")
	u.run("service", "stop")
	shop.order(u, "after a stop")
	if after := u.field("pid", "status"); after != before {
		u.t.Errorf("the browser was %s, and is now %s", before, after)
	}
}

func isReset(u *user, shop *site) {
	u.run("cookies", "set", "user", "kept", "--url", shop.URL)
	u.run("stop")
	u.run("open", shop.URL)
	u.find("Hello kept", u.run("text"))
	u.run("reset-profile")
	u.run("open", shop.URL)
	u.find("Hello visitor", u.run("text"))
}
