//go:build install

package images_test

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// npmFiles returns the two packages that this system needs.
func npmFiles(t *testing.T, dist string) (launcher, binaries string) {
	found, _ := filepath.Glob(filepath.Join(dist, "sandbox-browser-linux-*.tgz"))
	if len(found) != 1 {
		t.Fatalf("want one package of binaries, got %s", found)
	}
	return filepath.Join(dist, "sandbox-browser-"+releaseVersion[1:]+".tgz"), found[0]
}

func installsWithNPM(t *testing.T, dist string) {
	launcher, binaries := npmFiles(t, dist)
	prefix, path := t.TempDir(), pathWith(t, "node", "npm")
	sh, bin := newShell(t, path, "HOME="+t.TempDir(), "npm_config_prefix="+prefix), filepath.Join(prefix, "bin")
	for _, file := range []string{launcher, binaries} {
		if manifest := newShell(t).run("tar", "-xOf", file, "package/package.json"); strings.Contains(manifest, `"scripts"`) {
			t.Errorf("%s has a script:\n%s", file, manifest)
		}
	}

	sh.run("npm", "install", "--global", "--offline", launcher)
	_, advice, _ := sh.try(filepath.Join(bin, "sandbox-browser"), "--version")
	wantAll(t, advice, filepath.Base(binaries))

	sh.run("npm", "install", "--global", "--offline", launcher, binaries)
	if _, _, err := sh.try(filepath.Join(bin, "sandbox-browser"), "no-such-command"); err == nil {
		t.Error("the launcher hid a failure")
	}
	buildAndDrive(t, bin, releaseVersion, path)
}

func servesMCPWithNPX(t *testing.T, dist string) {
	launcher, binaries := npmFiles(t, dist)
	docker := newShell(t)
	u, site := newUserOf(docker, docker.newTag("test/npx"))
	// Every command of this user goes through npx in place of the checkout's build, also those that clean up.
	u.Prefix = []string{"sh", "-c", `first=$0 second=$1; shift 2; exec npx --offline --yes --package "$first" --package "$second" sandbox-browser "$@"`, launcher, binaries}
	u.Env = append(u.Env, pathWith(t, "node", "npx", "sh"))
	server := u.Command(t.Context(), "mcp", "--target", "sandbox")
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: server}, nil)
	if err != nil {
		t.Fatal(err)
	}
	call := func(want string, arguments map[string]string) string {
		t.Helper()
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "browser", Arguments: arguments})
		if err != nil {
			t.Fatal(err)
		}
		text := result.Content[0].(*mcp.TextContent).Text
		match := regexp.MustCompile(want).FindStringSubmatch(text)
		if match == nil {
			t.Fatalf("want %s in:\n%s", want, text)
		}
		return match[len(match)-1]
	}
	navigate := map[string]string{"action": "navigate", "targetUrl": site}

	// The person's shell has neither Go nor what npx put on PATH.
	advice := call("Build it with `([^`]+)`", navigate)
	t.Log(advice)
	newShell(t, pathWith(t)).run("/bin/sh", "-c", advice+" "+strings.Join(fromCache, " "))

	call("Pressed", map[string]string{"action": "act", "kind": "click", "ref": call(`button "Press" \[ref=(\w+)`, navigate)})
	if err := session.Close(); err != nil {
		t.Errorf("the server did not end with its input: %v", err)
	}
}
