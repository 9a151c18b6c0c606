//go:build integration && linux

package sandbox_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/dockerbed"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// operator runs the built CLI against sandboxes.
type operator struct {
	*testbed.User
	t    *testing.T
	bed  *dockerbed.Bed
	site *flow.Site
}

func newOperator(t *testing.T) *operator {
	t.Parallel()
	bed := dockerbed.New(t)
	o := &operator{t: t, bed: bed, site: flow.NewSite(t, bed.Gateway(t))}
	o.User = testbed.NewUser(t, "{}")
	return o
}

// configure writes the settings, with more keys at the top level and under sandbox.docker.
func (o *operator) configure(top, docker string) {
	o.WriteSettings(fmt.Sprintf(`{%s agents: {defaults: {sandbox: {mode: "all", docker: {%s},
		browser: {enabled: true, headless: true, autoStartTimeoutMs: 120000, image: %q, network: %q}}}}}`, top, docker, o.bed.Image, o.bed.Network))
}

func (o *operator) allowingSite() string {
	return fmt.Sprintf(`browser: {ssrfPolicy: {allowedHostnames: [%q]}},`, o.site.Host)
}

// patiently runs a command with a time limit that a loaded machine meets.
func (o *operator) patiently(args ...string) string {
	o.t.Helper()
	return o.Run(append(args, "--timeout-ms", "120000")...)
}

func (o *operator) ref(name string) string {
	o.t.Helper()
	snapshot := o.patiently("snapshot")
	found := regexp.MustCompile(`"` + name + `".*?\[ref=(\w+)\]`).FindStringSubmatch(snapshot)
	if found == nil {
		o.t.Fatalf("nothing is named %q in\n%s", name, snapshot)
	}
	return found[1]
}

func TestTheAdviceForABlockedHostAppliesToARunningSandbox(t *testing.T) {
	o := newOperator(t)
	o.configure("", "")
	line := regexp.MustCompile(`browser: \{.*\},`).FindString(o.Fail("blocked by the network policy", "open", o.site.URL+"/account"))
	if n := o.site.Connections(); n != 0 {
		t.Fatalf("the denied server saw %d connections", n)
	}
	before := o.bed.Containers(t)[0].ID

	o.configure(line, "")
	o.patiently("open", o.site.URL+"/account")
	flow.Contains(t, o.patiently("snapshot"), "Please sign in")
	if o.bed.Containers(t)[0].ID != before {
		t.Error("a change of policy replaced the sandbox")
	}

	// The page's own requests are judged in the sandbox, by the policy that was pushed.
	o.configure(fmt.Sprintf(`browser: {ssrfPolicy: {allowedHostnames: [%q], blockedHostnames: ["other.test"]}},`, o.site.Host), "")
	o.patiently("evaluate", "--fn", "fetch('http://other.test/').catch(() => {})")
	testbed.Eventually(t, "the refusal is audited", func() bool {
		audit, _ := os.ReadFile(filepath.Join(o.Home, ".openclaw/sandbox-browser/audit.jsonl"))
		return strings.Contains(string(audit), "blocked-hostname")
	})

	o.configure(line, `memory: "1g"`)
	flow.Contains(t, o.Run("--json", "tabs"), "settings have changed")
	flow.Contains(t, o.Run("sandbox", "list"), "agent:main", "running, outdated", "MiB")
	flow.Contains(t, o.Run("sandbox", "prune"), "Nothing to remove")
	o.Fail("sandbox list", "sandbox", "rm", "no-such-name")
	flow.Contains(t, o.Run("sandbox", "rm", "agent:main"), "Removed openclaw-sbx-browser-")
	if left := o.bed.Containers(t); len(left) != 0 {
		t.Errorf("rm left %+v", left)
	}
}

func TestLargeFilesCrossEachWayInFlatMemory(t *testing.T) {
	const size = 200_000_000
	o := newOperator(t)
	// Files may take half of this: enough for one of these files, and not for two.
	o.configure(o.allowingSite(), `memory: "700m"`)
	o.patiently("open", o.site.URL+"/sign-in")
	before := o.servicePeakMemory()
	want := flow.Hash(flow.Content(size))
	linkTo := func(size int) string {
		o.patiently("evaluate", "--fn", fmt.Sprintf("document.querySelector('a').href = '/file?size=%d'", size))
		return o.ref("Statement")
	}

	var reply action.DownloadReply
	o.JSON(&reply, "download", linkTo(size), "large.bin")
	local := filepath.Join(o.Home, "large.bin")
	o.Run("files", "get", reply.Download.Path, local)
	file, err := os.Open(local)
	must(t, err)
	defer file.Close()
	if got := flow.Hash(file); got != want || reply.Download.SHA256 != want || reply.Download.Size != size {
		t.Errorf("the download is %+v and holds %s, want %s", reply.Download, got, want)
	}
	must(t, os.Remove(reply.Download.Path))

	staged := strings.TrimSpace(o.Run("files", "put", local))
	o.patiently("navigate", o.site.URL+"/pages/upload.html")
	o.patiently("upload", staged, "--input-ref", o.ref("File"))
	testbed.Eventually(t, "the site has the upload", func() bool { return o.site.Uploaded() != "" })
	if got := o.site.Uploaded(); got != want {
		t.Errorf("the site received %s, want %s", got, want)
	}
	grown := o.servicePeakMemory() - before
	t.Logf("the service's peak memory grew by %d KiB", grown>>10)
	if grown > size/5 {
		t.Errorf("the service's peak memory grew by %d bytes", grown)
	}

	o.Fail("docker.memory", "upload", staged, "--input-ref", o.ref("File"))
	o.patiently("navigate", o.site.URL+"/account")
	o.Fail("disk", "download", linkTo(size), "too-large.bin")
	if left, err := os.ReadDir(filepath.Dir(reply.Download.Path)); err != nil || len(left) != 0 {
		t.Errorf("a failed download left %v, %v", left, err)
	}
	o.JSON(&reply, "download", linkTo(size/10), "smaller.bin")
}

func (o *operator) servicePeakMemory() int {
	o.t.Helper()
	record, err := os.ReadFile(filepath.Join(o.Home, ".openclaw/sandbox-browser/service.json"))
	must(o.t, err)
	var service struct{ PID int }
	must(o.t, json.Unmarshal(record, &service))
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", service.PID))
	must(o.t, err)
	kilobytes, err := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s+(\d+)`).FindSubmatch(status)[1]))
	must(o.t, err)
	return kilobytes << 10
}
