//go:build integration && linux

package launch_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// memoryMiB is the limit of these sandboxes. Each page tries to store more than that.
const (
	memoryMiB  = 640
	tooManyMiB = memoryMiB + 64
)

// crowded is a sandbox in which two other sites hold a login: one in a tab that is open, and one that has no tab.
type crowded struct {
	*browser
	ca           *authority
	name, closed string
}

func newCrowded(t *testing.T) *crowded {
	t.Parallel()
	c := &crowded{browser: newSandbox(t), ca: newAuthority(t)}
	c.trust(c.ca)
	c.configure(keys{docker: fmt.Sprintf(`memory: "%dm",`, memoryMiB), sandbox: "headless: true,"})
	c.closed = c.openNewSite()
	c.evaluate(`() => put("login", "stored")`)
	c.run("close")
	c.openNewSite("--label", "bystander")
	c.evaluate(`() => { document.cookie = "login=cookie"; window.draft = "unsaved" }`)
	c.name = c.sandboxName()
	return c
}

func (c *crowded) openNewSite(flags ...string) string {
	site, _ := c.ca.serveSite(c.host)
	c.run(append([]string{"open", site + "/fill.html"}, flags...)...)
	return site + "/fill.html"
}

func (c *crowded) inSandbox(script string) {
	c.t.Helper()
	said, err := exec.Command("docker", "--host", os.Getenv("SANDBOX_BROWSER_TEST_DOCKER"), "exec", c.name, "sh", "-c", script).CombinedOutput()
	if err != nil {
		c.t.Fatalf("%s: %v: %s", script, err, said)
	}
}

func fill(way string, megabytes int) string { return fmt.Sprintf("() => fill(%q, %d)", way, megabytes) }

func (c *crowded) fillNewSite(way string) (stored int, failure string) {
	c.openNewSite()
	defer c.run("close")
	return c.fillSite(way, tooManyMiB)
}

// fillSite returns how many MiB the open site could store, and the error that it met.
func (c *crowded) fillSite(way string, megabytes int) (stored int, failure string) {
	var outcome struct {
		Stored int
		Error  string
	}
	must(c.t, json.Unmarshal([]byte(c.evaluate(fill(way, megabytes))), &outcome))
	return outcome.Stored, outcome.Error
}

func (c *crowded) expectNothingLost() {
	c.t.Helper()
	c.run("focus", "bystander")
	contains(c.t, c.evaluate("() => document.cookie + window.draft"), "login=cookie", "unsaved")
	c.run("open", c.closed)
	contains(c.t, c.evaluate(`() => get("login")`), "stored")
	if name := c.sandboxName(); name != c.name {
		c.t.Errorf("the sandbox was replaced by %s", name)
	}
}

func TestAPageThatFillsItsStorageMeetsAQuota(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"indexedDB", "cache", "opfs"} {
		t.Run(way, func(t *testing.T) {
			c := newCrowded(t)
			const quota = memoryMiB / 8
			if stored, failure := c.fillNewSite(way); failure != "QuotaExceededError" || stored < quota*3/4 || stored > quota {
				t.Errorf("it stored %d MiB of %d and met %q", stored, quota, failure)
			}
			c.expectNothingLost()
			c.evaluate(`() => put("more", megabyte)`)
		})
	}
}

func TestManyOriginsAndTheHTTPCacheShareOneLimit(t *testing.T) {
	c := newCrowded(t)
	// A database cannot even be opened on a disk that is full to its last block, so some room is kept for the check.
	c.inSandbox("head -c 4M /dev/zero >/profile/ballast")
	c.openNewSite()
	// In parts, since a busy machine would not carry it all within one call's time.
	const partMiB = 64
	for range tooManyMiB / partMiB {
		if stored, failure := c.fillSite("httpCache", partMiB); stored != partMiB {
			t.Fatalf("a download failed with %s", failure)
		}
	}
	c.run("close")
	total := 0
	for _, way := range []string{"indexedDB", "cache", "opfs", "indexedDB"} {
		stored, _ := c.fillNewSite(way)
		total += stored
	}
	if total > memoryMiB/4 {
		t.Errorf("four origins stored %d MiB", total)
	}
	c.inSandbox("rm /profile/ballast")
	c.expectNothingLost()
}

func TestAPageThatFillsTheBrowsersMemoryIsEndedAlone(t *testing.T) {
	t.Parallel()
	for _, way := range []string{"blobs", "uncommitted"} {
		t.Run(way, func(t *testing.T) {
			c := newCrowded(t)
			c.openNewSite()
			// Writes may also meet their quota before they have piled up.
			if _, err := c.user.Try(c.args("evaluate", "--fn", fill(way, tooManyMiB))...); err != nil || way == "blobs" {
				contains(t, fmt.Sprint(err), "crashed")
			}
			c.expectNothingLost()
		})
	}
}
