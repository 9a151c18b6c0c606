//go:build soak && linux

package soak

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sandboxbrowser/sandbox-browser/controller/action"
)

// The soak has the network and /run to itself, so these are fixed.
const (
	controlAddress = "127.0.0.1:18791"
	publicAddress  = "127.0.0.1:18792"
	linkAddress    = "127.0.0.1:18700"
	operatorSecret = "the-operator-of-this-soak"
	nodeName       = "laptop"

	root = "/run/soak"
	// scratchDisk is small, and holds the files of the gateway and of the node.
	scratchDisk = root + "/disk"
	tempDir     = root + "/tmp"
	maxFileSize = 8 << 20
)

// world is an engine, a service and a node, with a site for them to visit.
type world struct {
	t       *testing.T
	verdict *verdict
	site    *site
	link    *link

	engine, service, node *daemon
	operator              client
	callers               []*caller

	mu sync.Mutex
	// outages are the times at which the service was dead or frozen.
	outages []*outage
}

type outage struct{ from, to time.Time }

// requireOwnNamespaces makes sure that every process and interface in sight is the soak's own.
func requireOwnNamespaces(t *testing.T) {
	interfaces, err := os.ReadFile("/proc/self/net/dev")
	must(t, err)
	inRun, err := os.ReadDir("/run")
	must(t, err)
	if os.Getppid() != 1 || len(listProcesses()) > 0 || strings.Count(string(interfaces), ":") != 1 || len(inRun) > 0 {
		t.Fatal("the soak kills processes and cuts links, so it needs namespaces of its own: run it with `make soak`")
	}
}

func newWorld(t *testing.T) *world {
	requireOwnNamespaces(t)
	w := &world{t: t, verdict: newVerdict()}
	w.operator = client{world: w, who: "the operator", token: operatorSecret}
	must(t, errors.Join(os.MkdirAll(scratchDisk, 0o755), os.MkdirAll(tempDir, 0o755), os.MkdirAll(*logDir, 0o755)))
	must(t, syscall.Mount("tmpfs", scratchDisk, "tmpfs", 0, "size=64m"))
	// With IPv6, each container would add an address here, at which the host's browsers drop what they are loading.
	must(t, os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0))
	run(t, "ip", "link", "set", "lo", "up")
	run(t, "ip", "address", "add", allowedHost, "dev", "lo")
	run(t, "ip", "address", "add", deniedHost, "dev", "lo")
	w.site = startSite(t, w.verdict)
	w.link = startLink(t, linkAddress, publicAddress)

	write(t, root+"/daemon.json", "{}")
	// Under the default parent, all sandboxes together would get one process's share of a busy machine.
	w.engine = w.newDaemon("engine", "dockerd", "--config-file", root+"/daemon.json", "--data-root", *engineRoot, "--cgroup-parent", "/",
		"--default-address-pool", "base=172.20.0.0/16,size=24", "--dns", allowedHost, "--shutdown-timeout", "2")
	w.startEngine()
	t.Cleanup(func() {
		w.emptyEngine()
		w.engine.end(syscall.SIGTERM)
	})
	w.emptyEngine()

	w.configure(1, allowedHost)
	w.service = w.newDaemon("gateway", *binary, "serve")
	w.startService()
	t.Cleanup(func() { w.service.end(syscall.SIGKILL) })

	must(t, w.operator.act("", action.Allow{Addresses: []string{devAddress}}))
	invite, err := do[*action.InviteReply](w.operator, "", action.InviteNode{Name: nodeName, URL: "http://" + linkAddress})
	must(t, err)
	w.node = w.newDaemon("node", *binary, "node")
	w.node.start(t, "--join", invite.Code)
	t.Cleanup(func() { w.node.end(syscall.SIGKILL) })
	w.awaitNode()

	for i, place := range []action.Target{action.Sandbox, action.Host, action.Node, action.Sandbox} {
		for j := range 2 {
			w.callers = append(w.callers, w.newCaller(2*i+j, place, i < 3))
		}
	}
	return w
}

func write(t *testing.T, path, content string) {
	t.Helper()
	must(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path+".new", []byte(content), 0o600), os.Rename(path+".new", path)))
}

func stateDir(machine string) string { return filepath.Join(root, machine, ".openclaw") }

func (w *world) newDaemon(name string, args ...string) *daemon {
	env := []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(root, name), "GORACE=log_path=" + filepath.Join(*logDir, "race-"+name), "SANDBOX_BROWSER_CRLSET_URL=off"}
	if name != "engine" {
		env = append(env, "TMPDIR="+tempDir)
	}
	return &daemon{name: name, args: args, env: env, log: filepath.Join(*logDir, name+".log"), verdict: w.verdict}
}

// configure writes the settings of both machines.
func (w *world) configure(warmPool int, allowed ...string) {
	browser := func(profiles string) string {
		return fmt.Sprintf(`browser: {headless: true, noSandbox: true, profiles: {%s}, ssrfPolicy: {allowedHostnames: ["%s"]}}`, profiles, strings.Join(allowed, `", "`))
	}
	files := func(machine string) string {
		return fmt.Sprintf(`service: {files: {dir: %q, maxSize: %d}}`, filepath.Join(scratchDisk, machine), maxFileSize)
	}
	write(w.t, stateDir("gateway")+"/sandbox-browser.json5", fmt.Sprintf(`{%s, %s, gateway: {auth: {token: %q}}, agents: {
		defaults: {sandbox: {scope: "session", browser: {enabled: true, image: %q, warmPool: %d, autoStartTimeoutMs: %d}}},
		entries: {keeper: {sandbox: {browser: {persist: true}}}},
	}}`, browser("caller2: {}, caller3: {}"), files("gateway"), operatorSecret, *image, warmPool, startTimeout.Milliseconds()))
	write(w.t, stateDir("node")+"/sandbox-browser.json5", fmt.Sprintf(`{%s, %s, gateway: {port: 19789}}`, browser("caller4: {}, caller5: {}"), files("node")))
}

// docker asks the soak's engine, which has the default socket in the private /run.
func docker(args ...string) ([]string, error) {
	printed, err := output(slices.Concat([]string{"docker", "--host", "unix:///run/docker.sock"}, args)...)
	return strings.Fields(printed), err
}

func (w *world) startEngine() {
	// A killed engine leaves this, and its pid may be another's by now.
	_ = os.Remove("/run/docker.pid")
	w.engine.start(w.t)
	must(w.t, within(patience, func() error { _, err := docker("version"); return err }))
}

func (w *world) emptyEngine() {
	left, _ := docker("ps", "--all", "--quiet")
	_, _ = docker(append([]string{"rm", "--force"}, left...)...)
	left, _ = docker("volume", "ls", "--quiet")
	_, _ = docker(append([]string{"volume", "rm", "--force"}, left...)...)
	_, _ = docker("network", "prune", "--force")
}

func (w *world) startService() {
	w.service.start(w.t)
	must(w.t, within(patience, func() error {
		_, err := w.operator.exchange(http.MethodGet, "/readyz", nil)
		return err
	}))
}

func (w *world) awaitNode() {
	must(w.t, within(patience, func() error {
		reply, err := do[*action.NodesReply](w.operator, "", action.ListNodes{})
		if err == nil && !slices.ContainsFunc(reply.Nodes, func(n action.NodeInfo) bool { return n.Name == nodeName && n.State == "online" }) {
			err = errors.New("the node is not online")
		}
		return err
	}))
}

// beginOutage excuses the service from answering until the result is called.
func (w *world) beginOutage() (end func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	o := &outage{from: time.Now()}
	w.outages = append(w.outages, o)
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		o.to = time.Now()
	}
}

// outageSince returns for how long the service has been out since then.
func (w *world) outageSince(since time.Time) (total time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, o := range w.outages {
		to := o.to
		if to.IsZero() {
			to = time.Now()
		}
		total += max(0, min(to.Sub(since), to.Sub(o.from)))
	}
	return total
}

// eachCaller runs them side by side.
func (w *world) eachCaller(work func(*caller)) {
	var all sync.WaitGroup
	for _, c := range w.callers {
		all.Go(func() { work(c) })
	}
	all.Wait()
}
