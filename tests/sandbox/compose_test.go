//go:build integration && linux

package sandbox_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
	"github.com/sandboxbrowser/sandbox-browser/tests/sandbox/flow"
	"github.com/sandboxbrowser/sandbox-browser/tests/testbed"
)

// TestTheControllerWorksFromTheComposeFile uses docker-compose, or the program that SANDBOX_BROWSER_TEST_COMPOSE names.
func TestTheControllerWorksFromTheComposeFile(t *testing.T) {
	o := newOperator(t)
	image := os.Getenv("SANDBOX_BROWSER_TEST_CONTROLLER_IMAGE")
	if image == "" {
		t.Fatal("this test needs the controller's image: run `make test`, or set SANDBOX_BROWSER_TEST_CONTROLLER_IMAGE")
	}
	socket := strings.TrimPrefix(o.bed.Host, "unix://")
	info, err := os.Stat(socket)
	must(t, err)

	// The shipped files are used as they are. An openclaw.json beside them names the test's image, network and site.
	o.configure(o.allowingSite(), "")
	settings, err := os.ReadFile(filepath.Join(o.Home, ".openclaw/openclaw.json"))
	must(t, err)
	mounted := o.Write("compose/openclaw.json", strings.Replace(string(settings), "headless: true,", "", 1))
	must(t, os.Chmod(mounted, 0o644))
	override := o.Write("compose/override.yaml", fmt.Sprintf("services: {controller: {environment: {SANDBOX_BROWSER_CRLSET_URL: 'off'}, volumes: ['%s:/home/sandbox/.openclaw/openclaw.json:ro']}}", mounted))
	token := rand.Text()
	compose := func(args ...string) string {
		t.Helper()
		files := []string{"-p", o.bed.Network, "-f", filepath.Join(testbed.Root(t), "deploy/compose/compose.yaml"), "-f", override}
		cmd := exec.CommandContext(context.Background(), cmp.Or(os.Getenv("SANDBOX_BROWSER_TEST_COMPOSE"), "docker-compose"), append(files, args...)...)
		cmd.Env = append(o.Env, "CONTROLLER_IMAGE="+image, "OPENCLAW_GATEWAY_TOKEN="+token, "DOCKER_SOCKET="+socket,
			fmt.Sprint("DOCKER_GID=", info.Sys().(*syscall.Stat_t).Gid))
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("docker-compose %v: %v\n%s", args, err, output)
		}
		return string(output)
	}
	const control = "http://127.0.0.1:18791"
	up := func(args ...string) {
		compose(append([]string{"up", "-d"}, args...)...)
		testbed.Eventually(t, "the controller is ready", func() bool {
			response, err := http.Get(control + "/readyz")
			if err != nil {
				return false
			}
			defer response.Body.Close()
			return response.StatusCode == http.StatusOK
		})
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(compose("logs"))
		}
		compose("down", "--volumes")
	})
	flow.Contains(t, compose("config"), "label=disable") // Only a machine with SELinux would miss it.
	up()

	local := o.Env
	defer func() { o.Env = local }()
	o.Env = append(o.Env, "SANDBOX_BROWSER_URL="+control, "SANDBOX_BROWSER_TOKEN="+token)
	o.patiently("open", o.site.URL+"/sign-in")
	flow.Contains(t, o.Run("doctor"), "this controller runs in a container", "pass  Relay")
	var view action.ViewReply
	o.JSON(&view, "view")
	if got := redeem(t, view.Link); got != http.StatusOK {
		t.Errorf("the link %s gave %d", view.Link, got)
	}

	up("--force-recreate")
	flow.Contains(t, o.Run("tabs"), "/account?welcome")
	flow.Contains(t, o.Run("sandbox", "rm", "--all"), "Removed")
}
